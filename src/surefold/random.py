"""Random numbers that are pure functions of a seed and counters, inside kernels and out.

Give each draw its own counters, such as `uniform(seed, path, step)`: the result is then the same in any
order, on any number of workers and on any device.
"""

from surefold.driver.calls.dispatch import primitive
from surefold.library.numbers import random

__all__ = ["integers", "normal", "uniform"]

uniform = primitive(random.uniform)
normal = primitive(random.normal)
integers = primitive(random.integers)
