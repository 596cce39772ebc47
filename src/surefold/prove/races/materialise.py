"""Turns terms back into IR in front of a loop, for run-time tests. The loads that it builds are guarded."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

from surefold.analysis.arithmetic.terms import Atom, Formula, Poly, Term, varies
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, If, Kind, Node, Op
from surefold.ir.operations import const, extents
from surefold.prove.symbolic.execution import SymbolicExecution
from surefold.prove.symbolic.paths import LoopSummary

_DEEPEST = 100


class Unavailable(Exception):
    """The value cannot be known before the loop runs."""


class Materialiser(Builder):
    def __init__(self, execution: SymbolicExecution, summary: LoopSummary) -> None:
        super().__init__(span=summary.loop.span)
        self._execution, self._summary = execution, summary
        self._depth = 0
        self._built: dict[Op | Term, Op] = {}
        self._invariant_loads = {
            a.op for a in summary.accesses if not a.writes and not varies(a.last_write, summary.loop)
        }
        self._loads = {
            atom: op
            for op in self._invariant_loads
            if op in execution.terms
            for atom in execution.terms[op].atoms
        }
        info = execution.info
        node: Node | None = summary.loop
        while node:
            home = info.home[node]
            visible = [op for op in home[: home.index(node)] if isinstance(op, Op)]
            node = info.parent[node]
            for op in [*visible, node.index] if isinstance(node, For) else visible:
                self.bind(op, op)

    def bind(self, original: Op, value: Op) -> None:
        self._built[original] = value
        if original.kind in (Kind.INT, Kind.BOOL) and original in self._execution.terms:
            self._built.setdefault(self._execution.terms[original], value)

    @contextmanager
    def inside(self, region: list[Node]) -> Iterator[None]:
        built = dict(self._built)
        try:
            with self.into(region):
                yield
        finally:
            self._built = built

    @contextmanager
    def repeating(self, summary: LoopSummary) -> Iterator[Op]:
        """Builds the body of a serial loop over the same range as the summarised one."""
        assert isinstance(summary.loop, For)
        loop = For(
            Op("index", Kind.INT), self.term(summary.start), self.term(summary.stop), [], span=self.span
        )
        self.add(loop)
        with self.inside(loop.body):
            self.bind(summary.loop.index, loop.index)
            yield loop.index

    @contextmanager
    def when(self, condition: Op) -> Iterator[None]:
        branch = If(condition, [], [])
        self.add(branch)
        with self.inside(branch.then):
            yield

    def can_build(self, term: Term) -> bool:
        try:
            with self.inside([]):
                self.term(term)
        except Unavailable:
            return False
        return True

    def term(self, term: Term) -> Op:
        if term not in self._built:
            self._built[term] = self._poly(term) if isinstance(term, Poly) else self._formula(term)
        return self._built[term]

    def in_bounds(self, where: list[Op], sizes: list[Op]) -> Op:
        tests = (
            self.op("and", self.op("le", 0, i), self.op("lt", i, n))
            for i, n in zip(where, sizes, strict=True)
        )
        return reduce(lambda a, b: self.op("and", a, b), tests, const(True))

    def _poly(self, poly: Poly) -> Op:
        total = const(poly.constant)
        for monomial, coefficient in poly.terms.items():
            product = reduce(
                lambda a, b: self.op("mul", a, b), map(self._atom, monomial), const(abs(coefficient))
            )
            total = self.op("add" if coefficient > 0 else "sub", total, product)
        return total

    def _formula(self, formula: Formula) -> Op:
        if formula.form == "ge":
            return self.op("le", 0, self.term(formula.poly))
        parts = map(self.term, formula.parts)
        return reduce(lambda a, b: self.op(formula.form, a, b), parts, const(formula.form == "and"))

    def _atom(self, atom: Atom) -> Op:
        if atom.poly not in self._built:
            value = self._atom_anew(atom)
            self._built[atom.poly] = self.op("from_bool", value) if value.kind is Kind.BOOL else value
        return self._built[atom.poly]

    def _atom_anew(self, atom: Atom) -> Op:
        if atom.form in ("min", "max", "choice"):
            return self.op("select" if atom.form == "choice" else atom.form, *map(self.term, atom.args))
        if atom.form in ("div", "mod"):
            return self._divided("floordiv" if atom.form == "div" else "mod", *map(self.term, atom.args))
        if atom.form == "load" and (load := self._loads.get(atom)) and load not in self._built:
            return self._load(
                self.value(load.args[0]), [self.term(index) for index in atom.args[2:]], load.kind
            )
        if atom.form == "load":
            visible = (op for op in self._built if isinstance(op, Op) and op.code == "load")
            source = next(
                (op for op in visible if atom in getattr(self._execution.term(op), "atoms", ())), None
            )
        else:
            source = atom.source
        if not isinstance(source, Op):
            raise Unavailable
        value = self.value(source)
        if value.kind is Kind.INT and atom.form != "input":
            # Formulas were simplified with bounds that hold only where the original runs.
            value = self.op("max", value, atom.lo) if isinstance(atom.lo, int) else value
            value = self.op("min", value, atom.hi) if isinstance(atom.hi, int) else value
        return value

    def value(self, op: Op) -> Op:
        """A copy of an operation of the loop's body."""
        if op.code == "const" or op in self._built:
            return self._built.get(op, op)
        known = op.effects.speculatable or op.code in ("fit", "assume", "floordiv", "mod")
        if op.code == "index" or self._depth > _DEEPEST or not (known or self._is_invariant_load(op)):
            raise Unavailable
        if op.code == "buffer" and not self._execution.info.is_valid_before(op, self._summary.loop):
            raise Unavailable
        self._depth += 1
        try:
            self._built[op] = self._copied(op, [self.value(arg) for arg in op.args])
        finally:
            self._depth -= 1
        return self._built[op]

    def _is_invariant_load(self, op: Op) -> bool:
        info, loop = self._execution.info, self._summary.loop
        if op.code != "load" or loop not in info.enclosing.get(op, ()):
            return False
        return not any(info.may_alias(op.args[0].attr, memory) for memory in info.written[loop])

    def _copied(self, op: Op, args: list[Op]) -> Op:
        if op.code in ("fit", "assume", "likely"):
            return args[0]
        if op.code == "load":
            return self._load(args[0], args[1:], op.kind)
        if op.code in ("floordiv", "mod"):
            return self._divided(op.code, *args)
        if op.code in ("shl", "shr", "popcount"):
            args[-1] = self.op("max", args[-1], 0)
        return self.op(op.code, *args, kind=op.kind, attr=op.attr)

    def _divided(self, code: str, *args: Op) -> Op:
        return self.op(code, args[0], self.op("select", self.op("eq", args[1], 0), 1, args[1]))

    def _load(self, buffer: Op, where: list[Op], kind: Kind) -> Op:
        """Zero if the element is out of bounds: the loop would then raise, or not read it."""
        element = Cell(kind)
        self.set(element, const(False if kind is Kind.BOOL else 0, kind))
        with self.when(self.in_bounds(where, list(extents(buffer)))):
            self.set(element, self.op("load", buffer, *where))
        return self.get(element)
