"""Settings of the compiler itself, for its tests and for people who work on it. None changes a result."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class Options(NamedTuple):
    verify: bool = False  # Check the IR after each pass.
    dump: frozenset[str] = frozenset()  # Names of passes whose IR is printed, or "all", or "time".
    skip: frozenset[str] = frozenset()  # Names of optional passes that do not run.
    keep_checks: bool = False  # Even those that are proved, so that a wrong proof shows.
    always_vectorise: bool = False  # Wherever it is legal, whatever the cost model says.
    tiny_tiles: bool = False  # Nests are transformed however short they are, into blocks of a few trips.
    vector_bits: int | None = None  # In place of the processor's own.
    optimise: bool = True  # Without LLVM's optimiser a compile is quicker, and shares none of its faults.
    always_launch: bool = False  # For a GPU, the host runs every outer loop that it can, as for a large job.
    symbols: bool = False  # Loaded code gets a file with its functions' names, for perf and py-spy.
    line_tables: bool = False  # Object files say which line each instruction came from.
    observer: Callable[[Any], None] | None = None  # It is given each program after its last pass.

    @property
    def may_use_cache(self) -> bool:
        return self._replace(verify=False) == Options()


def _from_environment() -> Options:
    dump = os.environ.get("SUREFOLD_DUMP", "").replace(",", " ").split()
    symbols = os.environ.get("SUREFOLD_PROFILE", "0") not in ("", "0")
    return Options(verify=bool(os.environ.get("SUREFOLD_VERIFY")), dump=frozenset(dump), symbols=symbols)


_CURRENT: ContextVar[Options] = ContextVar("surefold.compiler_options", default=_from_environment())  # noqa: B039
current = _CURRENT.get


@contextmanager
def using(**changes: Any) -> Iterator[None]:
    """For what is compiled in a `with` block. A kernel keeps the code that it already has."""
    token = _CURRENT.set(current()._replace(**changes))
    try:
        yield
    finally:
        _CURRENT.reset(token)
