"""Which function stands for each name that users call."""

from typing import Any

from surefold.library.draws import distributions, sampling, seeding, shares, standard


def _of(module: Any, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


_SHARED = (
    _of(sampling, "shuffle permutation")
    | _of(shares, "multinomial dirichlet")
    | _of(
        distributions,
        "normal lognormal laplace standard_cauchy standard_t exponential standard_exponential weibull pareto"
        " gamma standard_gamma chisquare beta poisson binomial"
        " logistic gumbel rayleigh triangular geometric negative_binomial",
    )
)
PICKING = ("sample", "choices")  # These functions of `random` give positions, for their caller to look up.
FUNCTIONS = {
    "Generator": _SHARED
    | _of(distributions, "random standard_normal uniform integers")
    | _of(sampling, "choice"),
    "RandomState": {
        **_SHARED,
        **_of(distributions, "rand randn randint"),
        **dict.fromkeys(("random", "random_sample", "ranf", "sample"), distributions.random_sample),
        "standard_normal": distributions.legacy_standard_normal,
        "uniform": distributions.legacy_uniform,
        "choice": sampling.legacy_choice,
        "seed": seeding.legacy,
    },
    "random": {
        **_of(standard, "random uniform expovariate gauss normalvariate randrange randint choice shuffle"),
        **_of(standard, "gammavariate betavariate sample choices"),
        "seed": seeding.standard,
    },
}
