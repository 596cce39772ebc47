import pickle
import weakref

import numpy as np
import pytest
from runtime.handmade import INT, fixed

from surefold.runtime.native.language import c, stack
from surefold.support.abi import Result

BYTES = Result("array", 0, "uint8", 1)


def allocate(context, inputs, results):
    """(size, zeroed): the block, and the block without its first byte."""
    block = c.sf_allocate(context, inputs[0], inputs[1])
    results[0] = block
    results[1] = inputs[0]
    results[2] = results[5] = 1
    results[3] = block + 1
    results[4] = inputs[0] - 1
    return not block


new = fixed(allocate, BYTES)
TAIL = BYTES._replace(word=3)


@pytest.mark.parametrize("size", [0, 1, 64, 1000, 2**16 - 1, 2**16, 2**18 + 3, 5 * 2**20 + 1])
def test_blocks_are_aligned_and_zeroed_even_when_reused(size):
    for _ in range(3):
        block = new(size, True)
        assert block.shape == (size,) and block.ctypes.data % 64 == 0 and not block.any()
        block[:] = 255
        del block


def test_a_large_block_keeps_its_pages_for_the_next_call():
    new(2**26, False)[:] = 1
    assert new(2**26, False).all()  # Fresh pages would hold zeros.


def test_live_blocks_are_apart_while_the_cache_turns_over():
    generator = np.random.default_rng(0)
    live = {}
    for step in range(600):
        place = int(generator.integers(80))
        if place in live:
            block, value = live.pop(place)
            assert (block == value).all()
        live[place] = new(int(generator.integers(1, 300_000)), False), step % 256
        live[place][0][:] = step % 256


@pytest.mark.parametrize("size", [2**50, 2**62, -8])
def test_failure_is_memory_error_and_the_next_call_works(size):
    with pytest.raises(MemoryError, match="cannot allocate"):
        new(size, False)
    assert len(new(10, False)) == 10


def test_results_are_ordinary_arrays():
    block = new(4, True)
    assert block.flags.owndata and block.base is None
    block.flags.writeable = False
    block.flags.writeable = True
    block[:] = [1, 2, 3, 4]
    block.resize(100_000, refcheck=False)
    assert block[:6].tolist() == [1, 2, 3, 4, 0, 0]
    block.__setstate__(np.arange(3).__reduce__()[2])
    assert pickle.loads(pickle.dumps(block)).tolist() == [0, 1, 2]


@pytest.mark.parametrize("order", [1, -1])
def test_two_views_of_one_block_share_it_until_both_die(order):
    whole, tail = fixed(allocate, Result("tuple", items=(BYTES, TAIL)[::order]))(5, True)[::order]
    whole[:] = range(5)
    owner = weakref.ref(tail.base)
    del whole
    assert tail.tolist() == [1, 2, 3, 4] and owner() is not None
    del tail
    assert owner() is None


def scratch_loop(context, inputs, results):
    """Rebinds an array a thousand times, keeping only the latest. Gives a count carried through them."""
    mark = c.sf_mark(context)
    kept = stack(8)
    block = c.sf_allocate(context, inputs[0], 1)
    for _ in range(1000):
        following = c.sf_allocate(context, inputs[0], 0)
        if following == block:
            return 0
        following[0] = block[0] + 1
        block = following
        kept[0] = block + 8
        c.sf_release(context, mark, kept, 1)
    results[0] = block[0]
    results[1] = 0
    return 0


@pytest.mark.parametrize("size", [16, 2**28])
def test_release_frees_all_but_the_kept(size):
    assert fixed(scratch_loop, INT)(size) == 1000
