"""`numba.config`: the settings that libraries read. Only `DISABLE_JIT` changes what Surefold does."""

import os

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
