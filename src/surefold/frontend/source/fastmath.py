"""Where `fastmath` applies in a function. Syntax alone decides, so every device rounds in the same places."""

import ast
import copy
import enum
import functools
from collections.abc import Iterable, Iterator, Sequence

from surefold.frontend.source.liveness import assigned, parameters
from surefold.frontend.source.sums import only_added_to
from surefold.frontend.source.syntax_trees import Definition
from surefold.support.fastmath import Rules

_MARK, _REGROUPED = "fastmath_mark", "fastmath_regrouped"
_SCOPES = (ast.FunctionDef, ast.Lambda)
_REPEATS = (ast.For, ast.While, ast.GeneratorExp, ast.ListComp, *_SCOPES)
_FEW_TERMS = 16  # A sum of fewer is quicker unrolled.


class Mark(enum.Enum):
    PRODUCT = "a product that the sum around it does not round"
    SQUARE = "the same, written `x ** 2`"
    FUSES_LEFT = "a sum or difference whose left operand is such a product"
    FUSES_RIGHT = "one whose right operand is"
    BY_INVARIANT = "a division by something that is the same on each trip of its loop"
    DIVISION = "any other division, whose divisor is still the same for each element of an array"


def mark_of(node: ast.AST) -> Mark | None:
    return getattr(node, _MARK, None)


def regrouped_in(node: ast.AST) -> frozenset[str]:
    """The variables that a loop over a range or an array sums as a `prange` would."""
    return getattr(node, _REGROUPED, frozenset())


@functools.lru_cache(maxsize=256)
def marked(original: Definition, rules: Rules) -> Definition:
    """A copy of the tree, with the marks that the rules allow."""
    tree = copy.deepcopy(original)
    pending: list[tuple[ast.AST, Definition, tuple[ast.AST, ...]]] = [
        (node, tree, ()) for node in ast.iter_child_nodes(tree)
    ]
    while pending:
        node, function, around = pending.pop()
        if isinstance(node, ast.With):  # `sf.wrapping` has its own operators.
            continue
        if isinstance(node, ast.For) and rules.regroups and _gains_by_regrouping(node, function, around):
            setattr(node, _REGROUPED, _summed(node, function))
        elif isinstance(node, ast.BinOp):
            _mark_operator(node, node.left, node.right, around, rules)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name | ast.Subscript):
            _mark_operator(node, node.target, node.value, around, rules)
        function = node if isinstance(node, _SCOPES) else function
        inside = (*around, node) if isinstance(node, _REPEATS) else around
        pending += ((child, function, inside) for child in ast.iter_child_nodes(node))
    return tree


def _mark_operator(
    node: ast.BinOp | ast.AugAssign, left: ast.expr, right: ast.expr, around: Sequence[ast.AST], rules: Rules
) -> None:
    if isinstance(node.op, ast.Add | ast.Sub) and rules.fuses:
        # The right one first, so that a chain of products becomes a chain of fused operations.
        for side, mark in ((right, Mark.FUSES_RIGHT), (left, Mark.FUSES_LEFT)):
            if product := _product(side):
                setattr(side, _MARK, product)
                setattr(node, _MARK, mark)
                return
    elif isinstance(node.op, ast.Div) and rules.inverts:
        loop = around[-1] if around else None
        is_repeated = _is_invariant(right, loop) and not _is_invariant(left, loop)
        setattr(node, _MARK, Mark.BY_INVARIANT if is_repeated else Mark.DIVISION)


def _product(node: ast.expr) -> Mark | None:
    match node:
        case ast.BinOp(op=ast.Mult()):
            return Mark.PRODUCT
        case ast.BinOp(op=ast.Pow(), right=ast.Constant(2)):
            return Mark.SQUARE
    return None


def _names(*nodes: ast.AST) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


@functools.lru_cache(maxsize=1024)
def _changed(loop: ast.AST) -> set[str]:
    """The variables that it assigns, and the arrays that it stores to by name."""
    stores = (n for n in ast.walk(loop) if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store))
    own = parameters(loop) if isinstance(loop, _SCOPES) else ()
    return {*assigned(loop), *own, *(_subscripted(store)[0] for store in stores)}


