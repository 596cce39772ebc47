"""Hot functions of published Numba libraries, unchanged, on the arguments that their public calls pass.

To add one, call `hot` in its library's module here. The libraries are imported only when a row runs.
"""

import contextlib
import copy
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from unittest import mock

import numpy as np

import surefold as sf
from benchmarks.measure import Statement, agree, call, timed
from benchmarks.results import NUMBA, SUREFOLD, Heading

_ROWS = []


class _Caught(BaseException):
    """Ends a public call once it has reached the function."""


def caught(function, public_call):
    """The arguments that `public_call` first gives one of Numba's functions."""
    from surefold.cli.audit.watching import watching

    def catch(call):
        if call.target is function:
            bound = inspect.signature(call.function).bind(*call.args, **call.keywords)
            bound.apply_defaults()
            raise _Caught(*bound.args)

    try:
        with watching(catch):
            public_call(np.random.default_rng(0))
    except _Caught as arrival:
        return arrival.args
    raise LookupError(f"the public call never reached {function.__name__}")


def _arrays(value):
    if isinstance(value, tuple):
        return [array for item in value for array in _arrays(item)]
    return [value] if isinstance(value, np.ndarray) else []


def _comparable(value):
    """The numbers in a result, with a stand-in for each that is not finite."""
    if isinstance(value, tuple):
        return tuple(map(_comparable, value))
    return np.nan_to_num(np.asarray(0 if value is None else value), nan=-7, posinf=7, neginf=-7)


@dataclass(kw_only=True)
class Rematch(Heading):
    """Numba's answer is the reference: its result, and what it leaves in the arguments."""

    find: Callable  # Gives the library's function, ours, and the arguments.
    restore: tuple[int, ...] = ()  # Arguments whose contents decide the work, put back before each call.
    tolerance: float = 1e-5

    def run(self, plan):
        result = self.result()
        theirs, ours, arguments = self.find()
        statements, answers = {}, {}
        for name, function in {NUMBA: theirs, **ours}.items():
            own = copy.deepcopy(arguments)
            try:
                answers[name] = _comparable((function(*own), *_arrays(own)))
                if not agree(answers[name], answers[NUMBA], self.tolerance):
                    raise ValueError("the answer differs from Numba's")
            except Exception as error:  # One broken row should not cost the whole run.
                result.failure = f"{name}: {type(error).__name__}: {error}"
                continue
            text, names = call(function, *own)
            copies = "".join(f"copyto(a{k}, first[{k}]); " for k in self.restore)
            statements[name] = Statement(copies + text, names | {"copyto": np.copyto, "first": arguments})
        result.seconds = timed({n: s for n, s in statements.items() if plan.includes(n)}, plan.rounds)
        return result


def kernels(function):
    return {SUREFOLD: sf.kernel(function)}


def row(name, find, dtype="float64", **fields):
    _ROWS.append(Rematch(suite="libraries", name=name, dtype=dtype, size="medium", find=find, **fields))


def hot(place, public_call, *, through=(), **fields):
    """`place` is "module:name". The compiled callers in `through` run as Python, to show their calls."""

    def find():
        home = importlib.import_module(module)
        function = getattr(home, name)
        with contextlib.ExitStack() as patches:
            for caller in through:
                patches.enter_context(mock.patch.object(home, caller, getattr(home, caller).py_func))
            return function, kernels(function), caught(function, public_call)

    module, name = place.split(":")
    row(f"{module.partition('.')[0]} {name}", find, **fields)


def rows():
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return _ROWS
