"""Whether reordering a nest's iterations leaves every result, and every exception, as it was.

Each query is false for loops that can exit early or raise. A caller that undoes a failure by running the
original nest may pass `replays`, and then raising is allowed. Overflow shows only once its limits are placed.
"""

from collections.abc import Sequence

from surefold.analysis.arithmetic.terms import below
from surefold.analysis.dependences.graph import Access, Dependence, DependenceGraph
from surefold.analysis.intervals import Interval
from surefold.ir.nodes import Fold, For, Memory, Op
from surefold.ir.operations import can_fail
from surefold.ir.walk import ops, walk

_COMMUTATIVE = {"add", "min", "max", "and", "or", "xor"}  # Exact in any order. "add" is of integers.
_SEQUENTIAL = {"ordered", "prefix"}  # The other folds can be cut into runs, which are then joined in order.


def is_parallel(graph: DependenceGraph, loop: For) -> bool:
    """Whether its iterations may run at once. They may raise, since threads report the first failure."""
    carried = graph.carried_by(loop)
    only_folds = all(found.reduction and found.reduction.operator not in _SEQUENTIAL for found in carried)
    return only_folds and loop not in graph.info.escaping


def may_permute(graph: DependenceGraph, order: Sequence[For], replays: bool = False) -> bool:
    """Whether a band of directly nested loops may be nested in this order instead, outermost first.

    Bounds that depend on an outer index are for the caller to rewrite.
    """
    vectors = _band(graph, order, replays)
    return vectors is not None and all(map(_stays_forward, vectors))


def may_interchange(graph: DependenceGraph, outer: For, inner: For, replays: bool = False) -> bool:
    return may_permute(graph, [inner, outer], replays)


def may_tile(graph: DependenceGraph, loops: Sequence[For], replays: bool = False) -> bool:
    """Whether a band of directly nested loops is fully permutable: no distance in it is negative."""
    vectors = _band(graph, loops, replays)
    if vectors is None or any(lo < 0 for vector in vectors for lo, _ in vector):
        return False
    folds = (found.reduction for loop in loops for found in graph.carried_by(loop))
    return not any(fold and fold.by_position for fold in folds)  # Cutting such a loop regroups its sum.


def may_fuse(graph: DependenceGraph, first: For, second: For, replays: bool = False) -> bool:
    """Whether one loop may run both bodies in turn. They stand in one region, and in this order.

    Whatever stands between them must be able to move in front of the first.
    """
    form = graph.forms.of
    same_range = form(first.start) == form(second.start) and form(first.stop) == form(second.stop)
    if not (
        same_range and _runs_to_its_end(graph, first, replays) and _runs_to_its_end(graph, second, replays)
    ):
        return False
    if not _may_hoist(graph, first, second, replays):
        return False
    backwards = below(form(second.index), form(first.index))

    def prevents(a: Access, b: Access) -> bool:
        if a.target is b.target and not isinstance(a.target, Memory):
            private = graph.is_private(a.target, first) and graph.is_private(b.target, second)
            if private or _commutes(a.op, b.op):
                return False
        return graph.may_conflict(a, b, backwards)

    later = graph.inside(second)
    return not any(prevents(a, b) for a in graph.inside(first) for b in later)


def _may_hoist(graph: DependenceGraph, first: For, second: For, replays: bool) -> bool:
    home = graph.info.home[first]
    between = set(walk(home[home.index(first) + 1 : home.index(second)]))
    if any(node in graph.info.escaping for node in between if graph.info.home[node] is home):
        return False
    if not replays and any(isinstance(node, Op) and can_fail(node) for node in between):
        return False
    moved = [access for access in graph.accesses if access.op in between]
    return not any(graph.may_conflict(a, b) for a in graph.inside(first) for b in moved)


def _band(graph: DependenceGraph, order: Sequence[For], replays: bool) -> list[list[Interval]] | None:
    """The distance vectors that the band carries, in this order. None if it cannot be reordered at all."""
    loops = sorted(order, key=lambda loop: len(graph.info.enclosing[loop]))
    outermost, innermost = loops[0], loops[-1]
    assert graph.info.enclosing[innermost.index][-len(loops) :] == tuple(loops), "the loops are not a band"
    if not all(_runs_to_its_end(graph, loop, replays) for loop in loops):
        return None
    carried = [found for loop in loops for found in graph.carried_by(loop)]

    def is_imperfect(found: Dependence) -> bool:
        return outermost in found.loops and innermost not in found.loops

    # What stands between the loops' headers can move only if it takes part in no dependence.
    if len(graph.inside(outermost)) > len(graph.inside(innermost)) and any(
        map(is_imperfect, carried + graph.loop_independent)
    ):
        return None
    return [
        [found.distances[found.loops.index(loop)] for loop in order]
        for found in carried
        if not _commutes(found.source.op, found.sink.op)
    ]


def _stays_forward(vector: list[Interval]) -> bool:
    """Whether the first distance that is not zero must be positive."""
    return next((lo > 0 for lo, _ in vector if lo), True)


def _commutes(first: Op, second: Op) -> bool:
    fold = first.attr
    return first.code == second.code == "fold" and isinstance(fold, Fold) and fold.operator in _COMMUTATIVE


def _runs_to_its_end(graph: DependenceGraph, loop: For, replays: bool) -> bool:
    raises = not replays and any(map(can_fail, ops(loop.body)))
    return not raises and loop not in graph.info.escaping
