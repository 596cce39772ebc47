"""Jobs for the tests of the pool. Each takes (marks, tasks, nanoseconds); `marks` is an int64 array."""

from runtime.handmade import fixed

from surefold.runtime.native.language import atomic_add, atomic_load, c, float_mode
from surefold.runtime.native.system import now, yield_core
from surefold.support.abi import Site

FAILURE = Site("ZeroDivisionError", "task {} failed", None, ("int",), ())
FAIL, HANG = -1, -2


def mark_task(context, marks, task):
    """Counts its runs; or fails or spins, if its mark says so."""
    while marks[task] == HANG:
        if c.sf_poll(context):
            return 1
    if marks[task] == FAIL:
        context[0] = 0
        context[2] = task
        context[3] = 0
        return 1
    marks[task] += 1
    return 0


def launch_marks(context, inputs, results):
    return c.sf_launch(context, mark_task, inputs[0], inputs[3], inputs[4])


def nested_task(context, marks, task):
    return c.sf_launch(context, mark_task, marks + 8 * 10 * task, 10, 1_000_000)


def launch_nested(context, inputs, results):
    return c.sf_launch(context, nested_task, inputs[0], inputs[3], inputs[4])


def meeting_task(context, marks, task):
    """Ends only once marks[1] tasks are running together. Adds its floating-point mode to marks[2]."""
    atomic_add(marks[0], 1)
    atomic_add(marks[2], float_mode())
    while atomic_load(marks[0]) < marks[1]:
        yield_core()
        if c.sf_poll(context):
            return 1
    return 0


def launch_meeting(context, inputs, results):
    return c.sf_launch(context, meeting_task, inputs[0], inputs[3], inputs[4])


def stranding_task(context, marks, task):
    """The caller finishes its task as soon as a worker has begun one that never ends."""
    if task:
        atomic_add(marks[0], 1)
    while task or not atomic_load(marks[0]):
        if c.sf_poll(context):
            return 1
    return 0


def launch_stranding(context, inputs, results):
    return c.sf_launch(context, stranding_task, inputs[0], inputs[3], inputs[4])


def lagging_task(context, marks, task):
    """The worker's task outlasts the caller's by marks[1] nanoseconds, and then sets marks[2]."""
    atomic_add(marks[0], 1)
    while atomic_load(marks[0]) < 2:
        yield_core()
    if task:
        end = now() + marks[1]
        while now() < end:
            yield_core()
        marks[2] = 1
    return 0


def launch_lagging(context, inputs, results):
    return c.sf_launch(context, lagging_task, inputs[0], inputs[3], inputs[4])


mark, nest, meet, strand, lag = (
    fixed(entry, sites=[FAILURE], written=(1,))
    for entry in (launch_marks, launch_nested, launch_meeting, launch_stranding, launch_lagging)
)
