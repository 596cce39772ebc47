"""The worker threads, and the launch that shares tasks among them.

One job runs at a time. Its caller describes it, deals each seat a contiguous share of the tasks, and opens
the gate. A worker joins by adding one to the gate, and looks at the job only if that found it open. The
caller works through all the shares in order, closes the gate, and waits for the count to return to zero. So
no job depends on any worker arriving, and none is touched after its launch returns.

A worker marks itself parked and then looks at the gate; a waker opens the gate and then looks at the mark.
One of them must see the other. Whoever changes the mark back decides whether the lock is used. A caller
that has waited long parks in the same way, and the last worker to leave wakes it.
"""

from surefold.runtime.native.allocator import lock, sf_release
from surefold.runtime.native.calls import (
    ABANDONED,
    RAISED,
    SIGNAL_PERIOD,
    STOPPED,
    Context,
    check_signals,
    open_context,
    release_gil,
)
from surefold.runtime.native.heap import close_context
from surefold.runtime.native.language import (
    CACHE_LINE,
    Record,
    Word,
    address,
    atomic_add,
    atomic_load,
    atomic_replace,
    atomic_store,
    c,
    field,
    inline,
    int32,
    prefetch,
    relax,
    set_float_mode,
    stack,
    static,
    unhurried,
)
from surefold.runtime.native.objects import host
from surefold.runtime.native.system import (
    Thread,
    join_thread,
    now,
    start_thread,
    steer,
    stop_steering,
    yield_core,
)
from surefold.support.abi import CONTEXT_RESERVED, MAX_TASKS

MAX_SEATS = 256  # Seat 0 is the caller's.
JOINED, OPEN, AWAITED, EPOCH = 0xFFFF, 0x10000, 0x20000, 0x40000  # The parts of the gate.
UNBORN, AWAKE, PARKED = 0, 1, 2

# In nanoseconds.
SHORTEST_SHARE = 1_000
SHORTEST_TASK = 4_000  # When there are several to a share.
POLL_PERIOD = 30_000
WORTH_WAKING = 40_000
SPIN_TIME = 300_000
PATIENCE = 3_000_000  # After this, a waiting caller parks.

TASKS_PER_SHARE = 32


class Pool(Record):
    gate: Word
    function: Word
    environment: Word
    job_call: Word
    team: Word
    failed: Word  # The lowest task that has failed, or MAX_TASKS.
    eager: Word  # Whether parked workers are woken.
    quitting: Word
    taken: Word = field(aligned=CACHE_LINE)  # Workers do not read this line.
    last_launch: Word
    failure_lock: Word
    failure: Word = field(size=CONTEXT_RESERVED)


class Seat(Record):
    next_task: Word
    end_task: Word
    state: Word
    bell: Word
    thread: Word = field(size=Thread.SIZE, aligned=CACHE_LINE)


pool = static("surefold_pool", Pool.SIZE)
seats = static("surefold_seats", MAX_SEATS * Seat.SIZE)


@inline
def seat_at(index: Word) -> Word:
    return seats + index * Seat.SIZE


@inline
def usable_workers(context: Word) -> Word:
    workers = min(context.call.options.workers, MAX_SEATS)
    busy = host.busy_threads[0]
    if busy > 1:
        workers = min(workers, host.cores + 1 - busy)
    return 1 if context.task >= 0 else workers


def sf_workers(context: Word) -> Word:
    return max(1, usable_workers(context))


