"""From what Numba's decorators are given to a `Declaration`."""

from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

from surefold.numba import types
from surefold.support import declarations, numba_types
from surefold.support.declarations import Declaration

_HONOURED = {"locals", "error_model", "fastmath", "parallel", "inline"}
# Surefold always caches, checks bounds, releases the GIL and inlines, and has no object mode to tune.
_WITHOUT_EFFECT = {
    *("nopython", "cache", "nogil", "boundscheck", "forceinline", "looplift", "debug"),
    *(
        "no_rewrites",
        "no_cpython_wrapper",
        "no_cfunc_wrapper",
        "_nrt",
        "_dbg_extend_lifetimes",
        "_dbg_optnone",
    ),
}


def parsed(signature: Any) -> types.Signature:
    """Of a string, a tuple of the parameters' types, or a call such as `float64(float64)`."""
    found = eval(signature, {"__builtins__": {}}, vars(types)) if isinstance(signature, str) else signature
    found = types.Signature(None, found) if isinstance(found, tuple) else found
    if not (isinstance(found, types.Signature) and all(isinstance(arg, types.Type) for arg in found.args)):
        raise TypeError(f"{signature!r} is not a signature: write one such as 'float64(float64[:], int64)'")
    return found


def signature_of(signature: Any) -> declarations.Signature:
    return numba_types.signature_from(parsed(signature))


def declaration_for(
    function: FunctionType, options: Mapping[str, Any], signatures: Iterable[Any] = ()
) -> Declaration:
    for name in options.keys() - _HONOURED - _WITHOUT_EFFECT:
        known = ", ".join(sorted(name for name in _HONOURED | _WITHOUT_EFFECT if name[0] != "_"))
        raise TypeError(f"surefold.numba cannot honour the option {name}=: it takes {known}")
    if options.get("error_model", "python") not in ("python", "numpy"):
        raise ValueError(f"error_model is 'python' or 'numpy', not {options['error_model']!r}")
    return numba_types.declaration_from(function, options, signatures=map(parsed, signatures))
