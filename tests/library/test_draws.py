"""Draws with state, against the same function on NumPy or `random`: the numbers, and the state afterwards."""

import os
import random
import threading

import numpy as np
import pytest

import surefold as sf

EVERYTHING = bool(os.environ.get("SUREFOLD_TEST_ALL"))
X, P = np.arange(1.0, 7.0), np.array([0.1, 0.0, 0.2, 0.3, 0.15, 0.25])
SHARED = [
    "r.random(), r.random((2, 3)), r.uniform(-1, 2.3, n), r.uniform(X, 7.5)",
    "r.normal(), r.normal(0.3, 1.7, 40 * n), r.standard_normal(3), r.normal(X, X[:2, None])",
    "r.exponential(), r.exponential(0.3, 40 * n), r.standard_exponential(2), r.weibull(1.5, n)",
    "r.poisson(), r.poisson(np.array([0, 0.5, 9.9, 10, 4e4]), (n, 5))",
    "r.binomial(np.array([0, 5, 90, 1000]), np.array([[0], [0.2], [0.5], [0.9], [1]]), (n, 5, 4))",
    "r.gamma(np.array([0, 0.3, 1, 2.5, 90]), 1.3, (n, 5))",
    "r.beta(np.array([0.3, 0.001, 2, 0.5]), np.array([0.6, 0.001, 3, 4]), (n, 4))",
    "r.lognormal(0.1, 0.4, n), r.laplace(1, 2, n), r.standard_cauchy(n), r.pareto(2.5, n)",
    "r.standard_t(3, n), r.chisquare(5, n)",
    "r.permutation(n), r.permutation(X), r.permutation(X.reshape(3, 2))",
    "r.choice(n), r.choice(X), r.choice(X, (2, n)), r.choice(6, n, p=P)",
    "r.choice(n, 9, replace=False), r.choice(X, 5, False, P), r.choice(20000, 4 * n, replace=False)",
    "r.logistic(1, 2, n), r.gumbel(X, 2), r.rayleigh(1.5, n), r.triangular(0, 1, X), r.triangular(0, 1, 3)",
    "r.geometric(np.array([0.01, 0.3, 0.4, 1]), (n, 4)), r.negative_binomial(2.5, P[2:], (n, 4))",
    "r.multinomial(n, P), r.multinomial(9, [0.5, 0.5], (n, 2)), r.dirichlet(X, n), r.dirichlet(X / 99, 9)",
]
MODERN = [
    "r.integers(n), r.integers(-3, 3 * 2**30, n), r.integers(2**62 + n, size=n)",
    "r.integers(4, 4, endpoint=True), r.integers(0, 2**32, 3), r.integers(2, size=0)",
    "r.integers(0, X.astype(np.int64)), r.integers(0, 9, n, np.int32), r.integers(-5, 99, n, np.int8)",
    "r.random(n, np.float32), r.standard_normal(n, np.float32), r.integers(0, 2**64, 3, np.uint64)",
]
LEGACY = [
    "r.randint(n), r.randint(-3, 3 * 2**30, n, np.int64), r.randint(2**62 + n, size=n, dtype=np.int64),"
    " r.randint(9, 99, n, np.int16), r.randint(-3, 2**31, n)",
    "r.seed(n), r.rand(), r.rand(2, 3), r.randn(), r.randn(2), r.random_sample(2)",
]
STANDARD = [
    "r.random(), r.uniform(1, n), r.gauss(1, 2), r.gauss(0, 1), r.gauss(0, n), r.expovariate(0.3)",
    "r.seed(-n), r.randint(1, 6), r.randrange(2**40), r.randrange(n, 3, -7), r.choice(X)",
    "r.seed(n << 40), r.normalvariate(1, 2)",
    "r.gammavariate(2.5, 3), r.gammavariate(0.3, 1), r.betavariate(1, 0.4), r.betavariate(3, 4)",
    "r.sample(range(n), 2), r.sample(range(n), 99), r.sample(range(86), 6), r.sample([1.5, 2.5], 2)",
    "r.choices(X, k=n), r.choices(range(6), P, k=n), r.choices('abc', cum_weights=[1, 1, 4], k=n)",
]
MAKERS = {
    "PCG64": np.random.default_rng,
    "SFC64": lambda seed: np.random.Generator(np.random.SFC64(seed)),
    "MT19937": lambda seed: np.random.Generator(np.random.MT19937(seed)),
    "RandomState": np.random.RandomState,
    "np.random": lambda seed: np.random.seed(seed) or np.random,
    "random": lambda seed: random.seed(seed) or random,
}
CASES = [
    *((maker, text) for maker in ("PCG64", "SFC64", "MT19937") for text in SHARED + MODERN),
    *((maker, text) for maker in ("np.random", "RandomState") for text in SHARED + LEGACY),
    *(("random", text) for text in STANDARD),
]


