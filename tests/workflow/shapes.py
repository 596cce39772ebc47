"""Graphs that several test files use."""

from surefold.workflow import Workflow

# Bounds a wait that ends at once unless the code is wrong, so that a bug fails and does not hang.
PATIENCE = 20


def philosophers(count, ordered, meals=1, seats=None):
    """Each thinks for a different time first, so that running them in step does not deadlock."""
    wf = Workflow()
    forks = [wf.mutex(name=f"fork {number}") for number in range(count)]
    table = [wf.semaphore(seats)] if seats else []
    for number in range(count):
        places = [number, (number + 1) % count]
        locks = table + [forks[place] for place in (sorted(places) if ordered else places)]
        with wf.lane(f"philosopher {number}"):
            for _ in range(meals):
                for _ in range(2 * number):
                    wf.task(int, name="think")
                for lock in locks:
                    wf.lock(lock)
                wf.task(int, name="eat")
                for lock in locks:
                    wf.unlock(lock)
    return wf


def crossed_locks(names=("a", "b", "left", "right")):
    """Deadlocks in the scheduler's own order. Returns the graph and its four lock nodes."""
    wf = Workflow()
    a, b = wf.mutex(name=names[0]), wf.mutex(name=names[1])
    locks = []
    for lane, first, second in [(names[2], a, b), (names[3], b, a)]:
        with wf.lane(lane):
            locks += [wf.lock(first), wf.lock(second)]
            wf.unlock(second)
            wf.unlock(first)
    return wf, locks
