"""Runs a sample call as a kernel and as plain NumPy, and says how they differ.

Only the documented rules excuse a difference: exact integers, and rounding in sums and elementary functions.
"""

import ast
import copy
import itertools
import linecache
import warnings
from typing import Any, NamedTuple

import numpy as np

import surefold as sf
from surefold.library.registry import samples

DTYPES = {"b": "?", "i": "bhiq", "u": "BHI", "f": "fdd", "c": "FD"}
_files = itertools.count()
_FAULTS = (ArithmeticError, ValueError)
# Among zeros, or among complex NaNs, NumPy's choice depends on the processor and the layout.
_CHOOSING = ("min", "max", "clip", "sort", "unique", "median", "ptp", "1d")


class Case(NamedTuple):
    entry: Any
    source: str
    operands: dict
    may_refuse: bool = False  # A form of operand that need not be supported.
    has_odd_rank: bool = False  # NumPy is lenient about the axes of numbers, where we may raise.

    def __str__(self):
        with np.printoptions(floatmode="unique"):
            return self.source + "".join(f"\n    {name} = {v!r}" for name, v in self.operands.items())


class Outcome(NamedTuple):
    result: Any
    operands: dict
    error: Exception | None


def function_of(source, names, after="result"):
    text = f"def call({', '.join(names)}):\n    result = {source}\n    return {after}\n"
    file, scope = f"<sample {next(_files)}>", {"np": np}
    linecache.cache[file] = len(text), None, text.splitlines(True), file
    exec(compile(text, file, "exec"), scope)
    return scope["call"]


def _copied(value):
    """With the same strides."""
    if isinstance(value, np.ndarray) and value.base is not None:
        owner = value.base.copy("K")
        offset = value.ctypes.data - value.base.ctypes.data if value.size else 0
        return np.ndarray(value.shape, value.dtype, owner.ravel("K"), offset, value.strides)
    return value.copy("K") if isinstance(value, np.ndarray) else copy.deepcopy(value)


def _run(function, operands, faults="ignore"):
    own = {name: _copied(value) for name, value in operands.items()}
    try:
        with np.errstate(all=faults), warnings.catch_warnings(action="ignore"):
            return Outcome(function(*own.values()), own, None)
    except Exception as error:
        return Outcome(None, own, error)


def _leaves(value):
    return [leaf for item in value for leaf in _leaves(item)] if isinstance(value, tuple | list) else [value]


def _probe(result):
    """What the kernel returns. An integer scalar comes back as an int, so its dtype is seen in promotion."""
    if isinstance(result, np.dtype):
        return "np.zeros(1, result)"
    if isinstance(result, list):
        return "tuple(result)"
    if type(result) in (int, float) or isinstance(result, np.number):
        return "result, np.result_type(result, np.float32).itemsize, np.result_type(result, np.int8).itemsize"
    return "result"


def _value_difference(case, found, expected):
    if expected is None or found is None:
        return None if found is expected else "only one is None"
    if isinstance(found, np.ndarray) and not isinstance(expected, np.ndarray | range):
        return "an array in place of a scalar"
    if type(found) is int and np.ndim(expected) == 0 and np.asarray(expected).dtype.kind in "iu":
        return None if found == int(expected) or case.entry.compare == "dtype" else "values differ"
    found, expected = np.asarray(found), np.asarray(expected)
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"{found.dtype}{found.shape} in place of {expected.dtype}{expected.shape}"
    if case.entry.compare == "dtype":
        return None
    if expected.dtype.kind not in "fc":
        return None if np.array_equal(found, expected) else "values differ"
    if case.entry.compare == "close":
        return None if _close(case, found, expected) else "values differ"
    may_choose = any(word in case.source for word in _CHOOSING)
    if may_choose:
        found, expected = (np.where(np.isnan(v), np.nan, v) for v in (found, expected))
    for ours, theirs in ((found.real, expected.real), (found.imag, expected.imag)):
        if not np.array_equal(ours, theirs, equal_nan=True):
            return "values differ"
        signed = ~np.isnan(theirs) & (not may_choose)
        if np.any(signed & (np.signbit(ours) != np.signbit(theirs))):
            return "signs of zero differ"
    return None


