"""The heap's operations, and the collections at the ends of loops' iterations."""

from typing import NamedTuple

from surefold.backend.llvm.context import CONTEXT, ELEMENTS, Context
from surefold.backend.llvm.writer import Slot, Value, constant
from surefold.ir.nodes import Kind, Op, Region
from surefold.support.abi import CONTEXT_HELD, CONTEXT_OBJECTS, CONTEXT_VALUES
from surefold.transforms.loops.if_conversion import usual_nodes

LEAST_GARBAGE = 128 * 1024  # Bytes. So much is allocated between two collections, and stays in the cache.
_MOST_RESPITE = 128  # Times that.
_LIKE_MALLOC = "nounwind memory(read, argmem: readwrite, inaccessiblemem: readwrite)"


class Generation(NamedTuple):
    """What a loop may collect: the objects from `first` on, and the arrays after `mark`."""

    first: Value
    mark: Value
    due: Slot  # The size of the heap at which it does.


def new(c: Context, op: Op) -> Value:
    size, source, copied = op.args
    args = (
        c.word(size),
        constant(op.attr.shape),
        c.read(source),
        c.word(copied),
        constant(int(op.attr.zeroed)),
    )
    made = c.f.call("sf_new", [CONTEXT, *args], "ptr", traits="nounwind")
    c.f.leave_unless(c.f.compare("ne", made, Value("ptr", "null")), c.failed, usually=True)
    return made


def fetch(c: Context, op: Op) -> Value:
    address, note = c.f.offset(c.read(op.args[0]), op.attr.offset), c.unit.alias_notes.get(op.attr.memory, "")
    if op.kind not in (Kind.INT, Kind.BOOL):
        return c.f.load(address, ELEMENTS[op.kind], 0, note)
    word = c.f.load(address, "i64", 0, note)
    if op.kind is Kind.BOOL:
        return c.f.compare("ne", word, 0)
    return c.f.resize(word, c.bits((op.lo, op.hi), 0), op.attr.lo < 0)


def put(c: Context, op: Op) -> None:
    holder, given = op.args
    value = c.word(given) if given.kind is Kind.INT else c.read(given)
    value = c.f.resize(value, 64, False) if given.kind is Kind.BOOL else value
    address = c.f.offset(c.read(holder), op.attr.offset)
    if c.predicate:  # An arm that is not taken writes to the room kept for reports.
        address = c.f.select(c.predicate, address, c.f.offset(CONTEXT, CONTEXT_VALUES))
    c.f.store(address, value, c.unit.alias_notes.get(op.attr.memory, ""))


def prefetch(c: Context, op: Op) -> None:
    hints = [constant(hint, "i32") for hint in (0, 3, 1)]  # Data, to be read and kept.
    c.f.call("llvm.prefetch.p0", [c.read(op.args[0]), *hints], "void")


def retain(c: Context, op: Op) -> None:
    c.f.call("sf_retain", [CONTEXT, c.read(op.args[0])], "i64", traits=_LIKE_MALLOC)


def rehash(c: Context, op: Op) -> Value:
    args = [c.word(arg) if arg.kind is Kind.INT else c.read(arg) for arg in op.args]
    return c.f.resize(c.f.call("sf_rehash", args, "i64", traits="nounwind"), c.bits((op.lo, op.hi), 0), False)


def adopt(c: Context, op: Op) -> Value:
    c.call_runtime("sf_adopt", c.read(op.args[0]), traits="nounwind")
    return c.f.load(c.read(op.args[0]), "ptr")


def generation(c: Context, body: Region) -> Generation | None:
    """Taken before a loop that adds to the heap. Lists that only grow leave less garbage than they hold."""
    if not any(isinstance(node, Op) and node.effects.grows_heap for node in usual_nodes(body)):
        return None
    first = c.f.load(c.f.offset(CONTEXT, CONTEXT_OBJECTS), "i64")
    mark = c.f.call("sf_mark", [CONTEXT], "i64", traits="nounwind")
    return Generation(first, mark, c.f.variable(_next_due(c)))


def _held(c: Context) -> Value:
    return c.f.load(c.f.offset(CONTEXT, CONTEXT_HELD), "i64")


def _next_due(c: Context) -> Value:
    """A collection takes time in step with the heap, so the heap must double between two."""
    return c.f.binary("add", c.f.binary("shl", _held(c), 1), LEAST_GARBAGE)


def is_due(c: Context, young: Generation) -> Value:
    return c.f.compare("sgt", _held(c), c.f.get(young.due))


def collect(c: Context, young: Generation, kept: Value, count: Value) -> None:
    f, before = c.f, _held(c)
    f.call("sf_collect", [CONTEXT, young.first, young.mark, kept, count], "i64", traits="cold nounwind")
    # A loop that keeps much of what it makes waits longer for the next one.
    is_kept = f.compare("sgt", f.binary("shl", _held(c), 2), before)
    respite = f.intrinsic("umin", f.binary("shl", _held(c), 4), max(0, _MOST_RESPITE * LEAST_GARBAGE))
    f.set(young.due, f.binary("add", _next_due(c), f.select(is_kept, respite, 0)))
