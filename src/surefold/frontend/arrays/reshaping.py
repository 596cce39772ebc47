"""Merging, splitting and reordering axes without a copy."""

import math
from collections.abc import Sequence
from itertools import pairwise

from surefold.frontend.arrays.broadcasting import require_shapes
from surefold.frontend.arrays.elements import (
    is_diagonal,
    is_whole,
    map_operands,
    packed_view,
    placement,
    rearranged,
    shape_template,
    unit_axis,
    view_of,
)
from surefold.frontend.context import CompileValueError, Context
from surefold.frontend.values.conversions import component
from surefold.frontend.values.model import ONE, ZERO, Array, Computed, Derived, Index, View, whole
from surefold.ir.nodes import Kind, Memory, Op
from surefold.ir.operations import const, is_const, item_size, same
from surefold.support.abi import MAX_EXTENT

Groups = Sequence[Sequence[int]]


def transposed(cx: Context, array: Array, axes: Sequence[int]) -> Array:
    shape = tuple(array.shape[axis] for axis in axes)
    return rearranged(cx, array, shape, tuple(whole(axes.index(old)) for old in range(array.rank)))


def reversed_axes(cx: Context, array: Array) -> Array:
    return transposed(cx, array, range(array.rank)[::-1])


def long_axes(array: Array, axes: Sequence[int]) -> list[int]:
    return [axis for axis in axes if not is_const(array.shape[axis], 1)]


def _merges(view: View, axes: Sequence[int]) -> bool:
    """Whether one stride steps through these axes in row-major order."""
    dimension = {dim.axis: number for number, dim in enumerate(view.dims)}
    for outer, inner in pairwise(long_axes(view, axes)):
        if outer in dimension or inner in dimension:
            pair = dimension.get(outer, -1), dimension.get(inner, -1)
            if pair not in pairwise(view.storage.nesting):
                return False
            if is_diagonal(view, outer) or not (
                view.dims[pair[1]].whole and is_const(view.dims[pair[0]].step, 1)
            ):
                return False
    return True


def is_contiguous(view: View) -> bool:
    axes = long_axes(view, range(view.rank))
    return not axes or (_merges(view, axes) and unit_axis(view) == axes[-1])


def _keeps_indices(cx: Context, view: View) -> bool:
    """A prange's part of a shared array keeps its buffer, or nobody could prove the parts apart."""
    memory, since = view.storage.memory, cx.parallel_since
    return since is not None and (memory.origin != "fresh" or memory.serial < since) and not is_whole(view)


def is_uniform(array: Array) -> bool:
    """Whether it is one number, stretched."""
    return isinstance(array, Derived) and (array.base.rank == 0 or is_uniform(array.base))


def merges_freely(cx: Context, array: Array, axes: Sequence[int]) -> bool:
    """Whether merging these axes needs no division."""
    if len(long_axes(array, axes)) <= 1 or is_uniform(array):
        return True
    if isinstance(array, Computed):
        return all(merges_freely(cx, a, axes) for a in array.operands if isinstance(a, Array))
    return isinstance(array, View) and _merges(array, axes) and not _keeps_indices(cx, array)


def is_flat(cx: Context, array: Array) -> bool:
    return merges_freely(cx, array, range(array.rank))


def flattened(cx: Context, array: Array) -> Array:
    return grouped(cx, array, [range(array.rank)])


def grouped(cx: Context, array: Array, groups: Groups) -> Array:
    shape = tuple(cx.size(tuple(array.shape[axis] for axis in group)) for group in groups)
    return _grouped(cx, array, [long_axes(array, group) for group in groups], shape)


def _grouped(cx: Context, array: Array, groups: list[list[int]], shape: Index) -> Array:
    if all(len(group) <= 1 for group in groups):
        places = {group[0]: axis for axis, group in enumerate(groups) if group}
        dims = tuple(
            whole(places[a]) if a in places else whole(0)._replace(axis=None) for a in range(array.rank)
        )
        return rearranged(cx, array, shape, dims)
    if isinstance(array, Computed):
        return map_operands(array, shape, lambda operand: _grouped(cx, operand, groups, shape))
    if isinstance(array, View) and all(_merges(array, g) for g in groups) and not _keeps_indices(cx, array):
        return _merged_view(cx, array, groups, shape)

    def locate(index: Index) -> Index:
        found = [ZERO] * array.rank
        for rest, group in zip(index, groups, strict=True):
            for axis in reversed(group[1:]):
                found[axis] = cx.op("mod", rest, array.shape[axis])
                rest = cx.op("floordiv", rest, array.shape[axis])
            if group:
                found[group[0]] = rest
        return tuple(found)

    unit = [unit_axis(array)]
    return Derived(shape, array.dtype, array, locate, unit=groups.index(unit) if unit in groups else None)  # type: ignore[arg-type]


