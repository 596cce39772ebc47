"""The running stages of a stream. Each is an iterator over the one before it."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

from surefold.workflow import pool, threads
from surefold.workflow.calls import note_arguments

# A thread switch costs more than a quick item, so a stage whose items leave quickly works further ahead.
_QUICK_ITEM_SECONDS = 100e-6
_WIDEST_WINDOW = 128

_DROPPED, _END = object(), object()


class StageStats(NamedTuple):
    """Times are in seconds, summed over the stage's workers."""

    name: str
    workers: int
    items_in: int
    items_out: int
    busy: float  # In the stage's function.
    starved: float  # Waiting for the stage before, or for the source.
    blocked: float  # Waiting for the stage after to make room.


class _Failure(NamedTuple):
    error: BaseException


class _Skipped(NamedTuple):
    item: Any
    error: Exception


@dataclass(slots=True)
class _Tally:
    """One worker's share of the statistics, so that no two threads add to the same number."""

    items_out: int = 0
    busy: float = 0.0
    starved: float = 0.0
    blocked: float = 0.0


class Stage:
    """A stage without threads of its own."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.jobs: list[pool.Job] = []
        self._taken = 0
        self._tallies: list[_Tally] = []

    def connect(self, upstream: Iterator[Any], scope: threads.Scope) -> Iterator[Any]:
        raise NotImplementedError

    def wake(self) -> None:
        """Have sleeping threads notice that the scope has stopped."""

    def wait_until_stopped(self, patience: float, source_patience: float) -> None:
        """Wait for the stage's function to return, and for a worker that is waiting for its input."""

    def stats(self) -> StageStats:
        tallies = self._tallies
        return StageStats(
            self.name,
            len(self.jobs),
            self._taken,
            sum(tally.items_out for tally in tallies),
            sum(tally.busy for tally in tallies),
            sum(tally.starved for tally in tallies),
            sum(tally.blocked for tally in tallies),
        )


class BatchStage(Stage):
    def __init__(self, size: int) -> None:
        super().__init__(f"batch({size})")
        self._size = size
        self._tallies.append(_Tally())

    def connect(self, upstream: Iterator[Any], scope: threads.Scope) -> Iterator[list[Any]]:
        batch: list[Any] = []
        while True:
            try:
                batch.append(next(upstream))
            except BaseException as ending:
                # The items before an error still come out before it.
                if batch and isinstance(ending, Exception) and not scope.stopped:
                    yield self._emit(batch)
                if isinstance(ending, StopIteration):
                    return
                raise
            self._taken += 1
            if len(batch) == self._size:
                yield self._emit(batch)

    def _emit(self, batch: list[Any]) -> list[Any]:
        self._tallies[0].items_out += 1
        full = batch.copy()
        batch.clear()
        return full


