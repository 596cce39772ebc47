"""Reading and writing `array[index]`."""

from collections.abc import Callable

from surefold.frontend.arrays.broadcasting import (
    any_index,
    broadcast,
    broadcast_to,
    examine,
    rehearse_if_empty,
    require_shapes,
    reusable,
)
from surefold.frontend.arrays.elements import (
    array_of,
    clashes,
    element,
    is_added_mask,
    reads_from,
    rearranged,
    shape_template,
    spilled,
    store,
    traits_of,
    writable,
)
from surefold.frontend.arrays.orders import ordered_by, unordered
from surefold.frontend.arrays.reshaping import as_copy, flattened
from surefold.frontend.context import CompileIndexError, Context
from surefold.frontend.values import mixed
from surefold.frontend.values.conversions import INTEGER, category, convert, integer_of, unmixed
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    ONE,
    ZERO,
    Array,
    Constant,
    Derived,
    Dim,
    Flat,
    Generated,
    Index,
    Maybe,
    Number,
    Scalar,
    Selection,
    Slice,
    Tuple,
    Value,
    View,
    integer,
    whole,
)
from surefold.ir.nodes import Op
from surefold.ir.operations import const, is_const, same
from surefold.support.abi import MAX_EXTENT
from surefold.support.heap_layout import NOT_BOOL

EVERYTHING = Slice(NONE, NONE, NONE)


def checked_index(
    cx: Context, index: Op, extent: Op, subject: str, shown: Index, axis: int | None = None
) -> Op:
    """The position that a user's index means. `subject` is a template for the values `shown`."""
    low, high = cx.interval(index)
    place = index if low >= 0 else cx.op("add", index, extent)
    if low < 0 <= high:
        place = cx.select(cx.op("likely", cx.op("le", 0, index)), index, place)
    inside = cx.op("and", cx.not_negative(place), cx.op("lt", place, extent))
    message = f"{subject} is outside 0..{{}}" + ("" if axis is None else f" on axis {axis}")
    cx.require(inside, "bounds", "IndexError", message, *shown, cx.op("sub", extent, 1))
    return place


def range_length(cx: Context, start: Op, stop: Op, step: Op) -> Op:
    """Zero or less if the range is empty. The step is not zero."""
    if step.code != "const":
        return cx.op("neg", cx.op("floordiv", cx.op("sub", start, stop), step))
    distance = cx.op("sub", stop, start) if step.attr > 0 else cx.op("sub", start, stop)
    return cx.op("floordiv", cx.op("add", distance, abs(step.attr) - 1), abs(step.attr) or 1)


def _bound(cx: Context, bound: Value, default: Callable[[], Op]) -> Op | None:
    """`default` means what None does, for a bound that is None on some paths."""
    if isinstance(bound, Maybe):
        return cx.select(bound.present, integer_of(cx, bound.value, "a slice bound"), default())
    return None if bound is NONE else integer_of(cx, bound, "a slice bound")


def sliced(cx: Context, part: Slice, extent: Op, axis: int) -> tuple[Dim, Op]:
    step = _bound(cx, part.step, lambda: ONE) or ONE
    start = _bound(cx, part.start, lambda: cx.select(cx.op("lt", 0, step), 0, extent))
    stop = _bound(cx, part.stop, lambda: cx.select(cx.op("lt", 0, step), extent, cx.op("sub", -1, extent)))
    if is_const(step, 1) and stop is None and (start is None or is_const(start, 0)):
        return whole(axis), extent
    if cx.trusted and is_const(step, 1):
        return Dim(start or ZERO, axis), cx.extent(cx.op("sub", stop or extent, start or ZERO))
    cx.require(cx.op("ne", step, 0), "raise", "ValueError", "slice step cannot be zero")
    if not cx.lies_in(step, (-MAX_EXTENT, MAX_EXTENT)):  # A longer step picks the same one element.
        step = cx.op("min", cx.op("max", step, -MAX_EXTENT), MAX_EXTENT)
    front = 0 if start is None else start.attr if start.code == "const" else -1
    back = 0 if stop is None else -stop.attr if stop.code == "const" and stop.attr < 0 else -1
    if step.code == "const" and step.attr > 0 and min(front, back) >= 0:
        # `x[2:]`, `x[1:-1]` and `x[:-2]` plainly have one length.
        length = range_length(cx, ZERO, cx.op("sub", extent, front + back), step)
        return Dim(const(front), axis, step), cx.extent(cx.at_least_zero(length))
    forwards = cx.op("lt", 0, step)
    shift = cx.select(forwards, 0, -1)
    low, high = shift, cx.op("add", extent, shift)
    first = cx.select(forwards, low, high) if start is None else _clamped(cx, start, extent, low, high)
    last = cx.select(forwards, high, low) if stop is None else _clamped(cx, stop, extent, low, high)
    if is_const(step, -1) and start is None and stop is None:
        return Dim(first, axis, step), extent
    return Dim(first, axis, step), cx.extent(cx.at_least_zero(range_length(cx, first, last, step)))


