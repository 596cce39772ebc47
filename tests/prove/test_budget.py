"""The solvers' effort on one kernel is bounded, and running out costs only proofs."""

from unittest import mock

import numpy as np
import pytest

import surefold as sf
from surefold.analysis.arithmetic.elimination import Budget
from surefold.prove import smt
from surefold.prove.symbolic import execution

CONTRADICTION = "(declare-const a Int) (assert (< a 0)) (assert (> a 0))"


def test_queries_spend_the_same_steps_each_time_until_none_are_left():
    first, second = Budget(35_000), Budget(35_000)
    answers = [[smt.decide(CONTRADICTION, budget=budget) for _ in range(6)] for budget in (first, second)]
    assert answers[0] == answers[1] == [False] * 4 + [True] * 2
    assert first.left == second.left < 0


def shifted(x, out):
    for i in sf.prange(len(x)):
        out[i] = x[i + 1]


def test_with_no_budget_a_check_stays_and_has_no_witness():
    x = np.arange(5)
    assert any(each.witness for each in sf.kernel(shifted).explain(x, x.copy()).obligations)
    with mock.patch.multiple(execution, _LINEAR_BUDGET=0, _SMT_BUDGET=0, _WITNESS_BUDGET=0):
        kernel = sf.kernel(lambda x, out: shifted(x, out))
        assert not any(each.witness for each in kernel.explain(x, x.copy()).obligations)
        with pytest.raises(IndexError):
            kernel(x, x.copy())