def _close(case, found, expected):
    dtypes = [np.asarray(v).dtype for v in (expected, *case.operands.values())]
    is_complex = any(dtype.kind == "c" for dtype in dtypes)
    tolerance = 200 * max(np.finfo(dtype).eps for dtype in dtypes if dtype.kind in "fc")
    with np.errstate(all="ignore"):
        near = np.isclose(found, expected, tolerance, tolerance, equal_nan=True)
    # Which parts of a complex result become NaN beside an infinity depends on the order of its arithmetic.
    return np.all(near | (~np.isfinite(found) & ~np.isfinite(expected) & is_complex))


def _difference(case, ours, theirs):
    if isinstance(ours.result, tuple) != isinstance(theirs.result, tuple):
        return "only one is a tuple"
    found, expected = _leaves(ours.result), _leaves(theirs.result)
    if len(found) != len(expected):
        return "the numbers of results differ"
    for mine, true in zip(found, expected, strict=True):
        if problem := _value_difference(case, mine, true):
            return problem
    for name, operand in theirs.operands.items():
        is_written = case.entry.writes or name == "out"
        judged = case if is_written else case._replace(entry=_AS_GIVEN)
        if problem := _value_difference(judged, np.asarray(ours.operands[name]), np.asarray(operand)):
            return f"afterwards, in `{name}`: {problem}"
        for mine, true in zip(found, expected, strict=True):
            if isinstance(operand, np.ndarray) and isinstance(true, np.ndarray):
                shares = np.shares_memory(true, operand)
                if shares != np.shares_memory(mine, ours.operands[name]):
                    return f"NumPy's result is {'' if shares else 'not '}a view of `{name}`"
    return None


_AS_GIVEN = type("Exact", (), {"compare": "bits"})


def _integer_rule_applies(case, function, ours, theirs):
    """Whether NumPy wrapped or met an integer fault, where we are exact or raise."""
    if isinstance(ours.error, _FAULTS):
        if isinstance(_run(function, case.operands, "raise").error, FloatingPointError):
            results = (*_leaves(theirs.result), *theirs.operands.values())
            if any(np.asarray(value).dtype.kind in "iu" for value in results):
                return True
        if "shift" in case.source and (
            "negative shift" in str(ours.error) or type(ours.error) is OverflowError
        ):
            return True
    wide = {name: _widened(value, "iu", 8) for name, value in case.operands.items()}
    exact = _run(function, wide)
    if exact.error:
        return isinstance(ours.error, type(exact.error))

    def agrees(outcome):
        first = (lambda r: r[:1]) if _probe(_leaves(exact.result)[0]) != "result" else (lambda r: r)
        mine, true = ([*first(_leaves(o.result)), *o.operands.values()] for o in (outcome, exact))
        pairs = zip(mine, true, strict=True)
        return all(
            a is b or (np.shape(a) == np.shape(b) and np.allclose(a, b, equal_nan=True)) for a, b in pairs
        )

    if theirs.error is None and agrees(theirs):
        return False
    return isinstance(ours.error, OverflowError) or (ours.error is None and agrees(ours))


def _registry_problem(case, theirs):
    for name, operand in theirs.operands.items():
        if not isinstance(operand, np.ndarray) or name == "out":
            continue
        arrays = (leaf for leaf in _leaves(theirs.result) if isinstance(leaf, np.ndarray))
        if not case.entry.view and any(np.shares_memory(array, operand) for array in arrays):
            return "the entry does not say that it gives a view"
        if not case.entry.writes and not np.array_equal(operand, case.operands[name], equal_nan=True):
            return "the entry does not say that it writes"
    return None


