"""Ufuncs, and the other functions of single elements."""

from typing import Any

import numpy as np

from surefold.library.registry.entry import Entry

_OPTIONS = "out * where -casting -order dtype -subok -signature"
_PAIR_OPTIONS = "-out -out2 * -where -casting -order -dtype -subok -signature"
_UNARY = "vec; mat; num; 2; 0.5"
_BINARY = "vec, vec2; mat, row; vec, 2; num, num2; 3, vec; 2, -1; vec, counts; vec, few"
_CLOSE = "vec, vec2; vec, vec; mat, row, 0.5, 1; vec, vec, equal_nan=True; num, 1; vec, few"


def _ufuncs(names: str, kinds: str, **facts: Any) -> list[Entry]:
    """The front end lowers each, in `functions.ufuncs`."""
    made = []
    for name in names.split():
        count = getattr(np, name).nin
        signature, calls = (f"x / {_OPTIONS}", _UNARY) if count == 1 else (f"x1 x2 / {_OPTIONS}", _BINARY)
        made.append(Entry(name, None, signature, calls, arrays="", kinds=kinds, reads=count, **facts))
    return made


def _written(name: str, signature: str, calls: str, **facts: Any) -> Entry:
    return Entry(name, f"scalars.{name}", signature, calls, **facts)


def _of_ufuncs(name: str, signature: str, calls: str, **facts: Any) -> Entry:
    facts = {"arrays": "array A B", "kinds": "iuf", "compare": "close", **facts}
    return Entry(
        f"ufunc.{name}", f"ufunc_methods.{name}", signature, calls, portable=True, wraps=True, **facts
    )


ENTRIES = [
    *_ufuncs("add subtract negative", "iufc", wraps=True),
    *_ufuncs("absolute", "biufc", aliases="abs", wraps=True, compare="close"),
    *_ufuncs("multiply square power reciprocal", "biufc", wraps=True, compare="close"),
    *_ufuncs("floor_divide remainder fmod", "biuf", wraps=True),
    *_ufuncs("left_shift right_shift gcd lcm", "iu", wraps=True),
    *_ufuncs("bitwise_and bitwise_or bitwise_xor invert", "biu"),
    *_ufuncs("bitwise_count", "iu"),
    *_ufuncs("positive", "iufc"),
    *_ufuncs("conjugate", "biufc"),
    *_ufuncs("equal not_equal isnan isinf isfinite logical_and logical_or logical_xor logical_not", "biufc"),
    *_ufuncs("less less_equal greater greater_equal minimum maximum fmin fmax floor ceil trunc", "biuf"),
    *_ufuncs("rint", "iufc"),
    *_ufuncs("fabs copysign signbit nextafter heaviside", "iuf"),
    *_ufuncs(
        "divide sign float_power sqrt exp log log2 log10 sin cos tan sinh cosh tanh", "iufc", compare="close"
    ),
    *_ufuncs("exp2 expm1 log1p cbrt hypot logaddexp logaddexp2", "iuf", compare="close"),
    *_ufuncs("arcsin arccos arctan arctan2 arcsinh arccosh arctanh", "iuf", compare="close"),
    *_ufuncs("degrees radians rad2deg deg2rad", "iuf", compare="close"),
    Entry("ldexp", None, f"x1 x2 / {_OPTIONS}", "vec, places; num, 3; vec, 5000", arrays="", kinds="iuf"),
    Entry("divmod", None, f"x1 x2 / {_PAIR_OPTIONS}", _BINARY, arrays="", kinds="iuf", wraps=True),
    Entry("modf", None, f"x / {_PAIR_OPTIONS}", _UNARY, arrays="", kinds="iuf"),
    Entry("frexp", None, f"x / {_PAIR_OPTIONS}", _UNARY, arrays="", kinds="iuf"),
    Entry("fix", None, "x out", _UNARY, arrays="", kinds="iuf"),
    Entry("real", None, "val", _UNARY, arrays="", view=True),
    Entry("imag", None, "val", _UNARY, arrays="", view=True),
    Entry("ndarray.conj", None, "a /", "vec; num", arrays="", view=True),
    Entry("ndarray.conjugate", None, "a /", "vec; num", arrays="", view=True),
    Entry(
        "clip",
        None,
        "a a_min a_max out * min max -where -casting -order -dtype -subok",
        "vec, 1, 2; mat, row, None; vec, None, 0.5; vec, min=1, max=num; vec, 3, 1; num, 0, 1;"
        "vec, 1, 2, min=0",
        takes_selection=True,
        kinds="iuf",
        reads=1,
    ),
    Entry(
        "ndarray.clip",
        None,
        "a / min max out * -where -casting -order -dtype -subok",
        "vec, 1, 2; mat, row; vec, max=0.5",
        arrays="",
        kinds="iuf",
        reads=1,
    ),
    Entry(
        "round",
        None,
        "a decimals out",
        "vec; mat, 1; 7 * vec, -1; num, 2; 2.675, 2; 25, -1",
        arrays="",
        kinds="iufc",
        aliases="around",
        method=True,
        wraps=True,
        view=True,
    ),
    _of_ufuncs(
        "reduce",
        "ufunc array / axis -dtype -out keepdims -initial -where",
        "np.add, mat; np.maximum, cube, -1; np.logical_or, mat, None; np.fmin, mat, 1; np.subtract, vec;"
        "np.bitwise_and, counts; np.logical_xor, vec; np.subtract, mat, None; np.add, mat, keepdims=True",
    ),
    _of_ufuncs(
        "accumulate",
        "ufunc array / axis -dtype -out",
        "np.maximum, vec; np.add, mat, 1; np.multiply, mat; np.logical_or, vec; np.subtract, mat;np.add, num",
    ),
    _of_ufuncs(
        "reduceat",
        "ufunc array indices / axis -dtype -out",
        "np.add, vec, counts; np.maximum, mat, [0, 2, 1], 1; np.add, mat, [0, 1]; np.subtract, few, [-1]",
        arrays="array indices",
    ),
    _of_ufuncs(
        "outer",
        "ufunc A B / -out -where -dtype",
        "np.add, row, col; np.less, mat, few; np.add, few, 1",
        arrays="",
    ),
    _of_ufuncs(
        "at",
        "ufunc a indices b /",
        "np.add, vec, places, vec2; np.maximum, mat, (columns[:, 0] * 0, columns[:, 1]), num;"
        "np.add, few, places, 1; np.add, mat, [0, 0], row; np.square, vec, [1, 1]",
        arrays="",
        writes="a",
    ),
    _written("isclose", "a b rtol atol equal_nan", _CLOSE, arrays=""),
    _written("allclose", "a b rtol atol equal_nan", _CLOSE, arrays=""),
    _written(
        "array_equal",
        "a1 a2 equal_nan",
        "vec, vec; vec, vec2; vec, mat; vec, few; mat, mat, True; num, 1",
        arrays="a1 a2",
    ),
    _written("nan_to_num", "x -copy nan posinf neginf", "vec; mat, nan=1, posinf=2, neginf=-2.5; num; 1.5"),
    _written("angle", "z deg", "vec; mat, True; num; -1", kinds="iufc", compare="close"),
    _written("sinc", "x", _UNARY, kinds="iufc", compare="close"),
    _written("isposinf", "x out", _UNARY),
    _written("isneginf", "x out", _UNARY),
]
