"""For each family of containers, the operations that its own type has and that are modelled."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field, replace


class NaN(enum.Enum):
    """How an operation treats NaN."""

    AS_NUMPY = enum.auto()
    SKIPPED = enum.auto()  # It is NumPy's `nan` form.
    NOT_TAKEN = enum.auto()  # It is NumPy's while no operand is NaN, which is checked.
    NOT_GIVEN = enum.auto()  # Likewise while no result is.
    MASKED = enum.auto()  # Likewise while every result is finite.


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _each(text: str, rule: NaN = NaN.AS_NUMPY) -> dict[str, NaN]:
    return dict.fromkeys(text.split(), rule)


COMPARISONS = _names("eq ne lt le gt ge")
BITWISE = _names("and or xor")
REDUCTIONS = _names("sum prod mean min max var std argmin argmax any all")
# NumPy's functions that call their argument's method of the same name.
DELEGATING = REDUCTIONS | _names(
    "cumsum cumprod round clip real imag transpose squeeze swapaxes reshape take repeat nonzero argsort"
    " argpartition searchsorted"
)
# Those that give a plain array of any container, and those that do unless it is a subclass of `ndarray`.
CONVERTING = _names(
    "asarray array ascontiguousarray asfortranarray copy shape ndim size count_nonzero"
) | _names("full result_type iscomplexobj isscalar unravel_index ravel_multi_index ix_")
COMPUTING = _names(
    "asanyarray zeros_like ones_like empty_like full_like ravel atleast_1d atleast_2d flipud fliplr diag"
    " triu tril ptp average median nansum nanprod nanmin nanmax nanmean nanvar nanstd nanargmin nanargmax"
    " nanmedian percentile quantile nanpercentile nanquantile histogram cov corrcoef nancumsum diff gradient"
    " trapezoid sort partition unique flatnonzero argwhere nan_to_num sinc angle bincount append convolve"
    " correlate polyval dot vdot inner outer cross kron isin isclose allclose array_equal roll tile pad"
    " concatenate stack vstack hstack dstack column_stack where select interp digitize expand_dims meshgrid"
    " broadcast_to sliding_window_view copyto norm fromiter rot90 diagonal trace"
    " union1d intersect1d setdiff1d setxor1d"
)
# Those whose result may be a view of their first argument.
VIEWING = _names(
    "array asarray asanyarray ascontiguousarray asfortranarray reshape ravel transpose swapaxes moveaxis"
    " expand_dims squeeze atleast_1d atleast_2d flip flipud fliplr diag diagonal broadcast_to"
    " sliding_window_view rot90 diff ix_ real imag round matrix_power split array_split hsplit vsplit"
    " trim_zeros atleast_3d broadcast_arrays as_strided"
)
# To NumPy a `bytes` is one string, for which these have no meaning.
NUMERIC = _names(
    "sum prod min max mean var std ptp average median percentile quantile nansum nanmin nanmax nanmean"
    " cumsum cumprod diff histogram bincount convolve correlate dot vdot inner outer sort partition"
    " searchsorted clip interp subtract divide floor_divide remainder power negative absolute square sqrt"
    " exp log minimum maximum bitwise_and bitwise_or bitwise_xor invert left_shift right_shift bitwise_count"
    " fromiter"
)


@dataclass(frozen=True)
class Family:
    operators: Mapping[str, NaN] = field(default_factory=dict)
    operand_kinds: Mapping[str, str] = field(
        default_factory=dict
    )  # Operators that agree on some dtypes only.
    members: Mapping[str, NaN] = field(default_factory=dict)
    functions: frozenset[str] | None = CONVERTING | COMPUTING  # None for all, if NumPy only converts it.
    protocols: frozenset[str] = frozenset()  # Special methods, as in "len" and "getitem".
    ufuncs: NaN | None = None  # None if its own handling of them is not modelled.
    delegates: bool = True  # Its methods take the arguments that NumPy's functions pass on.
    ddof: int = 0
    # What a scalar operand becomes: "python", "numpy", or "numpy unless narrower" than the array's category.
    scalars: str = ""
    # Where dtypes combine as NumPy's do: "always", "widely" (not in narrow floats), or "unmixed".
    promotes: str = "always"
    python_items: frozenset[str] = frozenset()  # Which of "getitem", "iter" and "reduce" give Python numbers.
    slices: str = "views"  # Or "copies", or "copied on write".
    rows: str = "same"  # Or "arrays", or "unknown".
    is_sequence: bool = False  # Its operators are those of Python's sequences.
    is_bytes: bool = False
    is_subclass: bool = (
        False  # Of `ndarray`: methods take NumPy's arguments, and functions may keep the class.
    )
    labels: str = ""  # "pandas" or "xarray".
    casts_stores: bool = False


_READS = _names("len getitem iter contains bool")
_ALL_PROTOCOLS = _READS | {"setitem", "in place"}
_FACTS = _each("shape size ndim dtype nbytes itemsize")
_ARITHMETIC = _each("add sub mul truediv floordiv mod pow neg pos abs")
_LOGIC = _each("and or xor invert")
_NUMPY_OPERATORS = (
    _ARITHMETIC | _LOGIC | _each("lshift rshift matmul") | dict.fromkeys(COMPARISONS, NaN.AS_NUMPY)
)
_COMPARED_WITHOUT_NAN = dict.fromkeys(COMPARISONS, NaN.NOT_TAKEN)
_ELEMENTWISE = _each("copy astype round clip conj conjugate real imag")
_PYTHON_ITEMS = _names("getitem iter")

_SEQUENCE = Family(
    members=_FACTS, functions=None, protocols=_ALL_PROTOCOLS, python_items=_PYTHON_ITEMS, is_sequence=True
)
_LIST = replace(_SEQUENCE, members=_each("copy"), slices="copied on write")
_BUFFER = replace(_SEQUENCE, members=_each("itemsize copy"), slices="copies")

_SUBCLASS = Family(
    operators=_NUMPY_OPERATORS,
    members=_FACTS
    | _ELEMENTWISE
    | dict.fromkeys(DELEGATING, NaN.AS_NUMPY)
    | _each("strides T mT ravel flatten item fill dot"),
    functions=CONVERTING | _names("zeros_like ones_like empty_like full_like dot"),
    protocols=_ALL_PROTOCOLS,
    ufuncs=NaN.AS_NUMPY,
    is_subclass=True,
    casts_stores=True,
)

_TENSOR = Family(
    operators=_each("add sub mul truediv pow neg abs matmul")
    | _LOGIC
    | dict.fromkeys(COMPARISONS, NaN.AS_NUMPY),
    members=_FACTS | _each("T item sum mean min max any all reshape ravel flatten"),
    protocols=_ALL_PROTOCOLS,
    ufuncs=NaN.AS_NUMPY,
    promotes="unmixed",
    casts_stores=True,
)

_SKIPPING = _each("sum prod mean min max var std argmin argmax", NaN.SKIPPED) | _each(
    "any all cumsum cumprod", NaN.NOT_TAKEN
)
_INDEX = Family(
    operators=_NUMPY_OPERATORS,
    members=_FACTS
    | _each("copy astype T item values to_numpy searchsorted any all")
    | _each("min max argmin argmax", NaN.SKIPPED),
    protocols=_READS,
    ufuncs=NaN.AS_NUMPY,
    scalars="python",
    python_items=_names("iter"),
    slices="copied on write",
)
_SERIES = replace(
    _INDEX,
    members={**_INDEX.members, **_ELEMENTWISE, **_SKIPPING, **_each("dot transpose iloc")},
    protocols=_ALL_PROTOCOLS - {"contains"},
    ddof=1,
    labels="pandas",
)


def _nullable(family: Family) -> Family:
    """Whether a NaN in such a column is a null depends on pandas' version and options."""
    members = {name: NaN.NOT_TAKEN if name in _SKIPPING else rule for name, rule in _SERIES.members.items()}
    del members["values"], members["to_numpy"], members["dot"]
    operators = {**family.operators, **_COMPARED_WITHOUT_NAN}
    return replace(family, operators=operators, members=members, python_items=frozenset(), ddof=1)


