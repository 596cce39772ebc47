"""The sums that go by position: the tree and the running sum that `support.sum_tree` defines."""

from surefold.analysis import intervals
from surefold.backend.llvm.accumulators import STEPS_PER_BLOCK, Accumulator, InLanes, KeepsLast
from surefold.backend.llvm.context import Context
from surefold.backend.llvm.cpu import Processor
from surefold.backend.llvm.integers import outside
from surefold.backend.llvm.writer import Function, Value, bits_of, constant, constants
from surefold.ir.nodes import Fold, Kind, Op
from surefold.ir.walk import operands, walk
from surefold.support.sum_tree import LEAF, PREFIX_LANES, TREE_LANES

_LEVELS = 64


def accumulator(c: Context, fold: Fold) -> Accumulator:
    if fold.operator == "prefix":
        return IntegerPrefix(c, fold) if fold.kind is Kind.INT else FloatPrefix(c, fold)
    if fold.operator == "tree":
        return TreePerLane(c, fold) if c.lanes(fold) else Tree(c, fold)
    return KeepsLast(c, fold) if fold.operator.endswith("last") else Accumulator(c, fold)


class _Positional(Accumulator):
    def begin_loop(self, start: Value, stop: Value, index: Op) -> None:
        self._start, self._count, self._index = start, self.f.binary("sub", stop, start), index

    def _position(self) -> Value:
        return self.f.binary("sub", self.c.word(self._index), self._start)

    def _zero(self, lanes: int = 0) -> Value:
        return constant(-0.0, self.state.element, lanes or self.lanes)