def sf_tasks(context: Word, count: Word, nanoseconds: Word) -> Word:
    chunk_size = context.call.options.chunk_size
    if chunk_size and count > 0:
        return min((count - 1) // chunk_size + 1, MAX_TASKS)
    if nanoseconds < 2 * SHORTEST_SHARE:
        return 1
    team = min(usable_workers(context), nanoseconds // SHORTEST_SHARE)
    if team < 2 or count < 2:
        return 1
    each = max(1, min(nanoseconds // (team * SHORTEST_TASK), TASKS_PER_SHARE))
    return min(min(team * each, count), MAX_TASKS)


def sf_poll(context: Word) -> Word:
    call = context.call
    if context.is_caller:
        release_gil(call)
        check_signals(call, now())
        if context.task >= 0 and not pool.eager:  # The job is longer than its estimate.
            pool.eager = 1
            wake(1, pool.team)
    if atomic_load(call.exception):
        context.site = RAISED
    elif atomic_load(call.options.stop_flag[0]):
        context.site = STOPPED
    elif context.task >= 0 and atomic_load(pool.failed) < context.task:
        context.site = ABANDONED
    else:
        return 0
    return 1


def run_task(context: Word, function: Word, environment: Word, task: Word) -> Word:
    mark = context.allocations
    first = context.object_count
    status = function(context, environment, task)
    if context.object_count != first:  # A task changes no older object.
        context.heap.sweeper(context, first, mark, 1)
    if context.allocations != mark:
        sf_release(context, mark, 0, 0)
    return status


def sf_launch(context: Word, function: Word, environment: Word, tasks: Word, nanoseconds: Word) -> Word:
    team = min(tasks, usable_workers(context))
    if team > 1 and atomic_replace(pool.taken, 0, 1):
        pool.function = function
        pool.environment = environment
        status = lead(context, tasks, team, nanoseconds)
        atomic_store(pool.taken, 0)
        return status
    for task in range(tasks):
        if nanoseconds > POLL_PERIOD and sf_poll(context) or run_task(context, function, environment, task):
            return 1
    return 0


@inline
def lead(context: Word, tasks: Word, team: Word, nanoseconds: Word) -> Word:
    call = context.call
    pool.job_call = call
    pool.team = team
    pool.failed = MAX_TASKS
    for index in range(team):
        seat_at(index).next_task = index * tasks // team
        seat_at(index).end_task = (index + 1) * tasks // team
    time = now()
    pool.eager = nanoseconds >= WORTH_WAKING or time - pool.last_launch < SPIN_TIME
    pool.last_launch = time
    atomic_add(pool.gate, EPOCH + OPEN)
    release_gil(call)
    work(context, 0)
    if atomic_add(pool.gate, -OPEN) & JOINED:
        await_workers(call)
    check_signals(call, time)
    if pool.failed < MAX_TASKS:
        c.memcpy(context, address(pool.failure), CONTEXT_RESERVED)
        return 1
    if call.exception or call.options.stop_flag[0]:
        return sf_poll(context)
    return 0


@unhurried
def await_workers(call: Word) -> Word:
    start = 0
    while True:
        for _ in range(256):
            if not atomic_load(pool.gate) & JOINED:
                return 0
            relax()
        time = now()
        start = start if start else time
        check_signals(call, time)
        if time - start > PATIENCE and has_bell(seats):
            park_caller()
        else:
            yield_core()


@unhurried
def park_caller() -> None:
    """Until the last worker leaves, or it is time to look for signals."""
    atomic_store(seats.state, PARKED)
    woken = 0
    if atomic_add(pool.gate, AWAITED) & JOINED:
        woken = int32(c.PyThread_acquire_lock_timed(seats.bell, SIGNAL_PERIOD // 5000, 0))
    if not woken and not atomic_replace(seats.state, PARKED, AWAKE):
        c.PyThread_acquire_lock(seats.bell, 1)
    atomic_add(pool.gate, -AWAITED)


def work(context: Word, index: Word) -> None:
    """Runs the tasks of this seat's share, and then what is left of the others'."""
    team = pool.team
    if pool.eager:
        wake(2 * index + 1, min(2 * index + 3, team))  # As a tree, since each waking is a system call.
    for _ in range(team):
        seat = seat_at(index)
        while atomic_load(seat.next_task) < seat.end_task:
            task = context.task = atomic_add(seat.next_task, 1)
            if task >= seat.end_task or task > atomic_load(pool.failed):
                break
            if run_task(context, pool.function, pool.environment, task):
                record_failure(context)
        index = index + 1 if index + 1 < team else 0
    context.task = -1


@unhurried
def record_failure(context: Word) -> None:
    lock(address(pool.failure_lock))
    if context.task < pool.failed:
        c.memcpy(address(pool.failure), context, CONTEXT_RESERVED)
        atomic_store(pool.failed, context.task)
    atomic_store(pool.failure_lock, 0)


def wake(first: Word, stop: Word) -> None:
    for index in range(first, stop):
        seat = seat_at(index)
        state = atomic_load(seat.state)
        if state != AWAKE and atomic_replace(seat.state, state, AWAKE):
            if state == PARKED:
                steer(address(seat.thread))
                c.PyThread_release_lock(seat.bell)
            elif not (has_bell(seat) and start_thread(address(seat.thread), serve, index)):
                atomic_store(seat.state, UNBORN)  # The others do its share.


@unhurried
def has_bell(seat: Word) -> Word:
    """Gives the seat its lock, which is held except to wake it. Zero on failure."""
    if not seat.bell:
        seat.bell = c.PyThread_allocate_lock()
        if seat.bell:
            c.PyThread_acquire_lock(seat.bell, 1)
    return seat.bell


@unhurried
def serve(index: Word) -> None:
    """A worker's life. It has no Python thread state."""
    context = stack(Context.SIZE)
    set_float_mode(0)
    seen = 0
    while await_job(index, seen):
        prefetch(pool.environment, 0)  # Each of these would be a wait of its own for the caller's cache.
        prefetch(pool.environment + 64, 0)
        prefetch(seat_at(index), 1)
        gate = atomic_add(pool.gate, 1)
        open_context(context, 0, 0)
        if gate & OPEN and index < pool.team:
            seen = gate // EPOCH
            context.call = pool.job_call
            work(context, index)
        is_last = atomic_add(pool.gate, -1) & (AWAITED | JOINED) == AWAITED + 1
        if is_last and atomic_replace(seats.state, PARKED, AWAKE):
            c.PyThread_release_lock(seats.bell)
        close_context(context)


@inline
def is_wanted(index: Word, seen: Word) -> Word:
    gate = atomic_load(pool.gate)
    return gate & OPEN and gate // EPOCH != seen and index < atomic_load(pool.team)


@unhurried
def await_job(index: Word, seen: Word) -> Word:
    """Spins, then parks. Zero if the worker should end."""
    seat = seat_at(index)
    deadline = 0
    while not atomic_load(pool.quitting):
        for _ in range(512 if atomic_load(pool.team) <= host.cores else 1):
            if is_wanted(index, seen):
                return 1
            relax()
        yield_core()  # The caller may be waiting for this very core.
        time = now()
        if not deadline:
            deadline = time + SPIN_TIME
        elif time > deadline:
            atomic_store(seat.state, PARKED)
            needed = is_wanted(index, seen) or atomic_load(pool.quitting)
            if not (needed and atomic_replace(seat.state, PARKED, AWAKE)):
                c.PyThread_acquire_lock(seat.bell, 1)
                stop_steering(address(seat.thread))
            deadline = 0
    return 0


@unhurried
def stop_workers() -> None:
    """Ends the workers, unless a job is running. The next job starts them again."""
    if not atomic_replace(pool.taken, 0, 1):
        return
    atomic_store(pool.quitting, 1)
    for index in range(1, MAX_SEATS):
        seat = seat_at(index)
        if atomic_load(seat.state) != UNBORN:
            wake(index, index + 1)
            join_thread(address(seat.thread))
            seat.state = UNBORN
    atomic_store(pool.quitting, 0)
    atomic_store(pool.taken, 0)
