"""`sf.stream`: an ordered pipeline over any iterable, in bounded memory."""

import math
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Generic, Self, TypeVar

from surefold.errors import Interrupted
from surefold.settings import positive
from surefold.workflow import threads
from surefold.workflow.arguments import function_name
from surefold.workflow.stages import BatchStage, CallStage, Stage, StageStats

T = TypeVar("T")
U = TypeVar("U")
OnError = Callable[[T, Exception], object]

# A source may be waiting for input that never comes, so closing waits only this long for it.
_SOURCE_PATIENCE_SECONDS = 1.0


def stream(items: Iterable[T]) -> "Stream[T]":
    """A pipeline over `items`. Nothing is read until it is iterated."""
    if not isinstance(items, Iterable) and not hasattr(items, "__getitem__"):
        raise TypeError(f"a stream needs an iterable, not {items!r}")
    return Stream(items, ())


class Stream(Generic[T]):
    """A description of a pipeline. Each method returns a longer one, and each iteration runs it afresh."""

    def __init__(self, items: Iterable[Any], makers: tuple[Callable[[], Stage], ...]) -> None:
        self._items, self._makers = items, makers
        self._latest: list[Stage] = []

    def map(
        self,
        fn: Callable[[T], U],
        workers: int = 1,
        *,
        buffer: int | None = None,
        on_error: OnError[T] | None = None,
    ) -> "Stream[U]":
        """`fn(item)` for each item, on `workers` threads, at most `buffer` items ahead of the next stage.

        With `on_error`, a failed item is left out, and `on_error(item, exception)` is called in its turn.
        """
        return self._calling("map", fn, workers, buffer, on_error)

    def filter(
        self,
        fn: Callable[[T], object],
        workers: int = 1,
        *,
        buffer: int | None = None,
        on_error: OnError[T] | None = None,
    ) -> "Stream[T]":
        """The items for which `fn(item)` is true."""
        return self._calling("filter", fn, workers, buffer, on_error)

    def batch(self, n: int) -> "Stream[list[T]]":
        """Lists of `n` items. The last may be shorter."""
        return Stream(self._items, (*self._makers, partial(BatchStage, positive("n", n))))

    def _calling(
        self,
        kind: str,
        fn: Callable[[T], object],
        workers: int,
        buffer: int | None,
        on_error: OnError[T] | None,
    ) -> "Stream[Any]":
        if on_error is not None and not callable(on_error):
            raise TypeError(f"on_error must be a function of an item and its exception, not {on_error!r}")
        name = f"{kind}({function_name(fn)})"
        buffer = None if buffer is None else positive("buffer", buffer)
        maker = partial(CallStage, name, fn, kind == "filter", positive("workers", workers), buffer, on_error)
        return Stream(self._items, (*self._makers, maker))

    def stats(self) -> list[StageStats]:
        """Each stage's counts and times, for the latest iteration."""
        return [stage.stats() for stage in self._latest or [make() for make in self._makers]]

    def __repr__(self) -> str:
        return f"<Stream: {' -> '.join([type(self._items).__name__, *(each.name for each in self.stats())])}>"

    def __iter__(self) -> "StreamIterator[T]":
        self._latest = stages = [make() for make in self._makers]
        return StreamIterator(self._items, stages)


class _Pipeline:
    """The running stages. Their threads never refer to the iterator, so dropping that can close it."""

    def __init__(self, items: Iterable[Any], stages: list[Stage]) -> None:
        self.stages = stages
        self.scope = threads.Scope()
        self.interrupted = False
        self.source = self.scope.context.copy().run(iter, items)
        self.output: Iterator[Any] = self.source
        for stage in stages:
            self.output = stage.connect(self.output, self.scope)

    def start(self) -> None:
        self.scope.open(self._interrupt)
        for stage in self.stages:
            for job in stage.jobs:
                job.start()

    def _interrupt(self) -> None:
        self.interrupted = True
        self._stop()

    def _stop(self) -> None:
        self.scope.stop()
        for stage in self.stages:
            stage.wake()

    def close(self, patience: float, exhausted: bool) -> None:
        if not exhausted:  # Otherwise the workers are leaving, and runs that they submitted should go on.
            self._stop()
        self.scope.close()
        for stage in self.stages:
            stage.wait_until_stopped(patience, min(patience, _SOURCE_PATIENCE_SECONDS))
        if isinstance(self.source, Generator | StreamIterator):
            with suppress(ValueError):  # A generator that is still running is closed when it is collected.
                self.source.close()


class StreamIterator(Generic[T]):
    """A running stream. It closes at its end, on an error, when dropped, or as a context manager."""

    _closed = True  # Until there is something to close.

    def __init__(self, items: Iterable[Any], stages: list[Stage]) -> None:
        self._pipeline = _Pipeline(items, stages)
        self._started = self._closed = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        if self._closed:
            raise StopIteration
        pipeline = self._pipeline
        pipeline.scope.require_same_process()
        try:
            if not self._started:
                self._started = True
                pipeline.start()
            item: T = next(pipeline.output)
        except BaseException as ending:
            self._close(_patience_after(ending), exhausted=isinstance(ending, StopIteration))
            if pipeline.interrupted:  # Ending quietly would pass a part of the stream off as all of it.
                raise Interrupted("the workflow or stream that started this one was stopped") from None
            raise
        return item

    def stats(self) -> list[StageStats]:
        return [stage.stats() for stage in self._pipeline.stages]

    def close(self) -> None:
        """Stop every stage, interrupting kernels, and wait for the calls in progress to return."""
        self._close(math.inf)

    def _close(self, patience: float, exhausted: bool = False) -> None:
        if not self._closed and not self._pipeline.scope.forked:
            self._closed = True
            self._pipeline.close(patience, exhausted)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close(_patience_after(error))

    def __del__(self) -> None:
        # A finalizer must not wait for ever, nor at all on exit, when the threads are frozen.
        if not sys.is_finalizing():
            self._close(_SOURCE_PATIENCE_SECONDS)


def _patience_after(error: BaseException | None) -> float:
    return threads.GRACE_SECONDS if isinstance(error, KeyboardInterrupt) else math.inf
