"""Helpers for comparing a device with the CPU."""

import contextlib
import os
import random
import struct
from unittest import mock

import numpy as np
from samples import assert_same_bits

import surefold as sf
from surefold.runtime.cuda import launch_shapes, native
from surefold.runtime.cuda.device import Device, open_devices
from surefold.runtime.cuda.protocol import Cost

DEVICE = os.environ.get("SUREFOLD_TEST_DEVICE", "emulator")
_ERRORS = (ArithmeticError, ValueError, IndexError, AssertionError)


def outcome(function, arguments, device):
    """The result and the arguments afterwards, or the exception."""
    copies = tuple(each.copy() if isinstance(each, np.ndarray) else each for each in arguments)
    with sf.options(device=device):
        try:
            result = function(*copies)
        except _ERRORS as error:
            return error
    return result, *(each for each in copies if isinstance(each, np.ndarray))


def assert_as_on_cpu(function, *arguments):
    """Gives the outcome."""
    expected, found = (outcome(function, arguments, device) for device in ("cpu", DEVICE))
    assert isinstance(found, Exception) == isinstance(expected, Exception), (found, expected)
    assert_same_bits(found, expected)
    assert getattr(found, "__notes__", None) == getattr(expected, "__notes__", None)
    return found


def forget_plans():
    for device in open_devices():
        device.station[len(native.Station.NAMES) :] = 0


@contextlib.contextmanager
def any_shape(seed):
    """Each launch takes one of its kernels at random, whatever their estimated costs."""
    rng = random.Random(seed)

    def choose(launch, count, estimates, gpu):
        costs = list(map(Cost._make, struct.iter_unpack("2d", estimates)))
        ways = sorted(launch_shapes.ways(launch, count, costs, gpu), key=lambda way: way[0])
        affordable = [
            shape for _, shape in ways if shape.kernel.form == "thread" or count * shape.threads < 2**16
        ]
        return rng.choice(affordable) if affordable else ways[0][1]

    forget_plans()
    try:
        with mock.patch.object(launch_shapes, "choose", choose):
            yield
    finally:
        forget_plans()


class Traffic:
    """What devices are asked to do while this is open. Native code then reaches them through Python."""

    def __enter__(self):
        self.calls, self._before, call = [], sf.stats(), Device.call

        def recording(device, name, *args):
            self.calls.append((name, *args))
            return call(device, name, *args)

        def noting(device, kernel, is_aligned):
            self.kernels.add(kernel.text)
            return loaded(device, kernel, is_aligned)

        def indirectly(device):
            device.station[0] = 0
            begin(device)

        self.kernels, loaded, begin = set(), Device.loaded, Device.begin
        self._patch = mock.patch.multiple(Device, call=recording, loaded=noting, begin=indirectly)
        self._patch.start()
        forget_plans()
        return self

    def __exit__(self, *_):
        self._patch.stop()
        for device in open_devices():
            device.station[: len(device.driver.entry_points)] = device.driver.entry_points
        after = sf.stats()
        self.copies = after.uploads - self._before.uploads, after.downloads - self._before.downloads

    def bytes_of(self, direction):
        return sum(call[-1] for call in self.calls if call[0] == direction)

    @property
    def launches(self):
        """Blocks, and threads in each."""
        return [call[2:4] for call in self.calls if call[0] == "launch"]
