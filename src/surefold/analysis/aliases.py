"""Alias analysis: whether two buffers can share storage at the same moment."""

from surefold.ir.nodes import Memory


def may_alias(first: Memory, second: Memory) -> bool:
    seen: set[tuple[Memory, Memory]] = set()
    pairs = [(first, second)]
    while pairs:
        older, newer = sorted(pairs.pop(), key=lambda memory: memory.serial)
        if older is newer:
            return True
        if (older, newer) in seen or _are_other_fields(older, newer):
            continue
        seen.add((older, newer))
        if older.origin == "view":
            pairs.append((older.sources[0], newer))
        elif older.origin == newer.origin == "merge" and older.point is newer.point:
            pairs += zip(older.sources, newer.sources, strict=True)  # So swapped arrays stay distinct.
        elif newer.origin in ("view", "merge"):
            pairs += [(older, source) for source in newer.sources]
        elif newer.origin == "input" and older.origin == "merge":
            pairs += [(source, newer) for source in older.sources]
        elif (
            older.origin == newer.origin == "input"
            and (is_any_input(older) or is_any_input(newer))
            or newer.origin == "input"
            and (older in newer.sources or newer in older.sources)
        ):
            return True
    return False  # An allocation is distinct from everything made before it.


def may_ever_alias(first: Memory, second: Memory) -> bool:
    """Arrays that a loop swaps are distinct at any one moment, but not from one trip to the next."""
    return any(may_alias(a, b) for a in roots(first) for b in roots(second))


def _are_other_fields(first: Memory, second: Memory) -> bool:
    """Whether they are different fields of one structured array."""
    if first.field_offset is None or second.field_offset in (None, first.field_offset):
        return False
    return first.sources[0] is second.sources[0] and not overlaps_itself(first)


def is_any_input(memory: Memory) -> bool:
    """As an array that came in a container is."""
    return memory.origin == "input" and memory.slot is None and memory.overlaps_itself


def roots(memory: Memory) -> set[Memory]:
    """The inputs and allocations whose storage a buffer may refer to."""
    seen = {memory}
    pending = [memory]
    while pending:
        current = pending.pop()
        if current.origin in ("view", "merge"):
            pending += [source for source in current.sources if source not in seen]
            seen.update(current.sources)
    return {found for found in seen if found.origin in ("input", "fresh")}


def overlaps_itself(memory: Memory) -> bool:
    """Whether different subscripts may name one element, as in a broadcast array."""
    return memory.overlaps_itself or any(root.overlaps_itself for root in roots(memory))
