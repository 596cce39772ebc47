"""Which kind of container a value is. Its class decides, and for lists and pandas what it holds."""

import array
import functools
import itertools
import mmap
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from surefold.interop.views import loaded
from surefold.support.container_kinds import ContainerKind

Classifier = Callable[[Any], ContainerKind | None]

_BUILTINS: dict[type, str] = {
    range: "range",
    bytes: "bytes",
    bytearray: "bytearray",
    array.array: "buffer",
    memoryview: "memoryview",
    mmap.mmap: "mmap",
}
_BY_PACKAGE = {
    "polars": "polars",
    "pyarrow": "arrow",
    "xarray": "xarray",
    "torch": "torch",
    **dict.fromkeys(("jax", "jaxlib"), "jax"),
    **dict.fromkeys(("h5py", "zarr"), "dataset"),
}
_BOOLS = {bool, np.bool_}
_FLOATS = float, complex, np.inexact
_FOLLOWING_NUMPY = ("surefold", "cupy")
# A subclass may redefine these without changing what any operation on its elements gives.
_HARMLESS = frozenset(
    f"__{name}__"
    for name in (
        *("new", "init", "module", "doc", "dict", "weakref", "slots", "annotations", "hash", "repr", "str"),
        *("reduce", "reduce_ex", "getstate", "setstate", "copy", "deepcopy", "firstlineno"),
        *("array_finalize", "array_priority", "static_attributes", "orig_bases", "parameters"),
    )
)


def kind_of(value: Any) -> ContainerKind | None:
    """The kind of an array-like value, or None if every operation on it means what NumPy's does."""
    cls: Any = type(value)
    return None if cls is np.ndarray else _classifier(cls)(value)


@functools.lru_cache(maxsize=256)
def _classifier(cls: Any) -> Classifier:
    base: Any
    if issubclass(cls, list):
        return functools.partial(_list_kind, cls)
    for base in loaded("pandas", "Series"):
        if issubclass(cls, base):
            return _by_dtype("series", cls, base)
    for base in loaded("pandas", "Index"):
        if issubclass(cls, base):
            return _by_dtype("index", cls, base)
    for base in loaded("pandas.api.extensions", "ExtensionArray"):
        if issubclass(cls, base):
            return _by_dtype("index", cls, cls)
    if issubclass(cls, loaded("pandas", "DataFrame")):
        return lambda frame: _frame_kind(cls, frame.columns.nlevels > 1)
    if _package(cls) == "dask":
        return lambda lazy: kind_of(lazy._meta)
    kind = _fixed_kind(cls)
    return lambda _: kind


def _fixed_kind(cls: Any) -> ContainerKind | None:
    base: Any
    if issubclass(cls, np.ndarray):
        bases = {**dict.fromkeys(loaded("numpy.ma", "MaskedArray"), "masked"), np.matrix: "matrix"}
        base = next((base for base in (*bases, np.memmap) if issubclass(cls, base)), np.ndarray)
        kind = _kind(bases.get(base, "subclass"), cls, base)
        return kind if base in bases or kind.overridden else None
    for base in cls.__mro__:
        if base in _BUILTINS or _package(base) in _BY_PACKAGE:
            return _kind(_BUILTINS.get(base) or _BY_PACKAGE[_package(base)], cls, base)
        if _package(base) == "_ctypes":
            return _kind("buffer", cls, base)
    return None if _package(cls) in _FOLLOWING_NUMPY else ContainerKind("unknown", cls)


def _package(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


@functools.lru_cache(maxsize=256)
def _kind(family: str, cls: Any, base: Any) -> ContainerKind:
    added = [each for each in cls.__mro__ if each not in base.__mro__ and _package(each) != _package(base)]
    names = {name for each in added for name in vars(each)} - _HARMLESS
    overridden = (n for n in names if n.startswith("__") or (hasattr(base, n) and not n.startswith("_")))
    return ContainerKind(family, cls, frozenset(overridden))


def _list_kind(cls: Any, items: list[Any]) -> ContainerKind:
    types = set(map(type, items))
    family, leaves = _list_family(items, types)
    kind = _kind(family, cls, list)
    if len(leaves) > 1 and len({issubclass(leaf, _FLOATS) + 2 * (leaf in _BOOLS) for leaf in leaves}) > 1:
        kind = kind._replace(is_mixed=True)
    if types & _BOOLS and types - _BOOLS:  # As an array it would lose its bools, so the heap must hold it.
        return kind._replace(overridden=kind.overridden | {"__getitem__", "__iter__"})
    return kind


def _list_family(items: list[Any], types: set[type]) -> tuple[str, set[type]]:
    """And the types of the innermost items."""
    has_tuples = False
    if types == {np.ndarray}:
        return "list of arrays", types
    while types and types <= {list, tuple}:
        has_tuples |= tuple in types
        items = list(itertools.chain.from_iterable(items))
        types = set(map(type, items))
    if types and all(issubclass(each, np.generic) for each in types):
        return "list of scalars", types
    numbers = int | float | complex | np.generic
    if not all(issubclass(each, numbers) for each in types):
        return "list of containers", types
    return "list of tuples" if has_tuples else "list", types


def _by_dtype(holder: str, cls: Any, base: Any) -> Classifier:
    plain, arrow, nullable = (_kind(prefix + holder, cls, base) for prefix in ("", "arrow ", "nullable "))

    def classify(column: Any) -> ContainerKind:
        dtype = column.dtype
        return (
            plain if isinstance(dtype, np.dtype) else arrow if hasattr(dtype, "pyarrow_dtype") else nullable
        )

    return classify


@functools.lru_cache(maxsize=64)
def _frame_kind(cls: Any, has_levels: bool) -> ContainerKind:
    pandas = sys.modules["pandas"]
    kind = _kind("frame", cls, pandas.DataFrame)
    unknown = {"__getitem__"} if has_levels else set()  # A pair then names a column.
    if int(pandas.__version__.partition(".")[0]) < 3:  # `axis=None` reduced each column.
        unknown |= {"sum", "prod", "var", "std"}
    return kind._replace(overridden=kind.overridden | unknown, part=ContainerKind("series", pandas.Series))
