"""Plain data and small services that every other package may use."""

import time

IMPORTED_AT = time.time_ns()
