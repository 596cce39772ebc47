"""Confirms the guess by which `fusion` leaves a named array unevaluated: that a call only reads it."""

import ast
import builtins
from collections.abc import Sequence
from types import BuiltinFunctionType, FunctionType

import numpy as np

from surefold.frontend.context import Context, Retranslate
from surefold.frontend.values.model import Array, Constant, Method, Selection, Value
from surefold.support.lookups import is_library


def confirm_reader(cx: Context, call: ast.Call, callee: Value, args: Sequence[Value]) -> None:
    """The guess went by the call's spelling. Now the callee is known, and a wrong guess is taken back."""
    if cx.trusted or not cx.deferred:
        return
    given = [*args, callee.receiver] if isinstance(callee, Method) else args
    deferred = next((value for value in given if value in cx.deferred), None)
    if deferred is None:
        return
    spelling = call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")
    may_give_it_back = any(keyword.arg in ("copy", "key", None) for keyword in call.keywords)
    if may_give_it_back or not _is_as_spelled(callee, spelling):
        raise Retranslate(cx.deferred[deferred])


def _is_as_spelled(callee: Value, spelling: str) -> bool:
    if isinstance(callee, Method):
        return isinstance(callee.receiver, Array | Selection)
    thing = callee.value if isinstance(callee, Constant) else None
    if thing is not None and any(thing is vars(module).get(spelling) for module in (np, builtins)):
        return True
    if type(thing) is not BuiltinFunctionType or thing.__name__ != spelling:
        return False
    primitive = getattr(thing.__self__, "py_func", None)
    return type(thing.__self__) is np.ufunc or (type(primitive) is FunctionType and is_library(primitive))
