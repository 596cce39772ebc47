"""Evaluates a reduction's combining function symbolically.

A float is modelled by its rank among all floats, so comparisons are exact and arithmetic is unknown.
"""

import struct
from collections.abc import Sequence
from typing import Any

from surefold.analysis.arithmetic.atoms import ANYTHING, Atoms, Substitution
from surefold.analysis.arithmetic.semantics import term_of
from surefold.analysis.arithmetic.terms import (
    FALSE,
    TRUE,
    Atom,
    Formula,
    Poly,
    Term,
    any_of,
    at_most,
    below,
    either,
    equal,
)
from surefold.ir.nodes import Block, Cell, Exit, If, Kind, Op, Region
from surefold.ir.operations import COMPARISONS, FLOATS

_INFINITY = 0x7FF0_0000_0000_0000
_NAN = Poly(_INFINITY + 1)
_NEGATIVE_ZERO = Poly(-1)


class Unsupported(Exception):
    """It loops, touches memory, or could raise in order without raising when regrouped."""


def differ(left: Sequence[Any], right: Sequence[Any]) -> Formula:
    pairs = zip(left, right, strict=True)
    return any_of(~equal(a, b) if isinstance(a, Poly) else either(a, ~b, b) for a, b in pairs if a != b)


def is_nan(rank: Any) -> Formula:
    return at_most(_NAN, rank)


