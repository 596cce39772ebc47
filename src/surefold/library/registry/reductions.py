"""Reductions and statistics."""

from typing import Any

from surefold.library.registry.entry import Entry

_ONE_AXIS = "vec; mat, 0; cube, axis=-1, keepdims=True; mat; mat, keepdims=True; num; vec, 1"
_AXES = f"{_ONE_AXIS}; cube, (0, 2)"
_MASKS = f"{_AXES}; vec, where=mask; mat, 0, where=row.real > 0"
_DTYPES = f"{_MASKS}; mat, 1, complex; reals, dtype=np.float32"
_MEANS = f"{_DTYPES}; reals, dtype=int; mat, 0, bool"
_TOTALS = f"{_MEANS}; vec, initial=2; mat, 1, initial=3, where=mat2.real > 0"
_EXTREMES = f"{_MASKS}; vec, initial=1; vec, initial=0, where=mask; mat, 1, keepdims=True, initial=2"
_SPREADS = f"{_DTYPES}; mat, 0, ddof=1; few, ddof=3; reals, mean=np.full(1, 0.5)"

_TOTAL = "a axis dtype out keepdims initial where"
_EXTREME = "a axis out keepdims initial where"
_MEAN = "a axis dtype out keepdims * where"
_SPREAD = "a axis dtype out ddof keepdims * where mean -correction"
_TEST = "a axis out keepdims * where"
_POSITION = "a axis out * keepdims"
_QUANTILE = "a q axis out -overwrite_input method keepdims * -weights"
_METHODS = (
    *(
        "lower",
        "higher",
        "nearest",
        "midpoint",
        "inverted_cdf",
        "averaged_inverted_cdf",
        "closest_observation",
    ),
    *("interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased", "normal_unbiased", "middle"),
)


def _basic(name: str, signature: str, calls: str, reads: int = 1, **facts: Any) -> Entry:
    """An `sf.Array` has each of these as a method, if NumPy's arrays do not."""
    calls += "; vec[mask]"
    facts = {"method": True, **facts}
    return Entry(name, f"reductions.{name}", signature, calls, reads=reads, takes_selection=True, **facts)


def _composite(name: str, signature: str, calls: str, **facts: Any) -> Entry:
    return Entry(name, f"statistics.{name}", signature, calls, portable=True, **facts)


def _median(name: str) -> Entry:
    return Entry(name, f"quantiles.{name}", "a axis out -overwrite_input keepdims", _AXES)


def _quantile(name: str, whole: int, methods: tuple[str, ...]) -> Entry:
    calls = (
        f"vec, {0.3 * whole}; mat, {whole} * shares, 0; cube, [0, {whole / 2}, {whole}], -1; vec, {whole};"
        f"vec, {1.5 * whole}; cube, {whole} * shares, (0, 2), keepdims=True"
    )
    calls += "".join(f"; vec, {whole} * np.arange(9) / 8, method={method!r}" for method in methods)
    return Entry(name, f"quantiles.{name}", _QUANTILE, calls, kinds="iuf", compare="close", wraps=True)


ENTRIES = [
    _basic("sum", _TOTAL, _TOTALS, wraps=True, compare="close"),
    _basic("nansum", _TOTAL, _TOTALS, wraps=True, compare="close"),
    _basic("prod", _TOTAL, _TOTALS, wraps=True, compare="close"),
    _basic("mean", _MEAN, _MEANS, compare="close"),
    _basic("nanmean", _MEAN, _DTYPES, compare="close"),
    _basic("var", _SPREAD, _SPREADS, reads=0, compare="close"),
    _basic("std", _SPREAD, _SPREADS, reads=0, compare="close"),
    _basic("min", _EXTREME, _EXTREMES, aliases="amin"),
    _basic("max", _EXTREME, _EXTREMES, aliases="amax"),
    _basic("nanmin", _EXTREME, _EXTREMES),
    _basic("nanmax", _EXTREME, _EXTREMES),
    _basic("any", _TEST, _MASKS),
    _basic("all", _TEST, _MASKS),
    _basic("argmin", _POSITION, _ONE_AXIS, casts_to_out=False),
    _basic("argmax", _POSITION, _ONE_AXIS, casts_to_out=False),
    _basic("count_nonzero", "a axis * keepdims", _AXES, method=False),
    _composite("nanprod", _TOTAL, _TOTALS, wraps=True, compare="close"),
    _composite("nanvar", _SPREAD, _SPREADS, compare="close"),
    _composite("nanstd", _SPREAD, _SPREADS, compare="close"),
    _composite("nanargmin", _POSITION, _ONE_AXIS, casts_to_out=False),
    _composite("nanargmax", _POSITION, _ONE_AXIS, casts_to_out=False),
    _composite("ptp", "a axis out keepdims", _AXES, kinds="iufc", wraps=True, casts_to_out=False),
    _composite(
        "average",
        "a axis weights returned * keepdims",
        "vec, weights=positive; mat, 1, weights; mat, 0; few, weights=[1, 0, 0]; vec, None, counts;"
        "mat, None, weights; mat, 0, weights; cube, -1, weights, keepdims=True; few, 0, [1, -1, 0];"
        "vec, 0, 2; mat, 1, weights, True; mat, 0, returned=True",
        arrays="a weights",
        compare="close",
    ),
    *map(_median, ("median", "nanmedian")),
    _quantile("quantile", 1, _METHODS),
    _quantile("percentile", 100, _METHODS[:1]),
    _quantile("nanquantile", 1, _METHODS[1:2]),
    _quantile("nanpercentile", 100, _METHODS[2:4]),
    Entry(
        "histogram2d",
        "ranks.histogram2d",
        "x y bins range density weights",
        "vec, vec2; vec, reals, (2, 3), ((-2, 3), (0, 1)); vec, vec2, 3, density=True; vec, few;"
        "vec, vec2, (knots, 2), weights=reals",
        arrays="x y weights",
        kinds="iuf",
        compare="close",
        view=True,
    ),
    Entry(
        "histogram",
        "ranks.histogram",
        "a bins range density weights",
        "vec; mat, 4, (-2, 3); vec, knots; vec, 3, density=True; vec, 3, weights=reals; vec, 0; vec, [2, 1];"
        "vec, [-1, 0, 0, 2], weights=counts; vec, 2, weights=few",
        arrays="a weights",
        kinds="iuf",
        compare="close",
        view=True,
        wraps=True,
    ),
    Entry(
        "cov",
        "calculus.cov",
        "m y rowvar bias ddof fweights aweights * -dtype",
        "mat; vec; vec, vec2; mat, None, False, True; mat, row, ddof=2; mat, mat2, False;"
        "vec, aweights=reals**2; triples.T, fweights=counts[: len(triples)] + 1;"
        "few, None, 1, 1, 1, [1, 2, 1], shares",
        arrays="m y",
        portable=True,
        compare="close",
    ),
    Entry(
        "corrcoef",
        "calculus.corrcoef",
        "x y rowvar * -dtype",
        "mat; vec; vec, vec2; mat, rowvar=False",
        arrays="x y",
        portable=True,
        compare="close",
    ),
    Entry(
        "bincount",
        "statistics.bincount",
        "x / weights minlength",
        "counts; counts, vec; counts, minlength=9; places; counts, few",
        arrays="x weights",
        kinds="biuf",
        portable=True,
        reads=2,
        compare="close",
    ),
]
