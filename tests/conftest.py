import os
import tempfile

# Before the import, which reads it: the tests neither use nor fill the user's cache.
_cache = tempfile.TemporaryDirectory(prefix="surefold-tests-")
os.environ["SUREFOLD_CACHE_DIR"] = _cache.name

from surefold import pipeline  # noqa: E402
from surefold.ir.verifier import verify  # noqa: E402

pipeline.observers.append(verify)
