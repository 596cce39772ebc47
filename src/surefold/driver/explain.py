"""`kernel.explain`: what was proved, checked, threaded and vectorised, shown beside the source."""

import functools
import html
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from surefold.driver import pipeline
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import For, Loop, Order, Program, Region
from surefold.ir.printer import show
from surefold.ir.walk import ops, regions, walk
from surefold.prove.obligations import VERDICTS, Obligation, merged
from surefold.runtime import jit
from surefold.support.abi import Span
from surefold.support.declarations import python_function
from surefold.support.diagnostics import listing, preformatted
from surefold.support.memory_layout import layout_of

_CHECK = "run-time check"
_TARGETS = {"neon": jit.NEON, "avx2": jit.AVX2, "avx512": jit.AVX512}
_COLOURS = {"proved": "#1a7f37", "checked": "#9a6700", "refuted": "#cf222e", "loop": "#0969da"}


@dataclass(frozen=True)
class LoopReport:
    span: Span
    parallel: bool  # It runs on several threads when there is enough work, and any call-time test passes.
    lanes: int  # Iterations per vector instruction; 1 if it is scalar.
    reason: str
    changes: tuple[str, ...] = ()  # What the nest optimiser did to it, for calls that are large enough.

    @property
    def line(self) -> int:
        return self.span.line

    def __repr__(self) -> str:
        return f"<loop on line {self.line}: {self}>"

    def __str__(self) -> str:
        lanes = f"{self.lanes} lanes" if self.lanes > 1 else "scalar"
        said = "; ".join((self.reason, *self.changes))
        return f"{'parallel' if self.parallel else 'in order'}, {lanes}: {said}"


class _Row(NamedTuple):
    style: str  # "source", "file", "loop", or a verdict.
    text: str