class Combiner:
    def __init__(self, atoms: Atoms, region: Region, parameters: list[Op], results: Sequence[Op]) -> None:
        self._atoms, self._region, self._parameters, self._results = atoms, region, parameters, results
        self.captured: dict[Op, Term] = {}
        self._values: dict[Op | Cell, Any] = {}
        self._leaving: dict[Block, Formula] = {}

    def arbitrary(self, op: Op, with_nan: bool = True) -> Term:
        if op.kind is Kind.BOOL:
            return self._atoms.flag(frozenset())
        if op.kind is not Kind.INT and op.kind not in FLOATS:
            raise Unsupported
        bounds = (
            ANYTHING if op.kind is Kind.INT else (-1 - _INFINITY, _NAN.constant if with_nan else _INFINITY)
        )
        return self._atoms.new("unknown", frozenset(), bounds).poly

    def __call__(self, left: list[Term], right: list[Term]) -> list[Term]:
        self._values = dict(zip(self._parameters, left + right, strict=True))
        self._run(self._region, TRUE)
        return [self._term(op) for op in self._results]

    def _term(self, op: Op) -> Any:
        if op.code == "const":
            if op.kind is Kind.BOOL:
                return TRUE if op.attr else FALSE
            return Poly(op.attr) if op.kind is Kind.INT else _rank(op.attr)
        if op not in self._values and op not in self.captured:
            self.captured[op] = self.arbitrary(op)
        return self._values.get(op) or self.captured[op]

    def _run(self, region: Region, active: Formula) -> Formula:
        """Runs the region under the predicate `active`, and gives the predicate at its end."""
        for node in region:
            if isinstance(node, Op):
                self._op(node, active)
            elif isinstance(node, If):
                condition = self._term(node.condition)
                active = self._run(node.then, active & condition) | self._run(
                    node.otherwise, active & ~condition
                )
            elif isinstance(node, Block):
                self._leaving[node] = FALSE
                active = self._run(node.body, active) | self._leaving[node]
            elif isinstance(node, Exit):
                self._leaving[node.block] |= active
                active = FALSE
            else:
                raise Unsupported
        return active

    def _op(self, op: Op, active: Formula) -> None:
        if op.code == "input" or op in self._parameters:
            return
        args = [self._term(arg) for arg in op.args]
        if op.code == "set":
            old = self._values.get(op.attr, args[0])
            choose: Any = either if op.attr.kind is Kind.BOOL else self._atoms.choice
            self._values[op.attr] = choose(active, args[0], old)
        elif op.code == "get" and op.attr in self._values:
            self._values[op] = self._values[op.attr]
        elif op.code == "check":
            shared = frozenset[Atom]().union(*(term.atoms for term in self.captured.values()))
            if op.attr.obligation != "overflow" and not (~active | args[0]).atoms <= shared:
                raise Unsupported
        elif op.effects.speculatable or op.code in ("fit", "assume", "floordiv", "mod"):
            on_floats = any(value.kind in FLOATS for value in (op, *op.args))
            self._values[op] = self._float(op, args) if on_floats else self._exact(op, args)
        elif op.code != "keep":
            raise Unsupported

    def _exact(self, op: Op, args: list[Any]) -> Term:
        if op.kind is not Kind.INT and op.kind is not Kind.BOOL:
            raise Unsupported
        bare = Op(op.code, op.kind, op.args, op.attr)  # Without bounds found for one particular use.
        term = term_of(self._atoms, bare, args, lambda _: frozenset())
        if isinstance(term, Formula):
            return term
        newest = max(term.atoms, default=None)
        if newest and newest.form == "mod" and op.code in ("mod", "and", "wrap"):
            return Substitution(self._atoms, {newest: self._reduced(*newest.args)})(term)
        if newest and newest.source is bare and op.code in ("and", "or", "xor"):
            return self._flattened(op.code, args)
        return self._flattened(op.code, args) if op.code in ("min", "max") else term

    def _reduced(self, *args: Any) -> Poly:
        """`a % m`, without the inner remainders by `m` that cannot change it."""
        value, modulus = args
        plain = Poly(value.constant)
        for monomial, coefficient in value.terms.items():
            product = Poly(coefficient)
            for atom in monomial:
                product *= atom.args[0] if atom.form == "mod" and atom.args[1] == modulus else atom.poly
            plain += product
        return self._atoms.remainder(plain, modulus)

    def _flattened(self, code: str, args: list[Poly]) -> Poly:
        """One term for all groupings and orders of an operator that is associative and commutative."""
        leaves: list[Poly] = []
        while args:
            arg = args.pop()
            inner = next((atom for atom in arg.atoms if atom.poly == arg), None)
            if inner and (inner.source or inner.form) == code:
                args += [part for part in inner.args if isinstance(part, Poly)]
            else:
                leaves.append(arg)
        leaves.sort(key=lambda leaf: (sorted(leaf.terms.items()), leaf.constant))
        if code not in ("min", "max"):
            return self._atoms.applied("unknown", tuple(leaves), ANYTHING, code)
        best = leaves.pop()
        for leaf in leaves:
            best = (self._atoms.minimum if code == "min" else self._atoms.maximum)(best, leaf)
        return best

    def _float(self, op: Op, args: list[Any]) -> Term:
        atoms, code = self._atoms, op.code
        if code == "select":
            return atoms.choice(*args)
        if code == "to_float" and op.args[0].kind is Kind.F32:
            return args[0]  # type: ignore[no-any-return]
        if code not in (*COMPARISONS, "min", "max", "neg", "abs"):
            return self.arbitrary(op)
        a, b = args[0], args[-1]
        nan = is_nan(a) | is_nan(b)
        if code in COMPARISONS:
            zeros = at_most(_NEGATIVE_ZERO, b) & at_most(a, Poly(0))
            not_above = at_most(a, b) | zeros
            not_below = at_most(b, a) | (at_most(_NEGATIVE_ZERO, a) & at_most(b, Poly(0)))
            ordered = {"lt": ~not_below, "le": not_above}.get(code, not_above & not_below) & ~nan
            return ~ordered if code == "ne" else ordered
        if code in ("neg", "abs"):
            flipped = _NEGATIVE_ZERO - a
            return atoms.choice(nan if code == "neg" else ~below(a, Poly(0)), a, flipped)
        return atoms.maximum(a, b) if code == "max" else atoms.choice(nan, _NAN, atoms.minimum(a, b))


def _rank(value: float) -> Poly:
    if value != value:
        return _NAN
    bits: int = struct.unpack("q", struct.pack("d", value))[0]
    return Poly(bits if bits >= 0 else -1 - (bits + 2**63))
