"""`sf.fma`."""

from typing import Any

from surefold.interop.calling import compiled
from surefold.library import function_named


def fma(a: Any, b: Any, c: Any, /) -> Any:
    """`a * b + c` with one rounding, for real numbers or arrays, in the float type that they promote to."""
    return compiled(function_named("scalars.fused"))(a, b, c)
