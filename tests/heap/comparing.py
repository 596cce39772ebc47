"""Compares a kernel that uses containers with the same function run by CPython."""

import copy
import os
from collections import deque

import numpy as np
from frontend.agreement import same

import surefold as sf


def alike(found, expected, rtol=1e-12, where="result"):
    if isinstance(expected, list | deque | dict | set | frozenset | tuple):
        assert type(found) is type(expected) and len(found) == len(expected), (where, found, expected)
        assert getattr(found, "maxlen", None) == getattr(expected, "maxlen", None), where
        if isinstance(expected, set | frozenset):
            assert found == expected, (where, found, expected)
            return
        pairs = (each.items() if isinstance(each, dict) else each for each in (found, expected))
        for k, pair in enumerate(zip(*pairs, strict=True)):
            alike(*pair, rtol, f"{where}[{k}]")
    elif isinstance(expected, int | np.integer) and not isinstance(expected, bool):
        assert found == expected, (where, found, expected)  # It may share a type with floats.
    else:
        same(found, expected, rtol, where)


def outcome(function, args):
    """What it returns or the class of what it raises, and its arguments afterwards."""
    args = copy.deepcopy(args)
    try:
        return function(*args), args
    except sf.CompileError:
        raise
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        return type(error), args


def agree(function, *args, devices=("cpu", "python")):
    expected = outcome(function, args)
    for device in devices:
        alike(outcome(sf.kernel(function, device=device), args), expected, where=device)
    return expected[0]


def agree_on_all(function, calls, rtol=1e-12):
    for device in ("cpu", "python"):
        kernel = sf.kernel(function, device=device)
        for args in calls:
            alike(outcome(kernel, args), outcome(function, args), rtol, f"{device} {args}")


def thorough(*cases):
    """Those that only `SUREFOLD_TEST_ALL=1` runs."""
    return list(cases) * bool(os.environ.get("SUREFOLD_TEST_ALL"))