def _on_arrow(family: Family) -> Family:
    return replace(
        _nullable(family),
        operators=_each("add sub mul truediv neg abs") | _LOGIC | _COMPARED_WITHOUT_NAN,
        scalars="numpy unless narrower",
        promotes="widely",
        python_items=_names("getitem iter reduce"),
        ufuncs=NaN.NOT_GIVEN,
    )


# Of two containers of one rank in an expression, the result is of the later family.
FAMILIES = {
    "list": _LIST,
    "list of scalars": replace(_LIST, python_items=frozenset(), protocols=_READS),
    "list of tuples": _LIST,
    "list of arrays": replace(_LIST, rows="arrays"),
    "list of containers": replace(_LIST, rows="unknown"),
    "range": _SEQUENCE,
    "bytes": replace(_SEQUENCE, functions=NUMERIC, is_bytes=True),
    "bytearray": replace(_BUFFER, is_bytes=True),
    "buffer": _BUFFER,
    "memoryview": replace(_SEQUENCE, members=_FACTS | _each("strides")),
    "mmap": replace(_BUFFER, protocols=_ALL_PROTOCOLS - {"iter", "contains"}, is_bytes=True),
    "unknown": Family(members=_FACTS, protocols=_names("len")),
    "dataset": Family(members=_FACTS, protocols=_names("len getitem iter")),
    "subclass": _SUBCLASS,
    "matrix": replace(
        _SUBCLASS, operators={name: rule for name, rule in _NUMPY_OPERATORS.items() if name != "pow"}
    ),
    "masked": replace(
        _SUBCLASS,
        operators=_NUMPY_OPERATORS | _each("truediv floordiv mod pow", NaN.MASKED),
        members={**_SUBCLASS.members, **_each("mean var std", NaN.MASKED)},
        functions=(CONVERTING | COMPUTING) - {"trapezoid"},
        ufuncs=NaN.MASKED,
        scalars="numpy",
    ),
    "torch": _TENSOR,
    "jax": replace(
        _TENSOR,
        operators={**_TENSOR.operators, **_each("floordiv mod")},
        members={**_TENSOR.members, **_each("var std argmin argmax copy round clip")},
    ),
    "arrow": Family(
        operators=_each("add sub mul truediv neg abs"),
        operand_kinds={"truediv": "f"},
        members=_each("sum", NaN.NOT_GIVEN) | _each("shape to_numpy"),
        functions=None,
        protocols=_READS - {"contains"},
        delegates=False,
        scalars="numpy unless narrower",
        promotes="widely",
    ),
    "polars": Family(
        operators=_ARITHMETIC | _LOGIC | _COMPARED_WITHOUT_NAN | _each("matmul"),
        operand_kinds={"floordiv": "iu", "mod": "iu"},
        members=_FACTS
        | _each("sum any all item to_numpy")
        | _each("min max", NaN.SKIPPED)
        | _each("mean var std", NaN.NOT_GIVEN),
        protocols=_ALL_PROTOCOLS,
        ufuncs=NaN.AS_NUMPY,
        delegates=False,
        ddof=1,
        promotes="widely",
        python_items=_names("getitem iter reduce"),
        slices="copied on write",
    ),
    "index": _INDEX,
    "nullable index": _nullable(_INDEX),
    "arrow index": _on_arrow(_INDEX),
    "series": _SERIES,
    "nullable series": _nullable(_SERIES),
    "arrow series": _on_arrow(_SERIES),
    "frame": replace(
        _SERIES,
        operators={name: rule for name, rule in _NUMPY_OPERATORS.items() if name != "matmul"},
        members=_FACTS | _ELEMENTWISE | _SKIPPING | _each("T transpose values to_numpy"),
        protocols=_names("len getitem bool"),
    ),
    "xarray": Family(
        operators=_NUMPY_OPERATORS,
        members=_FACTS | _ELEMENTWISE | _SKIPPING | _each("any all T transpose item values to_numpy dot"),
        protocols=_ALL_PROTOCOLS,
        ufuncs=NaN.AS_NUMPY,
        labels="xarray",
        casts_stores=True,
    ),
}
