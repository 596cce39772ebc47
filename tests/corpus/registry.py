from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import surefold as sf

REGISTERED = []


@dataclass(frozen=True)
class Program:
    kernel: Callable
    make: Callable  # Of a random generator: the arguments.
    indirect: tuple = ()  # Text of the lines whose indices come from data, and so stay checked.
    tolerance: float = 0.0  # Against the "python" device, for elementary functions and float scatter-adds.
    on_gpu: bool = True

    @property
    def name(self):
        return self.kernel.py_func.__name__

    def arguments(self):
        """The same values each time, in new arrays."""
        return self.make(np.random.default_rng(2718))

    def outcome(self, **options):
        """The result and the arguments after a call, as one flat list."""
        arguments = self.arguments()
        with sf.options(**options):
            result = self.kernel(*arguments)
        return list(_flat((result, arguments)))


def _flat(value):
    if isinstance(value, tuple):
        for item in value:
            yield from _flat(item)
    elif not callable(value):
        yield value


def program(make, **details):
    def register(function):
        kernel = sf.kernel(function)
        REGISTERED.append(Program(kernel, make, **details))
        return kernel

    return register


def assert_same(found, expected, tolerance=0.0):
    """Two outcomes have the same types and, with no tolerance, the same bits."""
    for ours, theirs in zip(found, expected, strict=True):
        assert type(ours) is type(theirs)
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        if tolerance and ours.dtype.kind in "fc":
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
            continue
        np.testing.assert_array_equal(ours, theirs, strict=True)
        if ours.dtype.kind == "f":
            assert np.array_equal(np.signbit(ours[ours == 0]), np.signbit(theirs[theirs == 0]))