class CallStage(Stage):
    """A map or a filter. Workers take turns to draw numbered items, and results leave by number.

    At most `_window` items are drawn and not yet passed on, which is the back-pressure.
    """

    def __init__(
        self,
        name: str,
        function: Callable[[Any], Any],
        filters: bool,
        workers: int,
        buffer: int | None,
        on_error: Callable[[Any, Exception], object] | None,
    ) -> None:
        super().__init__(name)
        self._function, self._filters, self._workers = function, filters, workers
        self._on_error = on_error
        self._window = self._narrowest = buffer or 2 * workers
        self._widest = buffer or max(2 * workers, _WIDEST_WINDOW)
        self._results: dict[int, Any] = {}
        self._passed_on = 0
        self._ended = False  # The input has run out, or an item has failed: draw no more.
        self._intake = threading.Lock()
        self._drawing: threading.Thread | None = None
        self._working: set[threading.Thread] = set()
        self._intake_free, self._room, self._result_ready, self._retired = (threads.Bell() for _ in range(4))

    def connect(self, upstream: Iterator[Any], scope: threads.Scope) -> Iterator[Any]:
        self._scope = scope
        for _ in range(self._workers):
            self.jobs.append(pool.Job("stream", lambda: scope.context.copy().run(self._work, upstream)))
        return self._output()

    def wake(self) -> None:
        for bell in (self._intake_free, self._room, self._result_ready):
            bell.ring()

    def wait_until_stopped(self, patience: float, source_patience: float) -> None:
        me = threading.current_thread()
        self._retired.wait(lambda: not self._working - {me, self._drawing}, patience)
        self._retired.wait(lambda: not self._working - {me}, source_patience)
        pool.join(job for job in self.jobs if job.thread not in self._working)
        self._results.clear()

    def _work(self, upstream: Iterator[Any]) -> None:
        me, tally = threading.current_thread(), _Tally()
        self._tallies.append(tally)
        self._working.add(me)
        threads.set_busy(True)
        try:
            while self._process_one(upstream, me, tally):
                pass
        finally:
            threads.set_busy(False)
            self._ended = True
            self.wake()
            self._working.remove(me)
            self._retired.ring()

    def _process_one(self, upstream: Iterator[Any], me: threading.Thread, tally: _Tally) -> bool:
        scope, intake = self._scope, self._intake
        start = perf_counter()
        while not intake.acquire(False):
            # Whoever has the intake is waiting for room or for input, and so this worker is too.
            full = not self._has_room()
            self._intake_free.wait(lambda: self._ended or scope.stopped or not intake.locked())
            if self._ended or scope.stopped:
                return False
            if full:
                start = self._note_blocked(tally, start)
        try:
            number = self._taken
            if number - self._passed_on >= self._window:
                self._room.wait(lambda: self._ended or scope.stopped or self._has_room())
                start = self._note_blocked(tally, start)
            if self._ended or scope.stopped:
                return False
            self._drawing = me
            try:
                item = next(upstream)
            except BaseException as ending:
                self._ended = True
                self._results[number] = _END if isinstance(ending, StopIteration) else _Failure(ending)
                return False
            finally:
                self._drawing = None
            self._taken = number + 1
        finally:
            intake.release()
        if self._intake_free.sleepers:
            self._intake_free.ring_one()
        if self._scope.stopped:
            return False

        drawn = perf_counter()
        tally.starved += drawn - start
        try:
            result = self._function(item)
            if self._filters:
                result = item if result else _DROPPED
        except BaseException as error:
            threads.annotate(error, f"in stream stage {self.name}, on its item {number}")
            note_arguments(error, self._function, (item,))
            if self._on_error is None or not isinstance(error, Exception) or scope.stopped:
                self._ended = True
                self._results[number] = _Failure(error)
                return False
            result = _Skipped(item, error)
        else:
            tally.items_out += result is not _DROPPED
        finally:
            tally.busy += perf_counter() - drawn
        self._results[number] = result
        if self._result_ready.sleepers:
            self._result_ready.ring()
        return True

    def _has_room(self) -> bool:
        return self._taken - self._passed_on < self._window

    @staticmethod
    def _note_blocked(tally: _Tally, since: float) -> float:
        now = perf_counter()
        tally.blocked += now - since
        return now

    def _output(self) -> Iterator[Any]:
        results, scope, room = self._results, self._scope, self._room
        while True:
            start, count = perf_counter(), self._window
            for number in range(self._passed_on, self._passed_on + count):
                if number not in results:
                    self._result_ready.wait(lambda: self._passed_on in results or scope.stopped)
                result = results.pop(number, _END)
                if result is _END or scope.stopped:
                    return
                if type(result) is _Failure:
                    raise result.error
                self._passed_on = number + 1
                if room.sleepers:
                    room.ring()
                if type(result) is _Skipped:
                    assert self._on_error is not None
                    self._on_error(*result)
                elif result is not _DROPPED:
                    yield result
            quick = perf_counter() - start < count * _QUICK_ITEM_SECONDS
            self._window = min(2 * count, self._widest) if quick else self._narrowest
            room.ring()
