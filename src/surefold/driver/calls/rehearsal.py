"""Calls that must leave no trace outside their arguments, as when `surefold audit` repeats one."""

import threading
import time
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from types import FunctionType
from typing import Any

from surefold import settings
from surefold.inputs.slots import Inputs
from surefold.support.abi import Compiled, Site

MOST_SECONDS = 20.0


class Unrepeatable(Exception):
    """The call has effects that cannot be held back. The message says which."""


class Rehearsal:
    """Takes the place of printing and warnings, and notes what the compiled code consists of."""

    def __init__(self) -> None:
        self.functions: list[FunctionType] = []  # Those declared for Numba.
        self.is_parallel = self.draws = self.prints = False
        self.stop = settings.StopFlag()
        self.warnings: list[Site] = []  # Of the last call.
        self.failure: Site | None = None  # Of the last call.

    @property
    def is_quiet(self) -> bool:
        """Whether only the arguments and the result show that the code has run, whoever compiles it."""
        return not (self.draws or self.prints)

    def run(self, call: Callable[[], Any]) -> Any:
        """Raises `Interrupted` once compiled code has run for `MOST_SECONDS`."""
        self.warnings, self.failure = [], None
        self._restart_clock()
        context, done = copy_context(), threading.Event()
        context.run(CURRENT.set, self)
        context.run(settings.watch, self.stop)
        clock = threading.Thread(target=self._keep_time, args=(done,), name="surefold rehearsal")
        clock.start()
        try:
            return context.run(call)
        finally:
            done.set()
            clock.join()

    def _restart_clock(self) -> None:
        self._deadline, self.stop.cell.value = time.monotonic() + MOST_SECONDS, 0

    def _keep_time(self, done: threading.Event) -> None:
        while not done.wait(MOST_SECONDS / 20):
            if time.monotonic() > self._deadline:
                self.stop.set()

    def admit(self, inputs: Inputs, compiled: Compiled) -> None:
        """Is shown each new specialisation, just before it runs."""
        self._restart_clock()
        actions = {str(site.action).partition(" ")[0] for site in compiled.sites}
        if "object" in actions:
            raise Unrepeatable("an objmode block would run Python twice")
        self.prints |= "print" in actions
        for slot in inputs.slots:
            self.draws |= slot.origin.how == "generator"
            if slot.declaration and type(slot.value) is FunctionType:
                self.functions.append(slot.value)
                self.is_parallel |= slot.declaration.is_parallel

    def holds_back(self, site: Site) -> bool:
        """Anything but a generator's items."""
        if site.action == "SerialWarning":
            self.warnings.append(site)
        return not str(site.action).startswith("yield")


CURRENT: ContextVar[Rehearsal | None] = ContextVar("surefold.rehearsal", default=None)
