"""Each thread's part in the folds of a spread loop. They stand in for the CPU's accumulators in its body."""

from surefold.analysis import intervals
from surefold.backend.cuda import collectives
from surefold.backend.cuda.collectives import Share
from surefold.backend.cuda.context import KernelContext
from surefold.backend.llvm.accumulators import Accumulator
from surefold.backend.llvm.sums import Tree, accumulator
from surefold.backend.llvm.writer import Value, constant
from surefold.ir.nodes import Fold, Kind, Op
from surefold.runtime.cuda.protocol import WARP
from surefold.support.sum_tree import LEAF, TREE_LANES

GROUP = TREE_LANES  # Where order matters, each group of so many threads takes a contiguous run.


def part_in(c: KernelContext, fold: Fold, count: Value) -> "Part":
    if fold.operator == "tree":
        return _Tree(c, fold, count)
    return (
        Prefix(c, fold) if fold.operator == "prefix" else _Pick(c, fold) if is_pick(fold) else Part(c, fold)
    )


def whole_accumulator(c: KernelContext, fold: Fold) -> Accumulator:
    """For a fold that is not being shared out."""
    return _TreeInRegisters(c, fold) if fold.operator == "tree" else accumulator(c, fold)


class _TreeInRegisters(Tree):
    """Registers cannot be indexed, so the leaf's lanes turn at each term. Halving pairs them all the same."""

    def add(self, site: Op) -> None:
        f, term, leaf = self.f, self.c.read(site.args[0]), self.f.get(self._leaf)
        in_leaf = self._in_leaves(self._position())
        first = f.binary("fadd", f.extract(leaf, 0), f.select(in_leaf, term, -0.0))
        f.set(self._leaf, f.insert(f.shuffle(leaf, [*range(1, TREE_LANES), 0]), first, TREE_LANES - 1))
        f.set(self._tail, f.binary("fadd", f.get(self._tail), f.select(in_leaf, self._zero(), term)))


def is_pick(fold: Fold) -> bool:
    """Python's `min` and `max` of floats, in which the order of zeros and NaNs shows."""
    return fold.operator.endswith(("first", "last"))


class Part:
    """For a fold that may be regrouped freely, so that threads meet only at the end."""

    in_groups = False
    in_step = False  # Whether the threads of a warp meet at every step.

    def __init__(self, c: KernelContext, fold: Fold) -> None:
        self.c, self.f, self.fold = c, c.f, fold
        self._own = accumulator(c, fold)
        self._own.open(None)

    def add(self, site: Op) -> Value | None:
        return self._own.add(site)

    def end_step(self) -> None:
        """If `in_step`, every thread of the warp comes here, whether or not it had an iteration."""

    def end_batch(self, steps_taken: Value, is_last: Value) -> None:
        """So it does here, if `in_groups`."""

    def share(self) -> Share:
        """The block's."""
        return collectives.join_block(self.c, self.fold, self._own.share())


class _Pick(Part):
    in_groups = in_step = True

    def __init__(self, c: KernelContext, fold: Fold) -> None:
        super().__init__(c, fold)
        self._run = accumulator(c, fold)
        self._run.open(None)
        self._step = [c.f.variable(value) for value in collectives.identity(c, fold)]

    def add(self, site: Op) -> None:
        one = accumulator(self.c, self.fold)
        one.open(None)
        one.add(site)
        self._keep(collectives.joined(self.c, self.fold, self._kept(), one.share()))

    def end_step(self) -> None:
        self._run.merge(collectives.join_lanes(self.c, self.fold, self._kept(), 1, GROUP))
        self._keep(collectives.identity(self.c, self.fold))

    def share(self) -> Share:
        return collectives.join_block(self.c, self.fold, self._run.share(), GROUP)

    def _kept(self) -> Share:
        return [self.f.get(slot) for slot in self._step]

    def _keep(self, share: Share) -> None:
        for slot, value in zip(self._step, share, strict=True):
            self.f.set(slot, value)


class _Tree(Part):
    """A group's threads are the lanes of a leaf. Adding -0.0 for a missing term changes nothing."""

    in_groups = True

    def __init__(self, c: KernelContext, fold: Fold, count: Value) -> None:
        super().__init__(c, fold)
        self._zero = constant(-0.0, c.element(fold, 0))
        self._leaf, self._tail = c.f.variable(self._zero), c.f.variable(self._zero)
        self._whole = c.f.binary("and", count, -GROUP)

    def add(self, site: Op) -> None:
        f, term = self.f, self.c.read(site.args[0])
        assert self.c.position
        in_leaf = f.compare("ult", self.c.position, self._whole)
        in_leaf = f.binary("or", in_leaf, self.c.in_whole_batch)
        f.set(self._leaf, f.select(in_leaf, f.binary("fadd", f.get(self._leaf), term), f.get(self._leaf)))
        f.set(self._tail, f.select(in_leaf, f.get(self._tail), term))

    def end_batch(self, steps_taken: Value, is_last: Value) -> None:
        f = self.f
        with f.when(
            f.binary("or", is_last, f.compare("eq", f.binary("urem", steps_taken, LEAF // GROUP), 0))
        ):
            leaf = f.get(self._leaf)
            for level in reversed(range(GROUP.bit_length() - 1)):
                leaf = f.binary("fadd", leaf, self.c.shuffle("bfly", leaf, 1 << level))
            self._own.merge([leaf, self._zero])
            f.set(self._leaf, self._zero)

    def share(self) -> Share:
        c, f = self.c, self.f
        tail, first = f.variable(self._zero), f.binary("and", c.lane, GROUP)
        with f.count(first, f.binary("add", first, GROUP)) as lane:
            f.set(tail, f.binary("fadd", f.get(tail), c.shuffle("idx", f.get(self._tail), lane)))
        return collectives.join_block(c, self.fold, [self._own.share()[0], f.get(tail)], GROUP)


class Prefix(Part):
    """The loop's body is cut at its site: `offer` comes before the cut, and `add` after it."""

    in_step = True

    def __init__(self, c: KernelContext, fold: Fold) -> None:
        super().__init__(c, fold)
        self._before = c.f.variable(c.accumulators[fold].total())
        self._zero = constant(0 if fold.kind is Kind.INT else -0.0, self._before.element)
        self._term = c.f.variable(self._zero)

    def offer(self, site: Op) -> None:
        self.f.set(self._term, self.c.read_for(site.args[0], self.fold, 0))

    def meet(self, site: Op) -> None:
        term, source = self.f.get(self._term), site.args[0]
        if self.fold.kind is Kind.INT:  # A shuffle moves 32 bits, so a warp's own sums are kept narrow.
            bits = max(32, intervals.width(intervals.multiply((source.lo, source.hi), (0, WARP))))
            narrow = self.f.resize(term, min(bits, term.bits), False)
            self._sum = collectives.running_integers(self.c, narrow, source.lo < 0, self._before)
        else:
            self._sum = collectives.running_floats(self.c, term, self._before)
        self.f.set(self._term, self._zero)

    def add(self, site: Op) -> Value:
        return self._sum

    def share(self) -> Share:
        """The total, start and all."""
        return [self.f.get(self._before)]