def _widened(value, kinds, most_bytes):
    dtype = getattr(value, "dtype", None)
    is_chosen = dtype is not None and dtype.kind in kinds and dtype.itemsize <= most_bytes
    return value.astype(np.int64) if is_chosen else value


def _in_halves(outcome):
    """NumPy makes 8-bit integers into float16, which kernels refuse."""
    return any(np.asarray(leaf).dtype == np.float16 for leaf in _leaves(outcome.result))


def _is_left_to_blas(case):
    """Some libraries skip a product by zero, and so lose its NaNs."""
    factors = [value for value in case.operands.values() if np.size(value) == 1]
    return case.entry.name in ("dot", "inner") and any(np.all(value == 0) for value in factors)


def disagreement(case, device):
    """None if the kernel does what the plain function does."""
    function = function_of(case.source, case.operands)
    theirs = _run(function, case.operands)
    if _in_halves(theirs):
        error = _run(sf.kernel(function, device=device), case.operands).error
        return None if isinstance(error, sf.CompileError | TypeError) else f"float16 is not refused: {case}"
    if theirs.error is None:
        if problem := _registry_problem(case, theirs):
            return f"{problem}: {case}"
        function = function_of(case.source, case.operands, _probe(theirs.result))
        theirs = _run(function, case.operands)
    if _is_left_to_blas(case):
        return None
    ours = _run(sf.kernel(function, device=device), case.operands)
    if isinstance(ours.error, sf.CompileError | TypeError) and (theirs.error or case.may_refuse):
        return None
    if ours.error and "out= must hold" in str(ours.error) and case.may_refuse:
        return None
    if ours.error and "in a kernel" in str(ours.error) and not isinstance(ours.error, sf.CompileError):
        return None  # A refusal that only the running code could make.
    if case.has_odd_rank and isinstance(theirs.error, AttributeError):
        return None  # In a kernel, Python's numbers have the methods of NumPy's.
    if case.may_refuse and isinstance(ours.error, ValueError | AttributeError) and case.has_odd_rank:
        return None
    if ours.error and theirs.error and (case.may_refuse or isinstance(ours.error, OverflowError)):
        return None
    if ours.error and theirs.error:
        kinds = [kind for kind in type(theirs.error).__mro__[:-3] if kind.__module__ == "builtins"]
        problem = None if isinstance(ours.error, tuple(kinds)) else "exceptions differ"
    elif ours.error or theirs.error:
        problem = "only one raises"
    else:
        problem = _difference(case, ours, theirs)
    if problem is None or _integer_rule_applies(case, function, ours, theirs):
        return None
    found, expected = (outcome.error or outcome.result for outcome in (ours, theirs))
    return f"{problem}: {case}\n  ours: {found!r}\n  NumPy: {expected!r}"


def plain_cases(entry, operands):
    if (
        entry.name == "bincount" and operands.size == 0
    ):  # NumPy's dtype then differs, and a kernel's is fixed.
        return [Case(entry, *next(samples.samples(entry, operands)))]
    return [Case(entry, *sample) for sample in samples.samples(entry, operands)]


def _rewritten(case, change, **fields):
    """`change` alters the tree of the call, and says whether it could."""
    call = ast.parse(case.source, mode="eval").body
    return case._replace(source=ast.unparse(call), **fields) if change(call) else None


def as_method(case, rng):
    def change(call):
        if not (
            case.entry.method and hasattr(np.ndarray, case.entry.name) and isinstance(call.args[0], ast.Name)
        ):
            return False
        call.func = ast.Attribute(call.args.pop(0), case.entry.name)
        return np.ndim(case.operands[call.func.value.id]) > 0

    return _rewritten(case, change)


def by_keyword(case, rng):
    def change(call):
        words = case.entry.signature.replace("-", "").split()
        if "/" in words or words[0].startswith("*") or "*varargs" in words or case.entry.name == "arange":
            return False
        call.keywords += map(ast.keyword, words, call.args)
        call.args = []
        return True

    return _rewritten(case, change)


