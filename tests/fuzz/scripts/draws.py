"""Rules for random draws. Later draws show whether earlier ones were dropped, repeated or reordered."""

from fuzz.scripts.holes import forms, hole


def _generator(d, stem, makers):
    known = [name for name in d.values if name.rstrip("0123456789") == stem]
    return d.pick(*known) if known and d.chance(0.9) else d.new_input(d.pick(*makers), stem)


_MODERN = (
    "np.random.default_rng(call)",
    "np.random.default_rng(7)",
    "np.random.Generator(np.random.SFC64(call))",
)
hole("Rng")(lambda d, first: _generator(d, "rng", _MODERN))
hole("Any")(
    lambda d, first: _generator(d, *d.pick(("rng", _MODERN), ("old", ["np.random.RandomState(call)"])))
)

forms(
    4,
    "$R = $Any.random()",
    "$R = $Any.normal($A, 2)",
    "$R = $Any.normal(0, $N)",
    "$R = $Any.uniform($A, 99, $A.shape)",
    "$R = $Any.exponential(size=$I)",
    "$R = $Any.poisson(abs($A))",
    "$R = $Any.binomial(9, 0.25, $A.shape) * $A",
    "$R = np.floor($Any.gamma(2.5, size=3) * 4)",
    "$R = $A + ($Any.random($A.shape) < 0.5)",
    "$u = $Any.poisson(4, 3)\n$R = $u - $u * $u",
    "$u = $Any.random(3)\n$R = $Any.poisson(9)",
    "$R = $Any.poisson(9) - $Any.poisson(9) if $If else 0",
    "$R = sum($Any.poisson(2) * $v for $v in range(3))",
    "$R = max($Any.poisson(9) for $v in range(4))",
    "$R = any($Any.random() < 0.3 for $v in range(5))",
    "$R = $Any.geometric(0.25, 3) + $Any.negative_binomial(2, 0.5)",
    "$R = $Any.multinomial($I, [0.25, 0.5, 0.25], 2)",
    "$R = $Any.dirichlet([1.0, 0.5]) * $Any.triangular(0, 1, 3)",
    "$R = $Any.permutation($A)",
    "$R = $Any.choice($V, $I)",
    "$R = $Any.choice($V, 2, replace=False)",
    "$Any.shuffle($W)",
    "$W[...] = $Any.poisson(3)",
    "$R = $Rng.integers($I, 9, 4)",
    "$R = $V[$Rng.integers(len($V))]",
    "$R = np.random.default_rng($I).integers(0, 9, 3)",
    "np.random.seed(abs($I))\n$R = np.random.randint(9, size=2) + np.random.randint(5)",
)
