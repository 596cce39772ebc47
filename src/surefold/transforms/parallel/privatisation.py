"""Makes scatters parallel: slabs of iterations combine into private copies, which are merged in order.

The number of slabs depends on trip counts and array sizes alone, so float sums do not depend on the workers.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce

from surefold.analysis.intervals import INT64
from surefold.ir.builder import Builder, Operand
from surefold.ir.nodes import (
    Cell,
    Fold,
    For,
    Kind,
    Loop,
    Memory,
    Op,
    Order,
    Region,
    Scatter,
    Verdict,
)
from surefold.ir.operations import (
    FLOATS,
    const,
    dtype_range,
    extents,
    in_other_columns,
    indices,
    item_size,
    kind_of,
)
from surefold.ir.versioning import fork, hoisted, insert_before, own_folds
from surefold.ir.walk import all_regions, defined, ops, regions, remove, walk
from surefold.support.abi import MAX_EXTENT

_SLAB_COUNTS = (2, 4, 8, 16, 32, 64)
_LEAST_WORK = 8192  # Updates in a slab, beyond those that pay for its copy.
_WORK_PER_ELEMENT = 8
_MOST_BYTES = 2**26
_PADDING = 128  # Two cache lines.
_USUAL_TRIPS = 16
_LONGEST_SLAB = 2**30
_SMALL_STEP = 2**8  # No run lasts long enough for steps of this size to overflow 64 bits.


def privatise(region: Region) -> None:
    for node in list(region):
        if isinstance(node, For) and any(map(_rounds_after_comparing, node.verdict.scatters)):
            _keep_order(node)
            node.reason = "it compares float64 values with float32 elements; convert them first"
        if isinstance(node, For) and node.verdict.scatters:
            _privatise(region, node)
        else:
            for inner in regions(node):
                privatise(inner)


def _privatise(home: Region, loop: For) -> None:
    build = Builder(span=loop.span)
    # So that nothing here overflows. Past these ends the loop seems to have no work, and gets no slabs.
    start, stop = (_clamped(build, end, -(2**61), 2**61) for end in (loop.start, loop.stop))
    trips = build.op("max", build.op("sub", stop, start), 0)
    slabs = _slab_count(build, loop, trips)
    length = build.op("floordiv", build.op("add", trips, build.op("sub", slabs, 1)), slabs)
    pays = build.op("and", build.op("lt", 1, slabs), build.op("le", length, _LONGEST_SLAB))
    insert_before(home, loop, build.region)
    branch, inner = fork(home, loop, pays)
    outer = dataclasses.replace(inner, index=Op("index", Kind.INT), start=const(0), stop=slabs, body=[])
    outer.order, outer.name, outer.verdict.scatters = Order.TRUSTED, None, []
    trees = [op.attr for op in own_folds(branch.then, inner) if op.attr.operator == "tree"]
    branch.then[branch.then.index(inner)] = outer
    before, body, after = (
        Builder(span=loop.span),
        Builder(outer.body, loop.span),
        Builder(branch.then, loop.span),
    )
    first = body.op("add", loop.start, body.op("mul", outer.index, length))
    inner.start = body.op("assume", body.op("min", first, loop.stop), attr=INT64)
    inner.stop = body.op("assume", body.op("min", body.op("add", first, length), loop.stop), attr=INT64)
    for scatters in tables(inner):
        copies = _Copies(before, inner, scatters, slabs)
        copies.clear(body, outer.index)
        copies.redirect(outer.index)
        copies.merge(after)
    _sum_by_slab(body, inner, trees)
    insert_before(branch.then, outer, before.region)
    _keep_order(loop)
    _keep_order(inner)


def _keep_order(loop: For) -> None:
    loop.order, loop.verdict.independent, loop.verdict.guard, loop.verdict.scatters = (
        Order.SERIAL,
        False,
        None,
        [],
    )


def _rounds_after_comparing(scatter: Scatter) -> bool:
    """A tiny value then beats a zero and becomes one, which a private copy cannot tell from a tie."""
    is_wide = scatter.operand.kind is Kind.F64 and scatter.operand.code != "to_float"
    return is_wide and "_" in scatter.operator and scatter.store.args[-1].kind is Kind.F32


def tables(loop: For) -> list[list[Scatter]]:
    """The loop's scatters, by array and operator."""
    found: dict[object, list[Scatter]] = {}
    for scatter in loop.verdict.scatters:
        found.setdefault((scatter.store.args[0].attr, scatter.operator), []).append(scatter)
    return list(found.values())


def _sum_by_slab(build: Builder, loop: For, trees: list[Fold]) -> None:
    """Adds the loop, giving it a tree of its own for each float sum, whose total joins the outer tree."""
    own = {tree: dataclasses.replace(tree) for tree in trees}
    for site in ops(loop.body, "fold"):
        site.attr = own.get(site.attr, site.attr)
    for fold in own.values():
        build.op("open", const(-0.0, fold.kind), attr=fold)
    build.add(loop)
    totals = [build.op("total", attr=fold) for fold in own.values()]
    for tree, total in zip(trees, totals, strict=True):
        build.op("fold", total, attr=tree)