def _one_operand(case, rng, replacement):
    def change(call):
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        names = [v for v in given if isinstance(v, ast.Name) and np.size(case.operands.get(v.id)) > 1]
        if not names:
            return False
        chosen = names[rng.integers(len(names))]
        chosen.id = replacement(case.operands[chosen.id])
        return True

    return _rewritten(case, change, may_refuse=True)


def with_list(case, rng):
    return _one_operand(case, rng, lambda array: repr(np.nan_to_num(array, posinf=9, neginf=-9).tolist()))


def with_tuple(case, rng):
    listed = with_list(case, rng)
    if listed is None:
        return None
    tree = ast.parse(listed.source, mode="eval")
    for node in ast.walk(tree):
        node.__class__ = ast.Tuple if isinstance(node, ast.List) else type(node)
    return listed._replace(source=ast.unparse(tree))


def with_range(case, rng):
    return _one_operand(case, rng, lambda array: f"range(1, {array.shape[-1] + 1})")


def _with_operand(case, rng, change, has_odd_rank=True):
    names = [name for name, value in case.operands.items() if isinstance(value, np.ndarray | np.generic)]
    if not names:
        return None
    name = names[rng.integers(len(names))]
    operands = {**case.operands, name: change(case.operands[name])}
    return Case(case.entry, case.source, operands, True, has_odd_rank)


def with_another_dtype(case, rng):
    def change(value):
        dtype = np.dtype(rng.choice([code for kind in case.entry.kinds for code in DTYPES[kind]]))
        plain = np.clip(np.nan_to_num(value.real + 0), -9, 9)
        with np.errstate(all="ignore"):
            made = np.array(abs(plain) if dtype.kind == "u" else plain).astype(dtype)
        return made if isinstance(value, np.ndarray) else made[()]

    return _with_operand(case, rng, change, has_odd_rank=False)


def with_another_rank(case, rng):
    def change(value):
        fewer = value[0].copy() if value.ndim and value.size else value
        return [np.array([value]), np.array([value, value]), fewer, np.array(fewer)][rng.integers(4)]

    return _with_operand(case, rng, change)


def with_python_number(case, rng):
    return _with_operand(case, rng, lambda value: np.ravel(value)[0].item() if value.size else 1)


def _with_keywords(case, text, may_refuse=False, **operands):
    return Case(
        case.entry, f"{case.source[:-1]}, {text})".replace("(, ", "("), case.operands | operands, may_refuse
    )


def with_out(case, rng):
    """Of the result's own dtype and shape, or of a wider dtype, or with an axis too many."""
    result = _run(function_of(case.source, case.operands), case.operands).result
    if "out" not in case.entry.parameters or not isinstance(result, np.ndarray) or result.dtype == np.float16:
        return None
    checks_shape = case.entry.takes_selection or "where" in case.entry.parameters
    style = rng.choice(["same", "same", "wider", "longer" if checks_shape else "same"])
    may_widen = "method=" not in case.source  # A quantile that picks its element takes no other dtype.
    dtype = np.result_type(result, np.float64) if style == "wider" and may_widen else result.dtype
    out = np.ones((2,) * int(style == "longer") + result.shape, dtype)
    if isinstance(case.entry.function, np.ufunc) and "where" in case.entry.parameters and rng.random() < 0.5:
        return _with_keywords(case, "out=out, where=wanted", out=out, wanted=rng.random(result.shape) < 0.5)
    return _with_keywords(case, "out=out", style != "same", out=out)


def with_dtype(case, rng):
    if not isinstance(case.entry.function, np.ufunc) or "dtype" not in case.entry.parameters:
        return None
    return _with_keywords(case, f"dtype=np.{rng.choice(['float32', 'float64', 'int64', 'bool_'])}", True)


VARIATIONS = (
    *(as_method, by_keyword, with_list, with_tuple, with_range, with_out, with_dtype),
    *(with_another_dtype, with_another_rank, with_python_number),
)
