"""`numba.config`: the settings that libraries read. Only `DISABLE_JIT` changes what Surefold does."""

import os
import sys

from surefold.support.system import usable_cores

DISABLE_JIT = int(os.environ.get("NUMBA_DISABLE_JIT") or 0)
NUMBA_DEFAULT_NUM_THREADS = usable_cores()
NUMBA_NUM_THREADS = int(os.environ.get("NUMBA_NUM_THREADS") or NUMBA_DEFAULT_NUM_THREADS)
THREADING_LAYER = "default"
THREADING_LAYER_PRIORITY = ["tbb", "omp", "workqueue"]
CACHE_DIR = ""
BOUNDSCHECK = 1
MACHINE_BITS = 64
IS_32BITS = False
CPU_NAME = CPU_FEATURES = None  # Code is for the processor that runs it.
DEBUG = DEVELOPER_MODE = DISABLE_PERFORMANCE_WARNINGS = ENABLE_CUDASIM = DISABLE_CUDA = 0
IS_WIN32 = USING_SVML = False
IS_OSX = sys.platform == "darwin"
OPT = 3
PYVERSION = sys.version_info[:2]


def reload_config() -> None:
    """The environment is read once."""