def _clamped(cx: Context, bound: Op, extent: Op, low: Op, high: Op) -> Op:
    from_start = cx.not_negative(bound)
    if is_const(from_start, True):
        return bound if is_const(bound, 0) and is_const(low, 0) else cx.op("min", bound, high)
    return cx.select(from_start, cx.op("min", bound, high), cx.op("max", cx.op("add", bound, extent), low))


def _is_mask(value: Value) -> bool:
    return isinstance(value, Array) and value.dtype == "bool"


def _axes_taken(item: Value) -> int:
    if item is NONE or _is_ellipsis(item):
        return 0
    return item.rank if isinstance(item, Array) and _is_mask(item) else 1


def _is_ellipsis(item: Value) -> bool:
    return isinstance(item, Constant) and item.value is ...


def _given(index: Value) -> tuple[Value, ...]:
    return index.items if isinstance(index, Tuple) and not index.listed else (index,)


def _items(cx: Context, array: Array, index: Value, name: str) -> list[Value]:
    """One item for each axis, or for several if it is a mask, and None for each new axis."""
    given = _given(index) if cx.trusted else [unmixed(cx, item) for item in _given(index)]
    for item in _given(index):
        _require_no_bools(cx, item.items if isinstance(item, Tuple) else (item,))
    items = [array_of(cx, item) if isinstance(item, Selection | Tuple) else item for item in given]
    spare = array.rank - sum(map(_axes_taken, items))
    dots = [k for k, item in enumerate(items) if _is_ellipsis(item)]
    if spare < 0 or len(dots) > 1:
        problem = f"too many indices: {name} is {kind_name(array)}"
        raise cx.error(problem, "pass an array of the rank that the code expects", CompileIndexError)
    at = dots[0] if dots else len(items)
    items[at : at + 1] = [EVERYTHING] * spare
    for item in items:
        if is_added_mask(cx, item) and not cx.trusted:
            problem = "this index may be a mask to NumPy, but its bools have become integers"
            raise cx.error(problem, "join masks with |, and start a list of bools with False")
        integral = isinstance(item, Scalar | Array) and category(item.dtype) == INTEGER
        if not (integral or item is NONE or isinstance(item, Slice) or _is_mask(item) or cx.trusted):
            cure = "convert it with int() or astype(np.int64), or divide with //"
            raise cx.error(f"an index cannot be {kind_name(item)}", cure, CompileIndexError)
    return items


def _require_no_bools(cx: Context, index: tuple[Value, ...]) -> None:
    """Of a number, or a list of them, that may have been promoted from bools."""
    numbers = [item for item in index if isinstance(item, Scalar)]
    if cx.trusted or all(number.dtype == "bool" for number in numbers):
        return
    mixed.notice(cx, NOT_BOOL)
    if mixed.is_among(numbers):
        problem = "this index is a bool, which NumPy takes for a mask: use int() to pick an element"
        cx.limit(
            cx.op("not", cx.every(*(mixed.lacks(cx, n, NOT_BOOL) for n in numbers))), "IndexError", problem
        )


def _require_mask_shape(cx: Context, mask: Array, shape: Index, name: str) -> None:
    agree = cx.every(*(cx.op("eq", a, b) for a, b in zip(mask.shape, shape, strict=True) if not same(a, b)))
    template = shape_template(mask.rank)
    message = f"a mask of shape {template} does not match {name}, of shape {template}"
    require_shapes(cx, agree, message, mask.shape, shape, action="IndexError")


def _without_masks(cx: Context, array: Array, items: list[Value], name: str) -> list[Value]:
    found: list[Value] = []
    axis = 0
    for item in items:
        if isinstance(item, Array) and _is_mask(item):
            _require_mask_shape(cx, item, array.shape[axis : axis + item.rank], name)
            places = cx.library("searching.nonzero", item)
            assert isinstance(places, Tuple)
            found += places.items
        else:
            found.append(item)
        axis += _axes_taken(item)
    return found


