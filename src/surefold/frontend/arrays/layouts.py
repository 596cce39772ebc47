"""Going through arrays in the way that they lie in memory, even where only the running code knows that."""

from collections.abc import Sequence

from surefold.frontend.arrays.elements import (
    allocate,
    ingredients,
    is_whole,
    map_operands,
    placement,
    rearranged,
    view_of,
)
from surefold.frontend.arrays.orders import laid_out, outline
from surefold.frontend.arrays.reshaping import is_uniform, merges_freely, view_memory
from surefold.frontend.context import Context
from surefold.frontend.values.model import ONE, ZERO, Array, Computed, Dim, View
from surefold.ir.nodes import Op
from surefold.ir.operations import strides

_HIGHEST_RANK = 6  # The code that sorts axes grows as the square of this.
_REACH = (-(2**62), 2**62)

Axis = list[Op]  # Its extent, and then its stride in each view.


def planes(cx: Context, arrays: Sequence[Array]) -> tuple[tuple[int, ...], ...]:
    """Two or three groups of axes. The last two are the longest that merge with no division."""
    stop, groups = arrays[0].rank, list[tuple[int, ...]]()
    for _ in range(2):
        start = max(0, stop - 1)
        while start and all(merges_freely(cx, array, range(start - 1, stop)) for array in arrays):
            start -= 1
        groups.insert(0, tuple(range(start, stop)))
        stop = start
    return (tuple(range(stop)), *groups) if stop else tuple(groups)


def _views(array: Array) -> list[View] | None:
    """None if it depends on its index in any other way."""
    if isinstance(array, View):
        return [array]
    if not isinstance(array, Computed):
        return [] if is_uniform(array) else None
    found = [_views(operand) for operand in array.operands if isinstance(operand, Array)]
    return None if None in found else [view for views in found for view in views or ()]


def _leader(array: Array) -> View | None:
    """The first of the views that are stretched least."""
    views = (part for part in ingredients(array) if isinstance(part, View))
    return max(views, key=lambda view: sum(dim.axis is not None for dim in view.dims), default=None)


def lies_anyhow(cx: Context, array: Array) -> bool:
    """Whether it follows the whole of an array whose strides could be anything."""
    view = _leader(array)
    if not view or cx.parallel_since is not None or not 0 < view.rank <= _HIGHEST_RANK:
        return False
    unknown = all(stride.code != "const" for stride in strides(view.storage.buffer)[: len(view.dims)])
    return unknown and is_whole(view) and _views(array) is not None


def _distance(cx: Context, extent: Op, step: Op) -> Op:
    """Orders axes from the innermost. One that goes nowhere is outermost."""
    idle = cx.op("or", cx.op("eq", extent, 1), cx.op("eq", step, 0))
    return cx.select(idle, _REACH[1], cx.op("abs", step))


def _product(cx: Context, extent: Op, step: Op) -> Op:
    return cx.op("assume", cx.op("mul", extent, step), attr=_REACH)


def _chosen(cx: Context, condition: Op, if_true: Axis, if_false: Axis) -> Axis:
    return [cx.select(condition, *pair) for pair in zip(if_true, if_false, strict=True)]


def _forwards(cx: Context, addresses: list[Op], axis: Axis) -> Axis:
    extent, *steps = axis
    backwards = cx.op("lt", steps[0], 0)
    last = cx.select(backwards, cx.op("sub", extent, 1), 0)
    addresses[:] = (cx.op("offset", a, _product(cx, last, s)) for a, s in zip(addresses, steps, strict=True))
    return [extent, *_chosen(cx, backwards, [cx.op("neg", step) for step in steps], steps)]


def _sort(cx: Context, axes: list[Axis]) -> None:
    for stop in reversed(range(len(axes))):
        for k in range(stop):
            outer, inner = axes[k : k + 2]
            swaps = cx.op("lt", _distance(cx, *outer[:2]), _distance(cx, *inner[:2]))
            axes[k : k + 2] = _chosen(cx, swaps, inner, outer), _chosen(cx, swaps, outer, inner)


def _absorb(cx: Context, axes: list[Axis], place: int) -> None:
    """The axis takes in the one outside it, if that goes on where it ends. The rest then move inwards."""
    (outer_extent, *outer_steps), (extent, *steps) = axes[place - 1 : place + 1]
    pairs = zip(outer_steps, steps, strict=True)
    follows = cx.every(*(cx.op("eq", outer, _product(cx, extent, step)) for outer, step in pairs))
    moved = [[ONE] + [ZERO] * len(steps), *axes[: place - 1], [cx.size((outer_extent, extent)), *steps]]
    axes[: place + 1] = (_chosen(cx, follows, *pair) for pair in zip(moved, axes, strict=False))


def coalesced(cx: Context, arrays: Sequence[Array], reorders: bool) -> Sequence[Array]:
    """The same elements, still paired, in rows as long as can be. The first array decides the order."""
    found, leader = [_views(array) for array in arrays], _leader(arrays[0])
    if not leader or None in found or not lies_anyhow(cx, arrays[0]):
        return arrays
    if len(arrays) > 1 and leader.storage.memory.overlaps_itself:  # The order of its stores would show.
        return arrays
    distinct = {(v.storage, v.dims): v for v in [leader, *(v for views in found for v in views or ())]}
    placements = [placement(cx, view) for view in distinct.values()]
    addresses = [address for address, _ in placements]
    axes = [[extent, *(steps[k] for _, steps in placements)] for k, extent in enumerate(leader.shape)]
    if reorders:
        axes = [_forwards(cx, addresses, axis) for axis in axes]
        _sort(cx, axes)
    for place in range(len(axes) - 1, max(0, len(axes) - 3), -1):
        for _ in range(place):
            _absorb(cx, axes, place)
    shape = tuple(cx.extent(axis[0]) for axis in axes)
    remade = {}
    for k, ((key, view), address) in enumerate(zip(distinct.items(), addresses, strict=True), 1):
        made = view_of(cx, view_memory(view), view.dtype, address, shape, tuple(axis[k] for axis in axes))
        remade[key] = made.with_rights_of(view)

    def changed(array: Array) -> Array:
        if isinstance(array, Computed):
            return map_operands(array, shape, changed)
        if isinstance(array, View):
            return remade[array.storage, array.dims]
        return rearranged(cx, array, shape, (Dim(ZERO),) * array.rank)

    return [changed(array) for array in arrays]


def allocate_like(cx: Context, array: Array) -> View:
    """New storage whose axes nest as NumPy would nest the array's."""
    return laid_out(
        cx, array.shape, [outline(cx, array)], False, lambda shape: allocate(cx, shape, array.dtype)
    )
