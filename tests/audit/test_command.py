"""`surefold audit`, on whole programs."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from surefold.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples/audit/survey.py"
MENDS = {
    "count, np.int32": "count, np.int64",
    "range(len(ordered))": "range(len(ordered) - 1)",
    "in prange(len(regions))": "in range(len(regions))",
}


@pytest.fixture
def audit(tmp_path, monkeypatch, capfd):
    def run(text, *command):
        (tmp_path / "program.py").write_text(text)
        status = main(["audit", "--json", "report.json", *(command or ["program.py"])])
        return status, json.loads((tmp_path / "report.json").read_text()), capfd.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_OPT", "0")  # Numba compiles sooner.
    return run


def test_the_planted_faults_are_found(audit):
    source = EXAMPLE.read_text()
    status, report, printed = audit(source)
    found = {each["kind"]: source.splitlines()[each["line"] - 1].strip() for each in report["faults"]}
    assert status == 1 and found == {
        "overflow": "totals[regions[i]] += incomes[i]",
        "out of bounds": "gap = max(gap, ordered[i + 1] - ordered[i])",
        "race": "sizes[regions[i]] += 1",
    }
    assert "ordered[200000] is outside 0..199999" in printed.err and "writes sizes[" in printed.err
    assert printed.err.index("Faults (3)") < printed.err.index("speed-up")
    pasted = tomllib.loads(printed.err[printed.err.index("[tool.surefold]") :])
    assert pasted["tool"]["surefold"]["wrapping"] == report["wrapping"] == ["__main__.region_totals"]


def test_nothing_is_found_once_they_are_mended(audit):
    source = EXAMPLE.read_text()
    for old, new in MENDS.items():
        source = source.replace(old, new)
    status, report, printed = audit(source, "-m", "program")
    assert status == 0 and [each["status"] for each in report["functions"].values()] == ["agrees"] * 4
    assert "No fault found" in printed.err and "wrapping" not in printed.err


NOISY = """
import os, random, sys
os.environ["NUMBA_NUM_THREADS"] = "1"
import numba

@numba.njit
def mixed(h):
    random.seed(h)
    print("mixing")
    return h * 6364136223846793005 + 1

@numba.njit
def drawn():
    return random.random()

print(sys.argv[1:], numba.config.NUMBA_NUM_THREADS, mixed(7), drawn(), drawn(), flush=True)
os._exit(3)
"""


def test_the_program_behaves_as_it_does_alone(audit, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.surefold]\nwrapping = ["*.mixed"]\n')
    status, report, printed = audit(NOISY, "program.py", "--json", "-m")
    alone = subprocess.run([sys.executable, "program.py", "--json", "-m"], capture_output=True, text=True)
    assert (status, printed.out) == (3, alone.stdout) and "mixing" in alone.stdout
    assert [each["status"] for each in report["functions"].values()] == ["agrees"] * 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "name a script"), (["absent.py"], "no such file"), (["--json", "absent/r.json", "x"], "a folder")],
)
def test_bad_arguments_are_named(arguments, cause, capsys):
    with pytest.raises(SystemExit):
        main(["audit", *arguments])
    assert cause in capsys.readouterr().err
