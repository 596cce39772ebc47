"""A function's instructions as numbered steps, in a form that is much the same in every version of Python."""

import dis
import functools
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

_IGNORED = (
    *("RESUME", "NOP", "PRECALL", "EXTENDED_ARG", "COPY_FREE_VARS", "MAKE_CELL", "NOT_TAKEN", "TO_BOOL"),
    "GET_ITER",
)
_GOTOS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")
ENDS = ("RETURN_VALUE", "RAISE_VARARGS")


class NeedsSource(Exception):
    """Names the feature that cannot be rebuilt."""


class Step(NamedTuple):
    """`name` is an instruction's, or "LOAD" or "STORE" of a variable, or "GOTO"."""

    name: str
    value: Any
    instruction: dis.Instruction
    target: int | None = None  # Of a jump. A FOR_ITER that jumps has dropped its iterator.

    @property
    def number(self) -> int:
        return self.instruction.arg or 0


class Flow:
    def __init__(self, code: CodeType) -> None:
        self.steps = steps_of(code)
        self._test_once()
        self._reached = self._reachable()
        self.loops: dict[int, int] = {}  # From the first step of each to the one after its last.
        for at in sorted(self._reached, reverse=True):
            self._close_loop(at)

    def successors(self, at: int) -> list[int]:
        step = self.steps[at]
        return [at + 1] * (step.name not in (*ENDS, "GOTO")) + ([] if step.target is None else [step.target])

    def destination(self, at: int) -> int:
        """Where a jump to this step comes to. Of the copies that Python makes of a `return`, the last."""
        while (
            (target := self.steps[at].target) is not None and self.steps[at].name == "GOTO" and target != at
        ):
            at, was = target, at
            if at < was:
                return at
        return self._returns.get(self._tail(at), at)

    def meeting(self, starts: list[int], within: range) -> int:
        """The first step that every path from these must pass, unless it ends or leaves the range."""
        inside = [start for start in starts if start in within]
        reach = max(inside, default=within.stop)
        for at in range(min(inside, default=reach), within.stop):
            if at >= reach and not any(head < at < self.loops[head] for head in self.loops if head in within):
                return at
            if at in self._reached:
                reach = max([reach, *(later for later in self.successors(at) if later in within)])
        return within.stop

    def _tail(self, at: int) -> tuple[Any, ...] | None:
        """The steps from here on, if they run straight to a `return`."""
        for end in range(at, len(self.steps)):
            if self.steps[end].name == "RETURN_VALUE":
                return tuple((step.name, step.number, repr(step.value)) for step in self.steps[at:end])
            if self.successors(end) != [end + 1]:
                break
        return None

    @functools.cached_property
    def _returns(self) -> dict[tuple[Any, ...] | None, int]:
        starts = sorted(
            {
                later
                for at in self._reached
                if self.steps[at].target is not None
                for later in self.successors(at)
            }
        )
        return {tail: at for at in starts if (tail := self._tail(at))}

    def _test_once(self) -> None:
        """Python repeats the test of a `while` at the end of its body. This jumps back to the first."""
        first: dict[object, int] = {}
        for at, step in enumerate(self.steps):
            place = step.instruction.positions
            if (
                not step.name.startswith("LOAD")
                or step.value is None
                or not place
                or place.col_offset is None
            ):
                continue
            twin = first.setdefault((step.name, repr(step.value), place), at)
            if twin < at and self._goes_back(at, twin):
                self.steps[at] = Step("GOTO", None, step.instruction, twin)

    def _goes_back(self, at: int, twin: int) -> bool:
        """Whether a later step jumps to between the two, and no earlier one of this test has already."""
        if at not in self._reachable() or self._tail(twin):
            return False
        return any(step.target is not None and twin < step.target <= at for step in self.steps[at:])

    def _reachable(self) -> set[int]:
        found, pending = set(), [0]
        while pending:
            if (at := pending.pop()) not in found:
                found.add(at)
                pending += self.successors(at)
        return found

    def _close_loop(self, head: int) -> None:
        """Inner loops start later, so they are known by now."""
        ends = [at + 1 for at in self._reached if at >= head and self.steps[at].target == head]
        if self.steps[head].name == "FOR_ITER":
            ends.append(self.steps[head].target or 0)
        if ends:
            end = max(ends)
            for inner in sorted(self.loops):
                end = max(end, self.loops[inner]) if inner < end else end
            self.loops[head] = end


def _without_shortcuts(code: CodeType) -> Iterator[dis.Instruction]:
    """From 3.14 on, `any(generator)` and the like are also inlined, for when the name means the builtin."""
    instructions, resume_at = list(dis.get_instructions(code)), 0
    for at, instruction in enumerate(instructions):
        if [each.opname for each in instructions[at : at + 3]] == ["COPY", "LOAD_COMMON_CONSTANT", "IS_OP"]:
            jump = next(each for each in instructions[at + 3 :] if each.opname != "EXTENDED_ARG")
            resume_at = max(resume_at, jump.argval)
        if instruction.offset >= resume_at:
            yield instruction


def steps_of(code: CodeType) -> list[Step]:
    steps: list[Step] = []
    numbers: dict[int, int] = {}
    closing = False
    for instruction in _without_shortcuts(code):
        name, value = instruction.opname, instruction.argval
        numbers[instruction.offset] = len(steps)
        # From 3.13 on, the end of a `for` drops its iterator with an instruction of its own.
        dropped = name == "END_FOR" or (closing and dis.stack_effect(dis.opmap["END_FOR"]) == -1)
        closing = name == "END_FOR"
        if dropped or name in _IGNORED:
            continue
        if name.startswith(("LOAD_FAST", "LOAD_DEREF", "LOAD_CLOSURE", "STORE_FAST", "STORE_DEREF")):
            if name == "LOAD_FAST_AND_CLEAR":
                raise NeedsSource("a comprehension")
            actions = [word for word in name.split("_") if word in ("LOAD", "STORE")]
            variables = value if isinstance(value, tuple) else (value,)
            steps += [Step(*pair, instruction) for pair in zip(actions, variables, strict=True)]
        elif name == "RETURN_CONST":
            steps += [Step("LOAD_CONST", value, instruction), Step("RETURN_VALUE", None, instruction)]
        elif instruction.opcode in dis.hasjrel:
            steps.append(Step("GOTO" if name in _GOTOS else name, None, instruction, value))
        else:
            steps.append(Step(name, value, instruction))
    return [step if step.target is None else step._replace(target=numbers[step.target]) for step in steps]
