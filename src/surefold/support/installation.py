"""Whether Surefold's own files are still the ones that this process imported."""

import os
import time

from surefold.support import IMPORTED_AT


def is_replaced(status: os.stat_result) -> bool:
    """Whether a file has changed since the import, as when the package is upgraded under a notebook."""
    return IMPORTED_AT < status.st_ctime_ns <= time.time_ns()
