"""Writes IR with Python's operators, so that a test's nest reads like a kernel."""

from contextlib import contextmanager

from surefold.ir.builder import Builder
from surefold.ir.nodes import For, If, Kind, Memory, Op
from surefold.ir.operations import const

ROW, SPACING = 2**12, 2**40  # Elements in a row, and bytes between arrays.


def plain(value):
    return value.op if isinstance(value, Value) else const(value)


def _binary(code, swapped=False):
    return lambda a, b: a.sketch.apply(code, *((b, a) if swapped else (a, b)))


class Value:
    def __init__(self, sketch, op):
        self.sketch, self.op = sketch, op

    __add__, __radd__, __mul__, __rmul__ = map(_binary, ("add", "add", "mul", "mul"))
    __sub__, __floordiv__, __mod__, __lt__ = map(_binary, ("sub", "floordiv", "mod", "lt"))
    __rsub__, __gt__ = _binary("sub", swapped=True), _binary("lt", swapped=True)

    def __getitem__(self, where):
        return self.sketch.apply("load", self, *(where if isinstance(where, tuple) else [where]))

    def __setitem__(self, where, value):
        self.sketch.apply("store", self, *(where if isinstance(where, tuple) else [where]), value)


class Sketch(Builder):
    def __init__(self):
        super().__init__()
        self.words, self.loops = {}, []

    def apply(self, code, *values, **options):
        return Value(self, self.op(code, *map(plain, values), **options))

    def input(self, value, kind=Kind.INT):
        word = len(self.words)
        self.words[word] = value
        return self.apply("input", kind=kind, attr=(word, -(2**63), 2**63 - 1))

    def array(self, name, rank=1, overlapping=None):
        """An input. One that overlaps another starts an element after it."""
        start = self.words[overlapping.op.args[0].attr[0]] + 8 if overlapping else SPACING * len(self.words)
        memory = Memory(name, "int64", "input", [overlapping.op.attr] if overlapping else [])
        return self.buffer(self.input(start, Kind.ADDRESS), memory, rank)

    def buffer(self, address, memory, rank=1):
        strides = [8 * ROW**axis for axis in reversed(range(rank))]
        return self.apply("buffer", address, *[ROW] * rank, *strides, attr=memory)

    def scratch(self):
        memory = Memory("scratch", "int64", "fresh")
        return self.buffer(self.apply("allocate", 8 * ROW, attr=(memory, True)), memory)

    @contextmanager
    def loop(self, start, stop):
        loop = For(Op("index", Kind.INT), plain(start), plain(stop), [])
        self.add(loop)
        self.loops.append(loop)
        with self.into(loop.body):
            yield Value(self, loop.index)

    @contextmanager
    def when(self, condition):
        branch = If(condition.op, [], [])
        self.add(branch)
        with self.into(branch.then):
            yield
