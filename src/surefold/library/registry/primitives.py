"""Surefold's own functions of arrays, which Python may call directly."""

from typing import Any, NamedTuple

from surefold.library import function_named


class Primitive(NamedTuple):
    implementation: str  # As `function_named` takes it.
    on_dask: (
        str  # Its lazy form, in `interop.dask`. One that serves several takes the primitive's name first.
    )
    takes_function: bool = False  # As its first argument, which a method takes after the array.
    reads: int = 0  # As an entry's.
    is_reduction: bool = False  # Its parameters are an array, `axis` and `keepdims`.
    takes_times: bool = False  # It does, though it neither reduces nor takes a function.

    @property
    def name(self) -> str:
        return self.implementation.partition(".")[2]


_REDUCTIONS = "sum min max mean any all argmin argmax nansum nanmin nanmax nanmean"

PRIMITIVES = {
    primitive.name: primitive
    for primitive in (
        Primitive("maps.map", "elementwise.map", takes_function=True, reads=32),
        Primitive("maps.map_rows", "elementwise.map_rows", takes_function=True),
        Primitive("filters.filter", "elementwise.filter", takes_function=True, reads=2),
        Primitive("folds.reduce", "folds.reduce", takes_function=True, reads=2),
        Primitive("scans.scan", "scans.scan", takes_function=True, reads=2),
        Primitive("maps.fill", "elementwise.fill", takes_times=True),
        Primitive("scans.cumsum", "sums.cumsum", takes_times=True),
        Primitive("counts.bincount", "counts.bincount"),
        Primitive("reductions.prod", "folds.prod", is_reduction=True),
        *(
            Primitive(f"reductions.{name}", "reductions.reduce_with", is_reduction=True)
            for name in _REDUCTIONS.split()
        ),
    )
}


def primitive_for(function: Any) -> Primitive | None:
    """The primitive that this function of the library implements."""
    found = PRIMITIVES.get(function.__name__)
    return found if found and function_named(found.implementation) is function else None
