"""`kernel.explain`, `surefold check` and `surefold info`."""

import numpy as np
import pytest

import surefold as sf
from surefold.cli import main


@sf.kernel
def mixed(x, where, out, n):
    assert len(out) == len(x)  # <b>not bold</b>
    for i in sf.prange(len(x)):
        out[i] = x[i] * 2
    for k in range(len(where)):
        out[0] = x[where[k]] // n
    for j in range(2):
        out[j] += 1


FIRST = mixed.py_func.__code__.co_firstlineno


def test_a_report_lists_obligations_and_loops():
    x = np.ones(9, np.int32)
    report = mixed.explain(x, np.arange(3), out=x.copy(), n=2)
    assert {(o.kind, o.line - FIRST, o.verdict) for o in report.obligations} >= {
        ("assert", 2, "checked"),
        ("race", 3, "proved"),
        ("bounds", 4, "proved"),
        ("overflow", 4, "checked"),
        ("bounds", 6, "checked"),
        ("division", 6, "refuted"),
        ("bounds", 8, "refuted"),
    }
    loops = [(loop.line - FIRST, loop.parallel, loop.lanes > 1) for loop in report.loops]
    assert loops == [(3, True, True), (5, False, False), (7, False, False)]
    assert all(loop.reason for loop in report.loops)
    assert "out[i] = x[i] * 2" in str(report) and "run-time check: " in str(report)
    assert "refuted" not in str(report) and "n = 0" not in str(report)
    assert "division refuted" in str(report.witnesses()) and "n = 0" in str(report.witnesses())
    assert "&lt;b&gt;not bold" in report._repr_html_() and "<b>" not in report._repr_html_()
    assert x.tolist() == [1] * 9


def test_a_report_shows_a_race_instead_of_raising_it():
    @sf.kernel
    def running(x):
        for i in sf.prange(1, len(x)):
            x[i] += x[i - 1]

    report = running.explain(np.ones(4))
    (race,) = (o for o in report.obligations if o.kind == "race")
    assert race.verdict == "refuted" and "iteration 1 writes x[1]" in race.witness
    assert not report.loops[0].parallel
    assert "RaceError" in str(report).splitlines()[1] and race.witness in str(report)


def test_a_strict_kernels_report_shows_why_it_would_be_refused():
    shown = str(sf.kernel(lambda x: x[3], strict=True).explain(np.ones(9)))
    assert "ProofError" in shown.splitlines()[1] and "bounds refuted: len(x) = " in shown


SOURCE = """
from __future__ import annotations
from typing import Annotated
import numpy as np
from numpy.typing import NDArray
import surefold as sf
from .sizes import HALO

Line = Annotated[NDArray[np.float32], sf.Shape("n")]

@sf.kernel
def difference(x: Line, out: Line, scale: float, *, bias=0.0):
    for i in sf.prange(len(x) - {shortfall}):
        out[i] = (x[i + 1] - x[i]) * scale + bias + HALO

@sf.kernel
def trace(a: NDArray[np.int32]):
    return sum(a[i, i] for i in range(min(a.shape[0], a.shape[1])))

@sf.kernel
def bare(x):
    return x[0]
"""


@pytest.mark.parametrize(("shortfall", "status"), [(1, 0), (0, 1)])
def test_check_proves_annotated_kernels_without_calling_them(
    tmp_path, capsys, monkeypatch, shortfall, status
):
    monkeypatch.syspath_prepend(tmp_path)
    package = tmp_path / f"checked_package{shortfall}"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "sizes.py").write_text("HALO = 2\n")
    (package / "setup.py").write_text("raise SystemExit('unrelated, so never imported')\n")
    (package / "kernels.py").write_text(SOURCE.format(shortfall=shortfall))
    assert main(["check", str(tmp_path)]) == status
    output = capsys.readouterr().out
    assert f"{2 - status} proved, {status} failed, 1 skipped" in output and "annotate `x`" in output
    assert ("witness: len(x) = 2" in output) == bool(status)


def test_check_reports_files_that_it_cannot_use(tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "broken.py").write_text("def (")
    assert main(["check", str(tmp_path / "broken.py")]) == 1
    assert "SyntaxError" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="2"):
        main(["check", str(tmp_path / "missing.py")])
    assert "no such file" in capsys.readouterr().err


def test_info_describes_the_machine(capsys):
    with sf.options(workers=7):
        assert main(["info"]) == 0
    rows = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert "7 workers" in rows["cores"] and "bits" in rows["vectors"] and "cpu" in rows["devices"]
    assert "surefold-tests-" in rows["cache"]
