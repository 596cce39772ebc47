"""Compares the contenders' answers, then times each as a bare statement, so that none pays for a wrapper."""

import ctypes
import math
import os
import re
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from benchmarks.results import COPY, DEFAULT, NOT_PEERS, NUMPY, READ, SUREFOLD, Heading

SAMPLE_SECONDS = 0.001
SAMPLES_PER_ROUND = 6  # The first is a single call, which wakes the pool and fills the caches.
ROUND_SECONDS = 0.03  # A round takes no further sample after this.
SLOW_SECONDS = 0.1
HOPELESS = 3  # A slow peer this many times behind the best peer is not timed again.


class Plan(NamedTuple):
    rounds: int
    peers: re.Pattern

    def includes(self, contender):
        return contender in NOT_PEERS or bool(self.peers.search(contender))


class Statement(NamedTuple):
    text: str
    names: dict

    def value(self):
        return eval(self.text, self.names)


def call(function, *arguments):
    names = {f"a{position}": argument for position, argument in enumerate(arguments)}
    return Statement(f"function({', '.join(names)})", {"function": function, **names})


def agree(got, expected, tolerance):
    """Equal, or apart by at most `tolerance` times the length of `expected` as a vector."""
    if isinstance(expected, tuple):
        return all(agree(a, b, tolerance) for a, b in zip(got, expected, strict=True))
    got, expected = np.asarray(got), np.asarray(expected)
    if got.shape != expected.shape or (got.ndim and got.dtype != expected.dtype):
        return False
    if np.array_equal(got, expected):
        return True
    difference = np.subtract(got, expected, dtype=np.result_type(expected, np.float32))
    return bool(tolerance) and _length(difference) <= tolerance * _length(expected)


def _length(array):
    return math.sqrt(np.square(array, dtype=np.result_type(array, np.float32)).sum())


def wait_for_idle_threads():
    """Thread pools spin for a while after their work, which would slow the next contender."""
    pause = 0.005
    for _ in range(100):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 5:
            return


def sample(timer, calls):
    """Seconds per call, and whether the contender's threads took turns instead of running together."""
    process, own = time.process_time(), time.thread_time()
    seconds = timer.timeit(calls)
    own, process = time.thread_time() - own, time.process_time() - process
    return seconds / calls, process - own > 0.1 * seconds and process < 1.1 * seconds


def leave_this_core():
    """After a pause, Linux may wake a worker on its caller's core, and part the two only much later."""
    if sys.platform == "linux" and len(cores := os.sched_getaffinity(0)) > 1:
        os.sched_setaffinity(0, cores - {ctypes.CDLL(None).sched_getcpu()})
        os.sched_setaffinity(0, cores)


def best_of_round(timer, best):
    """The least seconds per call, over samples of about a millisecond each."""
    wait_for_idle_threads()
    deadline = time.perf_counter() + ROUND_SECONDS
    calls = 1
    for _ in range(SAMPLES_PER_ROUND):
        seconds, took_turns = sample(timer, calls)
        best = min(best, seconds)
        if time.perf_counter() > deadline:
            break
        if took_turns:
            leave_this_core()
        calls = math.ceil(SAMPLE_SECONDS / seconds)
    return best


def timed(statements, rounds):
    """The contenders take turns, so that all meet the same disturbances."""
    timers = {name: timeit.Timer(text, globals=names) for name, (text, names) in statements.items()}
    seconds = dict.fromkeys(timers, math.inf)
    for finished in range(rounds):
        best_peer = min((s for name, s in seconds.items() if name not in NOT_PEERS), default=0)
        for name, timer in timers.items():
            if (
                name in (SUREFOLD, DEFAULT)
                or not finished
                or seconds[name] < max(SLOW_SECONDS, HOPELESS * best_peer)
            ):
                seconds[name] = min(seconds[name], best_of_round(timer, seconds[name]))
    return seconds


@dataclass(kw_only=True)
class Contest(Heading):
    """A row whose contenders compute one answer in this process."""

    contenders: dict[str, Callable[[], Statement]]  # Made on demand, since they load libraries and data.
    reference: str = NUMPY  # The one whose answer is taken to be right.
    tolerance: float = 0
    as_numpy: Callable = field(default=lambda answer: answer)
    bytes_moved: int = 0

    def run(self, plan):
        result = self.result(bytes_moved=self.bytes_moved)
        expected = self.contenders[self.reference]().value()
        expected = expected if self.reference == NUMPY else self.as_numpy(expected)
        statements = {}
        for name in filter(plan.includes, self.contenders):
            try:
                statements[name] = self._checked(name, expected)
            except Exception as error:  # One broken row should not cost the whole run.
                problem = f"{type(error).__name__}: {error}"
                if name in (SUREFOLD, DEFAULT):
                    result.failure = problem
                else:
                    result.notes.append(f"{name} is left out. {problem.splitlines()[0]}")
        del expected
        result.seconds = timed(statements, plan.rounds)
        return result

    def _checked(self, name, expected):
        statement = self.contenders[name]()
        if name in (READ, COPY):
            statement.value()
        elif name != self.reference and not agree(self.as_numpy(statement.value()), expected, self.tolerance):
            raise ValueError(f"the answer differs from {self.reference}'s")
        return statement
