"""Turns what generated code recorded into exceptions, warnings and printed text."""

import contextlib
import functools
import math
import os
import struct
import sys
import threading
import warnings
from types import TracebackType
from typing import Any

import numpy as np

from surefold import errors
from surefold.driver.calls import rehearsal
from surefold.inputs.slots import Inputs
from surefold.runtime import object_mode
from surefold.runtime.native.calls import NO_MEMORY
from surefold.runtime.yielding import take_part
from surefold.support.abi import CONTEXT_SITE, CONTEXT_VALUES, WORD, Site
from surefold.support.diagnostics import arguments_of, describe, excerpt, filled, formatted, iteration

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_OVERFLOW_CURE = (
    "use a wider dtype or floats; to narrow on purpose, mask with &, or use sf.wrap or sf.saturate"
)
_printing = threading.local()
_warned: set[tuple[Any, ...]] = set()


class Reporter:
    """The sites of one specialisation. `record` is the start of the context in which one was reached."""

    def __init__(self, sites: tuple[Site, ...], inputs: Inputs) -> None:
        self._sites = sites
        self._classes = {s.action: inputs.slots[s.action].value for s in sites if isinstance(s.action, int)}
        self._blocks = {s: object_mode.Block(s, inputs.slots) for s in sites if s.action == "object run"}

    def warning_bits(self) -> list[int]:
        """For each site, a bit that the copies of one warning share, so that a call gives it once."""
        numbers: dict[object, int] = {}
        warns = [str(site.action).endswith("Warning") for site in self._sites]
        return [
            1 << numbers.setdefault((site.message, site.span), len(numbers)) % 64 if is_warning else 0
            for site, is_warning in zip(self._sites, warns, strict=True)
        ]

    def exception(self, record: bytes) -> BaseException:
        number = _word(record, CONTEXT_SITE)
        if number == NO_MEMORY:
            size = _word(record, CONTEXT_VALUES)
            return MemoryError(f"cannot allocate {size % 2**64:,} bytes")
        if number < 0:
            return errors.Interrupted("the kernel was stopped")
        site = self._sites[number]
        if rehearsed := rehearsal.CURRENT.get():
            rehearsed.failure = site
        values = _values(site, record)
        message, where = filled(site.message, values), _where(site, values)
        kind = self._class_of(site)
        is_users = isinstance(site.action, int) or ":" in site.action or kind is AssertionError
        if site.span is None or not is_users:
            cure = _OVERFLOW_CURE if site.span and "does not fit in" in message else ""
            return kind(describe(", ".join(filter(None, (message, where))), site.span, cure))
        error = kind(*arguments_of(site.message, values))  # The user's own words, unchanged.
        error.add_note("\n".join(filter(None, (where, excerpt(site.span)))))
        return error

    def report(self, record: bytes) -> None:
        site = self._sites[_word(record, CONTEXT_SITE)]
        if (rehearsed := rehearsal.CURRENT.get()) and rehearsed.holds_back(site):
            return
        values = _values(site, record)
        if str(site.action).startswith("print"):
            _print(site, values[: len(values) - len(site.loops)])
            return
        if str(site.action).startswith("yield"):
            take_part(site, values)
            return
        if str(site.action).startswith("object "):
            self._blocks[site].run() if site in self._blocks else object_mode.give(values[0])
            return
        message = formatted(site.message, values)
        kind: Any = self._class_of(site)
        if site.span is None:
            warnings.warn(message, kind, stacklevel=_depth_of_user())
        elif kind is errors.SerialWarning:
            _warn_once(message, *site.span[:2])
        else:
            file, line = site.span[:2]
            warnings.warn_explicit(message, kind, file, line, *_warning_scope(file))

    def _class_of(self, site: Site) -> type[BaseException]:
        if isinstance(site.action, int):
            return self._classes[site.action]  # type: ignore[no-any-return]
        return errors.exception_named(site.action)


def _warn_once(message: str, file: str, line: int) -> None:
    """Once for each loop and set of filters, unless they say "always" or "error".

    Python's own record would not do: any `catch_warnings` clears it, and libraries use that all the time.
    """
    kind = errors.SerialWarning
    place = file, line, *(each for each in warnings.filters if issubclass(kind, each[2]))
    if place not in _warned:
        shown: dict[Any, Any] = {}
        warnings.warn_explicit(message, kind, file, line, _warning_scope(file)[0], shown)
        if (message, kind, line) in shown:
            _warned.add(place)


@functools.cache
def _warning_scope(file: str) -> tuple[str, dict[Any, Any]]:
    """The name of the file's module, for filters, and a registry of the warnings that it has shown."""
    for name, module in sys.modules.copy().items():
        with contextlib.suppress(AttributeError):
            if object.__getattribute__(module, "__file__") == file:  # `getattr` would wake a lazy module.
                return name, {}
    return "__main__", {}


def _word(record: bytes, offset: int, size: int = WORD) -> int:
    return int.from_bytes(record[offset : offset + size], "little", signed=True)


def _value(record: bytes, position: int, kind: str) -> Any:
    offset = CONTEXT_VALUES + 2 * WORD * position
    if kind == "int":
        return _word(record, offset, 2 * WORD)
    if kind == "address":
        return _word(record, offset)
    if kind == "bool":
        return bool(record[offset])
    (number,) = struct.unpack_from("d", record, offset)
    return np.float32(number) if kind == "float32" else number


def _values(site: Site, record: bytes) -> list[Any]:
    """Those of the message, and then the index of each loop around it."""
    return [_value(record, position, kind) for position, kind in enumerate(site.kinds)]


def _where(site: Site, values: list[Any]) -> str:
    places = ", ".join(map(iteration, site.loops, values[len(values) - len(site.loops) :]))
    return places and f"at {places}"


def _print(site: Site, values: list[Any]) -> None:
    """An array arrives as its elements, and then its shape, with its dtype as the message."""
    elements = vars(_printing).setdefault("elements", [])
    if site.action == "print element":
        elements.append(complex(*values) if values[1] else values[0])
    elif site.action == "print array":
        brief, *shape = values
        shown = np.array(elements[len(elements) - math.prod(shape) :], site.message).reshape(shape)
        elements.clear()
        print(np.array2string(shown, threshold=0 if brief else None), end="")
    else:
        print(
            formatted(site.message, values), end="", file=sys.stderr if site.action == "print error" else None
        )


def _depth_of_user() -> int:
    frame: Any = sys._getframe(1)
    depth = 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, depth = frame.f_back, depth + 1
    return depth


def hide_our_frames(error: BaseException) -> None:
    """Leaves only the user's frames in the traceback, unless SUREFOLD_TRACEBACK is set."""
    if os.environ.get("SUREFOLD_TRACEBACK"):
        return
    kept = []
    link = error.__traceback__
    while link:
        if not link.tb_frame.f_code.co_filename.startswith(_PACKAGE):
            kept.append(link)
        link = link.tb_next
    for old in reversed(kept):
        link = TracebackType(link, old.tb_frame, old.tb_lasti, old.tb_lineno)
    error.__traceback__ = link
