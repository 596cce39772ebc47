"""Keeps the reads of an unevaluated array ahead of the writes that follow it."""

from collections.abc import Callable

from surefold.frontend.arrays.elements import is_unevaluated, spilled, traits_of
from surefold.frontend.context import Context, Unreachable
from surefold.frontend.values.model import Value


class Held(Value):
    """An unevaluated value whose reads must come before any later write."""

    def __init__(self, cx: Context, value: Value, evaluate: Callable[[Context, Value], Value]) -> None:
        self._value = value
        self._evaluate = evaluate
        self._span = cx.span
        self._region = cx.region
        self._after = cx.region[-1] if cx.region else None
        self._written = len(cx.writes)

    def release(self, cx: Context) -> Value:
        """The value; evaluated back where it was held, if something that it reads was written since."""
        written = set(cx.writes[self._written :])
        reads = traits_of(self._value).reads if written and is_unevaluated(self._value) else ()
        if any(cx.may_alias(read, write) for read in reads for write in written):
            with cx.into([]) as code, cx.at(self._span):
                try:
                    self._value = self._evaluate(cx, self._value)
                except Unreachable:
                    raise cx.error("computing this array always raises") from None
            start = 0 if self._after is None else self._region.index(self._after) + 1
            self._region[start:start] = code
            self._written = len(cx.writes)
        return self._value


def hold(cx: Context, value: Value) -> Value:
    return Held(cx, value, spilled) if not cx.trusted and is_unevaluated(value) else value


def release(cx: Context, value: Value) -> Value:
    return value.release(cx) if isinstance(value, Held) else value
