"""What draws come from: a generator's arrays, or the stream of one iteration of a `prange`."""

from dataclasses import dataclass, field
from typing import Any

from surefold.frontend.arrays.elements import packed_view, placement
from surefold.frontend.context import Context, Parallel
from surefold.frontend.table import implements
from surefold.frontend.values.conversions import as_kind, integer_of, real_of
from surefold.frontend.values.model import Constant, Local, Scalar, Tuple, Value, View, boolean, integer
from surefold.frontend.values.objects import dtype_named, literal, value_of
from surefold.inputs.slots import Slot
from surefold.ir.attributes import External
from surefold.ir.nodes import Cell, Kind, Op
from surefold.ir.operations import const, dtype_range, kind_of
from surefold.library.draws import bits
from surefold.support.generators import fuses

GENERATOR = "the random generator"  # The name of its arrays.
SEEDED = "this prange seeds the generator, so it draws in order"  # A lesson, with its place.
_ARRAYS = {"PCG64": ("handle", "words", "rest", "layers"), "MT19937": ("handle", "words", "rest")}


@dataclass(eq=False, repr=False)
class Source(Local):
    """See `library.draws`."""

    parts: dict[str, Value]
    count: Cell | None = field(default=None)  # Of a stream: how many numbers it has given.

    @property
    def kind(self) -> Any:
        return self.parts["kind"].value  # type: ignore[attr-defined]


def described(kind: str, style: str, is_fused: bool) -> dict[str, Value]:
    return {"kind": Constant(kind), "style": Constant(style), "fuses": boolean(is_fused and fuses())}


def part(cx: Context, holder: Slot, whose: str, name: str) -> Value:
    """One of a generator's arrays, whose shape its kind settles."""
    slot = cx.inputs.read(holder, "generator", f"{whose}/{name}")
    view = value_of(cx, slot, GENERATOR)
    assert isinstance(view, View)
    if view.shape[0].code != "const":
        shape, address = tuple(map(const, slot.value.shape)), view.storage.buffer.args[0]
        start = len(cx.prologue.region)
        with cx.into(cx.prologue.region):
            view = cx.values[slot] = packed_view(cx, view.storage.memory, view.dtype, address, shape)
        cx.everywhere.update(op for op in cx.prologue.region[start:] if isinstance(op, Op))
    return view


def from_outside(cx: Context, holder: Slot, whose: str, style: str) -> Source:
    """`holder` and `whose` are as `support.generators` has them."""
    cx.inputs.read(holder, "generator", f"{whose}/lock")
    kind = cx.inputs.read(holder, "generator", f"{whose}/kind").value
    names = (*_ARRAYS.get(kind, ("handle",)), *(() if style == "Generator" else ("has_spare", "spare")))
    is_fused = whose != "random" and not cx.frame.declaration
    parts = {name: part(cx, holder, whose, name) for name in names}
    return Source(described(kind, style, is_fused) | parts, born=0)


def in_this_iteration(cx: Context, source: Source) -> Source:
    """The source, or in a `prange` that it was not made in, the iteration's stream."""
    loops = [loop for loop in cx.pranges if source.born < loop.born]
    if loops and source.kind == "other":
        raise cx.error(
            "a prange can draw only from a PCG64 or an MT19937, which default_rng and np.random use",
            "pass np.random.default_rng(seed), or use range",
        )
    for loop in loops:
        words = source.parts.get("words")
        identity = words.storage.memory if isinstance(words, View) else source
        if identity not in loop.streams:
            loop.streams[identity] = _stream(cx, loop, source)
        source, used = loop.streams[identity]
        cx.set(used, cx.op("or", cx.get(used), 1))
    return source


def _stream(cx: Context, loop: Parallel, parent: Source) -> tuple[Source, Cell]:
    """The parent gives a key before the loop, and has it back if no iteration draws."""
    count, used = Cell(Kind.INT, "draws"), Cell(Kind.INT, "has drawn")
    with cx.into(loop.before):
        taken = cx.call(literal(bits.take_key), parent)
        assert isinstance(taken, Tuple)
        cx.set(used, integer(0).op)
    with cx.into(loop.at_top):
        cx.set(count, integer(0).op)
    with cx.into(loop.after):
        cx.call(literal(bits.put_back), parent, taken.items[1], integer(cx.get(used)))
    parts = described("stream", "stream", False) | {"key": taken.items[0], "index": integer(loop.index)}
    return Source(parts, count), used


@implements(bits.tick)
def _tick(cx: Context, stream: Source, step: Value = integer(1)) -> Value:  # noqa: B008
    assert stream.count
    before = cx.op("assume", cx.get(stream.count), attr=(0, 2**62))
    cx.set(stream.count, cx.op("add", before, integer_of(cx, step)))
    return integer(before)


def _external(cx: Context, name: str, dtype: str, operands: list[Op], touched: list[View]) -> Value:
    cx.writes += [view.storage.memory for view in touched]
    kind = kind_of(dtype)
    attribute = External(name, len(operands), *(dtype_range(dtype) if kind is Kind.INT else ()))
    buffers = (view.storage.buffer for view in touched)
    return Scalar(cx.op("external", *operands, *buffers, kind=kind, attr=attribute), dtype)


@implements(bits.in_numpy)
def _in_numpy(cx: Context, name: Constant, dtype: Value, source: Source, *args: Value) -> Value:
    given = (source.parts["handle"], *args)
    operands = [placement(cx, v)[0] if isinstance(v, View) else real_of(cx, v).op for v in given]
    state = (source.parts.get(each) for each in ("words", "rest"))
    touched = [value for value in (*given, *state) if isinstance(value, View)]
    return _external(cx, name.value, dtype_named(cx, dtype), operands, touched)


@implements(bits.in_libm)
def _in_libm(cx: Context, name: Constant, *args: Value) -> Value:
    return _external(cx, name.value, "float64", [as_kind(cx, real_of(cx, v).op, Kind.F64) for v in args], [])


@implements("surefold.library.draws.seeding.address_of")
def _address_of(cx: Context, array: View) -> Value:
    return integer(cx.op("address_bits", placement(cx, array)[0], attr=dtype_range("uint64")))
