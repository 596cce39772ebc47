"""Running totals, differences, integrals and convolutions."""

from typing import Any

from surefold.library.registry.entry import Entry

_RUNNING = "vec; mat, 0; cube, -1; mat; num; mat, 1, complex; reals, dtype=int; vec, 1"
_SLIDING = (
    "vec, few; few, vec, 'same'; vec, row, 'same'; row, vec, 'same'; few, row, 'valid'; row, few, 'full'"
)


def _portable(name: str, signature: str, calls: str, **facts: Any) -> Entry:
    return Entry(
        name, f"calculus.{name}", signature, calls, portable=True, compare="close", wraps=True, **facts
    )


def _window(name: str, signature: str = "M", calls: str = "n; 1; 0; -3; 4.5; 0.5; 1.5") -> Entry:
    return Entry(
        name, f"windows.{name}", signature, calls, arrays="", kinds="iuf", portable=True, compare="close"
    )


ENTRIES = [
    Entry(
        "cumsum",
        "scans.cumsum",
        "a axis dtype out",
        _RUNNING,
        method=True,
        reads=1,
        takes_selection=True,
        wraps=True,
        compare="close",
    ),
    _portable("nancumsum", "a axis dtype out", _RUNNING),
    _portable("nancumprod", "a axis dtype out", _RUNNING),
    _portable("ediff1d", "ary to_end to_begin", "vec; mat, few; vec, to_begin=num; vec, 1.5", kinds="iufc"),
    _portable("vander", "x N increasing", "few; vec, 3, True; few, 0; few, -1", kinds="ifc"),
    _portable("unwrap", "p discont axis * period", "vec; mat, 4.0, 0; cube, period=3.0", kinds="f"),
    Entry(
        "cumprod", "products.cumprod", "a axis dtype out", _RUNNING, method=True, wraps=True, compare="close"
    ),
    Entry(
        "diff",
        "joining.diff",
        "a n axis prepend append",
        "vec; mat, 2, 0; cube, axis=1; vec, prepend=0; mat, append=mat2;"
        "vec[:], 0, prepend=num; few, 4; vec, -1",
        view=True,
        wraps=True,
    ),
    _portable(
        "gradient",
        "f *varargs axis edge_order",
        "vec; mat; mat, 0.5; mat, 2, 0.25; cube, axis=-1; cube, 2.0, axis=(0, 2); mat, 1, 2, 3;"
        "vec, 0.5, edge_order=2; triples, [0, 2, 3], axis=1; few, [0, 1, 3.5], edge_order=2;"
        "vec, few; vec, edge_order=3",
        kinds="iufc",
    ),
    _portable(
        "trapezoid",
        "y x dx axis",
        "vec; vec, ascending; mat, dx=0.5, axis=0; mat, mat2; mat, col, axis=0; vec, few",
        arrays="y x",
        kinds="iufc",
    ),
    _portable("convolve", "a v mode", f"{_SLIDING}; vec, num", arrays="a v"),
    _portable("correlate", "a v mode", _SLIDING, arrays="a v"),
    _portable("polyval", "p x", "few, vec; few, mat; few, num; few, 2; [1, 0, 2.5], vec", kinds="iufc"),
    _portable(
        "polyfit",
        "x y deg rcond -full w -cov",
        "knots, row, 1; knots, tall, 2, 1e-9; knots, row, 1, w=weights; knots, vec, 1; knots, row, -1",
        arrays="x y w",
        kinds="if",
        finite=True,
    ),
    Entry(
        "apply_along_axis",
        "tensors.apply_along_axis",
        "func1d axis arr *args",
        "lambda v: v.max(), 1, mat; lambda v: v[::-1], 0, cube; lambda v: np.diag(v), -2, cube;"
        "lambda v: v[0], 0, vec",
        arrays="arr",
        portable=True,
        order="unstated",
    ),
    *map(_window, ("bartlett", "blackman", "hamming", "hanning")),
    _window("kaiser", "M beta", "n, 14; n, num; 1, 2; 0, 1.5; 5, 80.0; 4.5, 1"),
    Entry("i0", "windows.i0", "x", "vec; mat; num; 9 * reals", portable=True, compare="close"),
]