@dataclass(frozen=True)
class Report:
    name: str
    obligations: list[Obligation]
    loops: list[LoopReport]
    definition: Span
    _inputs: Callable[[], Inputs] = field(compare=False)  # To compile the call again.
    _strict: bool
    _signature: str
    _shows_witnesses: bool

    def ir(self, target: str | None = None) -> str:
        """The IR after the last pass, for this machine or for "neon", "avx2" or "avx512"."""
        return show(self._planned(target)[0].body)

    def llvm(self, target: str | None = None) -> str:
        """The text that is given to LLVM."""
        return pipeline.to_llvm(*self._planned(target))[0]

    def assembly(self, target: str | None = None) -> str:
        """The machine code."""
        return pipeline.to_assembly(*self._planned(target))

    def _planned(self, name: str | None) -> tuple[Program, jit.Target]:
        """As a call compiles it. The verdicts come from a solver that tries harder."""
        if name is not None and name not in _TARGETS:
            raise ValueError(
                f"unknown target {name!r}: use 'neon', 'avx2', 'avx512', or None for this machine"
            )
        target = _TARGETS[name] if name else jit.host_target()
        with self._inputs() as inputs:
            return pipeline.plan(inputs, target, thorough=self._strict)[0], target

    def __str__(self) -> str:
        return "\n".join(row.text for row in self._rows())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def shown(row: _Row) -> str:
            text = html.escape(row.text)
            return (
                f'<span style="color:{_COLOURS[row.style]}">{text}</span>' if row.style in _COLOURS else text
            )

        return preformatted("\n".join(map(shown, self._rows())))

    def witnesses(self) -> "Report":
        """The same report, shown with each verdict and the inputs on which a check would fail."""
        return replace(self, _shows_witnesses=True)

    def summary(self) -> str:
        parallel = sum(loop.parallel for loop in self.loops)
        vectorised = sum(loop.lanes > 1 for loop in self.loops)
        loops = f"{parallel} of {len(self.loops)} loops parallel, {vectorised} vectorised; " * bool(
            self.loops
        )
        if self._shows_witnesses:
            counts = Counter(obligation.verdict for obligation in self.obligations)
            return loops + ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS)
        outcomes = Counter(map(_outcome, self.obligations))
        checks = f"{outcomes[_CHECK]} run-time check{'s' * (outcomes[_CHECK] != 1)}"
        return f"{loops}{checks}, {outcomes['proved']} proved"

    def _rows(self) -> Iterator[_Row]:
        yield _Row("file", f"{self.name}({self._signature})")
        if any(map(_is_certain_race, self.obligations)):
            yield _Row("refuted", "A call raises RaceError: the iterations of a prange collide.")
        elif self._strict and any(obligation.fails_strict for obligation in self.obligations):
            yield _Row("refuted", "A call raises ProofError: strict=True asks for more than is proved.")
        yield _Row("file", self.summary())
        noted = [(loop.span, _Row("loop", str(loop))) for loop in self.loops]
        noted += self._verdict_rows(self.obligations) if self._shows_witnesses else self._outcome_rows()
        notes: defaultdict[tuple[str, int], list[_Row]] = defaultdict(list)
        for place, row in noted:
            notes[place[:2]].append(row)
        for span, text in listing([self.definition, *(place for place, _ in noted)], self.definition.file):
            yield _Row("source" if span else "file", text)
            for style, note in notes[span[:2]] if span else ():
                yield _Row(style, f"{'':{text.index('|')}}= {note}")

    def _outcome_rows(self) -> Iterator[tuple[Span, _Row]]:
        """For each line, what is tested as it runs and what need not be."""
        yield from self._verdict_rows(filter(_is_certain_race, self.obligations))
        for outcome in (_CHECK, "not proved", "proved"):
            by_line: defaultdict[Span, Counter[str]] = defaultdict(Counter)
            for o in self.obligations:
                if _outcome(o) == outcome and not _is_certain_race(o):
                    line = (o.span or self.definition)._replace(end_column=0, caller=None, function="")
                    by_line[line._replace(column=min(line.column, 0))][_claim(o)] += 1
            for line, claims in by_line.items():
                listed = ", ".join(f"{c} ({n} places)" if n > 1 else c for c, n in claims.items())
                yield line, _Row("proved" if outcome == "proved" else "checked", f"{outcome}: {listed}")

    def _verdict_rows(self, obligations: Iterable[Obligation]) -> Iterator[tuple[Span, _Row]]:
        groups: defaultdict[object, list[Obligation]] = defaultdict(list)
        for o in obligations:
            groups[o.span and o.span[:2], o.kind, o.verdict, o.witness, o.precondition].append(o)
        for first, *others in groups.values():
            text = f"{_claim(first)} {first.verdict}" + (f" ({1 + len(others)} places)" if others else "")
            detail = "a precondition" if first.precondition and first.verdict != "proved" else first.witness
            fails = "can fail, with " if first.witness and first.verdict == "checked" else ""
            yield (
                first.span or self.definition,
                _Row(first.verdict, f"{text}: {fails}{detail}" if detail else text),
            )


def _claim(obligation: Obligation) -> str:
    return "race-freedom" if obligation.kind == "race" else obligation.kind


def _is_certain_race(obligation: Obligation) -> bool:
    return obligation.kind == "race" and obligation.verdict == "refuted"


def _outcome(obligation: Obligation) -> str:
    """Nothing tests that a loop ends, and a loop's own note says what is done about a possible race."""
    if obligation.verdict == "proved":
        return "proved"
    return "not proved" if obligation.kind in ("termination", "race") else _CHECK


