"""An elementary function is translated once for each type, as a function of the IR."""

from surefold.frontend.context import Context
from surefold.frontend.values.conversions import number_of, unknown
from surefold.frontend.values.model import Number, from_parts, parts
from surefold.ir.functions import function, parameter
from surefold.ir.nodes import Function
from surefold.ir.operations import kind_of

_SKETCHED_COST = 30
_functions: dict[tuple[str, str], Function] = {}


def elementary(cx: Context, name: str, *numbers: Number) -> Number:
    """A function of `library.elementary`, on floats of one type. None of them raises or reads memory."""
    dtype, weak = numbers[0].dtype, numbers[0].weak
    if cx.sketched is not None:
        cx.sketched += _SKETCHED_COST
        return unknown(dtype, weak)
    if (name, dtype) not in _functions:
        parameters = [parameter(kind_of(dtype)) for _ in numbers]
        with cx.trial() as body:
            given = (from_parts((op,), dtype, False) for op in parameters)
            (result,) = parts(number_of(cx, cx.library(f"elementary.{name}", *given)))
        _functions[name, dtype] = function(f"{name}.{dtype}", parameters, body, result, never_raises=True)
    result = cx.op("call", *(parts(number)[0] for number in numbers), attr=_functions[name, dtype])
    return from_parts((result,), dtype, weak)
