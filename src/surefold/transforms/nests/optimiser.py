"""Chooses a transformation for each nest, outermost first, and gives threads to independent `range` loops.

The transformations are imported when a nest first needs them, to keep cold starts short.
"""

from contextlib import suppress

from surefold.analysis import ranges
from surefold.analysis.aliases import roots
from surefold.analysis.costs import Vectors, scalar_work
from surefold.analysis.variance import from_index
from surefold.ir.nodes import Block, For, If, Loop, Node, Order, Region
from surefold.ir.operations import indices
from surefold.ir.walk import carried_cells, is_innermost, ops, regions, walk, written_memories
from surefold.transforms.loops.best_elements import fold_best_element, keeps_a_best_element
from surefold.transforms.nests.building import is_proved_parallel
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.nests.interchange import keep_elements
from surefold.transforms.nests.versioning import Candidates, Version, safe_version
from surefold.transforms.parallel.threads import could_have_threads, gets_threads
from surefold.transforms.scalar.zero_fills import zero_only_margins

_MOST_NODES = 700  # A larger nest is not worth compiling twice.
_LEAST_THREADED_WORK = 60_000  # Scalar instructions, for a loop that is entered again and again.


def optimise_nests(body: Region, vectors: Vectors) -> None:
    zero_only_margins(body)
    optimiser = _Optimiser(body, vectors)
    optimiser.visit(body, ())
    optimiser.finish(body, ())


class _Optimiser:
    def __init__(self, body: Region, vectors: Vectors) -> None:
        self._body, self._vectors, self._has_ranges = body, vectors, False
        self._blocks: set[Node] = set()  # The loops around the parts of a distributed body.

    def visit(self, home: Region, around: tuple[Node, ...]) -> None:
        for node in list(home):
            rest = self._optimise(home, node, around) if isinstance(node, For) else node
            if rest and not (isinstance(node, For) and rest is node and self._skew(home, node, around)):
                for part in regions(rest):
                    self.visit(part, (*around, rest))

    def finish(self, home: Region, around: tuple[For, ...]) -> None:
        """What suits the inner loops that other transformations leave, in their tasks and for small sizes."""
        for node in list(home):
            if isinstance(node, For) and (node.schedule.cold or node.schedule.width):
                continue
            rest = self._finish(home, node, around) if isinstance(node, For) else node
            for part in regions(rest) if rest else ():
                self.finish(part, (*around, rest) if isinstance(rest, For) else around)

    def _finish(self, home: Region, loop: For, around: tuple[For, ...]) -> For | None:
        """Gives the loop whose inner nests are still worth a look, if any is."""
        if not loop.user:
            return loop
        if is_innermost(loop):
            if keeps_a_best_element(loop) and (_has_idle_lanes(loop, around) or _is_ragged(loop, around)):
                fold_best_element(home, loop, around)
            return None
        from surefold.transforms.nests.jamming import has_pivots, jam, may_jam

        if not may_jam(loop) or has_pivots(loop):
            return loop
        self._find_ranges()
        with suppress(CannotTransform):
            if version := safe_version(loop):
                proposal = version.propose()
                version.install(home, proposal, jam(proposal, around, adds_threads=False))
                self._has_ranges = False
                return proposal.unfinished
        return loop

    def _skew(self, home: Region, loop: For, around: tuple[Node, ...]) -> bool:
        if loop not in home or not loop.user or is_innermost(loop):
            return False
        from surefold.transforms.nests.skewing.skewer import may_be_table, skew

        if not may_be_table(loop, home) or _is_one_of_a_batch(loop, around):
            return False
        if sum(1 for _ in walk(loop.body)) <= _MOST_NODES:
            self._find_ranges()
            with suppress(CannotTransform):
                skew(home, loop, self._vectors, _task(around), _hides_a_failure(loop, around))
                return True
        return False

    def _find_ranges(self) -> None:
        if not self._has_ranges:
            ranges.analyse(self._body)
            self._has_ranges = True

    def _optimise(self, home: Region, loop: For, around: tuple[Node, ...]) -> For | None:
        """Gives the version of the loop whose inner nests are still worth a look, if any is."""
        is_in_task = _task(around) is not None
        wants_threads = not is_in_task and _is_parallel_range(loop, around)
        candidates, tolerant, prepare = self._candidates(loop, around)
        if loop.schedule.cold or not (candidates or wants_threads):
            return None if loop.schedule.cold else loop
        is_repeated = any(isinstance(node, For | Loop) for node in around)
        is_unseen = wants_threads and _hides_a_failure(loop, around)
        has_rivals = any(isinstance(node, For) and gets_threads(node) for node in walk(loop.body))
        in_place = is_unseen and not (is_repeated or has_rivals)
        loop.schedule.wants_threads |= in_place
        if (in_place and not candidates) or sum(1 for _ in walk(loop.body)) > _MOST_NODES:
            return loop
        self._find_ranges()
        version = safe_version(loop, prepare=prepare)
        if version and prepare:
            wants_threads = not is_in_task and _is_parallel_range(version.loop, around)
            version.is_quicker = True
            version.loop.schedule.wants_threads |= wants_threads
        checked = safe_version(loop, keeps_checks=True) if tolerant and not version else None
        for transform in candidates if version else tolerant:
            with suppress(CannotTransform):
                copy = version or checked or Version(loop)
                proposal = copy.propose()
                transformed = transform(proposal)
                copy.is_quicker |= bool(version) and loop.user and keep_elements(copy.loop)
                copy.loop.schedule.wants_threads |= bool(version) and wants_threads and not is_repeated
                # A library's loop over a stack of matrices may turn out to be one task.
                copy.loop.schedule.wants_threads |= loop.order is Order.TRUSTED
                loop.schedule.wants_threads |= loop.order is Order.TRUSTED
                copy.install(home, proposal, transformed)
                self._has_ranges = False
                if proposal.unfinished:
                    self._blocks.add(proposal.unfinished)
                    self.visit(proposal.unfinished.body, (*around, proposal.unfinished))
                return None
        version = version or (Version(loop) if is_unseen else None)
        if version and wants_threads and not in_place:
            with suppress(CannotTransform):
                return _thread(home, version, is_repeated, has_rivals)
        elif wants_threads and not (in_place or is_repeated):
            from surefold.transforms.nests.checkpoints import thread_with_checkpoint

            with suppress(CannotTransform):
                thread_with_checkpoint(home, loop)
        return loop

    def _candidates(self, loop: For, around: tuple[Node, ...]) -> Candidates:
        if loop.schedule.cold or is_innermost(loop):
            return Candidates()
        from surefold.transforms.nests.candidates import candidates_for

        is_in_task, is_distributed = _task(around) is not None, bool(around) and around[-1] in self._blocks
        return candidates_for(loop, self._vectors, is_in_task, _has_idle_lanes(loop, around), is_distributed)


