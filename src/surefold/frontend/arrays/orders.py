"""The order in which NumPy lays out the axes of a new array (its order "K").

It decides whether a later reshape is a view. Most kernels never ask, and their new arrays lie in whatever
order is quickest. The first question about a new array has the kernel translated again, with NumPy's orders.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from surefold.analysis.aliases import roots
from surefold.frontend.arrays.elements import (
    allocate,
    packed_view,
    placement,
    rearranged_view,
    stored,
    traits_of,
    unit_axis,
    view_of,
)
from surefold.frontend.arrays.reshaping import as_copy, is_contiguous, long_axes, view_memory
from surefold.frontend.context import Context, Retranslate
from surefold.frontend.values.conversions import component
from surefold.frontend.values.model import (
    FALSE,
    TRUE,
    ZERO,
    Array,
    Computed,
    Index,
    Traits,
    Tuple,
    Value,
    View,
    whole,
)
from surefold.ir.nodes import Kind, Memory, Op
from surefold.ir.operations import const, item_size
from surefold.support.abi import MAX_EXTENT

Packed = Callable[[Index], View]  # Gives row-major storage of a shape.
ORDER_MATTERS = "memory order"  # The lesson that sets `Context.store_in_order`.


def depend_on_order(cx: Context, view: View) -> None:
    """Notes that what the user's code does depends on the view's strides."""
    memory = view.storage.memory
    while memory.origin == "view":
        memory = memory.sources[0]
    if memory.origin != "input" and not cx.trusted and not cx.store_in_order:
        raise Retranslate(ORDER_MATTERS)
    if cx.unordered and not cx.trusted:
        cx.unordered.update(dict.fromkeys(roots(memory) & cx.unordered.keys(), True))


def ordered_by(cx: Context, result: Value, arguments: Sequence[Value]) -> Value:
    """The new array of a function that is not a ufunc. NumPy's is row-major if the arguments are."""
    if not cx.store_in_order or cx.trusted or not isinstance(result, Array):
        return result
    arrays = [a for value in arguments for a in _arrays_in(value)]
    orders = (known_order(a.rank, [outline(cx, a)], True) for a in arrays)
    is_row_major = all(order is not None and order == sorted(order) for order in orders)
    if is_row_major and not any(_is_unordered(cx, array) for array in arrays):
        return result if is_contiguous(outline(cx, result)) else as_copy(result)
    is_ufunc = isinstance(result, Computed) and not result.viewing
    return result if is_ufunc else unordered(cx, result)


def unordered(cx: Context, result: Value) -> Value:
    """A new array whose order NumPy does not state, so that no write may depend on it."""
    if not cx.store_in_order or cx.trusted or not isinstance(result, Array) or result.rank < 2:
        return result
    if isinstance(result, View):
        cx.unordered.update(dict.fromkeys(roots(result.storage.memory), False))
        return result
    mark = Memory("a temporary", component(result.dtype), "fresh")  # What is stored from it inherits this.
    cx.unordered[mark] = False
    return replace(as_copy(result), traits=Traits(reads=frozenset([mark])))


def _arrays_in(value: Value) -> list[Array]:
    if isinstance(value, Tuple):
        return [array for item in value.items for array in _arrays_in(item)]
    return [value] if isinstance(value, Array) else []


def _is_unordered(cx: Context, array: Array) -> bool:
    return array.rank > 1 and any(roots(memory) & cx.unordered.keys() for memory in traits_of(array).reads)


def inheriting(cx: Context, made: View, model: Array) -> View:
    """Notes that the new array's order is as unknown as its model's."""
    if cx.unordered and _is_unordered(cx, model):
        cx.unordered.update(dict.fromkeys(roots(made.storage.memory), False))
    return made


def store_in_order(cx: Context, array: Array) -> View:
    """Evaluates the array, with the strides that NumPy's would have."""
    model = outline(cx, array)
    if is_contiguous(model):
        made = cx.library("maps.copied", array)
    elif array.viewing:
        made = array.viewing.make(stored(cx, array.viewing.source))
    else:
        made = copied_like(cx, array, model, is_ufunc=True)
    assert isinstance(made, View)
    return inheriting(cx, made, array)


def returned(cx: Context, array: Computed) -> Value:
    """Evaluates a kernel's result, whose order its caller can see."""
    model = outline(cx, array)
    order = known_order(array.rank, [model], False)
    if order is None and unit_axis(model) != array.rank - 1:
        return cx.library("maps.returned", array)
    if order is not None and order == sorted(order):
        return cx.library("maps.copied", array)
    return copied_like(cx, array, model, is_ufunc=True)


def copied_like(cx: Context, array: Array, model: View, is_ufunc: bool = False) -> View:
    made = laid_out(cx, array.shape, [model], is_ufunc, lambda shape: allocate(cx, shape, array.dtype))
    cx.library("maps.evaluated_into", made, array)
    return made


