"""Compares a script's kernel with the undecorated function, on CPython and real NumPy."""

import itertools
import re
import warnings
from typing import NamedTuple

import numpy as np

import surefold as sf
from fuzz.judge import Disagreement
from fuzz.outcomes import place_of, structure
from fuzz.scripts.drafts import setup_of
from fuzz.scripts.props import Rod, Spot, Tank
from fuzz.variants import Variant

# These programs test the front end and the library, so most skip LLVM's optimiser and the lanes.
ROTATION = ("scalar",) * 15 + ("default",)
_TOLERANCES = {"f": 1e-5, "F": 1e-5, "e": 1e-2}  # For what is rounded. Small multiples of a half never are.


def summary(tally):
    return (
        f"{tally['refused']} were refused, not counting {tally['hopeless']} on which NumPy fails too; of"
        f" {tally['calls']} calls, {tally['raised']} raised, and {tally['shared']} gave a view"
    )


class Call(NamedTuple):
    error: Exception | None
    results: dict  # By variable.
    inputs: dict  # The arrays and containers among the arguments and globals, as the call left them.


def examine(case, names, hearing):
    """The "python" device is judged too, on whatever the compiler accepts."""
    source = case.source
    hearing.path.write_text(source)
    module = {"__name__": hearing.path.stem}
    exec(compile(source, str(hearing.path), "exec"), module)
    inputs, parameters, results = case.inputs, case.parameters, list(map(str, case.results.parts))
    setup = compile(setup_of(inputs), "<inputs>", "exec")

    def call(function, run):
        module["call"] = run
        exec(setup, module)
        given = {each.name: module[each.name] for each in inputs if _holds_numbers(module[each.name])}
        try:
            with warnings.catch_warnings(action="ignore"):
                returned = function(*(module[name] for name in parameters))
        except Exception as error:
            return Call(error, {}, given)
        return Call(None, dict(zip(results, returned, strict=True)), given)

    names = dict.fromkeys([*(name if name != "python" else "scalar" for name in names), "python"])
    kernels = {name: Variant(module["kernel"], name).builtin() for name in names}
    for run in case.runs:
        expected = call(module["kernel"], run)
        for name, kernel in kernels.items():
            hearing.starting(name, run)
            found = call(kernel, run)
            if _is_refusal(found.error) and type(found.error) is not type(expected.error):
                if name == "python":
                    continue
                reason = re.sub(r"\b[a-z]+\d+\b|\d+", "_", str(found.error).partition("\n")[0])[:100]
                hearing.tally.update(["hopeless"] if expected.error else ["refused", f"refused: {reason}"])
                return
            if not expected.error and _numpy_overlooks(found.error) or _sorts_wrongly_twice(found, expected):
                return
            for aspect, subject, details in differences(found, expected):
                if aspect == "the dtype" and _is_promoted_start(case, subject, found, expected):
                    continue
                where = ' on the "python" device' * (name == "python")
                raise Disagreement(f"{aspect}{_label(case, subject)}{where}", name, run, details)
        shares = any(name in expected.results for pair in _sharing(expected) for name in pair)
        hearing.tally.update(calls=1, raised=bool(expected.error), shared=shares)


def _holds_numbers(value):
    if type(value) in (Spot, Tank):
        return True
    return not isinstance(value, Rod) and (hasattr(value, "__array__") or hasattr(value, "__setitem__"))


def _is_refusal(error):
    """Unequal labels, and an argument that may be written and cannot be, are refused before the call runs."""
    if type(error) in (ValueError, TypeError):
        return bool(re.search("label|the call writes to a read-only|cannot write to a list", str(error)))
    return isinstance(error, sf.CompileError)


def _numpy_overlooks(error):
    """It lets `ufunc.at` and a copy to itself write what is read-only, and an empty mask fit any shape."""
    if type(error) is ValueError and "read-only" in str(error):
        return bool(re.search(r"np\.\w+\.at\(|np\.copyto\((\w+), \1\)", str(error)))
    return type(error) is IndexError and bool(re.match(r"a mask of shape \((\d+, )*0[,)]", str(error)))


def _sorts_wrongly_twice(found, expected):
    """A read-only array, along an axis that it lacks. NumPy names the axis, and a kernel the array."""
    pattern = r"(?s)the destination is read-only.*\.(sort|partition)\("
    return isinstance(expected.error, np.exceptions.AxisError) and bool(re.match(pattern, str(found.error)))


