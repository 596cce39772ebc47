"""Results that are views in some layouts and copies in the others. Each decides by NumPy's rule."""

from collections.abc import Callable
from dataclasses import replace

from surefold.analysis.aliases import roots
from surefold.frontend.arrays.broadcasting import is_one
from surefold.frontend.arrays.elements import (
    array_of,
    is_whole,
    packed_strides,
    packed_view,
    placement,
    rearranged_view,
    stored,
    view_of,
    viewed,
)
from surefold.frontend.arrays.orders import depend_on_order, nesting
from surefold.frontend.arrays.reshaping import (
    as_copy,
    flattened,
    is_contiguous,
    long_axes,
    reshaped,
    view_memory,
)
from surefold.frontend.context import Context
from surefold.frontend.values.model import FALSE, ONE, TRUE, Array, Flat, Index, View, Viewing, whole
from surefold.ir.nodes import Cell, If, Kind, Memory, Op
from surefold.ir.operations import const, is_const, item_size
from surefold.support.abi import MAX_EXTENT

_STRIDES = (-16 * MAX_EXTENT, 16 * MAX_EXTENT)


def reshape(cx: Context, array: Array, shape: Index, may_copy: bool = True) -> Array:
    """A view if any strides give that shape."""

    def decided(copies: bool) -> Callable[[View], View]:
        return lambda view: _reshaped_view(cx, view, shape, copies, may_copy)

    if not may_copy:
        return decided(True)(stored(cx, array))
    if isinstance(array, View) and len(long_axes(array, range(array.rank))) > 1:
        depend_on_order(cx, array)
    result = reshaped(cx, array, shape)
    if isinstance(result, View):
        return result
    return viewed(result, array, decided(True), outline=decided(False))


def _reshaped_view(cx: Context, view: View, shape: Index, copies: bool, may_copy: bool) -> View:
    depend_on_order(cx, view)
    if isinstance(plain := reshaped(cx, view, shape), View):
        return plain
    backwards = tuple(map(whole, reversed(range(view.rank))))
    if may_copy and len(shape) == 1 and is_contiguous(rearranged_view(cx, view, view.shape[::-1], backwards)):
        return contiguous(cx, view, shape, copies)  # As for a ravel, the result is known to be packed.
    shares, steps = _strides_for(cx, view, shape)
    if not may_copy:
        require_view(cx, shares)
    return _view_or_copy(cx, view, shares, shape, steps, copies and may_copy)


def require_view(cx: Context, shares: Op) -> None:
    cx.require(shares, "raise", "ValueError", "this needs a copy, but copy=False was given")


def ravel(cx: Context, array: Array) -> Array:
    """A view only if the array is C-contiguous."""
    shape = (cx.size(array.shape),)

    def decided(copies: bool) -> Callable[[View], View]:
        return lambda view: contiguous(cx, view, shape, copies)

    if isinstance(array, View):
        depend_on_order(cx, array)
        if is_contiguous(array):
            return decided(True)(array)
    return viewed(as_copy(flattened(cx, array)), array, decided(True), outline=decided(False))


def flat(cx: Context, array: Array) -> Flat:
    source = stored(cx, array)
    line = flattened(cx, source)
    viewing = Viewing(
        source,
        lambda view: contiguous(cx, view, line.shape),
        True,
        lambda view: contiguous(cx, view, line.shape, copies=False),
    )
    return Flat(line.shape, line.dtype, line, lambda index: index, source=source, viewing=viewing)


def contiguous(cx: Context, view: View, shape: Index, copies: bool = True) -> View:
    """Its elements, packed in a shape of the same size: its own memory if they lie so, or else a copy."""
    depend_on_order(cx, view)
    if is_contiguous(view):
        return view if shape is view.shape else stored(cx, reshaped(cx, view, shape))
    if copies and _is_never_row_major(cx, view):  # So a write to the result is no write to the source.
        return stored(cx, reshaped(cx, array_of(cx, cx.library("maps.copied", view)), shape))
    return _view_or_copy(cx, view, is_row_major(cx, view), shape, None, copies)