def _clamped(build: Builder, value: Op, lo: int, hi: int) -> Op:
    return build.op("max", build.op("min", value, hi), lo)


def _slab_count(build: Builder, loop: For, trips: Op) -> Op:
    inside, size = defined(loop.body), const(0)
    for scatters in tables(loop):
        sizes = (hoisted(build, extent, inside) for extent in extents(scatters[0].store.args[0]))
        count = const(1)
        for extent in sizes:
            count = build.op("min", build.op("mul", count, _clamped(build, extent, 0, 2**31)), 2**31)
        size = build.op("add", size, count)
    work = _Work(build, loop).of_loop(loop)
    paying = build.op(
        "floordiv", work, build.op("add", build.op("mul", size, _WORK_PER_ELEMENT), _LEAST_WORK)
    )
    fitting = build.op("floordiv", _MOST_BYTES // 8, build.op("add", size, 1))
    most = build.op("min", build.op("min", paying, fitting), trips)
    slabs = const(1)
    for choice in _SLAB_COUNTS:
        slabs = build.op("select", build.op("le", choice, most), choice, slabs)
    return slabs


class _Work:
    """Estimates how many innermost iterations a loop has. Library loops that scatter nothing count for
    nothing, since which of them exist depends on layouts."""

    def __init__(self, build: Builder, loop: For) -> None:
        self._build, self._inside = build, defined([loop])
        self._stores = {scatter.store for scatter in loop.verdict.scatters}
        self._middles: dict[Op, Op] = {}

    def of_loop(self, loop: For | Loop) -> Op:
        build, trips = self._build, const(_USUAL_TRIPS)
        if (
            isinstance(loop, For)
            and (start := self._typical(loop.start))
            and (stop := self._typical(loop.stop))
        ):
            trips = _clamped(build, build.op("sub", stop, start), 0, 2**31)
            self._middles[loop.index] = build.op("floordiv", build.op("add", start, stop), 2)
        each = reduce(
            lambda a, b: build.op("add", a, b), map(self.of_loop, self._counted(loop.body)), const(1)
        )
        return build.op("min", build.op("mul", trips, build.op("min", each, 2**31)), 2**40)

    def _counted(self, region: Region) -> Iterator[For | Loop]:
        for node in region:
            if not isinstance(node, For | Loop):
                for inner in regions(node):
                    yield from self._counted(inner)
            elif (node.user if isinstance(node, For) else not node.trusted) or self._stores.intersection(
                ops(node.body, "store")
            ):
                yield node

    def _typical(self, op: Op) -> Op | None:
        if op not in self._inside:
            return _clamped(self._build, op, -MAX_EXTENT, MAX_EXTENT)
        if op.code not in ("add", "sub", "min", "max", "assume", "fit"):
            return self._middles.get(op)
        args = [found for found in map(self._typical, op.args) if found]
        if len(args) < len(op.args):
            return None
        return self._build.op(op.code, *args) if len(args) > 1 else args[0]


@contextmanager
def _counting(build: Builder, stop: Op, order: Order = Order.SERIAL) -> Iterator[Op]:
    loop = For(
        Op("index", Kind.INT), const(0), stop, [], order, span=build.span, verdict=Verdict(independent=True)
    )
    build.add(loop)
    with build.into(loop.body):
        yield loop.index


@contextmanager
def _each_element(build: Builder, sizes: Sequence[Op], order: Order) -> Iterator[list[Op]]:
    with ExitStack() as stack:
        yield [stack.enter_context(_counting(build, size, order)) for size in sizes]


class _Copies:
    """The private copies of one array, with the slab as their first axis."""

    def __init__(self, build: Builder, loop: For, scatters: list[Scatter], slabs: Op) -> None:
        self._loop, self._scatters, self._slabs = loop, scatters, slabs
        self._target = hoisted(build, scatters[0].store.args[0], defined(loop.body))
        self._sizes, self._operator = extents(self._target), scatters[0].operator
        self._dtype = self._sum_dtype() if self._operator == "add" else self._target.attr.dtype
        self._copies = self._allocated(build, self._dtype)
        # Where a NaN is forgotten, a slab says whether it touched an element (1) and met a NaN there (2).
        self._history = self._allocated(build, "uint8") if self._operator.endswith("_last") else None

    def _sum_dtype(self) -> str:
        if kind_of(self._target.attr.dtype) in FLOATS:
            return "float64"
        bounds = [bound for scatter in self._scatters for bound in (scatter.operand.lo, scatter.operand.hi)]
        if None in bounds:
            return "int128"
        step = max(map(abs, bounds)) * len(self._scatters)
        nested = any(isinstance(node, For | Loop) for node in walk(self._loop.body))
        return "int64" if step <= (_SMALL_STEP if nested else INT64[1] // _LONGEST_SLAB) else "int128"

    def _allocated(self, build: Builder, dtype: str) -> Op:
        memory, steps = Memory(self._target.attr.name, dtype, "fresh"), [const(item_size(dtype))]
        for size in reversed(self._sizes):
            steps.insert(0, build.op("assume", build.op("mul", steps[0], size), attr=(0, MAX_EXTENT)))
        lines = build.op("floordiv", build.op("add", steps[0], 2 * _PADDING - 1), _PADDING)
        steps[0] = build.op("mul", lines, _PADDING)
        address = build.op("allocate", build.op("mul", steps[0], self._slabs), attr=(memory, False))
        return build.op("buffer", address, self._slabs, *self._sizes, *steps, attr=memory)

    def _identity(self) -> Op:
        kind, operator = kind_of(self._dtype), self._operator[:3]
        if kind in FLOATS:
            return const({"add": -0.0, "min": math.inf, "max": -math.inf}[operator], kind)
        if kind is Kind.BOOL:
            return const(operator in ("and", "min"))
        lo, hi = dtype_range(self._dtype)
        return const({"min": hi, "max": lo, "and": -1 if lo else hi}.get(operator, 0))

    def clear(self, build: Builder, slab: Op) -> None:
        with _each_element(build, self._sizes, Order.SERIAL) as where:
            build.op("store", self._copies, slab, *where, self._identity())
            if self._history:
                build.op("store", self._history, slab, *where, 0)

    def redirect(self, slab: Op) -> None:
        body = self._loop.body
        if self._operator != "add":
            shared = [op for op in ops(body, "load", "store") if op.args[0].attr is self._target.attr]
            own = [op for op in shared if not all(in_other_columns(op, s.store) for s in self._scatters)]
            for access in own:
                access.args = (self._copies, slab, *access.args[1:])
        for scatter in self._scatters:
            store, build = scatter.store, Builder(span=scatter.store.span)
            if self._operator == "add":
                self._add(build, scatter, slab)
            else:
                build.add(store)
                if self._history:
                    where, met_nan = indices(store), build.op("ne", scatter.operand, scatter.operand)
                    news = build.op("select", met_nan, 2, 1)
                    build.op(
                        "store",
                        self._history,
                        *where,
                        build.op("max", build.op("load", self._history, *where), news),
                    )
            home = next(r for r in all_regions(body) if store in r)
            home[home.index(store) : home.index(store) + 1] = build.region

    def _add(self, build: Builder, scatter: Scatter, slab: Op) -> None:
        where, operand = (slab, *indices(scatter.store)), scatter.operand
        if self._dtype == "float64":
            operand = build.op("to_float", operand, kind=Kind.F64)
        elif self._dtype == "int128":
            build.op("keep", operand)  # Terms of 64 bits cannot overflow 128.
        total = build.op("sub" if scatter.negated else "add", build.op("load", self._copies, *where), operand)
        build.op(
            "store",
            self._copies,
            *where,
            build.op("wrap", total, attr=INT64) if self._dtype == "int64" else total,
        )
        remove(self._loop.body, [value for value in scatter.store.args[-1:] if value.code == "fit"])

    def merge(self, build: Builder) -> None:
        with _each_element(build, self._sizes, Order.EXACT) as where:
            old = build.op("load", self._target, *where)
            exact_sum = self._operator == "add" and old.kind is Kind.INT
            merged = self._exact_sum(build, old, where) if exact_sum else self._in_turn(build, old, where)
            build.op("store", self._target, *where, merged)

    def _exact_sum(self, build: Builder, old: Op, where: list[Op]) -> Op:
        fold = Fold("add", Kind.INT)
        build.op("open", old, attr=fold)
        with _counting(build, self._slabs) as slab:
            build.op("fold", build.op("load", self._copies, slab, *where), attr=fold)
        total = build.op("total", attr=fold)
        for stored in (scatter.store.args[-1] for scatter in self._scatters):
            if stored.code == "fit":
                return build.place(Op("fit", Kind.INT, (total,), stored.attr, stored.span))
        return build.op("assume", total, attr=dtype_range(self._target.attr.dtype))

    def _in_turn(self, build: Builder, old: Op, where: list[Op]) -> Op:
        state = Cell(kind_of(self._dtype))
        build.set(state, build.op("to_float", old, kind=state.kind) if old.kind in FLOATS else old)
        with _counting(build, self._slabs) as slab:
            build.set(state, self._combined(build, build.get(state), (slab, *where)))
        merged = build.get(state)
        if old.kind is Kind.INT:
            return build.op("assume", merged, attr=dtype_range(self._dtype))
        return build.op("to_float", merged, kind=old.kind) if old.kind in FLOATS else merged

    def _combined(self, build: Builder, old: Op, where: Sequence[Operand]) -> Op:
        new = build.op("load", self._copies, *where)
        best, _, rule = self._operator.partition("_")
        if not rule:
            return build.op(best, old, new)
        worse, better = (new, old) if best == "min" else (old, new)
        if not self._history:
            return build.op("select", build.op("lt" if rule == "first" else "le", worse, better), new, old)
        history = build.op("load", self._history, *where)
        beaten = build.op("and", build.op("eq", history, 1), build.op("lt", better, worse))
        return build.op("select", build.op("or", build.op("eq", history, 0), beaten), old, new)
