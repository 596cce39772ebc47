"""A string as the library sees it: an array of code points. The front end gives these their meaning."""

from typing import Any


def as_string(text: Any) -> Any:
    """Any kind of string, as one that has the methods of `strings.Str`. Anything else is a TypeError."""
    raise NotImplementedError


def codes(text: Any) -> Any:
    """Its code points, as an array of uint32 that must not be written."""
    raise NotImplementedError


def spelled(points: Any) -> Any:
    """The string of those code points. It shares their memory if they are contiguous."""
    raise NotImplementedError


def letter(point: Any) -> Any:
    """The string of one code point, which needs no memory."""
    raise NotImplementedError
