"""What operations mean on an argument that is not an `ndarray`, for the compiler and the "python" device.

Such a value is an array with a `Tag`. An operation on it has one of four outcomes: it is NumPy's, because
the container's own type agrees or lacks it; it is given the container's meaning; it is NumPy's with a check
for the data on which they differ; or it is refused. Whatever the allow-lists in `families` omit is refused.
"""

from surefold.language.containers.functions import (
    FOLDS,
    PLAIN_MEMBERS,
    attribute,
    called,
    method,
    strip,
    tags_in,
)
from surefold.language.containers.host import Host, Operand, Tag, merged_tag, tag_for
from surefold.language.containers.operators import contains, operator, truth, updated_array, updates_in_place
from surefold.language.containers.subscripts import item_rule, stored, subscript

__all__ = [
    "FOLDS",
    "PLAIN_MEMBERS",
    "Host",
    "Operand",
    "Tag",
    "attribute",
    "called",
    "contains",
    "item_rule",
    "merged_tag",
    "method",
    "operator",
    "stored",
    "strip",
    "subscript",
    "tag_for",
    "tags_in",
    "truth",
    "updated_array",
    "updates_in_place",
]
