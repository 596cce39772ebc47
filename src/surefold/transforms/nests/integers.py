"""Integer arithmetic on IR values with Python's operators, for computing the bounds of tiles."""

from collections.abc import Iterator
from contextlib import contextmanager

from surefold.ir.builder import Operand
from surefold.ir.nodes import For, Op, Order
from surefold.ir.operations import EXACTLY, const
from surefold.transforms.nests.building import NestBuilder

REACH = 2**54  # Beyond any extent, and so far within 64 bits that sums of such values need no checks.


class Int:
    """Each operation is appended to whichever region the builder is in at the time."""

    def __init__(self, build: NestBuilder, value: Operand) -> None:
        self.build = build
        self.op = value if isinstance(value, Op) else const(value)

    def _with(self, code: str, other: "Int | Operand") -> "Int":
        return Int(self.build, self.build.op(code, self.op, _operand(other)))

    def __add__(self, other: "Int | Operand") -> "Int":
        return self._with("add", other)

    def __sub__(self, other: "Int | Operand") -> "Int":
        return self._with("sub", other)

    def __mul__(self, other: "Int | Operand") -> "Int":
        """The caller knows that the product is within `REACH`, if both factors vary."""
        product = self._with("mul", other)
        return product if isinstance(other, int) else product.within()

    def __floordiv__(self, other: "Int | Operand") -> "Int":
        """By a positive number."""
        return self._with("floordiv", other if isinstance(other, int) else self.of(other).at_least(1))

    def __lt__(self, other: "Int | Operand") -> Op:
        return self.build.op("lt", self.op, _operand(other), attr=EXACTLY)

    def __le__(self, other: "Int | Operand") -> Op:
        return self.build.op("le", self.op, _operand(other), attr=EXACTLY)

    def __gt__(self, other: "Int | Operand") -> Op:
        return self.of(other) < self

    def __ge__(self, other: "Int | Operand") -> Op:
        return self.of(other) <= self

    def of(self, value: "Int | Operand") -> "Int":
        return Int(self.build, _operand(value))

    def divided_up(self, by: "Int | Operand") -> "Int":
        return (self + by - 1) // by

    def at_least(self, other: "Int | Operand") -> "Int":
        return self._with("max", other)

    def at_most(self, other: "Int | Operand") -> "Int":
        return self._with("min", other)

    def within(self, lo: int = -REACH, hi: int = REACH) -> "Int":
        """The same value, which the caller knows to lie in the range."""
        return Int(self.build, self.build.op("assume", self.op, attr=(lo, hi)))

    def as_index(self, loop: For) -> Op:
        """For a copy of the loop's body, with the bounds that the proofs about it rest on."""
        return self.within(*(min(max(end, -REACH), REACH) for end in (loop.index.lo, loop.index.hi))).op

    def is_moderate(self) -> Op:
        """A test that it is well within `REACH`."""
        return self.build.all_of(self >= -REACH // 4, self <= REACH // 4)


def _operand(value: Int | Operand) -> Operand:
    return value.op if isinstance(value, Int) else value


def chosen(condition: Op, then: Int, otherwise: Int | Operand) -> Int:
    return then.of(then.build.op("select", condition, then.op, _operand(otherwise)))


@contextmanager
def counting(
    build: NestBuilder, start: Int | Operand, stop: Int | Operand, parallel: bool = False
) -> Iterator[Int]:
    """What is built in the block is the body of a new loop, which is then the builder's last node."""
    with build.loop(_operand(start), _operand(stop), independent=parallel) as loop:
        loop.order = Order.EXACT if parallel else Order.SERIAL
        yield Int(build, loop.index)
