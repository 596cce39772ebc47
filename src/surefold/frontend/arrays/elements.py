"""Making arrays, reading and writing their elements, and deciding when they are evaluated."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from surefold.analysis.aliases import roots
from surefold.analysis.intervals import Interval
from surefold.frontend.context import INT64, MOST_SHOWN, Context, Unreachable
from surefold.frontend.values.conversions import (
    COMPLEX,
    INTEGER,
    category,
    component,
    convert,
    number_of,
    promote,
    strong,
    unknown,
    widen,
)
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    ONE,
    TRUE,
    ZERO,
    Array,
    Computed,
    Constant,
    Container,
    Derived,
    Described,
    Dim,
    Flat,
    Generated,
    Index,
    Method,
    Number,
    Selection,
    Storage,
    Traits,
    Tuple,
    Value,
    View,
    Viewing,
    clock,
    from_parts,
    parts,
    whole,
)
from surefold.ir.builder import Builder
from surefold.ir.nodes import Memory, Op
from surefold.ir.operations import const, dtype_range, extents, is_const, item_size, same, strides
from surefold.support.abi import MAX_EXTENT
from surefold.support.container_kinds import SPARSE_CURE

_UNEVALUATED = (Computed, Generated, Derived, Selection)


def view_of(
    builder: Builder,
    memory: Memory,
    dtype: str,
    address: Op,
    shape: Index,
    steps: Index,
    nesting: tuple[int, ...] = (),
) -> View:
    """The whole of a new buffer."""
    pair = ((const(2),), (const(item_size(memory.dtype)),)) if category(dtype) == COMPLEX else ((), ())
    buffer = builder.op("buffer", address, *shape, *pair[0], *steps, *pair[1], attr=memory)
    storage = Storage(buffer, tuple(d for d in nesting if not is_const(shape[d], 1)))
    return View(shape, dtype, storage, tuple(map(whole, range(len(shape)))), owner=memory)


def packed_strides(cx: Context, shape: Index, step: Op) -> Index:
    """Row-major byte strides, where the last is `step`."""
    found: list[Op] = []
    count = ONE
    for axis in reversed(range(len(shape))):
        found.append(cx.op("mul", count, step))
        count = cx.size((count, shape[axis])) if axis else count
    return tuple(reversed(found))


def packed_view(
    cx: Context, memory: Memory, dtype: str, address: Op, shape: Index, step: Op | None = None
) -> View:
    steps = packed_strides(cx, shape, step or const(item_size(dtype)))
    return view_of(cx, memory, dtype, address, shape, steps, tuple(range(len(shape))))


def allocate(cx: Context, shape: Index, dtype: str, zeroed: bool = False) -> View:
    count = ONE
    for extent in reversed(shape):
        count = cx.op("mul", count, extent)
        if not cx.lies_in(count, (0, MAX_EXTENT)):
            shown = shape if len(shape) <= MOST_SHOWN else ()
            described = f"shape {shape_template(len(shape))}" if shown else "so many elements"
            message = f"cannot allocate an array of {described}"
            cx.require(cx.op("le", count, MAX_EXTENT), "raise", "MemoryError", message, *shown)
            count = cx.extent(count)
    memory = Memory("a new array", component(dtype), "fresh")
    address = cx.op("allocate", cx.op("mul", count, item_size(dtype)), attr=(memory, zeroed))
    return packed_view(cx, memory, dtype, address, shape)


def shape_template(rank: int) -> str:
    return "({},)" if rank == 1 else f"({', '.join(['{}'] * rank)})"


def position(cx: Context, dims: tuple[Dim, ...], index: Index) -> Index:
    return tuple(
        dim.start if dim.axis is None else cx.op("add", _scaled(cx, index[dim.axis], dim.step), dim.start)
        for dim in dims
    )


def _scaled(cx: Context, op: Op, step: Op) -> Op:
    return cx.op("neg", op) if is_const(step, -1) else cx.op("mul", op, step)


def _places(cx: Context, view: View, index: Index) -> list[Index]:
    place = position(cx, view.dims, index)
    return [(*place, ZERO), (*place, ONE)] if category(view.dtype) == COMPLEX else [place]


def element(cx: Context, array: Array, index: Index) -> Number:
    """The element at an index that is in bounds."""
    if isinstance(array, View):
        ops = tuple(cx.op("load", array.storage.buffer, *place) for place in _places(cx, array, index))
        return from_parts(ops, element_dtype(array))
    assert isinstance(array, Computed | Generated | Derived)
    with cx.at(array.span):
        if isinstance(array, Derived):
            return element(cx, array.base, array.locate(index))
        if isinstance(array, Generated):
            return strong(array.function(index))
        read = {a: element(cx, a, index) for a in dict.fromkeys(array.operands) if isinstance(a, Array)}
        result = array.function(*(read[a] if isinstance(a, Array) else a for a in array.operands))
        return widen(cx, result, array.dtype)


def element_dtype(array: Array) -> str:
    return "int64" if array.dtype == "int128" else array.dtype


def any_element(array: Array) -> Number:
    """An element for a trial."""
    while isinstance(array, Derived):
        array = array.base
    limits = array.traits.limits if isinstance(array, Computed | Generated) else None
    return unknown(element_dtype(array), limits=dtype_range("int128") if array.dtype == "int128" else limits)


def store(cx: Context, array: Array, index: Index, value: Number) -> None:
    if isinstance(array, Derived):
        with cx.at(array.span):
            return store(cx, array.base, array.locate(index), value)
    view = writable(cx, array)
    cx.writes.append(view.storage.memory)
    cx.written_at[view.storage.memory] = cx.span
    for place, op in zip(_places(cx, view, index), parts(convert(cx, value, view.dtype)), strict=True):
        cx.op("store", view.storage.buffer, *place, op)
    return None


def writable(cx: Context, array: Array) -> View:
    array = stored(cx, array) if is_binding(array) else array
    if not isinstance(array, View):
        raise cx.error(
            "this writes to a temporary array, so nothing would see the change",
            "write to a named array, with all the indices in one pair of brackets",
        )
    if array.locked:
        raise cx.error(f"cannot write to this array: {array.locked}", "write to a .copy() of it")
    if cx.unordered and any(map(cx.unordered.get, roots(array.storage.memory))):
        raise cx.error(
            "cannot write to this array: NumPy does not say in what order it lies, so a reshape of it"
            " may or may not see the write",
            "take a .copy() of it before the reshape",
        )
    message = "the destination is read-only, as broadcasts, diagonals and windows are: write to a .copy()"
    cx.require(cx.op("not", array.read_only), "raise", "ValueError", message)
    if is_const(array.read_only, True):
        raise Unreachable
    if not cx.trusted:
        cx.assigned.add(array.storage.memory)
    return array


def viewed(
    result: Array,
    source: Array,
    make: Callable[[View], View],
    binding: bool = False,
    outline: Callable[[View], View] | None = None,
) -> Array:
    """The unevaluated result, marked as what `make` gives of the source once that is stored."""
    viewing = Viewing(
        source, make, binding or isinstance(source, View) or is_binding(source), outline or make
    )
    return replace(result, viewing=viewing, born=clock())


def is_binding(value: Value) -> bool:
    return isinstance(value, Array) and value.viewing is not None and value.viewing.binding


def read_only(array: Array) -> Array:
    def lock(view: View) -> View:
        return replace(view, read_only=TRUE)

    return lock(array) if isinstance(array, View) else viewed(array, array, lock, binding=True)


def rearranged(cx: Context, array: Array, shape: Index, dims: tuple[Dim, ...]) -> Array:
    """The array of that shape whose elements are at `dims` in this one: a slice, transpose or broadcast."""
    if isinstance(array, View):
        return rearranged_view(cx, array, shape, dims)
    if isinstance(array, Computed):
        result: Array = map_operands(array, shape, lambda operand: rearranged(cx, operand, shape, dims))
    else:
        unit = unit_axis(array)
        unit = dims[unit].axis if unit is not None and is_const(dims[unit].step, 1) else None
        result = Derived(shape, array.dtype, array, lambda index: position(cx, dims, index), unit=unit)
    return viewed(result, array, lambda view: rearranged_view(cx, view, shape, dims))


def rearranged_view(cx: Context, view: View, shape: Index, dims: tuple[Dim, ...]) -> View:
    return replace(view, shape=shape, dims=tuple(_composed(cx, d, dims) for d in view.dims))


def map_operands(array: Computed, shape: Index, change: Callable[[Array], Array]) -> Computed:
    changed = {a: change(a) for a in dict.fromkeys(array.operands) if isinstance(a, Array)}
    operands = tuple(changed[a] if isinstance(a, Array) else a for a in array.operands)
    return Computed(shape, array.dtype, array.function, operands, array.traits, array.span)


def _composed(cx: Context, outer: Dim, dims: tuple[Dim, ...]) -> Dim:
    if outer.axis is None:
        return outer
    inner = dims[outer.axis]
    start = cx.op("add", _scaled(cx, inner.start, outer.step), outer.start)
    return Dim(start, inner.axis, cx.op("mul", outer.step, inner.step), outer.whole and inner.whole)


def row(cx: Context, array: Array, index: Op) -> Value:
    """`array[index]`, which is in bounds."""
    if array.rank == 1:
        return element(cx, array, (index,))
    return rearranged(cx, array, array.shape[1:], (Dim(index), *map(whole, range(array.rank - 1))))


def placement(cx: Context, view: View) -> tuple[Op, Index]:
    """The address of the first element, and the byte strides."""
    buffer = view.storage.buffer
    offset, steps = ZERO, [ZERO] * view.rank
    for dim, stride in zip(view.dims, strides(buffer), strict=False):
        offset = cx.op("add", offset, cx.op("mul", dim.start, stride))
        if dim.axis is not None:
            steps[dim.axis] = cx.op("add", cx.op("mul", stride, dim.step), steps[dim.axis])
    return cx.op("offset", buffer.args[0], offset), tuple(steps)


def is_diagonal(view: View, axis: int) -> bool:
    """Whether the axis moves along several dimensions of the buffer at once."""
    return sum(dim.axis == axis for dim in view.dims) > 1


def unit_axis(array: Array) -> int | None:
    if isinstance(array, View):
        for dim, stride in zip(array.dims, strides(array.storage.buffer), strict=False):
            contiguous = is_const(stride, item_size(array.dtype)) and is_const(dim.step, 1)
            if contiguous and dim.axis is not None and not is_const(array.shape[dim.axis], 1):
                return None if is_diagonal(array, dim.axis) else dim.axis
    if isinstance(array, Computed):
        units = ((_stored_axes(a), unit_axis(a)) for a in array.operands if isinstance(a, Array))
        return max((pair for pair in units if pair[1] is not None), default=(0, None))[1]
    return array.unit if isinstance(array, Derived) else None


def _stored_axes(array: Array) -> int:
    """How many are not merely broadcast. An operand with more has more say in the order of reading."""
    views = (part for part in ingredients(array) if isinstance(part, View))
    return max((sum(dim.axis is not None for dim in view.dims) for view in views), default=0)


def is_whole(view: View) -> bool:
    """Whether the view shows every element of its buffer."""
    sizes = extents(view.storage.buffer)
    return all(dim.whole or is_const(size, 1) for dim, size in zip(view.dims, sizes, strict=False))


def ingredients(value: Value) -> Iterator[Array]:
    """The array, and all that computing it uses."""
    if isinstance(value, Array):
        yield value
    match value:
        case Computed():
            inner: tuple[Value, ...] = tuple(dict.fromkeys(value.operands))
        case Derived():
            inner = (value.base,)
        case Selection():
            inner = (value.values, value.keep)
        case Tuple():
            inner = value.items
        case Container():
            inner = (value.array,)
        case _:
            inner = ()
    for part in inner:
        yield from ingredients(part)


def traits_of(value: Value) -> Traits:
    found = [
        a.traits
        if isinstance(a, Computed | Generated | Derived)
        else Traits(1, reads=frozenset(_memories(a)))
        for a in ingredients(value)
    ]
    return Traits(
        sum(t.cost for t in found),
        any(t.checked for t in found),
        any(t.wide for t in found),
        frozenset().union(*(t.reads for t in found)),
    )


def _memories(array: Array) -> list[Memory]:
    return [array.storage.memory] if isinstance(array, View) else []


def clashes(cx: Context, target: Array, source: Value) -> bool:
    """False only if storing `target[i]` can never change `source[j]` for another j."""
    if isinstance(source, Selection):
        return clashes(cx, target, source.values) or clashes(cx, target, source.keep)
    if isinstance(source, Computed):
        return reads_from(cx, source.traits, target) or any(clashes(cx, target, a) for a in source.operands)
    if isinstance(source, View) and isinstance(target, View) and _in_step(target, source):
        return False
    return reads_from(cx, traits_of(source), target)


def reads_from(cx: Context, traits: Traits, target: Array) -> bool:
    while isinstance(target, Derived):
        target = target.base
    return any(cx.may_alias(read, written) for read in traits.reads for written in _memories(target))


def _in_step(first: View, second: View) -> bool:
    """Whether the views are either identical or disjoint, as two rows of one matrix are."""
    memory = first.storage.memory
    if memory is not second.storage.memory or memory.overlaps_itself or first.rank != second.rank:
        return False
    return (
        len(first.dims) == len(second.dims)
        and all(
            a.axis == b.axis and (a.axis is None or (same(a.start, b.start) and same(a.step, b.step)))
            for a, b in zip(first.dims, second.dims, strict=True)
        )
        and all(any(d.axis == k for d in first.dims) or is_const(n, 1) for k, n in enumerate(first.shape))
    )


def is_added_mask(cx: Context, value: Value) -> bool:
    """Whether NumPy has bools where this has integers, as for a sum of two masks."""
    while isinstance(value, Derived):
        value = value.base
    if isinstance(value, View):
        return bool(cx.added_masks) and not cx.added_masks.isdisjoint(roots(value.storage.memory))
    return isinstance(value, Computed) and value.function in cx.added_masks


def noting_masks(cx: Context, result: Value, operands: tuple[Value, ...]) -> Value:
    """The result of an operator that gives NumPy bools if all its operands are."""
    is_counted = isinstance(result, Computed) and result.dtype != "bool" and not cx.trusted
    if is_counted and all(getattr(v, "dtype", None) == "bool" or is_added_mask(cx, v) for v in operands):
        cx.added_masks.add(result.function)  # type: ignore[attr-defined]
    return result


def is_unevaluated(value: Value) -> bool:
    if isinstance(value, Tuple):
        return any(map(is_unevaluated, value.items))
    if isinstance(value, Method):
        return is_unevaluated(value.receiver)
    if isinstance(value, Container):
        return is_unevaluated(value.array)
    return isinstance(value, _UNEVALUATED) and not isinstance(value, Flat)


def evaluated(cx: Context, value: Value) -> Value:
    """The value with each unevaluated array in it stored, in its own dtype."""
    if not is_unevaluated(value):
        return value
    if isinstance(value, Tuple):
        made = {item: evaluated(cx, item) for item in dict.fromkeys(value.items)}  # One may be there twice.
        return Tuple(tuple(made[item] for item in value.items), value.named, value.listed)
    if isinstance(value, Method):
        return replace(value, receiver=evaluated(cx, value.receiver))
    if isinstance(value, Container):
        return value.holding(evaluated(cx, value.array))
    if isinstance(value, Selection):
        return cx.library("filters.packed", value.values, value.keep)
    assert isinstance(value, Array)
    return stored(cx, value)


def stored(cx: Context, array: Array) -> View:
    """For the user's code, it shares the memory that NumPy's array would. For the library's, it is a copy."""
    if isinstance(array, View):
        return array
    if not cx.trusted and array.viewing and array.viewing.binding:
        return array.viewing.make(stored(cx, array.viewing.source))
    if not cx.trusted and cx.store_in_order:
        return cx.store_in_order(cx, array)
    copy = cx.library("maps.evaluated", array)
    assert isinstance(copy, View)
    if is_added_mask(cx, array):
        cx.added_masks.add(copy.storage.memory)
    return copy


