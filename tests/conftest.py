import gc
import os
import tempfile
import zlib

# Before the import, which reads it: the tests neither use nor fill the user's cache.
_cache = tempfile.TemporaryDirectory(prefix="surefold-tests-")
os.environ["SUREFOLD_CACHE_DIR"] = _cache.name
os.environ["SUREFOLD_VERIFY"] = "1"

gc.set_threshold(50_000)  # Compiles make many objects, and the libraries under test make collections slow.


def pytest_collection_modifyitems(config, items):
    def is_left_out(item):
        if item.get_closest_marker("cpu_only") and item.nodeid.startswith("tests/gpu/"):
            return True
        sampled = None if os.environ.get("SUREFOLD_TEST_ALL") else item.get_closest_marker("sampled")
        return sampled and (not sampled.kwargs or zlib.crc32(item.name.encode()) % sampled.kwargs["one_in"])

    config.hook.pytest_deselected(items=[item for item in items if is_left_out(item)])
    items[:] = [item for item in items if not is_left_out(item)]
