"""Keeps pdb, and the debuggers built on it, out of the device's own code."""

import ast
import functools
import sys
import traceback
from types import FrameType
from typing import Any

_USED_BY_THE_DEVICE = sys.stdlib_module_names | {"numpy"}

# It runs no Python code, in which a debugger that has just started would stop.
_ADOPT = """
_hasattr(_getattr(_frame().f_trace, "__self__", None), "stop_here") and _vars(
    _frame().f_trace.__self__
).setdefault("stop_here", _partial(_stop_here, _frame().f_trace.__self__))
"""


def _stop_here(debugger: Any, frame: FrameType) -> bool:
    return bool(type(debugger).stop_here(debugger, frame)) and not _is_ours(frame)


def _is_ours(frame: FrameType | None) -> bool:
    """Whether it runs Surefold, or a library that Surefold called."""
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _USED_BY_THE_DEVICE and not package.startswith("namedtuple_"):
            return package == "surefold"
        frame = frame.f_back
    return False


def adopt_running_debugger() -> None:
    # From 3.14 on, pdb uses `sys.monitoring`, and only its frames lead to it.
    tracers = sys.gettrace(), *(frame.f_trace for frame, _ in traceback.walk_stack(sys._getframe()))
    debuggers = (getattr(tracer, "__self__", None) for tracer in tracers)
    if debugger := next((each for each in debuggers if hasattr(each, "stop_here")), None):
        vars(debugger).setdefault("stop_here", functools.partial(_stop_here, debugger))


def starts_debugger(statement: ast.Expr) -> bool:
    called = statement.value.func if isinstance(statement.value, ast.Call) else None
    return getattr(called, "id", getattr(called, "attr", None)) in ("breakpoint", "set_trace")


def adopting(statement: ast.stmt) -> ast.stmt:
    """What follows a statement that starts a debugger, on the same line."""
    made = ast.parse(_ADOPT).body[0]
    for node in ast.walk(made):
        ast.copy_location(node, statement)
        if isinstance(node, ast.Name):
            node.id = "." + node.id.removeprefix("_")
    return made


HOOKS = {
    ".hasattr": hasattr,
    ".getattr": getattr,
    ".vars": vars,
    ".frame": sys._getframe,
    ".partial": functools.partial,
    ".stop_here": _stop_here,
}
