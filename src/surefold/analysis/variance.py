"""Which values vary with a loop's index, by following uses from operands to results."""

from collections.abc import Callable, Iterable, Sequence

from surefold.ir.builder import Builder
from surefold.ir.nodes import For, Op, Region
from surefold.ir.walk import clone, ops

Filter = Callable[[Op], bool]


def forward_slice(seeds: Iterable[Op], region: Region, through: Filter | None = None) -> set[Op]:
    """The seeds, and what the region computes from them by operations that `through` accepts."""
    found = set(seeds)
    for op in ops(region) if found else ():
        if not found.isdisjoint(op.args) and (through is None or through(op)):
            found.add(op)
    return found


def backward_slice(seeds: Iterable[Op], region: Region, through: Filter | None = None) -> set[Op]:
    """The seeds, and what the region computes them from by operations that `through` accepts."""
    found = set(seeds)
    for op in reversed(list(ops(region))) if found else ():
        if op in found and (through is None or through(op)):
            found.update(op.args)
    return found


def is_not_a_load(op: Op) -> bool:
    return not op.effects.reads_memory


def from_index(loop: For, through: Filter = is_not_a_load) -> set[Op]:
    """The index and what is computed from it. By default, the data that it selects does not count."""
    return forward_slice([loop.index], loop.body, through)


def pinned(loop: For) -> set[Op]:
    """The values that only the body can compute: they read state, or need the checks before them."""
    seeds = (op for op in ops(loop.body) if not (op.effects.speculatable or op.code == "assume"))
    return forward_slice(seeds, loop.body)


def recomputed(build: Builder, loop: For, values: Sequence[Op], index: Op) -> list[Op]:
    """Copies of values that are not `pinned`, built outside the loop's body for the iteration `index`."""
    needed = backward_slice(values, loop.body)
    copies = {loop.index: index}
    for op in (op for op in ops(loop.body) if op in needed):
        if op.code in ("assume", "likely"):  # What it claims may hold only where it stands.
            copies[op] = copies.get(op.args[0], op.args[0])
        else:
            build.region += clone([op], copies)
    return [copies.get(op, op) for op in values]
