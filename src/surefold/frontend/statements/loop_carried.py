"""The variables that a loop carries from one iteration to the next."""

from collections.abc import Callable, Iterable

from surefold.analysis.aliases import may_alias
from surefold.frontend.arrays.elements import evaluated
from surefold.frontend.context import Context, Unreachable
from surefold.frontend.statements.merge_forms import Form, Optional, Part
from surefold.frontend.statements.merges import merged_memory, visible_since
from surefold.frontend.statements.unification import loosest, unify
from surefold.frontend.values.model import STATE, UNBOUND, Array, Poison, Value, clock
from surefold.ir.nodes import Cell, Memory, Node, Op, Region
from surefold.ir.operations import same

_MOST_ATTEMPTS = 50


class _Variable:
    """Its form, and which pieces of it change, are guesses that grow until the body agrees with them."""

    def __init__(self, name: str, entry: Value, form: Form) -> None:
        self.name = name
        self.entry = entry
        self.form = form
        self._changing: set[int] = set()
        self._pieces: list[Part | Cell] = []
        self._sources: dict[int, list[Memory]] = {}
        self._memories: list[Memory] = []

    def enter(self, cx: Context) -> None:
        self._pieces = []
        self._sources, self._memories = {}, []
        for k, piece in enumerate(self.form.split(cx, self.entry)):
            if isinstance(piece, Memory):
                self._sources[k] = [piece]
            elif self.form.plain or k in self._changing:
                self._pieces.append(cell := Cell(piece.kind, self.name))
                cx.set(cell, piece)
                continue
            self._pieces.append(piece)

    def read(self, cx: Context, point: object) -> Value:
        def current(k: int, piece: Part | Cell) -> Part:
            if isinstance(piece, Memory):
                self._memories.append(merged_memory(self.name, self._sources[k], point))
                return self._memories[-1]
            return cx.get(piece) if isinstance(piece, Cell) else piece

        return self.form.join(cx, (current(k, piece) for k, piece in enumerate(self._pieces)))

    def carry(self, cx: Context, top: Value, end: Value, start: int) -> bool:
        """Passes the value at the body's end to the next iteration, unless the guess was too narrow."""
        end = evaluated(cx, end)
        form = unify(cx, [top, end], start, visible_since(cx, start), looped=True)
        stable = form == self.form
        if not stable:
            self.form, self._changing = form, set()
            self.enter(cx)  # This attempt is thrown away, but it shows which pieces change.
        for k, (held, piece) in enumerate(zip(self._pieces, form.split(cx, end), strict=True)):
            if isinstance(piece, Memory):
                self._sources[k].append(piece)
                for memory in self._memories:
                    memory.overlaps_itself |= piece.overlaps_itself
            elif isinstance(held, Cell):
                cx.set(held, piece)
            elif isinstance(held, Op) and not same(held, piece):
                self._changing.add(k)
                stable = False
        return stable


def _first_guess(cx: Context, entry: Value, earlier: Form | None) -> Form:
    if earlier is None:
        return loosest(entry)
    examples = [entry, earlier.filler(cx)]
    if isinstance(earlier, Optional):
        examples.append(earlier.form.filler(cx))
    form = unify(cx, examples, 0, lambda op: False, looped=True)
    return form if form.plain else loosest(entry)


def repeat(
    cx: Context,
    names: Iterable[str],
    body: Callable[[], None],
    loop: Callable[[Region], Node],
    ends: bool = True,
) -> None:
    """Adds `loop` of the translated body, which may assign the named variables.

    Unless it `ends` by itself, only a jump leaves it.
    """
    frame = cx.frame
    names = {*names, STATE} if cx.has_state else names
    entry = frame.variables | {name: evaluated(cx, frame.variables.get(name, UNBOUND)) for name in names}
    # An outer loop's next attempt starts from what this one found, or deep nests would take too long.
    cx.loop_path[-1] += 1
    key = (*cx.loop_path, frame.function.node, frame.line)
    earlier = cx.loop_forms.get(key, {})
    variables = [_Variable(n, entry[n], _first_guess(cx, entry[n], earlier.get(n))) for n in sorted(names)]
    for _ in range(_MOST_ATTEMPTS):
        start, answered, point = clock(), len(cx.apart), object()
        with cx.into([]) as before:
            for variable in variables:
                variable.enter(cx)
        stable = True
        cx.loop_path.append(0)
        # The first attempt knows only the types on entry, and later iterations may bring others.
        with cx.into([]) as inside, cx.deferring() as errors, cx.path():
            top = entry | {variable.name: variable.read(cx, point) for variable in variables}
            frame.variables = dict(top)
            body()
            _refuse_moved(cx, top, names)
            agreed = [
                v.carry(cx, top[v.name], frame.variables.get(v.name, UNBOUND), start) for v in variables
            ]
            stable = all(agreed)
        cx.loop_path.pop()
        if stable and any(may_alias(*pair) for pair in set(cx.apart[answered:])):
            stable, cx.wary = False, True
        if stable:
            break
        del cx.apart[answered:]
    else:
        raise cx.error("the types of this loop's variables never settle", "give each variable one type")
    cx.confirm(errors)
    cx.loop_forms[key] = {v.name: v.form for v in variables if v.form.plain}
    cx.region += [*before, loop(inside)]
    if not ends:
        raise Unreachable
    point = object()
    frame.variables = entry | {variable.name: variable.read(cx, point) for variable in variables}


def _refuse_moved(cx: Context, top: dict[str, Value], assigned: Iterable[str]) -> None:
    for name, value in cx.frame.variables.items():
        if (
            isinstance(value, Poison)
            and isinstance(top.get(name), Array)
            and name not in assigned
            and value.moved
        ):
            raise cx.error(f"`{name}` {value.problem}, and the next iteration may use it", value.cure)
