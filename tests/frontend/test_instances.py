import copy
import dataclasses
import enum
import functools
import heapq
from dataclasses import dataclass, field

import numpy as np
import pytest
from corpus import classes
from fuzz.outcomes import structure

import surefold as sf
from surefold.support.compiler_options import using

X = np.arange(1.0, 7.0)
pytestmark = pytest.mark.filterwarnings("error::surefold.SerialWarning")


@pytest.fixture(autouse=True)
def _quick_compiles():
    with using(optimise=False):
        yield


def outcome(function, args):
    args = copy.deepcopy(args)
    try:
        return structure((function(*args), args))
    except sf.CompileError:
        raise
    except (AttributeError, TypeError, ValueError) as error:
        return type(error), structure(args)


def agree(function, *calls):
    for device in ("cpu", "python"):
        kernel = sf.kernel(function, device=device)
        for args in calls:
            assert outcome(kernel, args) == outcome(function, args), device


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("program", classes.CALLS, ids=lambda program: program.__name__)
def test_programs_agree_with_python(program):
    agree(program, classes.CALLS[program](np.random.default_rng(1), 70))


def test_objects_that_do_not_escape_run_in_lanes():
    for program in (classes.shaded_spheres, classes.row_variances, classes.cool):
        report = sf.kernel(program).explain(*classes.CALLS[program](np.random.default_rng(1), 70))
        assert any(loop.parallel for loop in report.loops) and any(loop.lanes > 1 for loop in report.loops)
        assert " new " not in report.ir()


@dataclass
class Account:
    cash: float

    def pay(self, amount):
        if amount > self.cash:
            raise ValueError("too little cash")
        self.cash -= amount


@dataclass(frozen=True, order=True)
class Cell:
    row: int
    column: int = 0


@dataclass
class Chain:
    value: int
    rest: "Chain | None" = None


@dataclass(slots=True)
class Tree:
    value: int
    children: dict = field(default_factory=dict)


class Side(enum.Enum):
    BUY, SELL = 1, 2


class Base:
    gain = 2

    def __init__(self, size):
        self.size = size

    def scaled(self):
        return self.size * self.gain

    @classmethod
    def unit(cls):
        return cls(1)

    @property
    def twice(self):
        return 2 * self.size

    @twice.setter
    def twice(self, value):
        self.size = value // 2


@functools.total_ordering
class Derived(Base):
    gain = 3

    def __init__(self, size, extra=None):
        super().__init__(size)
        self.extra = extra

    def scaled(self):
        return super().scaled() + (self.extra or 0)

    def __eq__(self, other):
        return self.size == other.size

    def __lt__(self, other):
        return self.size < other.size


class Ring:
    def __init__(self, size):
        self.items = np.zeros(size)

    def __getitem__(self, k):
        return self.items[k % len(self.items)]

    def __setitem__(self, k, value):
        self.items[k % len(self.items)] = value

    def __iter__(self):
        yield from self.items[::-1]


class Countdown:
    def __init__(self, left):
        self.left = left

    def __iter__(self):
        return self

    def __next__(self):
        if not self.left:
            raise StopIteration
        self.left -= 1
        return self.left


def inheritance(k):
    derived, base = Derived(k, 2 if k > 1 else None), Base.unit()
    derived.twice += 4
    chosen = derived if k > 2 else base
    return chosen.scaled(), derived.scaled(), derived >= Derived.unit(), getattr(base, "extra", 7), derived


def values(k):
    cell = Cell(0)
    for i in range(k):
        cell = dataclasses.replace(cell, column=i) if i % 2 else Cell(cell.row + 1)
    counts = {cell: 1}
    counts[Cell(1, 1)] = counts.get(Cell(1, 1), 0) + 1
    if k > 3:
        cell.row = 0
    return max(cell, Cell(1, 5)), counts


def aliases(k):
    first, second, total = Account(1.0), Account(0.0), 0.0
    current = second
    for _ in range(k):
        first.cash += 1
        total += current.cash
        current = first
    twin = copy.copy(current)
    twin.cash += 1
    return total, current is first, twin, first, current


def identities(k):
    a, b = Cell(1), Cell(1)
    chosen = a if k else b
    heap = [(1.0, 0, Base(1)), (1.0, 1 - k, Base(2))]
    heapq.heapify(heap)  # Only a tie compares the objects, which have no order.
    return chosen is a, heap[0][2].size


