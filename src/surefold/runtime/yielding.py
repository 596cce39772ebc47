"""A kernel that is a generator. Its call runs on a thread of its own, which waits at each `yield`."""

import contextvars
import ctypes
import functools
import threading
from collections.abc import Callable, Generator
from queue import SimpleQueue
from typing import Any

import numpy as np

from surefold import settings
from surefold.support import generators
from surefold.support.abi import Site

_NUMBERS: dict[str, Any] = {"bool": bool, "int": int, "float": float, "complex": complex}


class _Link(threading.local):
    """Of a generator's thread."""

    requests: SimpleQueue[bool]  # Whether another item is wanted.
    answers: SimpleQueue[tuple[Any, BaseException | None]]
    checks: list[Callable[[], None]] | None = None

    def __init__(self) -> None:
        self.parts: list[Any] = []  # Of the item that is being put together, on any thread.


_link = _Link()


def generated(call: Callable[..., Any], /, *args: Any, **keywords: Any) -> Generator[Any, None, Any]:
    requests, answers = SimpleQueue[bool](), SimpleQueue[tuple[Any, BaseException | None]]()
    stop, share_generators = settings.StopFlag(), generators.lend_own()

    def run() -> None:
        _link.requests, _link.answers = requests, answers
        settings.watch(stop)
        share_generators()
        _link.checks = []
        try:
            answers.put((call(*args, **keywords), StopIteration()))
        except BaseException as error:
            answers.put((None, error))

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    try:
        while True:
            value, end = answers.get()
            if isinstance(end, StopIteration):
                return value
            if end:
                raise end
            yield value
            requests.put(True)
    finally:
        stop.set()
        requests.put(False)


def hand_over(item: Any) -> None:
    with generators.let_go():
        _link.answers.put((item, None))
        if not _link.requests.get():
            raise GeneratorExit
    for check in _link.checks or ():
        check()


def on_resuming(check: Callable[[Any], None], argument: Any) -> None:
    """If this thread runs a generator, it makes that check after each item."""
    if _link.checks is not None:
        _link.checks.append(functools.partial(check, argument))


def taken() -> Any:
    """The item whose parts have just arrived."""
    return _link.parts.pop()


def take_part(site: Site, values: list[Any]) -> None:
    """An item arrives as its numbers and arrays, each tuple after what it holds, and then an end."""
    parts, form = _link.parts, str(site.action).removeprefix("yield ")
    if form == "end":
        hand_over(taken())
    elif form == "none":
        parts.append(None)
    elif form == "tuple":
        start = len(parts) - values[0]
        parts[start:] = [tuple(parts[start:])]
    elif form == "array":
        array = np.empty(values[1:], site.message)
        ctypes.memmove(array.ctypes.data, values[0], array.nbytes)
        parts.append(array)
    else:
        kind = _NUMBERS.get(site.message) or np.dtype(site.message.removeprefix("numpy.")).type
        parts.append(kind(complex(*values) if len(values) == 2 else values[0]))
