"""What the language leaves out, and what to write instead."""

import ast
from typing import Any, NoReturn

import numpy as np

from surefold.frontend.context import Context
from surefold.frontend.table import implements
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import Constant, Value
from surefold.support.diagnostics import named

_OUTSIDE = "do that outside the kernel, and pass the result in"
_RETURN_IT = "return the new value, or write it to an array"
_DEBUG = 'to step through it, use `with sf.options(device="python"):` or set SUREFOLD_DEVICE=python'

_SYNTAX: dict[type[ast.AST], tuple[str, str]] = {
    ast.Yield: ("a coroutine, or a generator whose source is lost", "write a plain function, in a file"),
    ast.ClassDef: ("a class statement", "define the class outside the kernel"),
    ast.TryStar: ("except*", "write except: a kernel raises no groups of exceptions"),
    ast.With: (
        "a `with` other than `sf.wrapping` and `np.errstate`",
        "put the `with` around the call to the kernel",
    ),
    ast.Import: ("import", "import at the top of the file"),
    ast.ImportFrom: ("import", "import at the top of the file"),
    ast.Global: ("global", f"globals can be read as they are; {_RETURN_IT}"),
    ast.Nonlocal: ("nonlocal for a variable from outside the kernel", _RETURN_IT),
    ast.NamedExpr: ("`:=` in a generator for a variable that is used outside it", "write a for loop"),
    ast.Match: ("a pattern of a class, a sequence or a mapping", "use if and elif, or write `match a, b:`"),
    ast.Attribute: (
        "assignment to this attribute",
        f"keep it in an instance of your own class, or {_RETURN_IT}",
    ),
}
_FUNCTIONS = {
    "nditer": "loop over x.flat, which is in C order, or over np.ndindex(x.shape) to write",
    "groupby": "loop over the items, and start a group wherever the key changes",
    "tee": "make a list of the items, and loop over it twice",
    **dict.fromkeys(
        ("mean", "fmean", "stdev", "pstdev", "variance", "pvariance"), "use np.mean, np.std or np.var"
    ),
    "merge": "use sorted() of all the items",
    "vectorize": "use sf.map",
    **dict.fromkeys(("breakpoint", "set_trace"), _DEBUG),
    "warn": "return a flag, and warn outside the kernel",
    **dict.fromkeys(
        ("get_num_threads", "get_thread_id"),
        "combine into one shared array with +=, and make scratch arrays inside the prange",
    ),
}
# Another package's function of the same name may do anything.
_KNOWN_PACKAGES = (
    "",
    "builtins",
    "itertools",
    "functools",
    "heapq",
    "statistics",
    "warnings",
    "pdb",
    "numpy",
    "numba",
)


def refuse(cx: Context, node: Any) -> NoReturn:
    what, cure = _SYNTAX.get(type(node), (f"`{ast.unparse(node).splitlines()[0]}`", _OUTSIDE))
    raise cx.error(f"a kernel cannot use {what}", cure)


def refuse_call(cx: Context, function: Value) -> NoReturn:
    thing = getattr(function, "value", None)
    if not callable(thing):
        cure = "pass a function or a lambda" if cx.trusted else "drop the parentheses, or index with [ ]"
        raise cx.type_error(f"cannot call {kind_name(function)}", cure)
    name = getattr(thing, "__name__", type(thing).__name__)
    owner = getattr(thing, "__self__", None)
    title = f"{owner.__name__}.{name}" if isinstance(owner, np.ufunc) else name
    module = getattr(thing, "__module__", None) or getattr(type(owner), "__module__", "")
    module = ".".join(part for part in str(module).split(".") if not part.startswith("_"))
    cure = _FUNCTIONS.get(name, _OUTSIDE) if module.partition(".")[0] in _KNOWN_PACKAGES else _OUTSIDE
    if "random" in module:
        cure = "use np.random.default_rng(seed), or make the generator outside the kernel and pass it in"
    elif "linalg" in module:
        cure = f"build it from np.linalg's solve, cholesky, qr, eigh or svd, or {_OUTSIDE}"
    elif isinstance(thing, type) and module.partition(".")[0] not in (
        "builtins",
        "numpy",
        "itertools",
        "functools",
    ):
        cure = "use a dataclass or a plain class, or make it outside the kernel"
    label = name if module in ("builtins", "__main__", "") else f"{module}.{title}"
    raise cx.error(f"a kernel cannot call {label}", cure)


# These are written in Python, but a refusal from inside them would not say what to do.
for _name in (
    "heapq.merge",
    *(f"statistics.{name}" for name in ["mean", "fmean", "stdev", "pstdev", "variance", "pvariance"]),
):
    implements(_name)(lambda cx, *_, _name=_name, **__: refuse_call(cx, Constant(named(*_name.split(".")))))