def state_of(generator):
    if generator is random:
        return random.getstate()
    is_modern = isinstance(generator, np.random.Generator)
    return generator.bit_generator.state if is_modern else generator.get_state()


def outcome(function, maker, seed, *args):
    generator = MAKERS[maker](seed)
    try:
        result = function(generator, *args)
    except (ValueError, OverflowError, IndexError) as error:
        result = type(error)
    return result, state_of(generator)


def assert_agree(function, maker, *args, device="cpu"):
    kernel = sf.kernel(function, device=device)
    for seed in range(3):
        found, expected = (outcome(each, maker, seed, *args) for each in (kernel, function))
        np.testing.assert_equal(found, expected)


@pytest.mark.parametrize(("maker", "text"), CASES if EVERYTHING else CASES[::8])
def test_the_numbers_and_the_state_are_numpys(maker, text):
    function = eval(f"lambda r, n: ({text},)")
    assert isinstance(outcome(function, maker, 0, 300)[0], tuple)
    assert_agree(function, maker, 300)
    assert_agree(function, maker, 300, device="python")


@pytest.mark.parametrize("maker", ["PCG64", "np.random"])
def test_unused_draws_count_and_so_do_those_before_an_exception(maker):
    def stumble(r, scale, size):
        r.random()
        twice = r.random(size)
        return (twice - twice).sum() + r.normal(0, scale)

    for scale, size in ((1.0, 3), (-1.0, 3), (-0.0, 3), (1.0, -1)):
        assert_agree(stumble, maker, scale, size)


def test_shuffle_changes_its_array():
    def shuffled(r, x):
        y = x.copy()
        r.shuffle(y[::2])
        r.shuffle(y[:, 0])
        return y

    assert_agree(shuffled, "PCG64", np.arange(30).reshape(10, 3))


@pytest.mark.parametrize("maker", ["PCG64", "random"])
def test_lists_are_shuffled_and_chosen_from(maker):
    def dealt(r, n):
        cards = [k * k for k in range(n)]
        r.shuffle(cards)
        return np.array(cards), r.choice(cards)

    assert_agree(dealt, maker, 9)
    assert_agree(dealt, maker, 9, device="python")


@pytest.mark.filterwarnings("error::surefold.SerialWarning")
def test_an_iteration_with_its_own_generator_stays_parallel():
    def seeded(n):
        out = np.zeros(n)
        for i in sf.prange(n):
            rng = np.random.default_rng(i)
            for _ in range(9):
                out[i] += rng.gamma(0.5)
        return out

    kernel = sf.kernel(seeded)
    with sf.options(workers=2, chunk_size=7):
        np.testing.assert_equal(kernel(200), seeded(200))
    assert kernel.explain(200).loops[0].parallel


def test_a_kernel_makes_its_own_generator():
    def seeded(seed):
        rng = np.random.default_rng(seed)
        return rng.integers(9), rng.gamma(2.0, size=3), rng.integers(9)

    kernel = sf.kernel(seeded)
    for seed in (0, 7, 2**63 - 1):
        np.testing.assert_equal(kernel(seed), seeded(seed))
    assert sf.kernel(lambda: seeded(2**100 + 5)[0])() == seeded(2**100 + 5)[0]
    unseeded = sf.kernel(lambda: np.random.default_rng().random())
    assert unseeded() != unseeded()


