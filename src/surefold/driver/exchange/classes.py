"""The classes of the numbers in a caller's container, which must survive a kernel that changes it."""

from collections.abc import Collection
from typing import Any

import numpy as np

from surefold.inputs.held import tuple_column
from surefold.support.heap_layout import Item

_NARROW = frozenset(np.dtype(code).type for code in "i1 i2 i4 u1 u2 u4 u8 f4 c8".split())  # noqa: SIM905


def require_restorable(item: Item, values: Collection[Any]) -> None:
    """Numbers are stored in one type, with nothing to say which of them was narrower."""
    if item.form == "tuple":
        for k, inner in enumerate(item.items):
            require_restorable(inner, tuple_column(values, k))
    elif item.form == "optional":
        require_restorable(item.items[0], [value for value in values if value is not None])
    elif item.form in ("number", "mixed") and not (item.items or (item,))[0].flag:
        kinds = set(map(type, values))
        if len(kinds) > 1 and kinds & _NARROW:
            names = " and ".join(sorted(kind.__name__ for kind in kinds))
            raise TypeError(
                f"a kernel cannot change a container of both {names}, since its items would lose their types:"
                " convert them all with float() or int(), or all to one dtype"
            )


def may_change_class(item: Item) -> bool:
    if item.form == "number":
        return not item.flag and item.detail != "count"
    return item.form in ("tuple", "optional") and any(map(may_change_class, item.items))


def restored(item: Item, before: Collection[Any], after: list[Any]) -> list[Any]:
    """The new items, in the one class that the old ones had, wherever that holds them exactly."""
    if not (may_change_class(item) and before and after):
        return after
    if item.form == "optional":
        old, new = ([value for value in each if value is not None] for each in (before, after))
        found = iter(restored(item.items[0], old, new))
        return [None if value is None else next(found) for value in after]
    if item.form == "tuple":
        columns = (
            restored(each, *(tuple_column(v, k) for v in (before, after)))
            for k, each in enumerate(item.items)
        )
        return [tuple.__new__(type(after[0]), row) for row in zip(*columns, strict=True)]
    (kind, *others), dtype = set(map(type, before)), np.dtype(item.detail)
    if others or kind is type(after[0]) or np.dtype(kind) != dtype:
        return after
    if dtype.kind not in "iu":
        return list(map(kind, after))
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return [kind(value) if low <= value <= high else value for value in after]
