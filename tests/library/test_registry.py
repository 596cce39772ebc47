"""Every entry of the registry against NumPy itself. SUREFOLD_TEST_ALL=1 tries many more cases."""

import ast
import inspect
import os
import zlib

import numpy as np
import pytest
from library.differential import DTYPES, VARIATIONS, disagreement, function_of, plain_cases

import surefold as sf
from surefold.library import registry
from surefold.library.registry import samples
from surefold.support import compiler_options
from tools import list_functions

EVERYTHING = bool(os.environ.get("SUREFOLD_TEST_ALL"))
each_entry = pytest.mark.parametrize("entry", registry.entries(), ids=lambda entry: entry.name)


def drawn_cases(entry, rng):
    """Each sample once, with one dtype, size and layout; and half of them spelled another way."""
    dtype = np.dtype(rng.choice(list(DTYPES[rng.choice(list(entry.kinds))])))
    # Near the limits, the order of a sum decides whether it overflows, and int64 cannot judge a product.
    has_limits = entry.compare == "bits" and (dtype.kind == "f" or dtype.itemsize <= 2)
    operands = samples.Operands(
        rng,
        size=int(rng.choice([0, 1, 6, 12, 12, 20, 20])),
        dtype=dtype,
        layout=rng.choice(samples.LAYOUTS),
        special=rng.random() < 0.6 and not (entry.finite or (dtype.kind == "c" and "power" in entry.name)),
        extreme=has_limits and entry.name != "arange" and rng.random() < 0.3,
    )
    for case in plain_cases(entry, operands):
        vary = VARIATIONS[rng.integers(len(VARIATIONS))]
        yield (rng.random() < 0.5 and vary(case, rng)) or case


def seeded(entry):
    return np.random.default_rng(zlib.crc32(entry.name.encode()))


def assert_all_agree(cases, device):
    assert cases
    problems = [problem for case in cases if (problem := disagreement(case, device))]
    assert not problems, "\n".join(problems)


@each_entry
def test_the_python_device_agrees_with_numpy(entry):
    rng = seeded(entry)
    assert_all_agree(
        [case for _ in range(40 if EVERYTHING else 4) for case in drawn_cases(entry, rng)], "python"
    )


@each_entry
def test_compiled_code_agrees_with_numpy(entry):
    rng = seeded(entry)
    cases = [case for _ in range(4) for case in drawn_cases(entry, rng)]
    count = len(cases) if EVERYTHING else 1 if isinstance(entry.function, np.ufunc) or entry.finite else 2
    with compiler_options.using(optimise=EVERYTHING):
        assert_all_agree([cases[k] for k in rng.permutation(len(cases))[:count]], "cpu")


def numpys_parameters(entry):
    """Those with names, or None where this NumPy does not say."""
    try:
        parameters = inspect.signature(entry.function).parameters.values()
    except ValueError:
        return None
    return [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def test_each_entry_lists_all_of_numpys_parameters_in_order():
    for entry in registry.entries():
        words = [word for word in entry.signature.replace("-", "").split() if word[0] not in "*/"]
        for position, parameter in enumerate(numpys_parameters(entry) or ()):
            if parameter.kind is parameter.KEYWORD_ONLY:
                assert parameter.name in words, entry.name
            elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                assert words[position] == parameter.name, entry.name


def test_the_samples_use_every_parameter_that_is_supported():
    for entry in registry.entries():
        used = (
            {"out", "where", "dtype"} if isinstance(entry.function, np.ufunc) else {"out"}
        )  # The variations'.
        for call in entry.calls.split(";"):
            tree = ast.parse(f"f({call})", mode="eval").body
            try:
                used |= entry.bind(tree.args, {k.arg: k.value for k in tree.keywords}, None)[0].keys()
            except TypeError:
                continue
        assert used >= set(entry.parameters), entry.name


def calls_with_what_is_lacking(entry):
    """By keyword, and by position."""
    words = entry.signature.split()
    positional = [
        word for word in words[: next((k for k, w in enumerate(words) if w[0] == "*"), None)] if word != "/"
    ]
    for name in entry.lacking:
        yield name, f"np.{entry.name}({name}=1)"
        if f"-{name}" in positional and name == entry.lacking[0]:
            yield name, f"np.{entry.name}({'1, ' * positional.index(f'-{name}')}1)"


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_a_parameter_that_we_lack_is_refused_by_name(device):
    seen = set()
    for entry in registry.entries():
        if entry.signature in seen or (device == "python" and entry.name.startswith(("ndarray.", "ufunc."))):
            continue
        seen.add(entry.signature)
        for name, source in calls_with_what_is_lacking(entry):
            with pytest.raises(sf.CompileError, match=f"does not support `{name}`"):
                sf.kernel(function_of(source, ()), device=device)()


def test_the_manual_lists_the_registry():
    assert list_functions.PAGE.read_text(encoding="utf-8") == list_functions.page(), (
        "run tools/list_functions.py"
    )


def test_a_function_with_a_borrowed_name_is_not_an_entry():
    def sum(x):
        return -1

    sum.__module__, sum.__qualname__ = "numpy", "sum"
    assert registry.entry_for(sum) is None
    assert sf.kernel(lambda x: sum(x))(np.ones(3)) == -1
    assert registry.entry_for(np.amin) is registry.entry_for(np.ndarray.min) is registry.methods()["min"]


VECTOR = np.array([0.7, 0.7, 1.7])


@pytest.mark.parametrize("device", ["cpu", "python"])
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda x: np.average(x, weights=[1, 0, 0]), 0.7),
        (lambda x: np.sum(x, dtype=int), 1),
        (lambda x: np.interp(x[0], (0.0, 1.0), (-np.inf, 0.0)), -np.inf),
        (lambda x: np.nansum(np.sqrt(-x), dtype=bool), False),
        (lambda x: np.less(x, 1.5 * x, dtype=bool).all(), True),
        (lambda x: (x.astype(np.float32) / np.sum(x > 1)).itemsize, 8),
        (lambda x: np.arange(0.5, 4, 1.5, dtype=int)[2], 4),
    ],
)
def test_values_at_the_edges(call, expected, device):
    assert sf.kernel(call, device=device)(VECTOR) == expected