def _merged_view(cx: Context, view: View, groups: list[list[int]], shape: Index) -> View:
    address, steps = placement(cx, view)
    merged = tuple(steps[group[-1]] if group else ZERO for group in groups)
    nested = _merges(view, [axis for group in groups for axis in group])
    nesting = tuple(range(len(groups))) if nested else ()
    memory = view_memory(view)
    if all(dim.whole for dim in view.dims) and len(view.dims) == view.rank:
        # One memory for each way of merging, so that `x += 1` is seen to touch one element at a time.
        key = (tuple(dim.axis for dim in view.dims), *map(tuple, groups))
        memory = view.storage.regrouped.setdefault(key, memory)
    made = view_of(cx, memory, view.dtype, address, shape, merged, nesting)
    return made.with_rights_of(view)


def view_memory(view: View) -> Memory:
    source = view.storage.memory
    stretched = any(all(dim.axis != axis for dim in view.dims) for axis in long_axes(view, range(view.rank)))
    overlaps = source.overlaps_itself or stretched
    return Memory(source.name, component(view.dtype), "view", [source], overlaps_itself=overlaps)


def as_copy(array: Array) -> Derived:
    return Derived(array.shape, array.dtype, array, lambda index: index, unit=unit_axis(array))


def resolved_shape(cx: Context, array: Array, wanted: Index) -> Index:
    """The shape that a reshape asks for, checked, with its -1 filled in."""
    free = [axis for axis, extent in enumerate(wanted) if is_const(extent, -1)]
    if len(free) > 1:
        raise cx.error("only one extent of a reshape can be -1", kind=CompileValueError)
    size, product = cx.size(array.shape), ONE
    given = [extent for axis, extent in enumerate(wanted) if axis not in free]
    message = f"cannot reshape an array of {{}} elements into shape {shape_template(len(wanted))}"

    def require(condition: Op) -> None:
        require_shapes(cx, condition, message, (size,), wanted)

    require(cx.every(*map(cx.not_negative, given)))
    if not cx.trusted:
        limit_extents(cx, given, "cannot reshape an array into a shape of more than 2**48 elements")
    for extent in given:
        product = cx.op("mul", product, extent)
    if not free:
        require(cx.op("eq", product, size))
        return tuple(map(cx.extent, wanted))
    if not is_const(product, 1):
        require(cx.op("ne", product, 0))
        require(cx.op("eq", cx.op("mod", size, product), 0))
    rest = cx.op("floordiv", size, product)
    return tuple(cx.extent(rest if k in free else n) for k, n in enumerate(wanted))


def limit_extents(cx: Context, extents: Sequence[Op], message: str) -> None:
    """Checks their product, in floats so that it cannot overflow. A zero does not excuse the rest."""
    if math.prod(max(cx.interval(extent)[1], 1) for extent in extents) <= MAX_EXTENT:
        return
    product = const(1.0)
    for extent in extents:
        product = cx.op("mul", product, cx.op("to_float", cx.op("max", extent, 1), kind=Kind.F64))
    cx.require(cx.op("le", product, const(float(MAX_EXTENT))), "raise", "ValueError", message)


def reshaped(cx: Context, array: Array, shape: Index) -> Array:
    """Its elements in a shape of the same size: a view if one plainly serves, or else unevaluated."""
    old = long_axes(array, range(array.rank))
    new = [axis for axis, extent in enumerate(shape) if not is_const(extent, 1)]
    if len(old) == len(new) and (
        len(old) == 1 or all(same(array.shape[a], shape[b]) for a, b in zip(old, new, strict=True))
    ):
        return _grouped(
            cx, array, [[old[new.index(k)]] if k in new else [] for k in range(len(shape))], shape
        )
    if isinstance(array, View) and _merges(array, old):
        if len(shape) == 1:
            return _merged_view(cx, array, [old], shape)
        address, steps = placement(cx, array)
        step = steps[old[-1]] if old else const(item_size(array.dtype))
        made = packed_view(cx, view_memory(array), array.dtype, address, shape, step)
        return made.with_rights_of(array)
    flat = flattened(cx, array)

    def locate(index: Index) -> Index:
        at = ZERO
        for i, extent in zip(index, shape, strict=True):
            at = cx.extent(cx.op("add", cx.op("mul", at, extent), i))
        return (at,)

    return flat if len(shape) == 1 else Derived(shape, array.dtype, flat, locate)