def _positions(cx: Context, array: Array, items: list[Value], name: str) -> dict[int, Op]:
    """The checked position on each axis that has an integer index."""
    taking = [item for item in items if item is not NONE]
    given = {axis: integer_of(cx, item) for axis, item in enumerate(taking) if isinstance(item, Scalar)}
    if cx.trusted:
        return given
    found = {}
    for axis, index in given.items():
        shown = given if len(given) <= 8 else {axis: index}
        subject = f"{name}[{', '.join('{}' if k in shown else ':' for k in range(max(shown) + 1))}]"
        where = axis if array.rank > 1 else None
        found[axis] = checked_index(cx, index, array.shape[axis], subject, tuple(shown.values()), where)
    return found


def _part(cx: Context, array: Array, items: list[Value], name: str) -> Array:
    """The array that integers, slices and index arrays pick."""
    items = _without_masks(cx, array, items, name)
    positions = _positions(cx, array, items, name)
    shape: list[Op] = []
    dims: list[Dim] = []
    gathers: dict[int, Array] = {}
    for item in items:
        if item is NONE:
            shape.append(ONE)
        elif isinstance(item, Scalar):
            dims.append(Dim(positions[len(dims)]))
        else:
            if isinstance(item, Array):
                gathers[len(shape)] = item
            dim, extent = sliced(
                cx, item if isinstance(item, Slice) else EVERYTHING, array.shape[len(dims)], len(shape)
            )
            dims.append(dim)
            shape.append(extent)
    base = rearranged(cx, array, tuple(shape), tuple(dims))
    if not gathers:
        return base
    advanced = [k for k, item in enumerate(items) if isinstance(item, Scalar | Array)]
    adjacent = advanced[-1] - advanced[0] < len(advanced)
    return _gathered(cx, base, gathers, min(gathers) if adjacent else 0, name)


def _gathered(cx: Context, base: Array, gathers: dict[int, Array], at: int, name: str) -> Derived:
    """The axes of the index arrays stand at `at`, among the axes of `base` that they do not index."""
    indexers = dict(zip(gathers, broadcast(cx, list(gathers.values())), strict=True))
    inner = next(iter(indexers.values())).shape
    others = tuple(extent for axis, extent in enumerate(base.shape) if axis not in gathers)
    trusted = cx.trusted

    def locate(index: Index) -> Index:
        rest = iter(index[:at] + index[at + len(inner) :])
        found = []
        for axis, extent in enumerate(base.shape):
            if axis not in indexers:
                found.append(next(rest))
                continue
            given = integer_of(cx, element(cx, indexers[axis], index[at : at + len(inner)]))
            found.append(given if trusted else checked_index(cx, given, extent, f"{name}[{{}}]", (given,)))
        return tuple(found)

    def locate_own(index: Index) -> Op:
        return locate((ZERO,) * at + index + (ZERO,) * (len(others) - at))[min(gathers)]

    shape = others[:at] + inner + others[at:]
    _, traits = examine(cx, lambda: integer((*locate(any_index(cx, shape)), ZERO)[0]))
    if others and not trusted:
        places = Generated(inner, "int64", lambda index: integer(locate_own(index)), traits, cx.span)
        rehearse_if_empty(cx, places, others)
    return Derived(shape, base.dtype, base, locate, traits, cx.span)


def _whole_mask(items: list[Value]) -> Array | None:
    first = items[0] if len(items) == 1 else None
    return first if isinstance(first, Array) and _is_mask(first) else None


def _masked(cx: Context, array: Array, mask: Array, name: str) -> Selection:
    _require_mask_shape(cx, mask, array.shape, name)
    keep = flattened(cx, mask)
    return Selection(rearranged(cx, flattened(cx, array), keep.shape, (whole(0),)), keep, mask)


def element_position(cx: Context, array: Array, index: Value, name: str) -> Index | None:
    """The checked position, if the index picks one element."""
    items = _given(index)
    if len(items) != array.rank or not all(isinstance(item, Scalar) for item in items):
        return None
    return tuple(_positions(cx, array, _items(cx, array, index, name), name).values())


def measured(cx: Context, array: Array) -> Array:
    """An array of which only the shape or dtype is wanted. Its elements may still raise."""
    if not cx.trusted and array not in cx.deferred and traits_of(array).checked:  # A named one is read too.
        cx.library("maps.rehearse", array)
    return array


def _may_repeat(index: Value) -> bool:
    """Whether it may pick an element more than once."""
    return any(isinstance(item, Array | Selection) and not _is_mask(item) for item in _given(index))