def explain(kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Report:
    """Compiles for the types of these arguments, and runs nothing."""
    function = python_function(kernel)
    with Inputs(function, args, kwargs) as made:
        signature = made.signature()
        program, obligations = pipeline.analyse(made)
        small = _stand_ins(made)
    inputs = functools.partial(
        Inputs, function, _replaced(tuple(args), small), {n: _replaced(v, small) for n, v in kwargs.items()}
    )
    code = function.__code__
    definition = Span(code.co_filename, code.co_firstlineno, 0, 0, function.__name__)
    return Report(
        function.__name__,
        merged([*obligations, *_overflows(program, definition)]),
        _loops(program),
        definition,
        inputs,
        kernel.strict,
        signature,
        _shows_witnesses=kernel.strict,
    )


def _stand_ins(inputs: Inputs) -> dict[int, Any]:
    """By id, a tiny array that compiles the same, for each NumPy array that overlaps nothing."""
    arrays = [slot for slot in inputs.slots if slot.form == "array"]
    shared = {each for slot in arrays for other in slot.overlaps for each in (slot, other)}
    shared |= {
        slot.same_as for slot in arrays if slot.same_as and slot.origin.how not in ("argument", "item")
    }
    small: dict[int, Any] = {}
    for slot in arrays:
        array = slot.original
        if type(array) is not np.ndarray or array is not slot.value or slot.overlaps_itself or slot in shared:
            continue
        if slot.same_as:
            if (twin := small.get(id(slot.same_as.original))) is not None:
                small.setdefault(id(array), twin.view())
            continue
        shape = [min(extent, 2) for extent in array.shape]
        made = np.zeros(shape, array.dtype, "F" if slot.layout == "F" else "C")
        if slot.layout in ("rows", "strided"):
            steps = [2] * (array.ndim - 1) + [1 if slot.layout == "rows" else 2]
            made = np.zeros(np.multiply(shape, steps), array.dtype)[
                tuple(slice(None, None, s) for s in steps)
            ]
        made.flags.writeable = array.flags.writeable
        if layout_of(made) == slot.layout:
            small[id(array)] = made
    return small


def _replaced(value: Any, small: dict[int, Any]) -> Any:
    if isinstance(value, tuple) and (type(value) is tuple or hasattr(value, "_fields")):
        return tuple.__new__(type(value), [_replaced(item, small) for item in value])
    return small.get(id(value), value)


def _overflows(program: Program, definition: Span) -> Iterator[Obligation]:
    for op in ops(program.body):
        if op.code == "fit" or op.limit:
            yield Obligation("overflow", "checked", op.span or definition)


def _user_loops(region: Region, around: tuple[For, ...] = ()) -> Iterator[tuple[For, tuple[For, ...]]]:
    for node in region:
        if isinstance(node, For) and node.span and (node.user or node.schedule.changes):
            yield node, around
        for inner in regions(node):
            yield from _user_loops(inner, (*around, node) if isinstance(node, For) else around)


def _loops(program: Program) -> list[LoopReport]:
    """One for each of the user's loops and transformed array statements, from the best of its versions."""
    versions: defaultdict[Span, list[LoopReport]] = defaultdict(list)
    for loop, around in _user_loops(program.body):
        assert loop.span
        lanes = loop.schedule.lanes.width if loop.schedule.lanes else 1
        versions[loop.span].append(
            LoopReport(loop.span, loop.schedule.threaded, lanes, _reason(loop, around), loop.schedule.changes)
        )
    for node in walk(program.body):
        if isinstance(node, Loop) and not node.trusted and node.span:
            versions[node.span].append(LoopReport(node.span, False, 1, "a while loop keeps its order"))
    unrolled = "it is short, so it is unrolled"
    reports = [LoopReport(span, False, 1, unrolled) for span in set(program.user_loops) - set(versions)]
    for span, found in versions.items():
        best = max(found, key=lambda report: (report.parallel, report.lanes))
        changes = tuple(dict.fromkeys(change for report in found for change in report.changes))
        lanes = max(report.lanes for report in found)
        reports.append(LoopReport(span, best.parallel, lanes, best.reason, changes))
    return sorted(reports, key=lambda report: report.span[:3])


def _reason(loop: For, around: tuple[For, ...]) -> str:
    """The prover says why a prange is parallel or not, and the optimiser adds why a loop has no lanes."""
    threads, mark, lanes = loop.reason.partition("not vectorised: ")
    if loop.schedule.threaded or (threads and not loop.verdict.independent):
        threads = threads.removesuffix("; ") or "iterations are proved independent"
    elif any(outer.schedule.threaded for outer in around):
        threads = "it runs inside a parallel loop"
    else:
        threads = (
            "a range loop keeps its order" if loop.order is Order.SERIAL else "it is too short for threads"
        )
    if not loop.schedule.lanes and any(outer.schedule.lanes for outer in around):
        return f"{threads}; an outer loop is vectorised instead"
    return f"{threads}; {mark}{lanes}" if lanes else threads
