"""Whether Surefold's own files are still the ones that this process imported."""

import os
import time

from surefold.support import IMPORTED_AT


def is_replaced(status: os.stat_result) -> bool:
    """Whether a file has changed since the import, as when the package is upgraded under a notebook."""
    now = time.time_ns()
    # On Windows the first is the time of creation, which a replacement may inherit.
    return any(IMPORTED_AT < changed <= now for changed in (status.st_ctime_ns, status.st_mtime_ns))
