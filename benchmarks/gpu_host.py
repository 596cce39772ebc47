"""The host's time for a call on a GPU, with a driver whose calls do nothing: `python -m benchmarks.gpu_host`.

It needs no GPU. The driver's own time, and the GPU's, come on top of these figures.
"""

import contextlib
import itertools
import timeit
from unittest import mock

import numpy as np

import surefold as sf
from surefold.runtime import jit
from surefold.runtime.cuda import device as devices
from surefold.runtime.cuda.driver import Loaded, Properties
from surefold.runtime.cuda.protocol import MOST_THREADS

_COUNT = 2**20
# A download says that no block has failed, and that every output is 1.
_STUBS = """
define i32 @nothing() { ret i32 0 }
define i32 @download(ptr %target, i64 %source, i64 %size) {
start:
  store i64 -1, ptr %target
  br label %test
test:
  %at = phi i64 [8, %start], [%next, %step]
  %more = icmp ult i64 %at, %size
  br i1 %more, label %step, label %done
step:
  %word = getelementptr i8, ptr %target, i64 %at
  store i64 1, ptr %word
  %next = add i64 %at, 8
  br label %test
done:
  ret i32 0
}
"""


class IdleDriver:
    properties = Properties("idle", 2**36, 132, 132 * 2048)

    def __init__(self):
        stubs = jit.load(jit.compile_object(_STUBS, loops=False), ["nothing", "download"], {})
        self.entry_points = 1, *[stubs["nothing"]] * 3, stubs["download"], stubs["nothing"]
        self._addresses = itertools.count(2**50, 2**40)

    def allocate(self, size):
        return next(self._addresses)

    def load(self, text):
        return Loaded(1, MOST_THREADS)

    def is_usable(self, *_):
        return True

    upload = set_bytes = launch = free = wait = close = is_usable


@contextlib.contextmanager
def idle_gpu():
    with (
        mock.patch.object(devices, "_open", {"cuda:0": devices.Device("cuda:0", IdleDriver())}),
        sf.options(device="cuda"),
    ):
        yield


@sf.kernel
def _saxpy(a, x, y):
    for i in sf.prange(len(x)):
        y[i] += a * x[i]


def _twice(v):
    return 2 * v


def calls():
    x, y = (sf.zeros(_COUNT, np.float32) for _ in range(2))
    return {
        "sum": lambda: sf.sum(x),
        "argmax": lambda: sf.argmax(x),
        "fill": lambda: sf.fill(y, 1),
        "a kernel, in place": lambda: _saxpy(2.0, x, y),
        "map, out=": lambda: sf.map(_twice, x, out=y),
        "map": lambda: sf.map(_twice, x),
        "cumsum": lambda: sf.cumsum(x),
    }


def main():
    with idle_gpu():
        for name, call in calls().items():
            call()
            print(f"{name:<22}{min(timeit.repeat(call, number=200, repeat=30)) / 200 * 1e6:6.1f} µs")


if __name__ == "__main__":
    main()
