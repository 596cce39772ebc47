"""The letter in Numba's type of an array: "C" or "F" if it knows the array to be contiguous, or else "A".

It decides whether `ravel` copies. `View.layout` holds it where the strides would suggest another.
"""

import operator
from dataclasses import replace

from surefold.frontend.arrays.reshaping import is_contiguous, reversed_axes
from surefold.frontend.context import Context
from surefold.frontend.values.model import NONE, Array, Constant, Scalar, Selection, Slice, Tuple, Value, View

# A lesson. Until a result depends on them, letters are not carried through merges and signatures.
LETTERS_MATTER = "Numba's layouts are followed"
UNKNOWN = "?"


def layout_of(cx: Context, array: Array | Selection) -> str:
    if isinstance(array, View) and array.layout == "A":
        return "A"
    if not isinstance(array, View) or is_contiguous(array):
        return "C"
    turned = reversed_axes(cx, array)
    return "F" if isinstance(turned, View) and is_contiguous(turned) else "A"


def certain_layout(cx: Context, view: View) -> str:
    """As `layout_of`, but `UNKNOWN` where strides that were lost may hide a contiguous type."""
    if view.layout in ("A", UNKNOWN):
        return view.layout
    letter = layout_of(cx, view)
    return letter if letter != "A" else view.layout or UNKNOWN


def with_layout(cx: Context, value: Value, letter: str) -> Value:
    """The same array, whose type now has that letter."""
    if not isinstance(value, View) or value.layout == letter or LETTERS_MATTER not in cx.lessons:
        return value
    made = replace(value, layout=letter)
    if value in cx.slots:
        cx.slots[made] = cx.slots[value]
    return made


def from_python(cx: Context, value: Value) -> Value:
    """An argument that plain code passes, which Numba types by the strides that it then has."""
    if isinstance(value, Tuple) and LETTERS_MATTER in cx.lessons:
        items = tuple(from_python(cx, item) for item in value.items)
        return value if all(map(operator.is_, items, value.items)) else replace(value, items=items)
    if not isinstance(value, View):
        return value
    if value in cx.slots:
        return with_layout(cx, value, "" if cx.slots[value].layout in ("C", "F") else "A")
    return with_layout(cx, value, "" if is_contiguous(value) else UNKNOWN)


def merged_layout(cx: Context, views: list[View]) -> str:
    """What `View.layout` is where these meet. A merge keeps the strides of row-major arrays alone."""
    if LETTERS_MATTER not in cx.lessons:
        return ""
    letters = {certain_layout(cx, view) for view in views}
    if letters == {"C"}:
        return "" if all(map(is_contiguous, views)) else "C"
    return "A" if "A" in letters or {"C", "F"} <= letters else UNKNOWN


def note_subscript(cx: Context, base: Value, index: Value, result: Value) -> Value:
    """Numba keeps the letter only through integers and then one plain slice, so `a[1:, :]` loses it."""
    parts = [part for part in (index.items if isinstance(index, Tuple) else (index,)) if part is not NONE]
    dots = next(
        (k for k, part in enumerate(parts) if isinstance(part, Constant) and part.value is ...), len(parts)
    )
    outer, inner = parts[:dots], parts[dots + 1 :]
    is_basic = all(isinstance(part, Slice | Scalar) for part in outer + inner)
    if not (is_basic and isinstance(base, View) and isinstance(result, View)):
        return result
    is_fortran = layout_of(cx, base) == "F"
    if is_fortran:
        outer, inner = inner[::-1], outer[::-1]
    if len(outer + inner) == base.rank:
        outer, inner = outer + inner, []
    is_lost = inner or any(
        isinstance(part, Slice) and (k < len(outer) - 1 or part.step is not NONE)
        for k, part in enumerate(outer)
    )
    # A line of a Fortran array keeps the letter F, which then means no more than A does.
    if is_lost or (is_fortran and result.rank == 1):
        return with_layout(cx, result, "A") if result is base else replace(result, layout="A")
    return result
