"""Scatters by integer atomics, whose order cannot show.

Iterations combine into a table, which is merged into the target once nothing can fail any more. Whatever
might differ from the CPU's outcome, such as a sum that overflows in some order, runs the CPU's way instead.

Floats are added as integers too. A first pass finds each element's largest term, and a second adds the terms
in units of 2**-61 of that.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce

from surefold.analysis import ranges
from surefold.analysis.aliases import may_alias
from surefold.analysis.intervals import INT64, UINT64
from surefold.ir.attributes import Access
from surefold.ir.builder import Builder
from surefold.ir.nodes import Attempt, Fault, Fold, For, Kind, Memory, Op, Order, Region, Scatter, Verdict
from surefold.ir.operations import FLOATS, const, dtype_range, extents, indices, item_size
from surefold.ir.versioning import fork, hoisted
from surefold.ir.walk import clone, defined, ops, private_state, remove, walk
from surefold.support.abi import MAX_EXTENT
from surefold.transforms.gpu.nests import has_loops, home_of, outer_folds
from surefold.transforms.parallel.privatisation import tables as scatter_tables

_GIVE_UP = Fault("raise", "OverflowError", "")  # Always caught.
_COPIES, _SMALL_TABLE = 32, 4096  # Neighbouring iterations update different copies of a small table.
_ELEMENTS_PER_TRIP = 64  # A larger table costs more to merge than the loop does to run.
_FEWEST_FLOAT_TRIPS = 2**16
_SMALL_TERM = 2**8  # No run lasts long enough for these to overflow 64 bits.
_MANTISSA_BITS, _BIAS, _KEPT_BITS = 52, 1023, 61
_EXPONENTS = (2 * _KEPT_BITS, 2 * _BIAS - 2 * _KEPT_BITS)  # Biased. Scaling is exact between these.


def use_atomics(region: Region) -> None:
    loops = [node for node in walk(region) if isinstance(node, For) and _suits(node)]
    if loops:
        ranges.analyse(region)  # The prover may have made an operand of several terms.
    for loop in loops:
        home = home_of(region, loop)
        branch, quick = fork(home, loop, const(True))
        before, after = Builder(span=loop.span), Builder(branch.then, loop.span)
        trips = before.op("max", before.op("sub", quick.stop, quick.start), 0)
        tables = [_table(before, quick, scatters, trips) for scatters in scatter_tables(quick)]
        quick.verdict.scatters = []
        if any(isinstance(table, _FloatSums) for table in tables):
            before.add(_first_pass(quick, tables))
        for table in tables:
            table.redirect(quick.body, {})
        for table in tables:
            table.check(after)
        for table in tables:
            table.merge(after)
        home[home.index(branch)] = Attempt(before.region + branch.then, branch.otherwise)


def _suits(loop: For) -> bool:
    """A float sum beside a scatter is grouped by the CPU's slabs. The loop must be safe to run again."""
    if (
        not loop.verdict.scatters
        or loop.verdict.guard
        or any(fold.operator == "tree" for fold in outer_folds(loop.body))
    ):
        return False
    if len(scatter_tables(loop)) > len({scatter.store.args[0].attr for scatter in loop.verdict.scatters}):
        return False
    for scatter in loop.verdict.scatters:
        kinds = (Kind.INT, *FLOATS) if scatter.operator == "add" else (Kind.INT,)
        if scatter.operator not in ("add", "min", "max", "and", "or") or scatter.operand.kind not in kinds:
            return False
    exempt = {op.attr.memory for op in ops(loop.body, "allocate")} | {
        s.store.args[0].attr for s in loop.verdict.scatters
    }
    written, read = ({op.args[0].attr for op in ops(loop.body, code)} for code in ("store", "load"))
    return not any(may_alias(first, second) for first in written - exempt for second in read)


def _table(build: Builder, loop: For, scatters: list[Scatter], trips: Op) -> "_Table":
    is_float = scatters[0].store.args[-1].kind in FLOATS
    kind = _Table if scatters[0].operator != "add" else _FloatSums if is_float else _Sums
    return kind(build, loop, scatters, trips)