class Tree(_Positional):
    """The subtrees that await a partner stand on a stack, one for each set bit of the count of leaves."""

    def open(self, start: Op | None) -> None:
        f = self.f
        f.set(self.state, self.c.read(start, self.lanes) if start else self._zero())
        self._size = bits_of(self.state.element) // 8 * (self.lanes or 1)
        self._stack, self._height = f.stack(_LEVELS * self._size), f.variable(constant(0))
        self._leaves, self._tail = f.variable(constant(0)), f.variable(self._zero())
        self._leaf = f.slot(self.state.element, TREE_LANES)

    def _in_leaves(self, position: Value) -> Value:
        return self.f.compare("ult", position, self.f.binary("and", self._count, -TREE_LANES))

    def begin_block(self) -> None:
        self.f.set(self._leaf, self._zero(TREE_LANES))

    def add(self, site: Op) -> None:
        f, value, done = self.f, self.c.blend(self.c.read(site.args[0], self.lanes), -0.0), self.f.label()
        if not self.tail_only:
            with f.when(self._in_leaves(self._position())):
                self._add_to_leaf(f.binary("and", self._position(), TREE_LANES - 1), value)
                f.jump(done)
        f.set(self._tail, f.binary("fadd", f.get(self._tail), value))
        f.at(done)

    def _add_to_leaf(self, lane: Value, value: Value) -> None:
        f, leaf = self.f, self.f.get(self._leaf)
        f.set(self._leaf, f.insert(leaf, f.binary("fadd", f.extract(leaf, lane), value), lane))

    def in_lanes(self, site: Op, lanes: int) -> InLanes:
        assert self.c.step
        f, number = self.f, self.c.step.part
        own = f.variable(f.split(f.get(self._leaf), lanes)[number])

        def step() -> None:
            f.set(own, f.binary("fadd", f.get(own), self.c.read(site.args[0], lanes)))

        def finish() -> None:
            parts = f.split(f.get(self._leaf), lanes)
            f.set(self._leaf, f.concatenate([*parts[:number], f.get(own), *parts[number + 1 :]]))

        return InLanes([own], step, finish)

    def end_block(self, first: Value) -> None:
        f = self.f
        with f.when(self._in_leaves(f.binary("sub", first, self._start))):
            self._push(self._leaf_total())

    def _leaf_total(self) -> Value:
        f, leaf = self.f, self.f.get(self._leaf)
        while leaf.lanes > 1:
            leaf = f.binary("fadd", *f.split(leaf, leaf.lanes // 2))
        return f.extract(leaf, 0)

    def _pop(self) -> Value:
        f = self.f
        f.set(self._height, f.binary("sub", f.get(self._height), 1))
        return f.load(self._top(), self.state.element, self.lanes)

    def _top(self) -> Value:
        return self.f.offset(self._stack, self.f.binary("mul", self.f.get(self._height), self._size))

    def _push(self, subtree: Value) -> None:
        f = self.f
        joined, waiting = f.variable(subtree), f.variable(f.get(self._leaves))
        with f.repeat() as after:
            f.leave_unless(f.resize(f.get(waiting), 1, False), after)
            f.set(joined, f.binary("fadd", self._pop(), f.get(joined)))
            f.set(waiting, f.binary("lshr", f.get(waiting), 1))
        f.store(self._top(), f.get(joined))
        for counter in (self._height, self._leaves):
            f.set(counter, f.binary("add", f.get(counter), 1))

    def share(self) -> list[Value]:
        f = self.f
        joined = f.variable(self._zero())
        with f.repeat() as after:
            f.leave_unless(f.compare("sgt", f.get(self._height), 0), after)
            f.set(joined, f.binary("fadd", self._pop(), f.get(joined)))
        return [f.get(joined), f.get(self._tail)]

    def merge(self, share: list[Value]) -> None:
        """Tasks are subtrees of one size, and only the last has a tail."""
        self._push(share[0])
        self.f.set(self._tail, share[1])

    def total(self) -> Value:
        return self.f.binary("fadd", self.f.get(self.state), self.f.binary("fadd", *self.share()))


class TreePerLane(Tree):
    """Each lane of a vector step has a tree of its own, so a leaf is 16 vectors, in memory."""

    def open(self, start: Op | None) -> None:
        super().open(start)
        self._vectors = self.f.stack(TREE_LANES * self._size)

    def _add_to_leaf(self, lane: Value, value: Value) -> None:
        f, total = self.f, self.f.variable(value)
        address = f.offset(self._vectors, f.binary("mul", lane, self._size))
        with f.when(f.compare("ne", f.binary("and", self._position(), LEAF - TREE_LANES), 0)):
            f.set(total, f.binary("fadd", f.load(address, value.element, self.lanes), value))
        f.store(address, f.get(total))

    def _leaf_total(self, first: int = 0, gap: int = 1) -> Value:
        if gap == TREE_LANES:
            return self.f.load(
                self.f.offset(self._vectors, first * self._size), self.state.element, self.lanes
            )
        return self.f.binary("fadd", *(self._leaf_total(start, 2 * gap) for start in (first, first + gap)))


def _prefixes(f: Function, operator: str, vector: Value, zero: float) -> Value:
    lanes, half = vector.lanes, 1
    while half < lanes:
        picks = [lane // half * half - 1 if lane & half else lanes for lane in range(lanes)]
        vector = f.binary(operator, vector, f.shuffle(vector, picks, constant(zero, vector.element, lanes)))
        half *= 2
    return vector


def _last(f: Function, vector: Value) -> Value:
    return f.shuffle(vector, [vector.lanes - 1] * vector.lanes)


def _float_prefixes(f: Function, processor: Processor, registers: list[Value]) -> list[Value]:
    half = len(registers) // 2
    if half:
        left, right = (_float_prefixes(f, processor, part) for part in (registers[:half], registers[half:]))
        return left + [processor.plus_last(f, part, left[-1]) for part in right]
    (vector,) = registers
    if processor.family != "neon" or vector.lanes != 4:
        return [_prefixes(f, "fadd", vector, -0.0)]
    # A table look-up can leave only +0 in the lanes that take nothing. Multiplying makes it -0.
    pairs = f.binary("fadd", vector, f.shuffle(vector, [4, 0, 6, 2], constant(-0.0, "float", 4)))
    picks = constants([255] * 8 + [4, 5, 6, 7] * 2, "i8")
    moved = f.call("llvm.aarch64.neon.tbl1.v16i8", [f.cast("bitcast", pairs, "i8", 16), picks], "i8", 16)
    signs = constants([-1.0, -1.0, 1.0, 1.0], "float")
    return [f.intrinsic("fma", f.cast("bitcast", moved, "float", 4), signs, pairs)]


class FloatPrefix(_Positional):
    def open(self, start: Op | None) -> None:
        super().open(start)
        self._before = self.f.variable(self.total())  # The sum before this group.
        self._halves = [self.f.variable(self._zero()) for _ in range(PREFIX_LANES.bit_length() - 1)]

    def add(self, site: Op) -> Value:
        f, value, position = self.f, self.c.read(site.args[0]), self._position()
        for level, half in enumerate(self._halves):
            right, left_total = f.resize(f.binary("lshr", position, level), 1, False), f.get(half)
            f.set(half, f.select(right, left_total, value))
            value = f.select(right, f.binary("fadd", value, left_total), value)
        value = f.binary("fadd", f.get(self._before), value)
        ends = f.compare("eq", f.binary("and", position, PREFIX_LANES - 1), PREFIX_LANES - 1)
        f.set(self._before, f.select(ends, value, f.get(self._before)))
        f.set(self.state, value)
        return value

    def in_lanes(self, site: Op, lanes: int) -> InLanes:
        f = self.f
        assert self.c.step
        processor = self.c.unit.processor
        is_used = any(site in operands(node) for node in walk(self.c.step.lanes.body))
        held = min(lanes, processor.vectors.bits // self.total().bits)
        before = f.variable(f.splat(f.get(self._before), held if is_used else 1))

        def step() -> Value:
            terms, carry = self.c.read(site.args[0], lanes), f.get(before)
            if not is_used:
                f.set(before, f.binary("fadd", carry, processor.paired_total(f, terms)))
                return terms
            local = _float_prefixes(f, processor, f.split(terms, held))
            sums = [f.binary("fadd", carry, part) for part in local]
            f.set(before, processor.plus_last(f, carry, local[-1]))
            return f.concatenate(sums)

        def finish() -> None:
            for slot in (self.state, self._before):
                f.set(slot, f.extract(f.get(before), 0))

        return InLanes([before], step, finish)


class IntegerPrefix(Accumulator):
    """In lanes, terms are within 2**48 and the sum starts a block within 2**62, so 64 bits suffice."""

    def add(self, site: Op) -> Value:
        self.f.set(
            self.state, self.f.binary("add", self.total(), self.c.read_for(site.args[0], self.fold, 0))
        )
        return self.total()

    def allows_lanes(self) -> Value:
        return self.f.invert(outside(self.c, self.total(), (self.fold.lo, self.fold.hi), (-(2**62), 2**62)))

    def in_lanes(self, site: Op, lanes: int) -> InLanes:
        f, source = self.f, site.args[0]
        assert lanes * STEPS_PER_BLOCK <= 2**13
        before = f.variable(f.splat(f.resize(self.total(), 64, self.signed), lanes))
        narrow = intervals.width(intervals.multiply((source.lo, source.hi), (0, lanes)))

        def step() -> Value:
            local, carry = _prefixes(f, "add", self.c.read(source, lanes, narrow), 0), f.get(before)
            local = f.resize(local, 64, source.lo < 0)
            f.set(before, f.binary("add", carry, _last(f, local)))
            return f.binary("add", carry, local)

        def finish() -> None:
            f.set(self.state, f.resize(f.extract(f.get(before), 0), self.total().bits, self.signed))

        return InLanes([before], step, finish)
