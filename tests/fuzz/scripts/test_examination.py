"""Each of the judge's rules is seen to fail, when the kernel is given other code than the function."""

from types import SimpleNamespace

import pytest

import surefold as sf
from fuzz.judge import Hearing
from fuzz.scripts import examination, props
from fuzz.scripts.cases import Case
from fuzz.scripts.drafts import Input, Statement
from fuzz.trees import tree


@pytest.fixture
def verdict(tmp_path, monkeypatch):
    def judge(text, kernel):
        inputs = [Input("a", tree("input", "data(call, (2, 3), 'float64')"))]
        body, results = (
            tree("block", "", Statement("statement", text)),
            tree("items", "", tree("result", "r")),
        )
        monkeypatch.setattr(examination, "Variant", lambda *_: SimpleNamespace(builtin=lambda: kernel))
        hearing = Hearing(tmp_path / "generated_0.py")
        finding = hearing.verdict(examination.examine, Case(0, inputs, body, results, [0, 1]), ["scalar"])
        return finding.signature.partition(":")[0] if finding else hearing.tally

    return judge


@pytest.mark.parametrize(
    ("text", "kernel", "signature"),
    [
        ("r = a + 1", lambda a: (a + 1.000001,), "the values"),
        ("r = a + 1", lambda a: ((a + 1).astype("float32"),), "the dtype"),
        ("r = a.sum()", lambda a: (a.sum(keepdims=True),), "the shape"),
        ("r = Point(*a.shape)", lambda a: ((2, 3),), "the type"),
        ("r = a.T", lambda a: (a.T.copy(),), "a copy for a view"),
        ("r = a.flatten()", lambda a: (a.ravel(),), "a view for a copy"),
        ("r = a.fill(1) or 0", lambda a: (0,), "writes to an argument"),
        ("r = a[2]", lambda a: (a[1],), "no error for IndexError"),
        ("r = a[2]", lambda a: (a.reshape(7),), "ValueError for IndexError"),
        ("r = a[1]", lambda a: (a[2],), "IndexError for no error"),
        (
            "r = a + 0",
            lambda a: (props.data(0, (2, 3), "float64"),),
            "the values",
        ),  # Only on the second call.
    ],
)
def test_a_planted_fault_is_found(text, kernel, signature, verdict):
    assert verdict(text, kernel) == signature


def test_a_refusal_is_counted_and_is_no_finding(verdict):
    def refusing(a):
        raise sf.CompileError("not today")

    assert verdict("r = a.T", refusing) == {"refused": 1, "refused: not today": 1}
    assert verdict("r = a.T", lambda a: (a.T,))["shared"] == 2
