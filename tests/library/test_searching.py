"""Searches at the edges of their bins, in arrays that are long enough for vector code."""

import numpy as np
import pytest

import surefold as sf

EDGES = np.linspace(-0.7, 2.3, 31)
POINTS = np.random.default_rng(0).permutation(
    np.concatenate([EDGES, np.nextafter(EDGES, 9), np.nextafter(EDGES, -9), [np.nan, np.inf, -np.inf, -0.0]])
)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, _: np.histogram(x, 30, (-0.7, 2.3))[0],
        lambda x, edges: np.interp(x, edges, edges * edges, -1.0, 7.0),
        lambda x, edges: np.searchsorted(np.append(edges, np.nan), x),
        lambda x, edges: np.digitize(x, edges) + 100 * np.digitize(x, edges[::-1], True),
    ],
)
def test_a_point_beside_an_edge_finds_numpys_bin(function):
    np.testing.assert_allclose(sf.kernel(function)(POINTS, EDGES), function(POINTS, EDGES), rtol=1e-15)


def test_interpolating_neighbours_together_changes_no_bit():
    together = sf.kernel(lambda x, knots: np.interp(x, knots, EDGES))
    singly = sf.kernel(lambda x, knots: np.interp(x[None], knots, EDGES)[0])
    rng = np.random.default_rng(1)
    for _ in range(100):
        x = np.sort(rng.choice(POINTS, 6).repeat(150) + rng.choice([0, 1e-9, 0.1]) * rng.random(900))
        knots = [EDGES, EDGES.round(0), rng.permutation(EDGES), rng.choice(POINTS, 31)][rng.integers(4)]
        assert together(x, knots).tobytes() == singly(x, knots).tobytes()


def test_a_shift_by_an_array_is_exact_or_raises():
    shift = sf.kernel(lambda x, by: x << by)
    x, by = np.arange(64, dtype=np.int32), np.arange(64, dtype=np.int32) % 20
    by[0] = 40
    np.testing.assert_array_equal(shift(x, by), x << by)
    for count in (27, 32):
        by[16] = count
        with pytest.raises(OverflowError, match="element 16"):
            shift(x, by)
