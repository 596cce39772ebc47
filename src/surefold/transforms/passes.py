"""What a pass is, and how a list of them is run, checked and dumped. `driver.passes` has the list."""

import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, Generic, Literal, Protocol, TypeVar

from surefold.support import compiler_options

Device = Literal["cpu", "gpu"]


class Has(Flag):
    """What is true of the IR between two passes."""

    NOTHING = 0
    SOURCE_FORM = auto()  # Loops, indices and divisions are as the user wrote them, which the prover needs.
    MOVABLE_TESTS = auto()  # Any comparison may be merged with an equal one.
    RANGES = auto()  # Every integer has its bounds.
    REDUCTIONS = auto()  # Variables that a loop only combines into are folds.
    VERDICTS = auto()  # Every loop says whether its iterations are independent.
    THREADS = auto()  # The loops that run on the pool are chosen.
    LIMITS = auto()  # Every integer fits a machine width, or has a limit at which it raises.
    LANES = auto()  # The loops that are worth it have vector forms.
    ONE_PATH = auto()  # A vector form has no exit, print or carried variable.
    REPLAYABLE = auto()  # Scalar code can redo a vector step from any of its checks.


class Unit(Protocol):
    """What passes work on: a whole program, or one loop's vector form."""

    def title(self) -> str: ...
    def verify(self) -> None: ...
    def text(self) -> str: ...


U = TypeVar("U", bound=Unit)


@dataclass(frozen=True)
class Pass(Generic[U]):
    """It changes its unit in place, and keeps every property that it does not break."""

    name: str
    run: Callable[[U], object]
    needs: Has = Has.NOTHING
    gives: Has = Has.NOTHING
    breaks: Has = Has.NOTHING
    only: Device | None = None
    steps: "tuple[Pass[Any], ...]" = ()  # Passes that it runs itself, on each part that it makes.


def check_order(passes: Iterable[Pass[Any]], has: Has) -> None:
    for each in passes:
        if missing := each.needs & ~has:
            raise ValueError(f"the pass {each.name} needs {missing.name}, which the IR lacks at that place")
        check_order(each.steps, has)
        has = has & ~each.breaks | each.gives


def run_passes(passes: Iterable[Pass[U]], unit: U) -> None:
    options = compiler_options.current()
    for each in passes:
        if each.name in options.skip:
            continue
        began = time.perf_counter()
        each.run(unit)
        if options.dump:
            dump(each.name, unit.title(), began, unit.text)
        if options.verify:
            try:
                unit.verify()
            except AssertionError as error:
                error.add_note(f"after the pass {each.name}")
                raise


def dump(name: str, title: str, began: float, text: Callable[[], str]) -> None:
    """Prints a step's time since `began`, and what it made if that was asked for."""
    if wanted := compiler_options.current().dump:
        print(f"== {name} of {title}: {1000 * (time.perf_counter() - began):.2f} ms", file=sys.stderr)
        if wanted & {name, "all"}:
            print(text(), file=sys.stderr)
