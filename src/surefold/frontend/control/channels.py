"""Values that pass between the calls of a recursive function: its arguments, and its result."""

import copy
from collections.abc import Callable
from typing import NamedTuple

from surefold.frontend.arrays.elements import evaluated
from surefold.frontend.arrays.holding import release
from surefold.frontend.context import Context
from surefold.frontend.statements.merge_forms import Form, Part, is_conflict
from surefold.frontend.statements.merges import visible_since
from surefold.frontend.statements.unification import unify
from surefold.frontend.values.model import Poison, Value
from surefold.ir.nodes import Block, Cell, Memory, Op
from surefold.ir.operations import same


class _Sent(NamedTuple):
    value: Value
    place: Block  # Gets the code that sets the cells.


class Channel:
    """Its form, and which pieces need cells, are guesses that grow until they suit every value sent."""

    def __init__(self, cx: Context, name: str, start: int) -> None:
        self._cx, self._name, self._start = cx, name, start
        self._form: Form | None = None
        self._pieces: list[Op | Cell | list[Memory]] = []  # A fixed value, a cell, or an array's sources.
        self._sent: list[_Sent] = []
        self.memories: list[Memory] = []  # Of the arrays received.

    @property
    def is_known(self) -> bool:
        return self._form is not None

    @property
    def cells(self) -> list[Cell]:
        return [piece for piece in self._pieces if isinstance(piece, Cell)]

    def begin(self) -> None:
        self._sent, self.memories = [], []
        self._pieces = [piece if isinstance(piece, Op) else copy.copy(piece) for piece in self._pieces]

    def send(self, value: Value) -> None:
        value = evaluated(self._cx, release(self._cx, value))
        self._sent.append(_Sent(value, Block([])))
        self._cx.add(self._sent[-1].place)

    def send_filler(self) -> None:
        if self._form:
            self.send(self._form.filler(self._cx))

    def branched(self) -> tuple["Channel", Callable[[], None]]:
        """Another channel, and a function that passes this one's latest value on to it."""
        other = copy.copy(self)
        other.begin()

        def pass_on() -> None:
            for source, target in zip(self.cells, other.cells, strict=True):
                self._cx.set(target, self._cx.get(source))

        return other, pass_on

    def receive(self) -> Value:
        assert self._form

        def read(piece: Op | Cell | list[Memory]) -> Part:
            if not isinstance(piece, list):
                return self._cx.get(piece) if isinstance(piece, Cell) else piece
            name = self._name or piece[0].name
            self.memories.append(Memory(name, piece[0].dtype, "merge", piece, point=object()))
            self.memories[-1].overlaps_itself = any(source.overlaps_itself for source in piece)
            return self.memories[-1]

        return self._form.join(self._cx, map(read, self._pieces))

    def settle(self, present: set[object] | None = None) -> bool:
        """Delivers what was sent from the `present` code, and says whether the guesses were wide enough."""
        cx, visible = self._cx, visible_since(self._cx, self._start)
        sent = [each for each in self._sent if present is None or each.place in present]
        if not sent:
            return True
        values = [each.value for each in sent]
        if self._form:
            with cx.trial():
                values.insert(0, self.receive())
        form = unify(cx, values, self._start, visible, looped=False)
        if is_conflict(form):
            problem = form.filler(cx)
            assert isinstance(problem, Poison)
            cx.has_conflict = True
            subject = f"`{self._name}`" if self._name else "the result"
            raise cx.error(f"in this recursion, {subject} {problem.problem}", problem.cure)
        rows = []
        for value, place in sent:
            with cx.into(place.body):
                rows.append(form.split(cx, value))
        columns = list(zip(*rows, strict=True))
        stable = form == self._form
        if not stable:
            self._form, self._pieces = form, [[c[0]] if isinstance(c[0], Memory) else c[0] for c in columns]
        for k, (held, column) in enumerate(zip(self._pieces, columns, strict=True)):
            ops = [piece for piece in column if isinstance(piece, Op)]
            if isinstance(held, list):
                overlapped = any(source.overlaps_itself for source in held)
                held[:] = [piece for piece in column if isinstance(piece, Memory)]
                stable &= overlapped or not any(source.overlaps_itself for source in held)
            elif isinstance(held, Cell):
                for op, (_, place) in zip(ops, sent, strict=True):
                    with cx.into(place.body):
                        cx.set(held, op)
            elif not (visible(held) and all(same(held, op) for op in ops)):
                self._pieces[k], stable = Cell(held.kind, self._name), False
        return stable
