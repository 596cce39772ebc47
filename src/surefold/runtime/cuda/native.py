"""A call on a device, in native code. It shares the CPU's guards, polls, reports and boxing.

Python plans each launch for the sizes that it meets, and the device keeps the plan. So a call that is like an
earlier one runs no Python but to allocate. It goes straight to the driver, if that has `entry_points`.
"""

from surefold.runtime.cuda.driver import LEGACY_STREAM
from surefold.runtime.cuda.protocol import FAILED_BLOCK, HEADER_SIZE, OUTPUTS, RECORDS
from surefold.runtime.native.calls import RAISED, Options, keep_exception, release_gil
from surefold.runtime.native.entry import MISS, move_to_front
from surefold.runtime.native.guards import ARRAY, Step
from surefold.runtime.native.language import Record, Word, address, atomic_add, c, int32, stack, static
from surefold.runtime.native.objects import FREE_THREADED
from surefold.support.abi import CONTEXT_RESERVED, WORD

_SET_BITS, _SET_SIZE = 6, 8  # A plan may be in any place of the set that its key hashes to.
PLANS = _SET_SIZE << _SET_BITS
_MULTIPLIER = 0x2545F4914F6CDD1D


class Program(Record):
    """One specialisation."""

    guarded: Word  # Its `guards.Specialisation`, whose entry is `enter`.
    host_code: Word
    first_launch: Word  # No other program's launches have these numbers.
    described: Word  # The Python object that its sessions get.


class Grid(Record):
    """One launch of a kernel. A `protocol.Header` follows it."""

    grid_kernel: Word
    grid_blocks: Word
    grid_threads: Word
    grid_shared: Word


GRID_SIZE = Grid.SIZE + HEADER_SIZE


class Plan(Record):
    """Two grids follow it. The second, if it has any blocks, joins the shares of the first."""

    plan_launch: Word  # Zero if it serves only once.
    plan_trips: Word
    plan_digest: Word  # Of the estimates. They only choose among kernels, so a collision is harmless.
    plan_may_fail: Word
    plan_given: Word  # Bytes of environment...
    plan_taken: Word  # ...and of outputs.


PLAN_SIZE = Plan.SIZE + 2 * GRID_SIZE


class Station(Record):
    """A device's state, which its lock guards. Its plans follow it."""

    cuda_context: Word  # This and the next five are the driver's `entry_points`, or zeros.
    cuda_push: Word
    cuda_pop: Word
    cuda_launch: Word
    cuda_download: Word
    cuda_wait: Word
    mailbox_at: Word
    is_mailbox_clear: Word  # It is known to hold no failure.
    has_just_waited: Word  # The last call was a download, which follows all earlier work.
    plans_made: Word


class Run(Record, start=Options.SIZE):
    """One call. It stands in for the call's options, so that host code can reach it."""

    run_session: Word
    run_station: Word
    run_shifts: Word  # A list: for each slot, from an array's address on the host to that on the device.
    run_is_aligned: Word
    run_program: Word
    run_serial: Word  # Of the latest allocation.
    run_launches: Word


class Links(Record):
    """Filled in when this is loaded: Python's objects, most of them methods of `Session`."""

    to_missing: Word
    to_program_name: Word
    to_launch_count: Word
    do_allocate: Word
    do_release: Word
    do_plan: Word
    do_grow: Word
    do_launch: Word
    do_read: Word
    do_write: Word
    do_wait: Word
    do_fail: Word


links = static("surefold_links", Links.SIZE)


def run_any(table: Word, arguments: Word, count: Word, names: Word) -> Word:
    """Runs the first program in the table that suits the call, or else gives the object for "missing".

    Its arguments are a session, a station, packed settings, shifts, whether the arrays are aligned, and a
    tuple of an object for each slot. Only the slots of the call's own arguments matter.
    """
    run = stack(Run.SIZE)
    begin(run, arguments)
    programs = table.table.data
    result = MISS
    position = 0
    while result == MISS and programs[position]:
        run.run_program = programs[position]
        result = c.attempt(run.run_program.guarded, address(arguments[5].ob_item) + WORD, run)
        position += 1
    if result != MISS and position > 1 and not FREE_THREADED:
        move_to_front(programs, position - 1)
    return end(run, result)


def run_one(program: Word, arguments: Word, count: Word, names: Word) -> Word:
    """Likewise, for one program, and with every slot's object found."""
    run = stack(Run.SIZE)
    begin(run, arguments)
    run.run_program = program.data
    guarded = program.data.guarded
    objects = address(arguments[5].ob_item)
    words = stack(guarded.frame_size)
    if not c.unbox_all(guarded, objects, words):
        return end(run, MISS)
    return end(run, c.execute(guarded, objects, words, run))


