"""Scalar loops whose subscripts and branches depend on the data."""

import numpy as np
import pytest
from fuzz.agreement import assert_agree

import surefold as sf
from surefold.support.compiler_options import using

rng = np.random.default_rng(0)


def walks(links, starts, out):
    for i in range(len(starts)):
        at = starts[i]
        for t in range(out.shape[1]):
            at = links[at]
            out[i, t] += at


@pytest.mark.parametrize("failing", [None, 0, 150, 299])
def test_a_range_loop_on_threads_stops_with_just_the_earlier_iterations_done(failing):
    links, starts, found = rng.permutation(50), rng.integers(0, 50, 300), np.ones((310, 4), int)
    if failing is not None:
        starts[failing] = 50
    expected = found.copy()
    with using(tiny_tiles=True, optimise=False), sf.options(workers=3, chunk_size=7):
        kernel = sf.kernel(walks)
        assert kernel.explain(links, starts, found).loops[0].parallel
        for function, out in ((walks, expected), (kernel, found)):
            with pytest.raises(IndexError) if failing is not None else np.errstate():
                function(links, starts, out)
    np.testing.assert_array_equal(found, expected)


def tallies(x, out, cleared):
    bins = np.zeros(2)
    for i in range(len(x)):
        bins[cleared:] = 0
        for v in x[i]:
            bins[int(v > 0)] += v
        out[i] = bins.max()


def test_a_scratch_array_ties_iterations_only_if_something_is_left_in_it():
    x, out = rng.normal(size=(90, 5)), np.zeros(90)

    def afresh(x, out):
        bins = np.zeros(2)
        for i in range(len(x)):
            bins[:] = 0
            for v in x[i]:
                bins[int(v > 0)] += v
            out[i] = bins.max()

    assert sf.kernel(afresh).explain(x, out).loops[0].parallel
    assert not sf.kernel(tallies).explain(x, out, 1).loops[0].parallel
    assert_agree(afresh, x, out, variants=["quick-default"])
    assert_agree(tallies, x, out, 1, variants=["quick-default"])


def skipping(x, first, count, out):
    up = down = first
    for i in range(len(x)):
        if x[i] == x[i]:
            up += x[i]
            down -= x[i]
            count += 1
        out[i] = up, down, count > 0
    return count


@pytest.mark.parametrize("first", [0.0, -0.0])
def test_a_skipped_term_leaves_a_sum_and_a_count_alone(first):
    x = np.array([np.nan, np.nan, -0.0, 0.0, 1.5, np.nan])
    kernel, (found, expected) = sf.kernel(skipping), np.ones((2, 6, 3))
    assert kernel(x, first, 2**63 - 4, found) == skipping(x, first, 2**63 - 4, expected)
    assert found.tobytes() == expected.tobytes()
    with pytest.raises(OverflowError):
        kernel(x, first, 2**63 - 3, found)


def run_total(x, k, out):
    i = 0
    while x[i] > 0:
        out[k] += x[i]
        i += 1


@pytest.mark.parametrize(("x", "k"), [([1, 2, 0], 1), ([1, 2, 0], -1), ([0], 9), ([1, 0], 9), ([1, 2], 0)])
def test_an_element_in_a_register_is_stored_as_it_changes(x, k):
    assert_agree(run_total, np.array(x), k, np.ones(3, int), variants=["quick-default"])


def roots(parents, order, out):
    total = 0
    for i in range(len(order)):
        at = order[i]
        while parents[at] != at:
            at = parents[at]
        parents[order[i]] = at
        total += out[order[i]] * at
    return total


def test_prefetching_reads_nothing_past_the_positions():
    parents = np.arange(70_000) // 2
    order = rng.integers(-70_000, 70_000, 40)
    assert "prefetch" in sf.kernel(roots).explain(parents, order, parents + 1).llvm()
    for positions in (order, order[:3], np.append(order, 10**15)):
        assert_agree(roots, parents, positions, parents + 1, variants=["quick-default"])


def positions_above(x, least, out):
    count, total = 0, 0.0
    for i in range(len(x)):
        if x[i] > least:
            out[count] = i
            count += 1
            total += x[i]
    return count, total


def test_an_erratic_branch_gives_the_same_with_and_without_its_jumps():
    x, kernel = rng.random(9000), sf.kernel(positions_above)
    for least, room in [(0.5, 9000), (0.999, 9000), (0.5, 3000), (0.5, 10)]:
        found, expected, results = np.zeros(room, int), np.zeros(room, int), []
        for function, out in ((kernel, found), (positions_above, expected)):
            with pytest.raises(IndexError) if room < 9000 else np.errstate():
                results.append(function(x, least, out))
        np.testing.assert_array_equal(found, expected)
        assert results[:1] == results[1:]
    assert "ctpop" in kernel.explain(x, 0.5, found).llvm()


def countdown(x, n):
    fresh = 0
    for v in x:
        n, fresh = (n - 1, fresh - 1) if v else (0, 0)
    return n, fresh


def test_only_a_counter_that_may_start_near_the_ends_keeps_its_check():
    kernel, x = sf.kernel(countdown), np.ones(5, bool)
    limited = [line for line in kernel.explain(x, 0).ir().splitlines() if line.endswith("!")]
    assert len(limited) == 1
    with pytest.raises(OverflowError):
        kernel(x, -(2**63) + 3)


def accepted(u, a, out):
    count = 0
    for i in range(len(u)):
        out[count] = u[i] < np.exp(a[count])
        count += 1 + (u[i] == 7)


def test_a_comparison_with_an_exponential_is_exact_however_close():
    special = [0.0, -0.0, -1.0, 5e-324, 1e-310, np.inf, -np.inf, np.nan, 710.0, -745.0, 1e308]
    a = np.concatenate([rng.uniform(-746, 710, 20_000), np.repeat(special, len(special))])
    exact = sf.kernel(lambda a: np.exp(a))(a)
    with np.errstate(all="ignore"):
        u = exact * (1 + rng.choice([0, 2e-16, 0.04, 0.08], len(a)) * rng.uniform(-1, 1, len(a)))
    u[20_000:] = np.tile(special, len(special))
    kernel, out = sf.kernel(accepted), np.zeros(len(a), bool)
    kernel(u, a, out)
    np.testing.assert_array_equal(out, u < exact)
    assert "call" in kernel.explain(u, a, out).ir()
