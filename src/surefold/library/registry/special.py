"""The ufuncs of `scipy.special` that a kernel may call. `library/numbers/special.py` has one for each name.

SciPy is no dependency, and is never imported here: a program that has one of these has imported it.
"""

import sys
from typing import Any

import numpy as np

NAMES = (
    *("erf", "erfc", "erfinv", "erfcinv", "ndtr", "log_ndtr", "ndtri", "gamma", "gammaln"),
    *("expit", "log_expit", "logit", "xlogy", "xlog1py", "entr", "rel_entr", "huber"),
    *("cbrt", "exp2", "expm1", "exprel", "log1p"),
)


def special_name(function: Any) -> str | None:
    """It goes by identity, in the compiled module that defines them, so another `erf` is not taken for it."""
    if type(function) is not np.ufunc or function.__name__ not in NAMES:
        return None
    home = sys.modules.get("scipy.special._ufuncs")
    name = function.__name__
    return name if getattr(home, name, None) is function else None