def _is_promoted_start(case, variable, found, expected):
    """The docs' rule for a Python number that a loop updates: it has one type, with floats as doubles."""
    ours, theirs, label = found.results[variable], expected.results[variable], _label(case, variable)
    if type(theirs) is int:
        return "for " in label and ours == theirs == 0  # The loop never ran.
    return "$R = 0 for " in label and type(theirs) in (np.float32, np.complex64) and ours == theirs


def _label(case, variable):
    return "".join(f" of `{each.label}`" for each in case.body.parts if variable in each.defines)


def differences(found, expected):
    """Each as what differs, the variable that it is about, and the details."""
    ours, theirs = map(_objects, (found, expected))
    if ours != theirs and bool(found.error) == bool(expected.error) and not _is_refusal(found.error):
        yield "the objects", None, f"{ours}, but expected {theirs}"
    if found.error or expected.error:
        if not isinstance(found.error, type(expected.error)) or not found.error:
            ours, theirs = (
                type(call.error).__name__ if call.error else "no error" for call in (found, expected)
            )
            words = re.sub(r"\d+", "_", str(found.error or expected.error).partition("\n")[0])[:40]
            place = f" ({place_of(found.error)})" if found.error else ""
            yield (
                f"{ours} for {theirs}: {words}",
                None,
                f"{found.error!r}{place}, but expected {expected.error!r}",
            )
        return  # What a failed kernel leaves in its arrays is judged on the programs of loops.
    for name, value in expected.inputs.items():
        if _unequal(found.inputs[name], value):
            yield "writes to an argument", None, f"{name} is {found.inputs[name]!r}, but expected {value!r}"
    for name, value in expected.results.items():
        if problem := _unequal(found.results[name], value):
            yield problem, name, f"{name} is {found.results[name]!r}, but expected {value!r}"
    arrays = _arrays(expected).keys() & _arrays(found).keys()
    ours, theirs = _sharing(found), _sharing(expected)
    for pair in sorted(ours ^ theirs):
        if set(pair) <= arrays:
            how = "a view for a copy" if pair in ours else "a copy for a view"
            yield how, pair[1], f"np.shares_memory({pair[0]}, {pair[1]}) should be {pair in theirs}"


def _objects(call):
    return structure(
        [value for value in (call.inputs | call.results).values() if type(value) in (Spot, Tank)]
    )


def _arrays(call):
    found = {}
    for name, value in (call.inputs | call.results).items():
        parts = (
            {f"{name}[{n}]": part for n, part in enumerate(value)}
            if isinstance(value, tuple)
            else {name: value}
        )
        found |= {key: part for key, part in parts.items() if isinstance(part, np.ndarray)}
    return found


def _sharing(call):
    pairs = itertools.combinations(_arrays(call).items(), 2)
    return {(first, second) for (first, x), (second, y) in pairs if np.shares_memory(x, y)}


def _unequal(found, expected):
    """What differs, if anything. A result may be an array where NumPy's is another container."""
    if type(expected) in (Spot, Tank):  # They are compared together, since they may share parts.
        return None
    if isinstance(expected, tuple) or isinstance(found, tuple | list) and isinstance(expected, list):
        if type(found) is not type(expected) and list in (type(found), type(expected)):
            return "the type"
        if not isinstance(found, tuple | list) or len(found) != len(expected):
            return "the type"
        if getattr(found, "_fields", None) != getattr(expected, "_fields", None):
            return "the type"
        return next(filter(None, map(_unequal, found, expected)), None)
    x, y = np.asarray(found), np.asarray(expected)
    if x.shape != y.shape:
        return "the shape"
    is_integer = not y.ndim and x.dtype.kind in "iu" and y.dtype.kind in "iu"  # Returned as a Python int.
    if x.dtype != y.dtype and not is_integer and (y.size or isinstance(expected, np.ndarray)):
        return "the dtype"
    if y.dtype.names:
        return next(filter(None, (_unequal(x[name], y[name]) for name in y.dtype.names)), None)
    if x.tobytes() == y.tobytes() or np.array_equal(x, y):
        return None
    tolerance = _TOLERANCES.get(y.dtype.char, 1e-12)
    is_close = y.dtype.kind in "fc" and np.allclose(x, y, tolerance, tolerance, equal_nan=True)
    return None if is_close else "the values"
