"""The iterators of Python and `itertools` that are plainest as generators."""

from typing import Any


def each(values: Any) -> Any:
    for value in values:  # noqa: UP028 (this is what `yield from` means)
        yield value


def chained(iterables: Any) -> Any:
    for values in iterables:
        yield from values


def sliced(values: Any, start: Any, stop: Any, step: Any) -> Any:
    if stop is not None and start == stop == 0:
        return
    position = 0  # `enumerate` could not take a recursive generator.
    for value in values:
        if position >= start and (stop is None or position < stop) and (position - start) % step == 0:
            yield value
        position += 1  # noqa: SIM113
        if stop is not None and position >= max(start, stop):
            return


def taken_while(holds: Any, values: Any) -> Any:
    for value in values:
        if not holds(value):
            return
        yield value


def filtered(holds: Any, values: Any) -> Any:
    for value in values:
        if value if holds is None else holds(value):
            yield value
