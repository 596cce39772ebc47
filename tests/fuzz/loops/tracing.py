"""Runs a program on the "python" device with its accesses, values and faults recorded.

It is how the judge checks by brute force what the compiler claims: a race, an overflow, a value left behind.
"""

import ast
import contextlib
import itertools
import runpy
from collections import defaultdict
from unittest import mock

import numpy as np

from fuzz.variants import Variant
from surefold.oracle.grids import Grid
from surefold.oracle.rewriting import HOOKS
from surefold.oracle.scalars import raw

_numbers = itertools.count()


class _Enough(BaseException):
    """The trace has shown what was asked."""


def _run(rewriter, trace, source, made, path):
    path = path.with_stem(f"{path.stem}_traced{next(_numbers)}")
    path.write_text(ast.unparse(ast.fix_missing_locations(rewriter.visit(ast.parse(source)))))
    try:
        # The device takes functions whose globals hold its hooks as its own, and does not rewrite them.
        exempt = mock.patch.dict(globals(), HOOKS)
        hooks = {"trace": trace, ".uncatchable": tuple}  # The trace's handlers catch overflows too.
        with exempt, mock.patch.dict(HOOKS, hooks), contextlib.suppress(_Enough):
            Variant(runpy.run_path(str(path))["kernel"], "python").outcome(*made)
    finally:
        path.unlink()
    return trace


def _hook(name, *arguments):
    arguments = [each if isinstance(each, ast.AST) else ast.Constant(each) for each in arguments]
    return ast.Call(ast.Attribute(ast.Name("trace"), name), arguments, [])


def _listed(value):
    return value.data.ravel().tolist() if isinstance(value, Grid) else [raw(value)]


def is_prange(node):
    return isinstance(node, ast.For) and ast.unparse(node.iter).startswith("sf.prange(")


def _encloses(nodes, line):
    return any(node.lineno <= line <= node.end_lineno for node in nodes)


# Accesses and faults


class Accesses:
    """A statement that fails is skipped, since other threads and lanes would go on to later iterations."""

    def __init__(self):
        self.faults = []  # The line and the name of each, in order.
        self.stored = defaultdict(set)  # The repr of each value, by address.
        self.unknown = set()  # Addresses at which an array statement failed, or that iterations combine in.
        self.shared_lines = set()  # Those that write such a combined element.
        self._loops = {}  # For each prange that is running, by line: its iteration, and who touched what.
        self._addresses = {}

    def enter(self, line):
        self._loops[line] = [0, defaultdict(dict)]

    def step(self, line):
        self._loops[line][0] += 1

    def leave(self, line):
        del self._loops[line]

    def failed(self, line, error):
        self.faults.append((line, type(error).__name__))

    def at(self, array, line, is_spoilt=False):
        return _Watched(self, array, line, is_spoilt) if isinstance(array, Grid) else array

    def addresses(self, array, key):
        data = array.data
        layout = data.ctypes.data, data.shape, data.strides
        if layout not in self._addresses:  # It keeps the array, so that no other takes its place.
            steps = np.indices(data.shape, sparse=True)
            offsets = sum(index * stride for index, stride in zip(steps, data.strides, strict=True))
            self._addresses[layout] = Grid(np.asarray(layout[0] + offsets, np.int64)), data
        return self._addresses[layout][0][key]

    def touch(self, addresses, line, writes):
        for loop, (iteration, touched) in self._loops.items():
            for address in addresses:
                for (other_line, other_writes), first in touched[address].items():
                    if first != iteration and (writes or other_writes):
                        self.collide(loop, address, {(line, writes), (other_line, other_writes)})
                touched[address].setdefault((line, writes), iteration)

    def collide(self, loop, address, accesses):
        if all(writes for _, writes in accesses):
            self.unknown.add(address)
            self.shared_lines.update(line for line, _ in accesses)


class _Watched:
    def __init__(self, trace, array, line, is_spoilt):
        self._trace, self._array, self._line, self._is_spoilt = trace, array, line, is_spoilt

    def __getitem__(self, key):
        if self._is_spoilt and isinstance(key, Grid):
            key = ...  # Some of the positions may be out of bounds.
        addresses = self._trace.addresses(self._array, key)
        if self._is_spoilt and isinstance(addresses, Grid):
            self._trace.unknown.update(_listed(addresses))
        self._trace.touch(_listed(addresses), self._line, writes=self._is_spoilt)
        return self._array[key]

    def __setitem__(self, key, value):
        addresses = _listed(self._trace.addresses(self._array, key))
        self._trace.touch(addresses, self._line, writes=True)
        self._array[key] = value
        if len(set(addresses)) < len(addresses):  # Only the last of the values for one element is seen.
            self._trace.unknown.update(addresses)
        for address, element in zip(addresses, _listed(self._array[key]), strict=True):
            self._trace.stored[address].add(repr(element))


