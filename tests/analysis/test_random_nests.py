"""Every dependence that a random nest shows when run is in its graph, and no legal reordering breaks one."""

import itertools
import os
import random
from collections import Counter, defaultdict

from analysis.sketching import Sketch

from surefold.analysis.dependences.graph import DependenceGraph
from surefold.analysis.dependences.legality import is_parallel, may_fuse, may_permute, may_tile
from surefold.ir.nodes import Cell, Fold, For, Kind
from surefold.ir.operations import indices, strides
from surefold.prove.symbolic.interpreter import Interpreter

NESTS = 3000 if os.environ.get("SUREFOLD_TEST_ALL") else 100
MIDDLE = 300  # Added to every subscript, so that none is negative.


class RandomNest(Sketch):
    def __init__(self, seed):
        super().__init__()
        self.random = random.Random(seed)
        self.n, self.m = self.input(self.random.randint(2, 4)), self.input(self.random.randint(-1, 3))
        x, self.table = self.array("x"), self.array("table")
        matrix = self.array("a", 2)
        self.arrays = [x, x, matrix, matrix, matrix, self.array("y"), self.table]
        if self.random.random() < 0.15:
            self.arrays.append(self.array("alias", overlapping=x))
        self.cell, self.fold = Cell(Kind.INT), Fold("add", Kind.INT)
        self.set(self.cell, 0)
        self.op("open", 0, attr=self.fold)
        self.body([])

    def choose(self, *options):
        return self.random.choice(options)()

    def body(self, around):
        if len(around) == 3 or (around and self.random.random() < 0.3):
            for _ in range(self.random.choice((1, 1, 2))):
                self.statement(around)
            return
        for _ in range(self.random.choice((1, 1, 1, 2))):
            if around and self.random.random() < 0.15:
                self.statement(around)
            with self.loop(*self.range(around)) as index:
                self.body([*around, index])

    def range(self, around):
        outer = self.random.choice(around or [self.m])
        return self.choose(
            *[lambda: (0, self.n)] * 6,
            lambda: (self.m, 3),
            lambda: (outer + 1, self.n),
            lambda: (0, outer),
            lambda: (2 * outer, self.apply("min", 2 * outer + 2, self.n + 2)),
        )

    def subscript(self, around):
        i, j, shift = self.random.choice(around), self.random.choice(around), self.random.randint(-2, 2)
        return MIDDLE + self.choose(
            *[lambda: i, lambda: i + shift] * 5,
            lambda: shift,
            lambda: i * shift + j,
            lambda: 2 * i + shift,
            lambda: self.n - i,
            lambda: i + self.m,
            lambda: (i + shift) * self.n + j,
            lambda: i * self.m + j,
            lambda: (i + shift) // 2,
            lambda: (i + j) % 3,
            lambda: self.apply("max", i - 1, 0),
            lambda: self.apply("select", i < j, i, j + self.n),
            lambda: self.table[MIDDLE + i] % 3 + j,
            lambda: self.table[MIDDLE] % 3 + j,
            lambda: self.apply("get", attr=self.cell) % 3 + j,
        )

    def element(self, around):
        array = self.random.choice(self.arrays)
        return array, tuple(self.subscript(around) for _ in strides(array.op))

    def statement(self, around):
        i, j, chance = self.random.choice(around), self.random.choice(around), self.random.random()
        if chance < 0.2:
            with self.when(
                self.choose(lambda: i < j + 1, lambda: i % 2 < 1, lambda: self.table[MIDDLE] % 2 < 1)
            ):
                self.statement(around)
            return
        array, where = self.element(around)
        value = array[where] + i + 1
        if chance < 0.26:
            self.set(self.cell, (self.apply("get", attr=self.cell) + value).op)
        elif chance < 0.32:
            self.apply("fold", value, attr=self.fold)
        else:
            array, where = self.element(around)
            array[where] = value


class Tracer(Interpreter):
    def __init__(self, nest):
        super().__init__(nest.words, {}, steps=10**6)
        self.touches = defaultdict(list)
        self.run(nest.region)

    def _op(self, op, args):
        if op.code in ("load", "store"):
            pairs = zip(indices(op), strides(op.args[0]), strict=True)
            place = args[0] + sum(self.value(index) * stride.attr for index, stride in pairs)
            self.touches[place].append((op, dict(self.loops)))
        elif isinstance(op.attr, Cell | Fold):
            self.touches[op.attr].append((op, dict(self.loops)))
        return super()._op(op, args)

    def dependences(self):
        """(source, sink, the source's indices, the sink's), for nearby touches of each place."""
        for touches in self.touches.values():
            for (source, before), (sink, after) in itertools.combinations(touches[:24], 2):
                if not {source.code, sink.code} <= {"load", "get"}:
                    yield source, sink, before, after


def bands(nest):
    for outer in nest.loops:
        band = [outer]
        while inner := next((node for node in band[-1].body if isinstance(node, For)), None):
            band = [*band, inner]
            yield band


def check(seed, tally):
    nest = RandomNest(seed)
    graph, listed = DependenceGraph(nest.region), defaultdict(list)
    for found in graph.dependences:
        listed[found.source.op, found.sink.op].append(found.distances)
    ordered, backwards = set(), set()
    for source, sink, before, after in Tracer(nest).dependences():
        loops = tuple(loop for loop in before if loop in after)
        vector = tuple(after[loop] - before[loop] for loop in loops)
        assert any(
            all(lo <= d <= hi for d, (lo, hi) in zip(vector, bounds, strict=True))
            for bounds in listed[source, sink]
        ), (seed, source, sink, vector)
        if not source.code == sink.code == "fold":
            ordered.add((loops, vector))
            own = [next((loop for loop in at if loop not in loops), None) for at in (before, after)]
            if all(own) and not any(vector) and after[own[1]] < before[own[0]]:
                backwards.add(tuple(own))

    def within(band):
        """The vectors, by loop, that no loop outside the band carries."""
        found = (dict(zip(*pair, strict=True)) for pair in ordered if band[-1] in pair[0])
        return [vector for vector in found if not any(vector[loop] for loop in graph.info.enclosing[band[0]])]

    def judge(question, allowed, is_harmless):
        assert is_harmless or not allowed, (seed, question)
        tally[question, is_harmless, allowed] += 1

    for loop in nest.loops:
        judge("parallel", is_parallel(graph, loop), not any(vector[loop] for vector in within([loop])))
        home = graph.info.home[loop]
        if second := next((node for node in home[home.index(loop) + 1 :] if isinstance(node, For)), None):
            judge("fuse", may_fuse(graph, loop, second), (loop, second) not in backwards)
    for band in bands(nest):
        vectors = within(band)
        judge("tile", may_tile(graph, band), all(vector[loop] >= 0 for vector in vectors for loop in band))
        for order in list(itertools.permutations(band))[1:]:
            forward = all([vector[loop] for loop in order] >= [0] * len(order) for vector in vectors)
            judge("permute", may_permute(graph, order), forward)


def test_against_brute_force():
    tally = Counter()
    for seed in range(NESTS):
        check(seed, tally)
    # It does not pass by refusing everything. A run with one small size misses many real dependences.
    for question in ("parallel", "fuse", "tile", "permute"):
        assert tally[question, True, True] >= tally[question, True, False] / 6, tally
        assert tally[question, False, False] >= 5, tally
