"""Exceptions as a local call raises them: the first in order, naming its element in the whole array.

A scheduler reports whichever task fails soonest, so a block hands on its exception as a value.
"""

import contextlib
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefold.interop.calling import Function

_ELEMENT = re.compile(r"(?<=\bat element )\d+")
_INNER_ELEMENT = re.compile(r"(?<=\d, element )\d+")


class Outcome(NamedTuple):
    shape: tuple[int, ...]  # Of the elements that the error counts.
    value: Any = None
    error: Exception | None = None


def attempt(shape: tuple[int, ...], function: Function, *args: Any, **options: Any) -> Outcome:
    try:
        return Outcome(shape, function(*args, **options))
    except Exception as error:
        return Outcome(shape, error=error.with_traceback(None))


def alone(function: Callable[..., Outcome], *args: Any) -> Any:
    outcome = function(*args)
    if outcome.error is not None:
        raise outcome.error
    return outcome.value


def report(outcome: Outcome) -> list[Outcome]:
    """A band of one block, without its value."""
    return [outcome._replace(value=None)]


def band(*reports: list[Outcome]) -> list[Outcome]:
    return [outcome for (outcome,) in reports]


def deliver(outcome: Outcome, _checked: int) -> Any:
    return outcome.value


class Grid(NamedTuple):
    blocks: tuple[int, ...]  # In a band, along each axis but the first.
    numbered: bool  # Whether errors count elements from the start of their block.

    def check(self, rows_above: int, band: list[Outcome]) -> int:
        """Raises the band's first exception, or gives the number of rows up to its end."""
        failed = [(number, each.error) for number, each in enumerate(band) if each.error is not None]
        if not failed:
            return rows_above + band[0].shape[0]
        if not self.numbered:
            raise failed[0][1]
        places = [(self._position(rows_above, band, number, error), error) for number, error in failed]
        place, first = min(places, key=lambda pair: pair[0])
        raise _renumbered(first, _ELEMENT, lambda _: place)

    def _position(self, rows_above: int, band: list[Outcome], number: int, error: Exception) -> int:
        shapes = np.array([outcome.shape for outcome in band]).reshape(*self.blocks, -1)
        shape, element = band[number].shape, _element_of(error)
        row, *within = map(int, np.unravel_index(element, shape)) if element < math.prod(shape) else shape
        place = rows_above + row
        for axis, block in enumerate(np.unravel_index(number, self.blocks)):
            sizes = np.moveaxis(shapes[..., axis + 1], axis, 0).reshape(self.blocks[axis], -1)[:, 0].tolist()
            place = place * sum(sizes) + sum(sizes[:block]) + within[axis]
        return place


@contextlib.contextmanager
def counting_from(start: int, inner: bool = False) -> Iterator[None]:
    """An exception names its element as if the block began at `start`. An inner one is within a line."""
    try:
        yield
    except Exception as error:
        pattern = _INNER_ELEMENT if inner else _ELEMENT
        raise _renumbered(error, pattern, lambda element: start + element) from None


def fitted(totals: Any, dtype: Any) -> NDArray[Any]:
    """Exact sums, which may be Python's integers, in the dtype that they must fit."""
    exact = np.array(totals, object) if isinstance(totals, int) else np.asarray(totals)
    if exact.dtype == object:
        limits = np.iinfo(dtype)
        for element, total in enumerate(exact.flat):
            if not limits.min <= total <= limits.max:
                place = f", at element {element}" if exact.ndim else ""
                raise OverflowError(f"{total} does not fit in {np.dtype(dtype)}{place}")
    return exact.astype(dtype, copy=False)


def _text_of(error: Exception) -> str:
    """The user's own exceptions keep their words, and have the place in a note."""
    return str(next(iter(getattr(error, "__notes__", None) or error.args), ""))


def _element_of(error: Exception) -> int:
    found = _ELEMENT.search(_text_of(error))
    return int(found[0]) if found else 0


def _renumbered(error: Exception, pattern: re.Pattern[str], change: Callable[[int], int]) -> Exception:
    """A copy, since the scheduler may keep the original and run this task again."""
    text = pattern.sub(lambda found: str(change(int(found[0]))), _text_of(error), count=1)
    if text == _text_of(error):
        return error
    twin = type(error).__new__(type(error))
    twin.args = error.args
    vars(twin).update(vars(error))
    if notes := getattr(error, "__notes__", None):
        twin.__notes__ = [text, *notes[1:]]
    else:
        twin.args = (text, *error.args[1:])
    return twin
