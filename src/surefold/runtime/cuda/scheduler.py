"""The emulator's multiprocessor, in the native runtime's language. Each thread is a coroutine.

One warp at a time runs as far as it can, in an order that changes at every step, so that a missing barrier
shows. Threads that wait for each other at different places are reported.
"""

from surefold.runtime.cuda.protocol import WARP
from surefold.runtime.native.language import Word, address, c, inline, static
from surefold.support.abi import WORD

READY, PAUSED, IN_WARP, AT_BARRIER, FINISHED, MISMATCHED, MISALIGNED = range(7)
STACK_SIZE = 128 * 1024 + 576  # Not a round number, which would crowd the stacks into a few cache sets.

# The words of a block, which its threads' follow.
KERNEL, PARAMETERS, NUMBER, THREADS, STACKS, SEED, OWN_STACK, BLOCK_WORDS = range(8)
STACK, STATE, SITE, OFFERED, PUBLISHED, VOTES, INDEX, THREAD_WORDS = range(8)
BLOCK, THREAD = range(2)

running = static("surefold_emulated", 2 * WORD)


@inline
def thread_at(block: Word, index: Word) -> Word:
    return block + WORD * (BLOCK_WORDS + THREAD_WORDS * index)


def start_block(block: Word) -> None:
    for index in range(block[THREADS]):
        thread = thread_at(block, index)
        top = thread[STACK] = block[STACKS] + STACK_SIZE * (index + 1) - 4 * WORD
        top[0] = begin_thread
        top[1] = 0
        thread[STATE] = READY
        thread[INDEX] = index


def begin_thread() -> None:
    block = running[BLOCK]
    kernel = block[KERNEL]
    kernel(block[PARAMETERS])
    suspend(FINISHED, 0, 0)


def suspend(state: Word, site: Word, offered: Word) -> None:
    thread = running[THREAD]
    thread[STATE] = state
    thread[SITE] = site
    thread[OFFERED] = offered
    c.switch_stack(address(thread[STACK]), running[BLOCK][OWN_STACK])


def draw(block: Word) -> Word:
    block[SEED] = block[SEED] * 6364136223846793005 + 1442695040888963407
    return block[SEED] >> 33 & 0xFFFFFF


def run_block(block: Word) -> Word:
    """Until it has finished, or gone wrong, or a thread has paused."""
    running[BLOCK] = block
    lanes = min(block[THREADS], WARP)
    warps = block[THREADS] // lanes
    while True:
        first = draw(block)
        step = 1 if draw(block) & 1 else warps - 1
        paused = 0
        for turn in range(warps):
            state = run_warp(block, (first + turn * step) % warps * lanes, lanes)
            if state >= MISMATCHED:
                return state
            paused |= state == PAUSED
        if paused:
            return PAUSED
        state = common_state(block, 0, block[THREADS])
        if state != AT_BARRIER:
            return state
        for index in range(block[THREADS]):
            thread_at(block, index)[STATE] = READY


def run_warp(block: Word, first: Word, lanes: Word) -> Word:
    while True:
        order = draw(block) % lanes
        paused = 0
        for lane in range(lanes):
            thread = thread_at(block, first + (lane ^ order))
            if thread[STATE] <= PAUSED:
                running[THREAD] = thread
                c.switch_stack(address(block[OWN_STACK]), thread[STACK])
                if thread[STATE] == MISALIGNED:
                    return MISALIGNED
                paused |= thread[STATE] == PAUSED
        state = PAUSED if paused else common_state(block, first, lanes)
        if state != IN_WARP:
            return state
        if lanes < WARP:
            return MISMATCHED
        votes = 0
        for lane in range(lanes):
            thread = thread_at(block, first + lane)
            thread[PUBLISHED] = thread[OFFERED]
            thread[STATE] = READY
            votes |= (thread[OFFERED] & 1) << lane
        thread_at(block, first)[VOTES] = votes


def common_state(block: Word, first: Word, count: Word) -> Word:
    leader = thread_at(block, first)
    for index in range(first + 1, first + count):
        thread = thread_at(block, index)
        if thread[STATE] != leader[STATE] or thread[SITE] != leader[SITE]:
            return MISMATCHED
    return leader[STATE]


def check_alignment(place: Word, alignment: Word) -> None:
    """The host would not mind, but a GPU does."""
    if place & alignment - 1:
        suspend(MISALIGNED, 0, 0)


# What a kernel calls in place of NVVM's intrinsics. The high bits of a narrow argument are undefined.


def read_ptx_sreg_tid_x(site: Word) -> Word:
    return running[THREAD][INDEX]


def read_ptx_sreg_ntid_x(site: Word) -> Word:
    return running[BLOCK][THREADS]


def read_ptx_sreg_ctaid_x(site: Word) -> Word:
    return running[BLOCK][NUMBER]


def barrier_cta_sync_aligned_all(site: Word, number: Word) -> None:
    suspend(AT_BARRIER, site, 0)


def bar_warp_sync(site: Word, members: Word) -> None:
    suspend(IN_WARP, site, 0)


def nanosleep(site: Word, time: Word) -> None:
    suspend(PAUSED, site, 0)


@inline
def own_lane() -> Word:
    return running[THREAD][INDEX] % WARP


def lane_of_warp(lane: Word) -> Word:
    return thread_at(running[BLOCK], running[THREAD][INDEX] - own_lane() + lane)


def exchange(site: Word, value: Word, lane: Word) -> Word:
    suspend(IN_WARP, site, value)
    return lane_of_warp(lane if lane < WARP else own_lane())[PUBLISHED]


def shfl_sync_idx_i32(site: Word, members: Word, value: Word, lane: Word) -> Word:
    return exchange(site, value, lane & WARP - 1)


def shfl_sync_down_i32(site: Word, members: Word, value: Word, distance: Word) -> Word:
    return exchange(site, value, own_lane() + (distance & WARP - 1))


def shfl_sync_bfly_i32(site: Word, members: Word, value: Word, flipped: Word) -> Word:
    return exchange(site, value, own_lane() ^ (flipped & WARP - 1))


def vote_ballot_sync(site: Word, members: Word, vote: Word) -> Word:
    suspend(IN_WARP, site, vote)
    return lane_of_warp(0)[VOTES]


INTRINSICS = (
    *(read_ptx_sreg_tid_x, read_ptx_sreg_ntid_x, read_ptx_sreg_ctaid_x, barrier_cta_sync_aligned_all),
    *(bar_warp_sync, nanosleep, shfl_sync_idx_i32, shfl_sync_down_i32, shfl_sync_bfly_i32, vote_ballot_sync),
)
