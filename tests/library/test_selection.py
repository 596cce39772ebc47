"""Medians, quantiles and partitions of lines that are long enough to be narrowed rather than sorted."""

import numpy as np
import pytest

import surefold as sf


def lines():
    rng = np.random.default_rng(0)
    for n in (1, 2, 20, 21, 22, 45, 300, 701, 5000, 20_000):
        spread = rng.normal(size=n)
        yield from (spread, np.sort(spread), np.sort(spread)[::-1].copy(), np.round(spread), np.zeros(n))
        yield np.resize(np.arange(64.0), n)  # Samples meet one value only.
        yield np.where(rng.random(n) < 0.3, rng.choice([np.nan, np.inf, -np.inf], n), spread)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_medians_and_quantiles_have_the_bits_of_numpys():
    def statistics(x, shares):
        return np.median(x), np.nanquantile(x, shares, method="lower")

    kernel = sf.kernel(statistics)
    for x in lines():
        for shares in (np.array([0.9, 0.0, 0.31, 1.0]), np.linspace(0, 1, 9)):
            np.testing.assert_equal(kernel(x, shares), statistics(x, shares))


def test_a_partition_keeps_the_order_on_each_side():
    def places(x, k):
        return np.argpartition(x, k)

    compiled, interpreted = sf.kernel(places), sf.kernel(places, device="python")
    for x in lines():
        for k in {0, 1 % len(x), len(x) // 3, -1}:
            order, ordered = compiled(x, k), np.sort(x)
            np.testing.assert_array_equal(x[order[k]], ordered[k])
            np.testing.assert_array_equal(np.sort(x[order[:k]]), ordered[:k])
            np.testing.assert_array_equal(np.sort(order), np.arange(len(x)))
            if len(x) < 1000:
                np.testing.assert_array_equal(order, interpreted(x, k))
    assert compiled(np.array([5.0, 4.0, 1.0, 3.0, 0.0]), 2).tolist() == [2, 4, 3, 0, 1]
