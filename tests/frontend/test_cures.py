"""Following a message's help gives what the refused code was meant to give."""

import decimal
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import surefold as sf

X, M = np.array([3.0, -1.0, 2.5]), np.array([[3.0, 4.0], [1.0, -2.0], [0.0, 6.0]])

# The refused body, words of its help, and the body that follows them.
CURES = [
    ("return np.vectorize(abs)(x)", "sf.map", "return sf.map(abs, x)"),
    ("return sum(np.nditer(m))", "x.flat", "return sum(m.flat)"),
]
# Python refuses these too, so what was meant is given.
MISTAKES = [
    (
        "k = np.arange(3)\n k *= 2.5",
        "a[...] = a + b",
        "k = np.arange(3)\n k[...] = k * 2.5\n return k",
        [0, 2, 5],
    ),
    ("return int(x)", "int(x[0]), or convert all with .astype(int)", "return x.astype(int)", [3, -1, 2]),
    ("return x[0] ^ 2", "**", "return x[0] ** 2", 9),
    ("return x[0] > 1 & x[1] < 2", "parentheses", "return (x[0] > 1) & (x[1] < 2)", True),
    ("return x[len(x) / 2]", "//", "return x[len(x) // 2]", -1),
    ("return max(x, -x)", "np.maximum(a, b)", "return np.maximum(x, -x)", [3, 1, 2.5]),
    ("return np.zeros(2, 1)", "np.zeros((n, m))", "return np.zeros((2, 1))", [[0], [0]]),
]


@pytest.mark.parametrize("case", CURES + MISTAKES, ids=lambda case: case[0])
def test_following_the_help(module_from, case):
    refused, words, cured, *meant = case
    text = f"import numpy as np, surefold as sf\ndef f(x, m):\n {refused}\ndef g(x, m):\n {cured}\n"
    module = module_from(text)
    with pytest.raises(sf.CompileError) as caught:
        sf.kernel(module.f)(X, M)
    assert words in str(caught.value).partition("help: ")[2]
    np.testing.assert_allclose(sf.kernel(module.g)(X, M), meant[0] if meant else module.f(X, M))


def test_a_rank_mismatch_is_not_told_to_cast():
    with pytest.raises(sf.CompileError) as caught:
        sf.kernel(lambda x, m: sum(v for v in (x if x[0] else m)))(X, M)
    assert "astype" not in str(caught.value)


PRICES = [decimal.Decimal("1.25"), decimal.Decimal("2.50")]
total = sf.kernel(lambda x: sum(x[i] for i in range(len(x))))


@pytest.mark.parametrize(
    ("column", "meant"),
    [
        (np.array(PRICES), 3.75),
        (pd.Series(X.astype(np.float16)), 4.5),
    ],
)
def test_the_conversion_in_the_help_suits_the_container(column, meant):
    with pytest.raises(TypeError, match="`x`") as caught:
        total(column)
    cure = re.search(r"(np\.asarray\([^)]*\)|x)(\.\w+\(np\.\w+\))", str(caught.value))
    assert total(eval(cure[0], {"np": np, "x": column})) == meant


def test_a_decimal_column_is_not_told_to_drop_its_cents():
    prices = pa.array(PRICES)
    with pytest.raises(TypeError, match=r"cast it to float64 .* multiply it by 10\*\*scale before"):
        sf.cumsum(prices)
    assert total(prices.cast(pa.float64())) == 3.75
    assert total(pc.multiply(prices, 10**prices.type.scale).cast(pa.int64())) == 375


def test_a_breakpoint_names_the_device_that_can_stop_there(monkeypatch):
    @sf.kernel
    def stops(v):
        breakpoint()
        return v + 1

    with pytest.raises(sf.CompileError, match='device="python"'):
        stops(1)
    stopped = []
    monkeypatch.setattr("sys.breakpointhook", lambda: stopped.append(True))
    with sf.options(device="python"):
        assert stops(1) == 2 and stopped