class _WatchingStores(ast.NodeTransformer):
    """The run ends with the kernel's outermost statement in which something failed."""

    def visit_FunctionDef(self, node):
        if node.name != "kernel":
            return node  # A helper touches no array, and its fault is that of the statement that calls it.
        node.body = [new for old in node.body for new in (self.visit(old), *self.after_outermost())]
        return node

    def after_outermost(self):
        return ast.parse("if trace.faults: return").body

    def visit(self, node):
        made = super().visit(node)
        if not isinstance(node, ast.stmt) or isinstance(node, ast.FunctionDef | ast.Import):
            return made
        handling = [ast.Expr(_hook("failed", node.lineno, ast.Name("error")))]
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        if isinstance(target, ast.Subscript):
            spoilt = ast.Subscript(_hook("at", *target.value.args, True), target.slice)
            handling.append(_attempt([ast.Expr(spoilt)], [ast.Pass()]))
        if isinstance(node, ast.If):  # Its branches stay outside the `try`, as Python nests only 20 blocks.
            attempt = _attempt([ast.Assign([ast.Name("holds", ast.Store())], _truth(made.test))], handling)
            attempt.orelse = [ast.If(ast.Name("holds"), made.body, made.orelse)]
            return attempt
        if not is_prange(node):
            return _attempt([made], handling)
        made.body.insert(0, ast.Expr(_hook("step", node.lineno)))
        enter, leave = (ast.Expr(_hook(name, node.lineno)) for name in ("enter", "leave"))
        return _attempt([enter, made], handling, leave)

    def visit_Subscript(self, node):
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store):
            node.value = _hook("at", node.value, node.lineno)
        return node


def _truth(test):
    return ast.IfExp(test, ast.Constant(True), ast.Constant(False))


def _attempt(body, handling, *finishing):
    return ast.Try(body, [ast.ExceptHandler(ast.Name("Exception"), "error", handling)], [], list(finishing))


def stores_and_faults(source, made, path):
    return _run(_WatchingStores(), Accesses(), source, made, path)


# Races


class _Race(Accesses):
    def __init__(self, loop, accesses):
        super().__init__()
        self._sought, self.is_seen = (loop, accesses), False

    def collide(self, loop, address, accesses):
        if (loop, accesses) == self._sought:
            self.is_seen = True
            raise _Enough

    def read(self, value, line):
        return self.at(value, line)[...] if isinstance(value, Grid) else value


class _ReachingLoop(_WatchingStores):
    """Watches reads too. Whatever could keep the run from the loop on that line is taken out."""

    def __init__(self, line):
        self._line, self._is_inside = line, False

    def after_outermost(self):
        return []

    def visit_For(self, node):
        was_inside, self._is_inside = self._is_inside, self._is_inside or node.lineno == self._line
        self.generic_visit(node)
        self._is_inside = was_inside
        return node

    def visit_If(self, node):
        if _encloses([node], self._line):
            node.test = ast.Constant(_encloses(node.body, self._line))
        return self.generic_visit(node)

    def visit_While(self, node):
        if _encloses(node.body, self._line):
            node = ast.For(ast.Name("_", ast.Store()), ast.parse("range(2)").body[0].value, node.body, [])
        return self.generic_visit(node)

    def visit_Return(self, node):
        return node if self._is_inside else ast.Pass()

    visit_Break = visit_Continue = visit_Return

    def visit_Subscript(self, node, is_last=True):
        """Only the last subscript of a chain touches elements."""
        if isinstance(node.value, ast.Subscript):
            node.value = self.visit_Subscript(node.value, is_last=False)
        elif not isinstance(node.value, ast.Name):
            node.value = self.visit(node.value)
        node.slice = self.visit(node.slice)
        if is_last:
            node.value = _hook("at", node.value, node.lineno)
        return node

    def visit_Name(self, node):
        is_read = self._is_inside and isinstance(node.ctx, ast.Load) and node.id[-1].isdigit()
        return _hook("read", node, node.lineno) if is_read else node

    def visit_Call(self, node):
        return node if ast.unparse(node.func) == "len" else self.generic_visit(node)


def has_race(source, made, path, loop, accesses):
    """Whether two iterations of the loop on that line make both `accesses`, each a (line, writes)."""
    return _run(_ReachingLoop(loop), _Race(loop, accesses), source, made, path).is_seen


# Integers past 64 bits


class _Widths:
    def __init__(self, lines):
        self._lines, self.is_seen = lines, False

    def computed(self, value, line):
        if line in self._lines and any(type(v) is int and not -(2**63) <= v < 2**63 for v in _listed(value)):
            self.is_seen = True
            raise _Enough
        return value


class _WatchingValues(ast.NodeTransformer):
    def visit_Call(self, node):
        return _hook("computed", self.generic_visit(node), node.lineno)

    visit_BinOp = visit_UnaryOp = visit_Call

    def visit_AugAssign(self, node):
        before = ast.parse(ast.unparse(node.target)).body[0].value
        value = _hook("computed", ast.BinOp(before, node.op, self.visit(node.value)), node.lineno)
        return ast.Assign([self.visit(node.target)], value)


def leaves_64_bits(source, made, path, lines):
    """Whether one of the lines computes an integer that no int64 holds, before anything fails."""
    return _run(_WatchingValues(), _Widths(lines), source, made, path).is_seen