def begin(run: Word, arguments: Word) -> None:
    c.memcpy(run, address(arguments[2].ob_sval), Options.SIZE)
    run.run_session = arguments[0]
    run.run_station = arguments[1].data
    run.run_shifts = arguments[3]
    run.run_is_aligned = int32(c.PyObject_IsTrue(arguments[4]))
    run.run_serial = run.run_launches = 0


def end(run: Word, result: Word) -> Word:
    if result == MISS:
        c.Py_IncRef(links.to_missing)
        return links.to_missing
    atomic_add(links.to_launch_count[0], run.run_launches - 1)  # The host code was counted as one.
    return result


def enter(context: Word, words: Word, results: Word) -> Word:
    """Runs the host code on the device's addresses, and waits for what it has launched."""
    run = context.call.options
    program = run.run_program
    step: Word
    for step in range(program.guarded.steps, program.guarded.steps_end, Step.SIZE):
        if step.test == ARRAY:
            words[step.word] += c.PyLong_AsLongLong(c.PyList_GetItem(run.run_shifts, step.slot))
    c.PyObject_SetAttr(run.run_session, links.to_program_name, program.described)
    status = program.host_code(context, words, results)
    return status if run.run_station.has_just_waited else wait(context) | status


def session_of(_: Word, outcome: Word) -> Word:
    """A METH_O function, which gives boxing the object that makes the returned arrays."""
    session = c.PyLong_AsLongLong(outcome).context.call.options.run_session
    c.Py_IncRef(session)
    return session


def ask(context: Word, method: Word, count: Word, words: Word) -> Word:
    """The session's answer, which is never negative; or -1 if it raised."""
    gil = c.PyGILState_Ensure()
    arguments = stack(8 * WORD)
    arguments[0] = context.call.options.run_session
    made = 0
    for k in range(count):
        arguments[1 + k] = c.PyLong_FromLongLong(words[k])
        made += arguments[1 + k] != 0
    answer = c.PyObject_Vectorcall(method, arguments, 1 + count, 0) if made == count else 0
    for k in range(count):
        c.Py_DecRef(arguments[1 + k])
    word = c.PyLong_AsLongLong(answer) if answer else -1
    c.Py_DecRef(answer)
    if not answer:
        keep_exception(context.call)
        context.site = RAISED
    c.PyGILState_Release(gil)
    return word


def ask_with(context: Word, method: Word, first: Word, second: Word, third: Word) -> Word:
    words = stack(3 * WORD)
    words[0] = first
    words[1] = second
    words[2] = third
    return ask(context, method, 3, words)


def sf_allocate(context: Word, size: Word, zeroed: Word) -> Word:
    run = context.call.options
    run.run_serial += 1
    return max(0, ask_with(context, links.do_allocate, run.run_serial, size, zeroed))


def sf_mark(context: Word) -> Word:
    return context.call.options.run_serial


def sf_release(context: Word, mark: Word, kept: Word, count: Word) -> Word:
    return mark < context.call.options.run_serial and ask_with(context, links.do_release, mark, kept, count)


def sf_write(context: Word, place: Word, target: Word, size: Word) -> Word:
    return ask_with(context, links.do_write, place, target, size) != 0


def sf_read(context: Word, place: Word, source: Word, size: Word) -> Word:
    station = context.call.options.run_station
    if not station.cuda_context:
        return ask_with(context, links.do_read, place, source, size) != 0
    status = push(context, station)
    if not status:
        status = pop(station, station.cuda_download(place, source, size))
    station.has_just_waited = not status
    return checked(context, status, address(station.cuda_download) - station)


def wait(context: Word) -> Word:
    station = context.call.options.run_station
    if not station.cuda_context:
        return ask(context, links.do_wait, 0, 0) != 0
    status = push(context, station)
    if not status:
        status = pop(station, station.cuda_wait(LEGACY_STREAM))
    return checked(context, status, address(station.cuda_wait) - station)


