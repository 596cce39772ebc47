"""Where a failed check goes. Its class is known while compiling, so a caught one is a plain jump."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from surefold.errors import CompileError, exception_named
from surefold.frontend.arrays.holding import Held
from surefold.frontend.context import Context, Unreachable
from surefold.frontend.values import state
from surefold.frontend.values.model import STATE, Frame, Local, Owner, Value, clock
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, Fault, If, Kind, Op, Region
from surefold.ir.operations import const, is_const
from surefold.support.abi import Span
from surefold.support.diagnostics import OWN_LIMIT

Classes = tuple[type[BaseException], ...]


class Parked(Held):
    """A variable of a loop over a generator, while the generator's own code runs."""

    def __init__(self, owner: Owner, name: str) -> None:
        self._owner, self._name = owner, name

    def release(self, cx: Context) -> Value:
        return state.load(cx, self._owner, self._name)


class _Source(NamedTuple):
    fault: Fault
    span: Span | None
    kinds: tuple[Kind, ...]  # Of the values that it reports.


@dataclass(eq=False, repr=False)
class Failure(Local):
    """An exception in flight: cells that say which check failed, and with what values. Zero is none."""

    which: Cell = field(default_factory=lambda: Cell(Kind.INT, "exception"))
    sources: dict[_Source, list[Cell]] = field(default_factory=dict)

    @property
    def cells(self) -> list[Cell]:
        return [self.which, *(cell for cells in self.sources.values() for cell in cells)]

    def clearing(self) -> Region:
        build = Builder()
        for cell in self.cells:
            build.set(cell, const(False if cell.kind is Kind.BOOL else 0, cell.kind))
        return build.region

    def record(self, cx: Context, fault: Fault, values: Sequence[Op]) -> None:
        source = _Source(fault, cx.span, tuple(value.kind for value in values))
        cells = self.sources.setdefault(source, [Cell(kind) for kind in source.kinds])
        cx.set(self.which, 1 + list(self.sources).index(source))
        for cell, value in zip(cells, values, strict=True):
            cx.set(cell, value)

    def raise_if_any(self, cx: Context) -> None:
        for number, (source, cells) in enumerate(list(self.sources.items()), 1):
            with cx.at(source.span):
                passes = cx.op("ne", cx.get(self.which), number)
                cx.check(passes, source.fault._replace(obligation="raise"), *map(cx.get, cells))

    def raise_again(self, cx: Context) -> NoReturn:
        self.raise_if_any(cx)
        cx.never()


@dataclass(eq=False)
class Handler:
    """An `except` clause, or something that every exception must pass, such as `finally`."""

    frame: Frame  # Its variables go along with the jump.
    classes: Classes
    jump: Callable[[], object]
    is_clause: bool = True
    caught: Failure = field(default_factory=Failure)
    born: int = field(default_factory=clock)

    def take(self, cx: Context, condition: Op, fault: Fault, values: Sequence[Op]) -> bool:
        """Stands in for the check, if it catches what that raises."""
        if not _is_pythons(cx, fault) or not issubclass(class_of(cx, fault), self.classes):
            return False
        if is_const(condition, True):
            return True
        frame, variables = cx.frame, cx.frame.variables
        with cx.into([]) as failing, suppress(Unreachable):
            self.caught.record(cx, fault, values)
            own = {n: v.release(cx) if isinstance(v, Parked) else v for n, v in self.frame.variables.items()}
            frame.variables = own | ({STATE: variables[STATE]} if cx.has_state else {})
            self.jump()
        frame.variables = variables
        cx.add(If(cx.op("not", condition), failing, []))
        if is_const(condition, False):
            with suppress(Unreachable):
                cx.never()
        return True


@contextmanager
def handling(cx: Context, handlers: Sequence[Handler | None]) -> Iterator[None]:
    """The last is the innermost."""
    outer, cx.handlers = cx.handlers, list(handlers)
    try:
        yield
    finally:
        cx.handlers = outer


def class_of(cx: Context, fault: Fault) -> type[BaseException]:
    if isinstance(fault.action, str):
        return exception_named(fault.action)
    found: type[BaseException] = cx.inputs.slots[fault.action].value
    return found


def _is_pythons(cx: Context, fault: Fault) -> bool:
    """Where Python would give an answer, a handler must not put another in its place."""
    kind = class_of(cx, fault)
    if fault.obligation in ("overflow", "division"):
        return kind is ZeroDivisionError and any(frame.declaration for frame in cx.frames[-1:])
    is_limit = kind is OverflowError or fault.message.startswith(OWN_LIMIT)
    return not (issubclass(kind, CompileError) or (is_limit and cx.trusted))


def is_awaited(cx: Context, kind: type[BaseException]) -> bool:
    """Whether some `except` clause around this point would catch it."""
    return any(each and each.is_clause and issubclass(kind, each.classes) for each in cx.handlers)
