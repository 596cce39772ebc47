"""Calls that must leave no trace outside their arguments, as when `surefold audit` repeats one."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from types import FunctionType
from typing import Any

from surefold.inputs.slots import Inputs
from surefold.support.abi import Compiled, Site


class Unrepeatable(Exception):
    """The call has effects that cannot be held back. The message says which."""


class Rehearsal:
    """Takes the place of printing and warnings, and notes what the compiled code consists of."""

    def __init__(self) -> None:
        self.functions: list[FunctionType] = []  # Those declared for Numba.
        self.is_parallel = self.draws = self.prints = False
        self.warnings: list[Site] = []  # Of the last call.
        self.failure: Site | None = None  # Of the last call.

    def run(self, call: Callable[[], Any]) -> Any:
        self.warnings, self.failure = [], None
        context = copy_context()
        context.run(CURRENT.set, self)
        return context.run(call)

    def admit(self, inputs: Inputs, compiled: Compiled) -> None:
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
