"""The rules for `scipy.special`'s ufuncs, which work in float64 and round to SciPy's dtype."""

from typing import Any

import numpy as np

from surefold.frontend.context import Context
from surefold.frontend.functions.ufuncs import mapped
from surefold.frontend.table import Rule
from surefold.frontend.values.conversions import convert, number_of, real_of
from surefold.frontend.values.model import NONE, Number, Value
from surefold.library.registry.special import special_name


def special_rule(ufunc: Any) -> Rule | None:
    name = special_name(ufunc)
    if name is None:
        return None

    def lower(cx: Context, *numbers: Number) -> Number:
        for number in numbers:
            real_of(cx, number, f"in a kernel, an argument of {name}")
        examples = (np.dtype(n.dtype).type(1).item() if n.weak else np.ones((), n.dtype) for n in numbers)
        dtype = ufunc(*examples).dtype.name
        doubles = (convert(cx, convert(cx, number, dtype), "float64") for number in numbers)
        return convert(cx, number_of(cx, cx.library(f"special.{name}", *doubles)), dtype)

    def rule(cx: Context, /, *operands: Value, out: Value = NONE) -> Value:
        if len(operands) == ufunc.nin + 1 and out is NONE:
            operands, out = operands[:-1], operands[-1]
        if len(operands) != ufunc.nin:
            raise cx.type_error(f"{name} takes {ufunc.nin} operands, not {len(operands)}")
        return mapped(cx, lower, *operands, out=out)

    return rule