def get_item(cx: Context, array: Array, index: Value, name: str) -> Value:
    if not cx.trusted and _may_repeat(index):
        array = reusable(cx, array)
    if not cx.trusted and traits_of(array).checked:
        cx.library("maps.rehearse", array)  # The elements left out may raise too.
    if (at := element_position(cx, array, index, name)) is not None:
        return element(cx, array, at)
    items = _items(cx, array, index, name)
    if mask := _whole_mask(items):
        return _masked(cx, array, mask, name)
    part = _part(cx, array, items, name)
    if not any(isinstance(item, Array) for item in items):
        return as_copy(part) if isinstance(array, Flat) else part
    if not part.rank and not any(map(_is_ellipsis, _given(index))):  # The index arrays have rank 0.
        return element(cx, part, ())
    leads = isinstance(items[0], Scalar | Array)  # NumPy gathers with the indexed axes outermost.
    return ordered_by(cx, part, [array, *items]) if leads else unordered(cx, part)


def set_item(cx: Context, array: Array, index: Value, value: Value, name: str) -> None:
    if not cx.trusted:
        writable(cx, array.source if isinstance(array, Flat) else array)
    if (at := element_position(cx, array, index, name)) is not None:
        if isinstance(value, Array) and value.rank == 0:
            value = element(cx, value, ())
        if not isinstance(value, Number):
            raise cx.type_error(f"cannot store {kind_name(value)} in one element of {name}", "store a number")
        return store(cx, array, at, value)
    items = _items(cx, array, index, name)
    if _is_read_as_written(cx, array, items):
        target = _part(cx, array, items, name)
        cx.library("indexing.put", target, broadcast_to(cx, _apart_from(cx, array, value), target.shape))
        return None
    repeats = isinstance(array, Flat) and not isinstance(value, Number)
    if not repeats and (mask := _whole_mask(items)):
        return _set_masked(cx, array, mask, value, name)
    if not repeats and not any(isinstance(item, Array) for item in items):
        return assign(cx, _part(cx, array, items, name), value)
    items = [_apart_from(cx, array, item) if isinstance(item, Array) else item for item in items]
    target = _part(cx, array, items, name)
    source = _apart_from(cx, array, value)
    if repeats:
        cx.library("indexing.put_repeating", target, source)
    else:
        cx.library("indexing.put", target, broadcast_to(cx, source, target.shape))
    return None


def _is_read_as_written(cx: Context, array: Array, items: list[Value]) -> bool:
    """Whether the store may change its own indices. NumPy copies them first, but Numba does not."""
    if cx.trusted or not cx.frame.declaration:
        return False
    views = [item for item in items if isinstance(item, View) and item.rank]
    if not any(clashes(cx, array, v) if _is_mask(v) else reads_from(cx, traits_of(v), array) for v in views):
        return False
    if len(items) > 1 or views[0].rank > 1 or _is_mask(views[0]):
        problem = "Numba's result depends on the order of the stores, since the index may overlap the target"
        raise cx.error(problem, "use a .copy() of the index")
    return True


def _apart_from(cx: Context, target: Array, value: Value) -> Array:
    """The value as an array that writing the target cannot change."""
    array = array_of(cx, value, "the value")
    return array_of(cx, spilled(cx, as_copy(array))) if reads_from(cx, traits_of(array), target) else array


def _set_masked(cx: Context, array: Array, mask: Array, value: Value, name: str) -> None:
    aligned = isinstance(value, Selection) and value.mask is mask
    if clashes(cx, array, mask):
        mask = _apart_from(cx, array, mask)
    chosen = _masked(cx, array, mask, name)
    if isinstance(value, Number):
        source = broadcast_to(cx, array_of(cx, convert(cx, value, array.dtype)), chosen.keep.shape)
        cx.library("indexing.assign_where", chosen.values, chosen.keep, source)
    elif isinstance(value, Selection) and aligned and not clashes(cx, chosen.values, value.values):
        cx.library("indexing.assign_where", chosen.values, chosen.keep, value.values)
    else:
        cx.library("indexing.unpack", chosen.values, chosen.keep, _apart_from(cx, array, value))


def assign(cx: Context, target: Array, value: Value) -> None:
    """`target[...] = value`."""
    if isinstance(target, View):
        writable(cx, target)  # Even if it is empty.
        if value is target:
            return
    numbers = [item for item in value.items if isinstance(item, Number)] if isinstance(value, Tuple) else []
    if (
        target.rank == 1
        and len(numbers) > 1
        and isinstance(value, Tuple)
        and len(numbers) == len(value.items)
    ):
        message = f"cannot assign {len(numbers)} values to {{}} elements"
        require_shapes(cx, cx.op("eq", target.shape[0], len(numbers)), message, target.shape)
        for k, number in enumerate(numbers):
            store(cx, target, (const(k),), number)
    elif target.rank == 0 and isinstance(value, Number):
        store(cx, target, (), value)
    else:
        cx.library(
            "maps.assign", target, value if isinstance(value, Number) else array_of(cx, value, "the value")
        )