def test_globals_bound_methods_and_aliases_reach_the_generator_of_the_call():
    kernel = sf.kernel(lambda a, draw: (a.random(), draw(), rng.random()))
    for same in (False, True, False):
        rng, twin = np.random.default_rng(1), np.random.default_rng(1)
        other, others_twin = (rng, twin) if same else (np.random.default_rng(2), np.random.default_rng(2))
        assert kernel(other, rng.random) == (others_twin.random(), twin.random(), twin.random())


def test_threads_that_share_a_generator_get_different_numbers():
    kernel, rng, found = sf.kernel(lambda r: r.random(200_000)), np.random.default_rng(0), []
    kernel(np.random.default_rng(0))
    threads = [threading.Thread(target=lambda: found.append(kernel(rng))) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert np.array_equal(np.sort(found, axis=None), np.sort(np.random.default_rng(0).random(600_000)))


def scattered(r, n, least):
    out = np.zeros((n, 4))
    for i in sf.prange(n):
        if i >= least:
            out[i, 0] = r.random()
            for j in sf.prange(1, 3):
                out[i, j] = r.random()
            out[i, 3] = r.random()
    return out


@pytest.mark.parametrize("maker", ["PCG64", "np.random", "random"] if EVERYTHING else ["PCG64"])
def test_each_iteration_of_a_prange_has_its_own_stream(maker):
    kernel, on_python = sf.kernel(scattered), sf.kernel(scattered, device="python")
    expected = outcome(on_python, maker, 1, 300, 0)
    for workers in (1, 2):
        with sf.options(workers=workers, chunk_size=7):
            np.testing.assert_equal(outcome(kernel, maker, 1, 300, 0), expected)
    generator = MAKERS[maker](1)
    assert len(np.unique([kernel(generator, 300, 0), kernel(generator, 300, 0)])) == 2400
    kernel(generator := MAKERS[maker](1), 9, 9)
    assert generator.random() == MAKERS[maker](1).random()


STREAMED = [
    "poisson(40)",
    "binomial(900, 0.7)",
    "gamma(0.4)",
    "normal(1, 2)",
    "poisson(3)",
    "binomial(9, 0.2)",
]
STREAMED += [
    "beta(2, 5)",
    "beta(0.3, 0.5)",
    "integers(3, 9)",
    "laplace()",
    "choice(6, p=P)",
    "permutation(5)[0]",
]


@pytest.mark.parametrize("text", STREAMED if EVERYTHING else STREAMED[3:4])
def test_streams_have_numpys_distributions(text):
    from scipy.stats import ks_2samp

    names = dict(globals())
    exec(f"def draw(r): return r.{text}", names)
    draw = names["draw"]

    def sample(r, n):
        out = np.empty(n)
        for i in sf.prange(n):
            out[i] = draw(r)
        return out

    found = sf.kernel(sample)(np.random.default_rng(0), 20_000)
    assert ks_2samp(found, sample(np.random.default_rng(1), 20_000)).pvalue > 1e-3
    np.testing.assert_allclose(sf.kernel(sample, device="python")(np.random.default_rng(0), 50), found[:50])


def test_a_function_declared_for_numba_gives_numbas_numbers():
    numba = pytest.importorskip("numba")

    @numba.njit
    def seeded(seed):
        np.random.seed(seed)
        total = 0.0
        for _ in numba.prange(5):
            total += np.random.random()
        return total, np.random.normal(0.3, 1.7), np.random.randint(0, 10)

    before = np.random.get_state()
    assert sf.kernel(seeded)(5) == seeded(5)
    np.testing.assert_equal(np.random.get_state(), before)


def reseeding(r):
    for i in sf.prange(3):
        np.random.seed(i)


@pytest.mark.parametrize(
    ("function", "device", "problem"),
    [
        (lambda r: sf.map(lambda v: v + r.random(), X), "cpu", "called in any order"),
        (lambda r: r.vonmises(0, 1), "cpu", "random function `vonmises`"),
        (reseeding, "cpu", "not in a prange"),
        (lambda r: r.random(9), "emulator", "a GPU cannot draw in order"),
    ],
)
def test_what_cannot_be_exact_is_refused(function, device, problem):
    with pytest.raises(sf.CompileError, match=problem):
        sf.kernel(function, device=device)(np.random.default_rng(0))