def launch(context: Word, grid: Word, environment: Word, size: Word) -> Word:
    run = context.call.options
    station = run.run_station
    parameters = stack(HEADER_SIZE + size)
    c.memcpy(parameters, grid + Grid.SIZE, HEADER_SIZE)
    c.memcpy(parameters + HEADER_SIZE, environment, size)
    run.run_launches += 1
    if not station.cuda_context:
        return ask_with(context, links.do_launch, grid, parameters, HEADER_SIZE + size) != 0
    pointers = stack(WORD)
    pointers[0] = parameters
    station.has_just_waited = 0
    status = push(context, station)
    if not status:
        blocks = grid.grid_blocks
        threads = grid.grid_threads
        status = station.cuda_launch(
            grid.grid_kernel, blocks, 1, 1, threads, 1, 1, grid.grid_shared, LEGACY_STREAM, pointers, 0
        )
        status = pop(station, status)
    return checked(context, status, address(station.cuda_launch) - station)


def push(context: Word, station: Word) -> Word:
    """A context is current per thread, and another library may have made its own current on this one."""
    release_gil(context.call)
    return int32(station.cuda_push(station.cuda_context))


def pop(station: Word, status: Word) -> Word:
    station.cuda_pop(stack(WORD))
    return int32(status)


def checked(context: Word, status: Word, field: Word) -> Word:
    words = stack(2 * WORD)
    words[0] = status
    words[1] = field // WORD
    return status and ask(context, links.do_fail, 2, words)


def sf_run(
    context: Word, number: Word, trips: Word, ways: Word, estimates: Word, given: Word, taken: Word
) -> Word:
    """Non-zero if an iteration failed, with the lowest one's site in the context."""
    run = context.call.options
    station = run.run_station
    key = 2 * (run.run_program.first_launch + number) + run.run_is_aligned
    digest = (key * _MULTIPLIER + trips) * _MULTIPLIER
    for k in range(2 * ways):
        digest = (digest ^ digest >> 32 ^ estimates[k]) * _MULTIPLIER
    places = (
        station + Station.SIZE + (digest >> 64 - _SET_BITS & (1 << _SET_BITS) - 1) * _SET_SIZE * PLAN_SIZE
    )
    kept = place_for(places, key, trips, digest, station.plans_made)
    plan = stack(PLAN_SIZE)
    question = stack(5 * WORD)
    question[0] = number
    question[1] = trips
    question[2] = estimates
    question[3] = given
    question[4] = plan
    while not c.sf_poll(context):
        if is_for(kept, key, trips, digest) and (station.is_mailbox_clear or not kept.plan_may_fail):
            c.memcpy(plan, kept, PLAN_SIZE)
        elif ask(context, links.do_plan, 5, question):
            return 1
        elif plan.plan_launch:
            c.memcpy(kept, plan, PLAN_SIZE)
            kept.plan_launch = key
            kept.plan_digest = digest
            station.plans_made += 1
        if not follow(context, plan, given, taken):
            return 0
        if plan.plan_launch or ask_with(context, links.do_grow, number, context.site, context) != 1:
            return 1
    return 1


def place_for(places: Word, key: Word, trips: Word, digest: Word, turn: Word) -> Word:
    """That of the plan, if it is in the set. Otherwise a free one, or else each in turn."""
    kept: Word
    for kept in range(places, places + _SET_SIZE * PLAN_SIZE, PLAN_SIZE):
        if not kept.plan_launch or is_for(kept, key, trips, digest):
            return kept
    return places + turn % _SET_SIZE * PLAN_SIZE


def is_for(plan: Word, key: Word, trips: Word, digest: Word) -> Word:
    return plan.plan_launch == key and plan.plan_trips == trips and plan.plan_digest == digest


def follow(context: Word, plan: Word, given: Word, taken: Word) -> Word:
    """A kernel that cannot fail and gives nothing back is not waited for."""
    station = context.call.options.run_station
    station.is_mailbox_clear &= not plan.plan_may_fail
    join = plan + Plan.SIZE + GRID_SIZE
    if launch(context, plan + Plan.SIZE, given, plan.plan_given):
        return 1
    if join.grid_blocks and launch(context, join, given, 0):
        return 1
    if not (plan.plan_may_fail or plan.plan_taken):
        return 0
    head = stack(OUTPUTS + plan.plan_taken)
    if sf_read(context, head, station.mailbox_at, OUTPUTS + plan.plan_taken):
        return 1
    block = (head + FAILED_BLOCK)[0]
    if plan.plan_may_fail and block >= 0:
        sf_read(context, context, station.mailbox_at + RECORDS + block * CONTEXT_RESERVED, CONTEXT_RESERVED)
        return 1
    station.is_mailbox_clear |= plan.plan_may_fail
    c.memcpy(taken, head + OUTPUTS, plan.plan_taken)
    return 0
