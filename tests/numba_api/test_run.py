import subprocess
import sys

import pytest

from surefold import cli, numba

PROGRAM = """
import multiprocessing, sys
import numba
from numba.core.imputils import lower_builtin

@numba.njit
def mix(v):
    return v * 2**62

@numba.njit
def count(v):
    return v * 2**62

def work(v):
    try:
        count(v)
    except OverflowError:
        return numba.__name__, mix(v)

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*pool.apply(work, [5]), *sys.argv[1:])
    sys.exit(3)
"""


def run(folder, *arguments):
    command = [sys.executable, "-m", "surefold", "run", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def test_a_script_and_its_workers_run_with_the_projects_wrapping(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.surefold]\nwrapping = ["*.mix"]')
    (tmp_path / "main.py").write_text(PROGRAM)
    done = run(tmp_path, "main.py", "-m", "--help")
    assert (done.returncode, done.stdout.split()) == (3, ["surefold.numba", str(2**62), "-m", "--help"]), (
        done.stderr
    )


def test_a_real_librarys_own_tests_pass(tmp_path):
    tests = "sparse.numba_backend.tests.test_compressed_convert"
    done = run(tmp_path, "-m", "pytest", "-q", "--pyargs", tests)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr


def test_mistakes_are_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        cli.main(["run", "absent.py"])
    assert "no such file: absent.py" in capsys.readouterr().err
    (tmp_path / "pyproject.toml").write_text('[tool.surefold]\nwrapping = "all"')
    with pytest.raises(SystemExit, match="wrapping must be a list"):
        cli.main(["run", "-m", "this"])


def test_installing_after_numba_is_imported_is_an_error():
    pytest.importorskip("numba")
    with pytest.raises(RuntimeError, match="Numba is imported already"):
        numba.install()
