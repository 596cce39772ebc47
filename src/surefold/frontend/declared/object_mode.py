"""`with objmode(...)`: the block becomes a Python function, which `runtime.object_mode` calls.

Its arguments go out as a generator's items do. Its results come back as arrays that the kernel allocates.
"""

import ast
import json
import operator
import sys
from types import ModuleType

import numpy as np

from surefold.frontend.arrays.elements import evaluated, placement
from surefold.frontend.context import Context
from surefold.frontend.control.handing_over import arrays_outside, resume, send
from surefold.frontend.declared.signatures import variable
from surefold.frontend.declared.threads import keep_in_order
from surefold.frontend.source.liveness import assigned, is_local, liveness, reads
from surefold.frontend.statements.expressions import evaluate, evaluate_optional
from surefold.frontend.statements.merges import branch
from surefold.frontend.values import state
from surefold.frontend.values.model import (
    NONE,
    Array,
    Constant,
    Poison,
    Tuple,
    Value,
    View,
    clock,
    integer,
)
from surefold.frontend.values.objects import constant_of, dtype_value
from surefold.frontend.values.operators import truth
from surefold.ir.nodes import Fault
from surefold.support.declarations import Type
from surefold.support.numba_types import type_from


def is_manager(value: Value, name: str = "objmode") -> bool:
    homes = filter(None, map(sys.modules.get, ("numba", "surefold.numba")))
    return isinstance(value, Constant) and any(value.value is vars(home).get(name, value) for home in homes)


def run_block(cx: Context, node: ast.With, outputs: list[ast.keyword]) -> None:
    function = cx.frame.function
    _require_plain_place(cx, node)
    results = {str(each.arg): _declared_type(cx, each.value) for each in outputs}
    live = liveness(function.node)
    changed = frozenset().union(*map(assigned, node.body))
    if untyped := sorted(changed & live.after(node) - results.keys()):
        cure = f'give its type, as in objmode({untyped[0]}="float64[:]")'
        raise cx.error(f"`{untyped[0]}` is set in objmode and used after it", cure)
    mentioned = frozenset().union(*map(reads, node.body)) | results.keys()
    own = (name for name in mentioned & live.before(node) if is_local(name, function.node))
    captured = mentioned & set(function.home.__code__.co_freevars)
    given = {
        name: evaluated(cx, evaluate_optional(cx, ast.copy_location(ast.Name(name, ast.Load()), node)))
        for name in sorted({*own, *captured})
    }
    fixed = {name: text for name, value in given.items() if (text := _as_text(value))}
    given = {name: value for name, value in given.items() if name not in fixed}
    since = clock()
    copies = Tuple(tuple(_copied(cx, value) for value in given.values()))
    send(cx, copies, since, "objmode cannot take {}", "it takes numbers, arrays and tuples of them")
    assert function.slot
    source = _source(node, [*given, *(f"{name}={text}" for name, text in fixed.items())], list(results))
    message = json.dumps([function.slot.number, source, list(results.items())])
    cx.op("report", attr=Fault("raise", "object run", message))
    resume(cx, arrays_outside(cx))
    for view in _views(Tuple(tuple(given.values()))):
        is_changed = truth(cx, _received(cx, Type("number", "bool")))
        branch(cx, is_changed, lambda view=view: _write_back(cx, view), lambda: NONE)  # type: ignore[misc]
    for name, kind in results.items():
        state.assign(cx, name, variable(cx, name, _received(cx, kind)))
    for name in changed - results.keys():
        state.assign(cx, name, Poison("is set in objmode", "give objmode its type"))


def _require_plain_place(cx: Context, node: ast.With) -> None:
    keep_in_order(cx)
    if cx.callback or cx.handlers or cx.frame.function.enclosing:
        raise cx.error(
            "objmode cannot stand in a try, an inner function or a primitive's function",
            "move it to code that runs in order",
        )
    try:
        compile(ast.Module(node.body, []), "", "exec")  # As `break` is, anything that leaves it is an error.
    except SyntaxError as error:
        raise cx.error(f"nothing may leave an objmode block early: {error.msg}", "set a flag") from None


def _declared_type(cx: Context, node: ast.expr) -> Type:
    given = constant_of(cx, evaluate(cx, node), "the type of a result of objmode")
    types = sys.modules.get("surefold.numba.types") or sys.modules["numba.core.types"]
    try:
        kind = type_from(eval(given, {"__builtins__": {}}, vars(types)) if isinstance(given, str) else given)
    except Exception as error:
        raise cx.error(f"{given!r} is not a type", 'write one such as "float64[:]"') from error
    if not _can_return(kind):
        raise cx.error(f"objmode cannot give back {given}", "it gives numbers, arrays and tuples of them")
    return kind


def _can_return(kind: Type) -> bool:
    return kind.kind in ("number", "array", "tuple") and all(map(_can_return, kind.items))


def _as_text(value: Value) -> str | None:
    thing = value.value if isinstance(value, Constant) else None
    if type(thing) is ModuleType:
        return f"__import__('sys').modules[{thing.__name__!r}]"
    return repr(thing) if type(thing) is str else None


def _source(node: ast.With, parameters: list[str], results: list[str]) -> str:
    """Blank lines put its first statement on the line where it was written."""
    body = [*node.body, ast.parse(f"return [{', '.join(results)}]").body[0]]
    lines = ast.unparse(ast.Module(body, [])).splitlines()
    head = "\n" * (node.body[0].lineno - 2) + f"def objmode({', '.join(parameters)}):"
    return "\n ".join((head, *lines))


def _copied(cx: Context, value: Value) -> Value:
    if isinstance(value, Tuple) and not (value.named or value.listed):
        return Tuple(tuple(_copied(cx, item) for item in value.items))
    if not isinstance(value, Array):
        return value
    return evaluated(cx, cx.call(Constant(np.copy), value, order=Constant("C")))


def _views(value: Value) -> list[Array]:
    if isinstance(value, Tuple):
        return [view for item in value.items for view in _views(item)]
    return [value] if isinstance(value, Array) else []


def _write_back(cx: Context, view: Array) -> Value:
    cx.call(Constant(np.copyto), view, _filled(cx, Tuple(tuple(map(integer, view.shape))), view.dtype))
    return NONE


def _filled(cx: Context, shape: Value, dtype: str, order: str = "C") -> View:
    """A new array, with the next of the block's results in it."""
    made = evaluated(cx, cx.call(Constant(np.zeros), shape, dtype_value(dtype), order=Constant(order)))
    assert isinstance(made, View)
    cx.op("report", placement(cx, made)[0], attr=Fault("raise", "object give", ""))
    resume(cx, [made.storage.memory])
    return made


def _received(cx: Context, kind: Type) -> Value:
    if kind.kind == "tuple":
        return Tuple(tuple(_received(cx, item) for item in kind.items))
    if kind.kind == "number":
        return cx.call(Constant(operator.getitem), _filled(cx, integer(1), kind.dtype), integer(0))
    shape = Tuple(tuple(_received(cx, Type("number", "int64")) for _ in range(kind.rank)))
    return _filled(cx, shape, kind.dtype, "F" if kind.layout == "F" else "C")
