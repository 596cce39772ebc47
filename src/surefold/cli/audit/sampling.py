"""Chooses the calls to repeat, in each process of the audited program."""

import json
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from surefold.cli.audit import watching
from surefold.cli.audit.findings import PLAN, Finding, Plan, append
from surefold.cli.audit.repeating import Repeat, Twin
from surefold.cli.audit.values import shown
from surefold.support.numba_types import WRAPPING, qualified_name

_FIRST_CALLS = 4  # Of each kind and size, these are all repeated; then the 8th, the 16th, and so on.


def start() -> None:
    if PLAN in os.environ:
        plan = Plan(*json.loads(os.environ[PLAN]))
        WRAPPING.extend(plan.wrapping)
        watching.watch(Sampler(plan).notice)


def _kind_of(value: Any) -> object:
    """Roughly what a compile depends on."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous
    if isinstance(value, tuple):
        return tuple(map(_kind_of, value))
    return id(value) if callable(value) else type(value)


class Sampler:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._twins: defaultdict[Hashable, dict[Hashable, Twin]] = defaultdict(dict)  # By function and kind.
        self._counts: Counter[Hashable] = Counter()
        self._busy = threading.local()  # A repeat can lead to calls of its own.

    def notice(self, call: watching.Call) -> Callable[[Any, Exception | None], None] | None:
        function = call.function
        if f"{function.__module__}.".startswith("numba.") or vars(self._busy):
            return None
        values = (*call.args, *call.keywords.values())
        kind = id(call.target), call.method, *call.keywords, *map(_kind_of, values)
        twins = self._twins[function.__code__, function.__qualname__]  # Closures of one name count as one.
        if kind not in twins:
            if len(twins) >= self._plan.kinds:
                return None
            twins[kind] = Twin(call.target)
        # Empty arrays and single elements are where many faults are, so they are counted apart.
        key = kind, *[min(value.size, 2) for value in values if isinstance(value, np.ndarray)]
        count = self._counts[key] = self._counts[key] + 1
        if count > _FIRST_CALLS and count & (count - 1):
            return None
        return self._repeat(call, twins[kind])

    def _repeat(self, call: watching.Call, twin: Twin) -> Callable[[Any, Exception | None], None] | None:
        name = call.function.__name__ + f".{call.method}" * (call.method != "__call__")
        arguments = [*map(shown, call.args), *(f"{key}={shown(v)}" for key, v in call.keywords.items())]
        about: dict[str, Any] = {
            "function": qualified_name(call.function),
            "call": f"{name}({', '.join(arguments)})",
        }

        def tell(finding: Finding) -> None:
            append(self._plan.log, finding._replace(**about))

        def guarded(step: Callable[..., Any], *args: Any) -> Any:
            """Nothing that goes wrong here may reach the program."""
            self._busy.now = True
            try:
                with np.errstate(all="ignore"):
                    return step(*args)
            except Exception as error:
                return tell(Finding("skipped", f"the audit failed with {type(error).__name__}: {error}"))
            finally:
                del self._busy.now

        repeat = Repeat(call, twin, tell)
        return (lambda *outcome: guarded(repeat.compare, *outcome)) if guarded(repeat.rehearse) else None