def items(k):
    ring = Ring(3)
    for i in range(k):
        ring[i + 1] += ring[i] + i
    steps = Countdown(k)
    return [float(value) for value in ring], next(steps), list(steps), next(steps, -1)


def pay_all(account, amounts):
    for amount in amounts:
        account.pay(amount)
    return account


def pay_if_possible(account, amounts):
    for amount in amounts:
        try:
            fee = Account(1.5)
            fee.pay(1.0)
            account.pay(fee.cash)
            account.pay(amount)
        except ValueError:
            account.refusals = getattr(account, "refusals", 0) + 1


def transfer(source, target, others):
    source.cash -= 1
    target.cash += source.cash
    for other in others:
        other.cash *= 2
    return source.cash


def reversed_chain(chain):
    done = None
    while chain is not None:
        chain.rest, done, chain = done, chain, chain.rest
    return Chain(-1, done)


def insert(tree, path):
    for step in path:
        if step not in tree.children:
            tree.children[step] = Tree(step)
        tree = tree.children[step]
    tree.value += 10


def flip_sides(orders):
    for order in orders:
        order.size = Side.SELL if order.size is Side.BUY else Side.BUY
    return sum(order.gain for order in orders)


def log_trades(book, prices):
    rows = [(k, price) for k, price in enumerate(prices)]
    book.size = np.append(book.size, np.array(rows, book.size.dtype))
    tables = [book.size]
    tables.append(np.ones(1, "f8,i2"))
    return book.size.tolist(), tables


def chain_of(count):
    return functools.reduce(lambda rest, value: Chain(value, rest), range(count), None)


SHARED = Account(5.0)
CALLS = {
    inheritance: [(1,), (3,)],
    values: [(0,), (2,), (4,)],
    aliases: [(0,), (3,)],
    identities: [(0,), (1,)],
    items: [(5,)],
    pay_all: [(Account(50.0), X), (Account(5.0), X)],
    pay_if_possible: [(Account(8.0), X), (Account(80.0), X)],
    transfer: [
        (SHARED, Account(1.0), ()),
        (SHARED, SHARED, ()),
        (SHARED, Account(1.0), [SHARED, Account(2.0)]),
    ],
    reversed_chain: [(chain_of(1),), (chain_of(40),)],
    insert: [(Tree(0), np.array([1, 2])), (Tree(0, {1: Tree(1, {3: Tree(3)})}), np.array([1, 3]))],
    log_trades: [(Base(np.ones(2, "i4,f8")), X)],
    flip_sides: [([Base(Side.BUY), Derived(Side.SELL, extra=print)],)],
}


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
def test_it_means_what_python_means(function):
    agree(function, *CALLS[function])


def test_other_instances_need_no_compile(caplog):
    kernel = sf.kernel(pay_all)
    kernel(Account(30.0), X)
    with caplog.at_level("DEBUG", "surefold"):
        assert kernel(Account(40.0), X) == Account(19.0) and not caplog.records


def test_a_long_chain_needs_no_deep_stack():
    chain, count = sf.kernel(reversed_chain)(chain_of(5000)), 0
    while chain:
        chain.rest, chain, count = None, chain.rest, count + 1
    assert count == 5001


class Finalised:
    def __del__(self):
        pass


def reads_its_dict(account):
    held = account.__dict__
    account.cash = 1.0
    return held["cash"]


def changes_a_captured_object(x):
    account = Account(9.0)
    return sf.map(lambda v: account.pay(v) or v, x)


@pytest.mark.parametrize(
    "function, argument, words",
    [
        (lambda k: Finalised() and k, 1, "its own __del__"),
        (lambda k: Account(k).cach, 1, "no attribute `cach`"),
        (lambda k: hash(Cell(k)), 1, "only in a __hash__"),
        (lambda orders: orders[0].extra(), [Derived(1, print)], "cannot be held"),
        (reads_its_dict, SHARED, "__dict__"),
        (changes_a_captured_object, X, "may not change `cash`"),
    ],
)
def test_what_is_not_modelled_is_refused(function, argument, words):
    with pytest.raises(sf.CompileError, match=words):
        sf.kernel(function)(argument)