def _is_invariant(node: ast.expr, loop: ast.AST | None) -> bool:
    """Outside loops only literals are, since the function may be called from one."""
    return _names(node).isdisjoint(_changed(loop)) if loop else not _names(node)


def _subscripted(node: ast.expr) -> tuple[str, list[ast.expr]]:
    """The array and the indices of `a[i, j]` or `a[i][j]`."""
    indices: list[ast.expr] = []
    while isinstance(node, ast.Subscript):
        indices[:0] = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        node = node.value
    return getattr(node, "id", ""), indices


def _summed(loop: ast.For, function: Definition) -> frozenset[str]:
    """Those that no other function can see, and that no `try` can take back."""
    if any(isinstance(node, ast.Try) for node in ast.walk(loop)):
        return frozenset()
    inner = [node for node in ast.walk(function) if node is not function]
    seen = _names(loop.target, *(node for node in inner if isinstance(node, _SCOPES)))
    seen.update(name for node in inner if isinstance(node, ast.Nonlocal | ast.Global) for name in node.names)
    return frozenset(name for name in assigned(loop) - seen if only_added_to(name, loop))


def _gains_by_regrouping(loop: ast.For, function: Definition, around: Sequence[ast.AST]) -> bool:
    if not around and _serves_a_pair(loop, function):
        return False
    match loop.iter:
        case ast.Call(ast.Name("range"), [ast.Constant(int(count))]) if count < _FEW_TERMS:
            return False
        case ast.Call(ast.Name("range"), [ast.Subscript(), _]):  # Ragged rows are seldom long.
            return False
        case ast.Call(ast.Name("range")) | ast.Name() | ast.Subscript():
            return not _has_sums_beside_it(loop, [node for node in around if isinstance(node, ast.For)])
    return False


def _serves_a_pair(loop: ast.For, function: Definition) -> bool:
    """Whether two parameters choose its rows, as in `distance(a, i, b, j)`. Its callers loop over those."""
    rows = {frozenset(_names(*indices[:-1]) & {*parameters(function)}) for indices in _elements(loop, loop)}
    return len(rows - {frozenset()}) > 1


def _elements(loop: ast.For, outer: ast.For) -> Iterator[list[ast.expr]]:
    """The indices of what it reads along its own index, from arrays that the outer loop leaves alone."""
    reads = [node for node in ast.walk(loop) if isinstance(node, ast.Subscript)]
    rows = {node.value for node in reads}
    for name, indices in (_subscripted(node) for node in reads if node not in rows):
        if name not in _changed(outer) and _follows(indices, loop):
            yield indices


def _follows(indices: Iterable[ast.expr], loop: ast.For) -> bool:
    return not _names(*indices).isdisjoint(_names(loop.target))


def _reads_alike(loop: ast.For, outer: ast.For) -> bool:
    """Whether its range, and what it reads along its index, are the same on each trip of the outer loop."""
    reads = (node for node in ast.walk(loop) if isinstance(node, ast.Subscript))
    along = (node for node in reads if _follows(_subscripted(node)[1], loop))
    return (_names(loop.iter, *along) - _names(loop.target)).isdisjoint(_changed(outer))


def _has_sums_beside_it(loop: ast.For, around: Sequence[ast.For]) -> bool:
    """Whether the loops around it have many sums that share their loads, and so are better done side by side.

    That is so for columns and windows, as in `a[k, j]` or `x[j + k]`, where rows meet columns, and where
    every trip of a `prange` reads the same elements.
    """
    for outer in around:
        if any(_follows(indices[-1:], outer) for indices in _elements(loop, outer)):
            return True
        is_prange = isinstance(outer.iter, ast.Call) and ast.unparse(outer.iter.func).endswith("prange")
        if is_prange and _reads_alike(loop, outer):
            return True
        for other in around:
            uses = {(_follows(each, outer), _follows(each, other)) for each in _elements(loop, outer)}
            if {(True, False), (False, True)} <= uses:
                return True
    return False
