"""Cuts a failing case down for as long as it fails in the same way."""

import time


def shrink(kind, case, finding, fails, seconds):
    """Changes the case in place, and gives its last finding. `fails(case)` gives one, or None."""
    deadline = time.monotonic() + seconds
    case.runs = kind.runs_for(case, finding)
    progress = True
    while progress:
        progress = False
        for items, position in kind.places(case):
            for replacement in kind.smaller(items, position, case):
                if time.monotonic() > deadline:
                    return finding
                before = items[:]
                items[position : position + 1] = replacement
                found = _is_python(case.source) and fails(case)
                if found and found.signature == finding.signature:
                    finding, progress = found, True
                    break
                items[:] = before
    return finding


def _is_python(source):
    try:
        return compile(source, "<case>", "exec")
    except SyntaxError:  # Such as a `break` that has lost its loop.
        return None


def places_in(tree, kinds=None):
    """Each list of parts and position in it, last first; with `kinds`, only those of such trees."""
    for position in reversed(range(len(tree.parts))):
        part = tree.parts[position]
        if kinds is None or tree.kind in kinds:
            yield tree.parts, position
        if part in tree.parts:
            yield from places_in(part, kinds)