def _is_never_row_major(cx: Context, view: View) -> bool:
    """Whether the guards on the arguments rule that out, for an array that has elements."""
    memory, order = view.storage.memory, nesting(view)
    if memory.slot is not None and view.dims == tuple(map(whole, range(view.rank))) and is_whole(view):
        return cx.inputs.slots[memory.slot].layout != "C"
    if order is None or order == sorted(order) or roots(memory) & cx.unordered.keys():
        return False
    long = [axis for axis in order if is_one(cx, view.shape[axis]) is False]
    return long != sorted(long)


def is_row_major(cx: Context, view: View) -> Op:
    """NumPy's `c_contiguous` flag."""
    packed = packed_strides(cx, view.shape, const(item_size(view.dtype)))
    axes = zip(view.shape, placement(cx, view)[1], packed, strict=True)
    fits = cx.every(*(cx.op("or", cx.op("eq", n, 1), cx.op("eq", step, wanted)) for n, step, wanted in axes))
    return cx.op("or", fits, cx.op("eq", cx.size(view.shape), 0))


def _strides_for(cx: Context, view: View, shape: Index) -> tuple[Op, Index]:
    """Whether the view can take that shape, and its strides if so.

    An axis that does not go on where the one inside it ends must start an axis of the new shape too: both
    then have the same number of elements inside them.
    """
    size = const(item_size(view.dtype))
    old = list(zip(view.shape, placement(cx, view)[1], packed_strides(cx, view.shape, ONE), strict=True))
    counts = packed_strides(cx, shape, ONE)
    possible, end = TRUE, size
    for extent, step, inside in reversed(old):
        is_short, starts = cx.op("eq", extent, 1), FALSE
        for count in counts:
            starts = cx.op("or", starts, cx.op("eq", count, inside))
        possible = cx.op("and", possible, cx.op("or", is_short, cx.op("or", starts, cx.op("eq", step, end))))
        end = cx.select(is_short, end, _span(cx, extent, step))
    steps: list[Op] = []
    following = size
    for extent, count in zip(reversed(shape), reversed(counts), strict=True):
        for old_extent, step, inside in old:
            starts = cx.op("and", cx.op("ne", old_extent, 1), cx.op("eq", inside, count))
            following = cx.select(starts, step, following)
        steps.insert(0, following)
        following = _span(cx, extent, following)
    return cx.op("or", possible, cx.op("eq", cx.size(shape), 0)), tuple(steps)


def _span(cx: Context, extent: Op, step: Op) -> Op:
    """Their product. It may wrap only where there is no view, and then nothing uses it."""
    return cx.op("wrap", cx.op("mul", extent, step), attr=(-(2**63), 2**63 - 1))


def _view_or_copy(
    cx: Context, view: View, shares: Op, shape: Index, steps: Index | None, copies: bool
) -> View:
    """The view's memory with those strides (packed ones, for None) if `shares`, and otherwise a packed copy.

    Unless it `copies`, only the strides are right where nothing is shared.
    """
    memory, address = view_memory(view), placement(cx, view)[0]
    if copies:
        cell, choice = Cell(Kind.ADDRESS, memory.name), If(shares, [], [])
        with cx.into(choice.then):
            cx.set(cell, address)
        with cx.into(choice.otherwise):
            copy = cx.library("maps.copied", view)
            assert isinstance(copy, View)
            cx.set(cell, placement(cx, copy)[0])
        cx.add(choice)
        sources, address = [memory, copy.storage.memory], cx.get(cell)
        # A read-only view can be written only where it was copied, and a copy does not overlap itself.
        overlaps = memory.overlaps_itself and not is_const(view.read_only, True)
        memory = Memory(memory.name, memory.dtype, "merge", sources, point=choice, overlaps_itself=overlaps)
    if steps is None:
        made = packed_view(cx, memory, view.dtype, address, shape)
    else:
        pairs = zip(steps, packed_strides(cx, shape, const(item_size(view.dtype))), strict=True)
        chosen = tuple(cx.op("assume", cx.select(shares, *pair), attr=_STRIDES) for pair in pairs)
        made = view_of(cx, memory, view.dtype, address, shape, chosen)
    return replace(made.with_rights_of(view), read_only=cx.op("and", shares, view.read_only))
