"""Elementary functions of float32 or float64 scalars, in the kernel language, within 2 ulp.

They use only correctly rounded operations, so every processor and lane width gives the same bits.
Their main paths have no branch and no table, so that they run across vector lanes.
"""

from surefold.library.elementary.error_functions import erf, erfc
from surefold.library.elementary.exact import fmod, frexp, ldexp, nextafter
from surefold.library.elementary.exponential import exp, exp2, expm1
from surefold.library.elementary.gamma_functions import gamma, lgamma
from surefold.library.elementary.hyperbolic import arccosh, arcsinh, arctanh, cosh, sinh, tanh
from surefold.library.elementary.inverse_trigonometric import arccos, arcsin, arctan, arctan2
from surefold.library.elementary.logarithms import log, log1p, log2, log10
from surefold.library.elementary.powers import cbrt, hypot, power
from surefold.library.elementary.trigonometric import cos, sin, tan

__all__ = [
    "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "cbrt", "cos", "cosh", "erf",
    "erfc", "exp", "exp2", "expm1", "fmod", "frexp", "gamma", "hypot", "ldexp", "lgamma", "log", "log1p",
    "log2", "log10", "nextafter", "power", "sin", "sinh", "tan", "tanh",
]  # fmt: skip
