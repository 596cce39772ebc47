import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from runtime.handmade import run_python

import surefold as sf
from surefold.runtime import cache
from surefold.support import installation

KEY = "0" * 32
PROGRAM = """
import sys
import numpy as np
import surefold as sf
from helper import step

SCALE = int(sys.argv[1])

@sf.kernel
def total(x):
    s = 0
    for i in sf.prange(len(x)):
        s += step(x[i]) * SCALE
    return s

try:
    answer = total(np.arange(4))
except ZeroDivisionError as error:
    answer = "helper.py:1" in str(error)
print(answer, sf.stats().compiles, "surefold.driver.pipeline" in sys.modules)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOLD_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def write_program(folder, helper):
    (folder.parent / "helper.py").write_text(f"def step(v): return {helper}\n")
    (folder.parent / "main.py").write_text(PROGRAM)
    return folder.parent / "main.py"


def test_new_processes_hit_until_a_helper_changes(folder):
    def run(helper, scale, seed):
        program = write_program(folder, helper)
        return run_python(program, scale, PYTHONHASHSEED=seed, PYTHONDONTWRITEBYTECODE="1")

    assert run("v + 1000", "1", "1") == "4006 1 True"
    assert run("v + 1000", "3", "2") == "12018 0 False"
    assert run("v + 2000", "1", "2") == "8006 1 True"  # Its bytecode is the same.
    assert run("1 // v", "3", "3") == "True 1 True"
    assert run("1 // v", "3", "4") == "True 0 False"


def test_four_processes_fill_it_at_once(folder):
    program = write_program(folder, "v")
    with ThreadPoolExecutor(4) as threads:
        assert {answer.split()[0] for answer in threads.map(run_python, [program] * 4, "1111")} == {"6"}
    assert not list(folder.rglob("*.tmp"))


def apply(function, x, axis):
    return np.sum(function(x), axis=axis)


def test_entries_are_told_apart_by_all_that_the_compile_used(folder):
    x = np.array([[1.0, 4.0], [9.0, 16.0]])
    calls = [
        (np.sqrt, x, 0),
        (np.sqrt, x, 1),
        (np.negative, x, 1),
        (np.sqrt, x.T, 1),
        (lambda v: v + 1, x, 1),
    ]
    for expected_compiles in (len(calls), 0):
        fresh, before = sf.kernel(apply), sf.stats().compiles
        assert all((fresh(*call) == apply(*call)).all() for call in calls)
        assert sf.stats().compiles - before == expected_compiles


def test_what_has_no_stable_name_is_not_stored(folder):
    def ignore(thing):
        return 1

    before = sf.stats().compiles
    assert [sf.kernel(ignore)(object()) for _ in range(2)] == [1, 1]
    assert sf.stats().compiles - before == 2


@pytest.mark.parametrize("damage", [b"", b"conten", b"contents", b"Content"])
def test_damaged_entries_are_ignored_and_replaced(folder, damage):
    cache.store(KEY, b"content")
    (entry,) = (folder / KEY).iterdir()
    entry.write_bytes(damage)
    assert list(cache.entries(KEY)) == []
    cache.store(KEY, b"content")
    assert list(cache.entries(KEY)) == [b"content"]


@pytest.mark.parametrize("depth", range(3))
@pytest.mark.posix
def test_what_others_can_write_is_not_loaded(folder, depth):
    cache.store(KEY, b"content")
    shared = [folder, folder / KEY, *(folder / KEY).iterdir()][depth]
    shared.chmod(0o777)
    assert list(cache.entries(KEY)) == []


def test_a_directory_that_cannot_be_used_is_harmless(folder):
    folder.write_text("a file in the way")
    assert sf.kernel(lambda v: v + 1)(1) == 2


@pytest.mark.parametrize("error", [PermissionError(13, "read-only"), OSError(28, "full")])
def test_a_failed_write_leaves_nothing(folder, monkeypatch, error):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(os, "replace", fail)
    assert sf.kernel(lambda v: v + 2)(1) == 3
    assert not [path for path in folder.rglob("*") if path.is_file()]


def test_size_is_bounded_and_other_files_are_left(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 250)
    for age in range(5):
        key = str(age) * 32
        cache.store(key, bytes(100))
        for entry in folder.glob(f"{key}/*"):
            os.utime(entry, (100 - age, 100 - age))
    (folder / "notes").write_bytes(bytes(1000))
    cache.trim()
    assert sorted(path.name[0] for path in folder.iterdir()) == ["0", "1", "n"]
    for number in range(2 * cache.MAX_ENTRIES_PER_KEY):
        cache.store(KEY, bytes([number]))
    assert len(list(cache.entries(KEY))) <= cache.MAX_ENTRIES_PER_KEY


def test_another_release_or_a_replaced_file_changes_every_key(monkeypatch):
    environment = cache._environment.__wrapped__
    usual = environment()
    with monkeypatch.context() as patch:
        patch.setattr(sf, "__version__", "0.0.1")
        assert environment() != usual
    monkeypatch.setattr(installation, "IMPORTED_AT", 0)
    assert len({usual, environment(), environment()}) == 3