def _first_pass(loop: For, tables: list["_Table"]) -> For:
    values: dict[Op, Op] = {}
    (copy,) = clone([loop], values, private_state(loop.body))
    assert isinstance(copy, For)
    folds = outer_folds(copy.body)
    remove(copy.body, [site for site in ops(copy.body, "fold") if site.attr in folds])
    for table in tables:
        table.redirect(copy.body, values)
    return copy


class _Table:
    """For min, max and bit operations: a copy of the target in whole words."""

    def __init__(self, build: Builder, loop: For, scatters: list[Scatter], trips: Op) -> None:
        self._loop, self._scatters, self._trips = loop, scatters, trips
        self._target = hoisted(build, scatters[0].store.args[0], defined(loop.body))
        self._size = reduce(
            lambda a, b: build.op("assume", build.op("mul", a, b), attr=(0, MAX_EXTENT)),
            extents(self._target),
            const(1),
        )
        pays = build.op("le", build.op("floordiv", self._size, _ELEMENTS_PER_TRIP), trips)
        build.check(build.op("or", pays, has_loops(loop.body)), _GIVE_UP)
        self._allocate(build)

    def redirect(self, body: Region, first_pass: dict[Op, Op]) -> None:
        """`first_pass` maps the loop's values to those of its copy, if this is that."""
        for scatter in self._scatters:
            store, operand = (first_pass.get(op, op) for op in (scatter.store, scatter.operand))
            build, home = Builder(span=store.span), home_of(body, store)
            term = build.op("neg", operand) if scatter.negated else operand
            if first_pass:
                self._survey(build, store, term)
            else:
                self._combine(build, store, term)
            home[home.index(store) : home.index(store) + 1] = build.region
            if scatter.operator == "add" and store.args[-1].code == "fit":
                remove(body, store.args[-1:])

    def check(self, build: Builder) -> None:
        pass

    def merge(self, build: Builder) -> None:
        with self._each_element(build) as where:
            build.op("store", self._target, *where, self._merged(build, where))

    def _allocate(self, build: Builder) -> None:
        self._words = self._new(build, "uint64" if self._target.attr.dtype == "uint64" else "int64", const(1))
        with self._each_element(build) as where:
            build.op("store", self._words, 0, *where, build.op("load", self._target, *where))

    def _survey(self, build: Builder, store: Op, term: Op) -> None:
        pass

    def _combine(self, build: Builder, store: Op, term: Op) -> None:
        build.op("store", self._words, 0, *store.args[1:], attr=Access(atomic=self._scatters[0].operator))

    def _merged(self, build: Builder, where: list[Op]) -> Op:
        return self._narrowed(build, build.op("load", self._words, 0, *where))

    def _narrowed(self, build: Builder, value: Op) -> Op:
        dtype = self._target.attr.dtype
        return value if dtype == "int128" else build.op("assume", value, attr=dtype_range(dtype))

    def _new(self, build: Builder, dtype: str, copies: Op) -> Op:
        memory, steps = Memory(self._target.attr.name, dtype, "fresh"), [const(item_size(dtype))]
        for size in (*reversed(extents(self._target)), copies):
            steps.insert(0, build.op("assume", build.op("mul", steps[0], size), attr=(0, 2**62)))
        address = build.op("allocate", steps[0], attr=(memory, True))
        return build.op("buffer", address, copies, *extents(self._target), *steps[1:], attr=memory)

    @contextmanager
    def _each_element(self, build: Builder) -> Iterator[list[Op]]:
        with ExitStack() as stack:
            yield [stack.enter_context(_counting(build, size)) for size in extents(self._target)]


