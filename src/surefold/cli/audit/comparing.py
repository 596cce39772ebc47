"""Says where Surefold's answer differs from Numba's."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from surefold.cli.audit.values import items_of, shown

# By the size of a float: how far apart two may be, as a share of the largest value of their array.
# Sums are grouped in other ways, and a small one may be what is left of large terms.
_TOLERANCES = {2: 1e-2, 4: 1e-3, 8: 1e-7}
_LEAST_SCALE = 1e-6  # So that 1e-16 agrees with 0.


class Difference(NamedTuple):
    text: str
    is_zero: bool = False  # Surefold has zero wherever they differ, as it has in memory that nothing sets.


def differences(ours: Any, theirs: Any, name: str, is_single: bool = False) -> Iterator[Difference]:
    """With `is_single`, the work may have been done in `float32`, whatever the dtype of the answer."""
    if ours is theirs:
        return
    if isinstance(theirs, np.random.Generator):
        ours, theirs, name = str(ours.bit_generator.state), str(theirs.bit_generator.state), f"{name}'s state"
    numeric = np.ndarray | np.generic | int | float | complex
    mine, others = items_of(ours), items_of(theirs)
    if isinstance(ours, numeric) and isinstance(theirs, numeric):
        yield from _of_numbers(ours, theirs, name, is_single)
    elif mine is None or others is None:
        if type(ours) is not type(theirs) or ours != theirs:
            yield _unequal(name, shown(ours), shown(theirs))
    elif len(mine) != len(others):
        yield _unequal(f"len({name})", len(mine), len(others))
    elif isinstance(theirs, set):
        yield from differences(sorted(mine), sorted(others), f"sorted({name})", is_single)
    else:
        name = f"list({name}.items())" if isinstance(theirs, Mapping) else name
        for position, pair in enumerate(zip(mine, others, strict=True)):
            yield from differences(*pair, f"{name}[{position}]", is_single)


def _unequal(name: str, ours: Any, theirs: Any) -> Difference:
    return Difference(f"{name} is {theirs} on Numba, and {ours} on Surefold")


def _of_numbers(ours: Any, theirs: Any, name: str, is_single: bool) -> Iterator[Difference]:
    a, b = np.asarray(ours), np.asarray(theirs)
    if a.shape != b.shape:
        yield _unequal(f"{name}.shape", a.shape, b.shape)
    elif a.dtype != b.dtype:
        yield _unequal(f"the type of {name}", a.dtype, b.dtype)
    elif b.dtype.names:
        for field in b.dtype.names:
            yield from _of_numbers(a[field], b[field], f"{name}[{field!r}]", is_single)
    elif (apart := _apart(a, b, is_single)).any():
        is_zero = bool(b.ndim) and not a[apart].any()
        at = tuple(np.argwhere(apart if is_zero or not b.ndim else apart & (a != 0))[0].tolist())
        text = _unequal(f"{name}{list(at) if at else ''}", a[at], b[at]).text
        yield Difference(text + f" ({apart.sum()} of {b.size} elements differ)" * (b.size > 1), is_zero)


@np.errstate(all="ignore")
def _apart(a: Any, b: Any, is_single: bool) -> Any:
    unequal = np.asarray((a != b) & ((a == a) | (b == b)))
    if b.dtype.kind not in "fc" or not unequal.any():
        return unequal
    tolerance = _TOLERANCES[min(b.real.dtype.itemsize, 4 if is_single else 8)]
    scale = np.abs(a).max(where=np.isfinite(a), initial=_LEAST_SCALE)
    return np.asarray(unequal & ~(np.abs(a - b) <= tolerance * scale))
