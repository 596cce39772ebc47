"""What surrounds the call of a task's function: keyword arguments, retries, and the note on a failure."""

import datetime
import os
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from surefold.workflow import threads

_MOST_ARGUMENTS = 8


@dataclass(frozen=True, slots=True)
class Call:
    """Calls `function` with its last arguments under the names `keywords`."""

    function: Callable[..., Any]
    keywords: tuple[str, ...]
    retries: int

    def __call__(self, *args: Any) -> Any:
        split = len(args) - len(self.keywords)
        attempt = 0
        while True:
            attempt += 1
            try:
                return self.function(*args[:split], **dict(zip(self.keywords, args[split:], strict=True)))
            except Exception as error:
                if attempt > self.retries or threads.is_stopping():
                    if attempt > 1:
                        threads.annotate(error, f"on attempt {attempt} of {self.retries + 1}")
                    raise


def note_arguments(error: BaseException, function: Any, args: Sequence[Any]) -> None:
    """Says what a failed call was given, so that its reader can tell which file or row it was."""
    keywords = function.keywords if isinstance(function, Call) else ()
    labels = [""] * (len(args) - len(keywords)) + [f"{keyword}=" for keyword in keywords]
    shown = [label + briefly(arg) for label, arg in zip(labels[:_MOST_ARGUMENTS], args, strict=False)]
    if shown:
        threads.annotate(error, f"called with ({', '.join(shown + ['...'] * (len(args) > len(shown)))})")


class _Brief(reprlib.Repr):
    """Asks only small, plain objects for their `repr`: another's could be slow, or copy from a GPU."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 2, 160, 160

    def repr_int(self, x: int, level: int) -> str:
        return super().repr_int(x, level) if x.bit_length() < 2000 else "<int>"

    def repr_instance(self, x: Any, level: int) -> str:
        shape = getattr(x, "shape", None)
        if isinstance(shape, tuple) and shape:
            return f"<{type(x).__name__} of shape {shape}>"
        if isinstance(x, bytes):
            return repr(x[:20]) + "..." * (len(x) > 20)
        plain = (float, complex, int, str, range, slice, type(None), os.PathLike, datetime.date)
        if isinstance(x, plain) or shape == ():
            return super().repr_instance(x, level)
        return f"<{type(x).__name__}>"


def briefly(value: Any) -> str:
    try:
        return _Brief().repr(value)
    except Exception:  # It must not hide the failure that it describes.
        return f"<{type(value).__name__}>"