def outline(cx: Context, array: Array) -> View:
    """A view with the strides that NumPy's array would have. Its elements must not be touched."""
    if isinstance(array, View):
        return array
    if array.viewing:
        return array.viewing.outline(outline(cx, array.viewing.source))

    def nowhere(shape: Index) -> View:
        memory = Memory("a temporary", component(array.dtype), "fresh")
        return packed_view(cx, memory, array.dtype, const(0, Kind.ADDRESS), shape)

    operands = dict.fromkeys(array.operands if isinstance(array, Computed) and array.rank > 1 else ())
    return laid_out(
        cx, array.shape, [outline(cx, a) for a in operands if isinstance(a, Array)], True, nowhere
    )


def laid_out(cx: Context, shape: Index, models: Sequence[View], is_ufunc: bool, packed: Packed) -> View:
    """New storage whose axes nest as the models' do. A ufunc ignores stretched axes; a copy does not."""
    order = known_order(len(shape), models, is_ufunc)
    if order is not None:
        made = packed(tuple(shape[axis] for axis in order))
        return rearranged_view(cx, made, shape, tuple(map(whole, order)))
    made, depths = packed(shape), _depths(cx, models, is_ufunc)

    def step(axis: int) -> Op:
        inner = (cx.select(cx.op("lt", d, depths[axis]), n, 1) for d, n in zip(depths, shape, strict=True))
        size = cx.op("mul", cx.size(tuple(inner)), item_size(made.dtype))
        return cx.op("assume", size, attr=(0, 16 * MAX_EXTENT))

    steps = tuple(map(step, range(len(shape))))
    if is_ufunc and all(map(_has_packed_rows, models)):
        steps = (*steps[:-1], const(item_size(made.dtype)))
    return view_of(cx, view_memory(made), made.dtype, placement(cx, made)[0], shape, steps)


def known_order(rank: int, models: Sequence[View], is_ufunc: bool) -> list[int] | None:
    """The axes from the outermost, or None if only the running code can tell."""
    long = long_axes(models[0], range(rank)) if models else []
    voters = [view for view in models if not is_ufunc or (axes := nesting(view)) is None or len(axes) > 1]
    orders = [nesting(view) for view in voters]
    ascending = all(order is not None and order == sorted(order) for order in orders)
    steady = [all(dim.step.code == "const" for dim in view.dims) for view in voters]  # No step can be zero.
    if len(long) < 2 or (is_ufunc and ascending) or (long, True) in zip(orders, steady, strict=True):
        return list(range(rank))  # Where the operands disagree, row-major order wins.
    if is_ufunc and rank == 2 and all(map(_has_packed_rows, models)):
        return [0, 1]
    first = orders[0]
    if first is None or sorted(first) != long or any(order != first for order in orders) or not all(steady):
        return None
    rest = iter(first)
    return [next(rest) if axis in long else axis for axis in range(rank)]


def _has_packed_rows(view: View) -> bool:
    """Whether it leaves a ufunc's last axis innermost."""
    axes = nesting(view)
    return unit_axis(view) == view.rank - 1 or (axes is not None and len(axes) < 2)


def nesting(view: View) -> list[int] | None:
    """Its long axes that are not stretched, from the outermost in memory."""
    long = long_axes(view, range(view.rank))
    axes = {
        number: dim.axis for number, dim in enumerate(view.dims) if dim.axis is not None and dim.axis in long
    }
    distinct = set(axes.values())
    if len(distinct) <= 1:
        return list(distinct)
    if len(distinct) < len(axes) or not axes.keys() <= set(view.storage.nesting):
        return None
    return [axes[number] for number in view.storage.nesting if number in axes]


def _depths(cx: Context, models: Sequence[View], is_ufunc: bool) -> list[Op]:
    """How many axes lie inside each.

    From the last axis to the first, each moves inwards past those with longer strides. It passes over one on
    which no model has a say, and stops at one that any model puts inside it.
    """
    rank = models[0].rank
    distances = [
        [
            cx.select(cx.op("eq", extent, 1), 0, cx.op("abs", step)) if is_ufunc else cx.op("abs", step)
            for extent, step in zip(view.shape, placement(cx, view)[1], strict=True)
        ]
        for view in models
    ]

    def votes(axis: int, other: int) -> tuple[Op, Op]:
        """Whether the axis belongs inside the other, and whether outside it."""
        inside = outside = FALSE
        for steps in distances:
            says = cx.every(*(cx.op("ne", steps[k], 0) for k in (axis, other))) if is_ufunc else TRUE
            inside = cx.op("or", inside, cx.op("and", says, cx.op("lt", steps[axis], steps[other])))
            outside = cx.op("or", outside, cx.op("and", says, cx.op("le", steps[other], steps[axis])))
        return inside, outside

    depths = {rank - 1: ZERO}
    for axis in reversed(range(rank - 1)):
        found = {other: votes(axis, other) for other in depths}
        barrier, place = const(-1), const(len(depths))
        for other, (_, outside) in found.items():
            barrier = cx.op("max", barrier, cx.select(outside, depths[other], -1))
        for other, (inside, _) in found.items():
            passes = cx.op("and", inside, cx.op("lt", barrier, depths[other]))
            place = cx.op("min", place, cx.select(passes, depths[other], rank))
        depths = {k: cx.select(cx.op("le", place, d), cx.op("add", d, 1), d) for k, d in depths.items()}
        depths[axis] = place
    return [depths[axis] for axis in range(rank)]