def _task(around: tuple[Node, ...]) -> For | None:
    return next((node for node in reversed(around) if isinstance(node, For) and gets_threads(node)), None)


def _has_idle_lanes(loop: For, around: tuple[Node, ...]) -> bool:
    """Whether it is the user's, and the loop just around it cannot take the lanes."""
    outer = [node for node in around if isinstance(node, For | Loop)][-1:]
    return loop.user and not any(
        isinstance(node, For) and node.verdict.independent and not carried_cells(node.body) for node in outer
    )


def _is_ragged(loop: For, around: tuple[For, ...]) -> bool:
    """Whether its range moves with the loop around it."""
    return bool(around) and not from_index(around[-1]).isdisjoint((loop.start, loop.stop))


def _is_one_of_a_batch(loop: For, around: tuple[Node, ...]) -> bool:
    """Whether it writes only single rows, which lanes across the loop around it would keep side by side."""
    in_rows = all(len(indices(store)) == 1 for store in ops(loop.body, "store"))
    return in_rows and not carried_cells(loop.body) and not _has_idle_lanes(loop, around)


def _is_parallel_range(loop: For, around: tuple[Node, ...]) -> bool:
    """It leaves the workers to a prange inside it, and the lanes to an independent loop around it."""
    if not (
        loop.user and loop.order is Order.SERIAL and is_proved_parallel(loop) and could_have_threads(loop)
    ):
        return False
    if any(isinstance(node, For) and node.order is Order.PRANGE for node in walk(loop.body)):
        return False
    outer = (node for node in around if isinstance(node, For))
    return not any(node.verdict.independent and not carried_cells(node.body) for node in outer)


def _hides_a_failure(loop: For, around: tuple[Node, ...]) -> bool:
    """Whether nobody can see which iterations ran before an exception, since it writes only new arrays."""
    origins = [{root.origin for root in roots(memory)} for memory in written_memories(loop.body)]
    is_caught = not all(isinstance(node, If | Block | For | Loop) for node in around)
    return not is_caught and all(found == {"fresh"} for found in origins)


def _thread(home: Region, version: Version, is_repeated: bool, has_rivals: bool) -> For:
    """Array statements inside the loop are its rivals for the workers, and win if it is short."""
    proposal = version.propose()
    loop = proposal.loop
    if has_rivals:
        proposal.trips(loop.start, loop.stop, proposal.build.op("mul", proposal.build.workers(), 4))
    if is_repeated:
        each = max(scalar_work(node, 0) for node in walk([loop]) if isinstance(node, For))
        proposal.require_trips(int(_LEAST_THREADED_WORK / each))
    loop.schedule.wants_threads = True
    loop.schedule.changes = ("versioned for threads",)
    version.install(home, proposal, [loop])
    return loop