def spilled(cx: Context, value: Value) -> Value:
    """As `evaluated`, for a temporary: its integers stay exact though they may not fit its dtype."""
    if isinstance(value, Container):
        return value.holding(spilled(cx, value.array))
    if isinstance(value, Tuple):
        return Tuple(tuple(spilled(cx, item) for item in value.items), value.named, value.listed)
    array = value.values if isinstance(value, Selection) else value
    narrow = isinstance(array, Array) and array.dtype[0] in "iu" and item_size(array.dtype) < 8
    if not narrow or not any(isinstance(a, Computed | Generated) for a in ingredients(array)):
        return evaluated(cx, value)
    assert isinstance(array, Array)
    wide = _relabelled(array, "int64")
    kept = evaluated(cx, replace(value, values=wide) if isinstance(value, Selection) else wide)
    assert isinstance(kept, Array)
    return _relabelled(kept, array.dtype)


def _relabelled(array: Array, dtype: str) -> Computed:
    return Computed(array.shape, dtype, lambda number: number, (array,), Traits(limits=INT64), None)


def array_of(cx: Context, value: Value, role: str = "this") -> Array:
    """Numbers become arrays of rank 0, and tuples are copied."""
    if isinstance(value, Selection):
        if not (value.packed and cx.trusted and cx.is_inside(value.packed[0])):
            value.packed = cx.region, array_of(cx, spilled(cx, value))
        return value.packed[1]
    if isinstance(value, Array):
        return value
    if isinstance(value, Number):
        number = value
        return Generated((), value.dtype, lambda index: number, Traits(limits=limits_of(cx, value)), cx.span)
    if isinstance(value, Tuple):
        return from_items(cx, value)
    cure = "pass np.asarray(x)" if isinstance(value, Container) else ""
    cure = value.cure if isinstance(value, Described) else cure
    if isinstance(value, Constant) and type(value.value).__module__.startswith("scipy.sparse."):
        cure = SPARSE_CURE
    raise cx.type_error(f"{role} must be an array or a number, not {kind_name(value)}", cure)


def limits_of(cx: Context, number: Number) -> Interval | None:
    return cx.interval(parts(number)[0]) if category(number.dtype) == INTEGER else None


def from_items(cx: Context, items: Tuple, dtype: str | None = None) -> View:
    """A new array of nested tuples of numbers."""
    shape: list[int] = []
    level: list[tuple[Index, Value]] = [((), items)]
    while level and isinstance(first := level[0][1], Tuple):
        shape.append(len(first.items))
        if not all(isinstance(v, Tuple) and len(v.items) == shape[-1] for _, v in level):
            raise cx.error("the rows of this array differ in length")
        level = [
            ((*at, const(k)), item)
            for at, v in level
            if isinstance(v, Tuple)
            for k, item in enumerate(v.items)
        ]
    numbers = [(at, number_of(cx, value, "an element")) for at, value in level]
    dtype = dtype or (promote(*(strong(n) for _, n in numbers))[0] if numbers else "float64")
    array = allocate(cx, tuple(map(const, shape)), dtype)
    for at, number in numbers:
        store(cx, array, at, number)
    return array
