"""Which sums of an iterator are grouped by position. The others add in order."""

import gc
import itertools
import os
from types import GeneratorType
from typing import Any

_ORACLE = os.path.dirname(os.path.dirname(__file__))
_STREAMS = filter, itertools.chain, itertools.islice, itertools.takewhile, tuple, type(iter(()))


def _is_users_generator(items: Any) -> bool:
    return type(items) is GeneratorType and not items.gi_code.co_filename.startswith(_ORACLE)


def _has_positions(source: Any) -> bool:
    """Whether the count of its items is known before the first is taken."""
    if isinstance(source, zip | enumerate | map):
        held = (each if type(each) is tuple else (each,) for each in gc.get_referents(source))
        return all(map(_has_positions, itertools.chain.from_iterable(held)))
    return not (_is_users_generator(source) or isinstance(source, _STREAMS))


def is_regrouped(terms: Any) -> bool:
    """Only a generator expression is, and only over items that have positions."""
    frame = terms.gi_frame if _is_users_generator(terms) else None
    return bool(frame and frame.f_code.co_name == "<genexpr>" and _has_positions(frame.f_locals[".0"]))
