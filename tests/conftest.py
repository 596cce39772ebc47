import gc
import importlib.util
import itertools
import os
import signal
import tempfile
import zlib
from collections import defaultdict

import pytest

# Before the import, which reads it: the tests neither use nor fill the user's cache.
_cache = tempfile.TemporaryDirectory(prefix="surefold-tests-")
os.environ["SUREFOLD_CACHE_DIR"] = _cache.name
os.environ["SUREFOLD_VERIFY"] = "1"

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
gc.set_threshold(50_000)  # Compiles make many objects, and the libraries under test make collections slow.

if os.name != "posix":
    collect_ignore = ["fuzz"]  # Its judge forks, and its arrays lie between protected pages.


def pytest_runtest_setup(item):
    if os.name != "posix" and item.get_closest_marker("posix"):
        pytest.skip("needs POSIX")


def pytest_collection_modifyitems(config, items):
    left_out = {i for i in items if i.get_closest_marker("cpu_only") and i.nodeid.startswith("tests/gpu/")}
    left_out |= _not_in_sample([item for item in items if item not in left_out])
    config.hook.pytest_deselected(items=[item for item in items if item in left_out])
    items[:] = [item for item in items if item not in left_out]


def _not_in_sample(items):
    groups, left_out = defaultdict(list), set()
    for item in items:
        if marker := item.get_closest_marker("sampled"):
            if "one_in" not in marker.kwargs:
                raise pytest.UsageError(f"{item.nodeid} needs a rate, as in sampled(one_in=4)")
            groups[id(marker), marker.kwargs["one_in"]].append(item)
    for (_, rate), group in groups.items():
        chosen = [item for item in group if zlib.crc32(item.name.encode()) % rate == 0] or group[:1]
        left_out |= set(group) - set(chosen)
    return set() if os.environ.get("SUREFOLD_TEST_ALL") else left_out


_numbers = itertools.count()


@pytest.fixture
def module_from(tmp_path):
    """Imports text as a file of its own."""

    def load(text):
        path = tmp_path / f"written{next(_numbers)}.py"
        path.write_text(text, encoding="utf-8")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        exec(compile(text, path, "exec"), module.__dict__)
        return module

    return load