class _Sums(_Table):
    """Gains and losses are kept apart, which bounds every partial sum in any order."""

    def check(self, build: Builder) -> None:
        with self._each_element(build) as where:
            for code, table in self._tables.items():
                end = build.op(code, build.op("load", self._target, *where), self._total(build, table, where))
                if self._target.attr.dtype != "int128":
                    build.op("fit", end, attr=(dtype_range(self._target.attr.dtype), _GIVE_UP))

    def _allocate(self, build: Builder) -> None:
        # Each block counts small terms in its shared memory, which serves in place of copies.
        copies = _COPIES if "int128" in self._sides().values() else 1
        self._copies = build.op("select", build.op("le", self._size, _SMALL_TABLE), copies, 1)
        self._tables = {code: self._new(build, dtype, self._copies) for code, dtype in self._sides().items()}

    def _sides(self) -> dict[str, str]:
        ends = [
            -end if scatter.negated else end
            for scatter in self._scatters
            for end in (scatter.operand.lo, scatter.operand.hi)
        ]
        sides = {"add": max(ends), "sub": -min(ends)}
        return {
            code: "int64" if most <= _SMALL_TERM else "int128" for code, most in sides.items() if most > 0
        }

    def _combine(self, build: Builder, store: Op, term: Op) -> None:
        term = build.op("fit", term, attr=((-UINT64[1], UINT64[1]), _GIVE_UP))
        for code, table in self._tables.items():
            size = build.op("max", term if code == "add" else build.op("neg", term), 0)
            self._add(build, table, store, size)

    def _add(self, build: Builder, table: Op, store: Op, term: Op) -> None:
        copy = build.op("and", self._loop.index, build.op("sub", self._copies, 1))
        build.op("store", table, copy, *indices(store), term, attr=Access(atomic="add"))

    def _total(self, build: Builder, table: Op, where: list[Op]) -> Op:
        fold = Fold("add", Kind.INT)
        build.op("open", 0, attr=fold)
        with _counting(build, self._copies) as copy:
            build.op("fold", build.op("load", table, copy, *where), attr=fold)
        return build.op("total", attr=fold)

    def _merged(self, build: Builder, where: list[Op]) -> Op:
        value = build.op("load", self._target, *where)
        for code, table in self._tables.items():
            value = build.op(code, value, self._total(build, table, where))
        return self._narrowed(build, value)


class _FloatSums(_Sums):
    def check(self, build: Builder) -> None:
        pass

    def _allocate(self, build: Builder) -> None:
        build.check(build.op("le", _FEWEST_FLOAT_TRIPS, self._trips), _GIVE_UP)
        super()._allocate(build)
        self._largest = self._new(build, "int64", const(1))

    def _sides(self) -> dict[str, str]:
        return {"add": "int128"}

    def _survey(self, build: Builder, store: Op, term: Op) -> None:
        bits = build.op("bits", build.op("abs", build.op("to_float", term, kind=Kind.F64)))
        exponent = build.op("shr", bits, _MANTISSA_BITS)
        build.check(build.op("le", exponent, _EXPONENTS[1]), _GIVE_UP)
        # Zero marks an element whose terms are all zero.
        exponent = build.op("max", exponent, build.op("min", bits, 1))
        build.op("store", self._largest, 0, *indices(store), exponent, attr=Access(atomic="max"))

    def _combine(self, build: Builder, store: Op, term: Op) -> None:
        exponent = build.op("load", self._largest, 0, *indices(store))
        build.check(
            build.op("or", build.op("eq", exponent, 0), build.op("le", _EXPONENTS[0], exponent)), _GIVE_UP
        )
        scale = build.op("div", const(1.0), self._unit(build, list(indices(store))))
        units = build.op("rint", build.op("mul", build.op("to_float", term, kind=Kind.F64), scale))
        self._add(build, self._tables["add"], store, build.op("to_int", units, attr=INT64))

    def _unit(self, build: Builder, where: list[Op]) -> Op:
        exponent = build.op("assume", build.op("load", self._largest, 0, *where), attr=(0, _EXPONENTS[1]))
        exponent = build.op("sub", build.op("max", exponent, _EXPONENTS[0]), _KEPT_BITS)
        return build.op("from_bits", build.op("shl", exponent, _MANTISSA_BITS), kind=Kind.F64)

    def _merged(self, build: Builder, where: list[Op]) -> Op:
        old = build.op("load", self._target, *where)
        units = build.op("to_float", self._total(build, self._tables["add"], where), kind=Kind.F64)
        gain = build.op("mul", units, self._unit(build, where))
        new = build.op("add", build.op("to_float", old, kind=Kind.F64), gain)
        return build.op(
            "select", build.op("eq", gain, const(0.0)), old, build.op("to_float", new, kind=old.kind)
        )


@contextmanager
def _counting(build: Builder, stop: Op) -> Iterator[Op]:
    loop = For(
        Op("index", Kind.INT),
        const(0),
        stop,
        [],
        Order.TRUSTED,
        span=build.span,
        verdict=Verdict(independent=True),
    )
    build.add(loop)
    with build.into(loop.body):
        yield loop.index
