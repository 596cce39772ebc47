"""The benchmark's programs give NumPy's answers, and its harness compares, times and reports."""

import json
import re

import numpy as np
import pytest

from benchmarks import functions, nests, primitives, programs, report
from benchmarks.measure import Contest, Plan, agree, call
from benchmarks.results import JAX, NUMBA, NUMPY, SUREFOLD, Result

SMALL_ROWS = [row for row in programs.rows() + nests.rows() if row.size == "small"]
SMALL_ROWS += [row for row in primitives.rows() if row.size == "tiny" and row.dtype == "int32"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row", SMALL_ROWS, ids=lambda row: row.name)
def test_surefold_agrees_with_numpy(row):
    assert agree(row.contenders[SUREFOLD]().value(), row.contenders[NUMPY]().value(), row.tolerance)


def test_answers_must_match_in_value_shape_and_dtype():
    x = np.arange(1.0, 5.0)
    assert agree((x + 1e-12, 3), (x, 3), 1e-9)
    for wrong in (x + 1e-6, x[:3], x.astype(np.float32), x * np.nan):
        assert not agree(wrong, x, 1e-9)
    assert not agree(2**60 + 1, 2**60, 0)


def test_a_wrong_answer_is_reported_and_not_timed():
    answers = {SUREFOLD: -2, NUMPY: -1, NUMBA: -3, JAX: 1}
    contenders = {name: lambda value=value: call(abs, value) for name, value in answers.items()}
    row = Contest(suite="programs", name="abs", dtype="int64", size="tiny", contenders=contenders)
    result = row.run(Plan(rounds=1, peers=re.compile("")))
    assert set(result.seconds) == {NUMPY, JAX}
    assert "differs" in result.failure and "Numba is left out" in result.notes[0]


def test_the_mean_is_against_each_rows_fastest_peer():
    def result(ours, numpy, numba, in_mean=True):
        seconds = {SUREFOLD: ours, NUMPY: numpy, NUMBA: numba}
        return Result(
            suite="programs", name="p", dtype="int64", size="tiny", seconds=seconds, in_mean=in_mean
        )

    results = [result(1e-3, 8e-3, 1), result(2e-6, 1, 1e-6), result(1, 99, 99, in_mean=False)]
    assert json.loads(report.as_json(results))["geometric_means"] == {"programs": pytest.approx(2)}
    text = report.markdown(results)
    assert "**2.00×** over 2 rows" in text and "| 1 ms | *8 ms* | 1 s | 8.00× |" in text


def test_a_function_is_timed_in_each_layout_that_changes_its_operands():
    rows = list(functions.measured(["shapes", "creation"], "^(flipud|promote_types)$"))
    assert [(row.source, row.layout) for row in rows if row.size == "large"] == [
        *(("np.flipud(mat)", layout) for layout in functions.LAYOUTS),
        *(("np.promote_types(vec.dtype, np.float32).itemsize", layout) for layout in ("C", "strided")),
    ]
    assert "over 10 rows" in functions.markdown(rows)
