"""Repeats one of Numba's calls on Surefold, and judges what happens."""

import contextlib
import ctypes
import functools
import inspect
import itertools
import math
import threading
import time
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

import numpy as np
from numba import _helperlib
from numba.core.registry import CPUDispatcher

from surefold import settings
from surefold.cli.audit import races
from surefold.cli.audit.comparing import differences
from surefold.cli.audit.findings import Finding
from surefold.cli.audit.values import copied, has_typed_container
from surefold.cli.audit.watching import Call
from surefold.driver.calls.rehearsal import MOST_SECONDS, Rehearsal, Unrepeatable
from surefold.errors import CompileError, Interrupted, RaceError
from surefold.kernel import Kernel
from surefold.numba.ufuncs import DUFunc, GUFunc
from surefold.prove.races.tracing import Race
from surefold.runtime.yielding import generated
from surefold.support.abi import Site, Span
from surefold.support.compiler_thread import on_large_stack
from surefold.support.diagnostics import NO_TEXT, excerpt, names_in
from surefold.support.generators import MT_WORDS, generator_of
from surefold.support.numba_types import WRAPPING, declaration_from, qualified_name, signature_from

MOST_YIELDS = 100
_TIMINGS = 5
_TIMING_SECONDS = 0.5  # After this long, a side is not timed again.


class _Twister(ctypes.Structure):
    """Numba's `rnd_state_t`."""

    _fields_ = (
        ("position", ctypes.c_int),
        ("words", ctypes.c_uint32 * MT_WORDS),
        ("has_spare", ctypes.c_int),
        ("spare", ctypes.c_double),
    )


def _follow_numbas_generators() -> None:
    """Gives this thread's generators the states of Numba's, so that both draw the same numbers."""
    for module, find in (("numpy.random", "rnd_get_np_state_ptr"), ("random", "rnd_get_py_state_ptr")):
        state = _Twister.from_address(getattr(_helperlib, find)())
        words = np.ctypeslib.as_array(state.words)
        generator = generator_of(None, f"Numba's {module}")
        generator.set_state(("MT19937", words, state.position, state.has_spare, state.spare))


def _counterpart(target: Any) -> Any:
    """Surefold's kernel or ufunc for one of Numba's, with the signatures that it has now."""
    if isinstance(target, CPUDispatcher):
        if target.targetoptions.get("forceobj"):
            raise Unrepeatable("Numba runs it as Python, in object mode")
        return Kernel(target)
    inner, builder = target._dispatcher, getattr(target, "gufunc_builder", None)
    options = getattr(builder, "targetoptions", inner.targetoptions)
    if options.get("forceobj"):
        raise Unrepeatable("Numba runs it as Python, in object mode")
    declaration = declaration_from(inner.py_func, options, inner.locals)._replace(error_model="numpy")
    known = builder._sigs if builder else [each.signature for each in inner.overloads.values()]
    signatures, is_dynamic = tuple(map(signature_from, known)), not getattr(target, "_frozen", True)
    if not target.signature:
        return DUFunc(inner.py_func, signatures, declaration, target.identity, None, is_dynamic)
    place = "cpu" if hasattr(target, "_frozen") else "parallel"
    written = builder.writable_args  # type: ignore[union-attr]
    return GUFunc(inner.py_func, builder.signature, signatures, declaration, place, written, is_dynamic)  # type: ignore[union-attr]


class Twin:
    """What is kept between the repeats of one kind of call."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.compiled: Any = None
        self.rehearsal = Rehearsal()
        self.doubtful: dict[Span, bool] | None = None
        self.traces_left = 4
        self.is_settled = False  # It was refused, or is too slow, so another repeat would add nothing.


def _found(kind: str, message: str, span: Span | None) -> Finding:
    return Finding(kind, message, span and span.file, span and span.line, excerpt(span))


def _said(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _first_items(generator: Iterable[Any]) -> list[Any]:
    return [copied(item) for item in itertools.islice(generator, MOST_YIELDS)]


def _first_line(text: object) -> str:
    return str(text).partition("\n")[0]


def _contains(function: FunctionType, span: Span) -> bool:
    code = function.__code__
    last = max(line or 0 for _, line, _, _ in code.co_positions())
    return code.co_filename == span.file and code.co_firstlineno <= span.line <= last


class Repeat:
    """Surefold goes first, so that a fault is on record even if it then crashes Numba."""

    def __init__(self, call: Call, twin: Twin, tell: Callable[[Finding], None]) -> None:
        self._call, self._twin, self._tell = call, twin, tell
        self._is_generator = inspect.isgeneratorfunction(call.function)
        self._our_seconds: float | None = None
        self._result: Any = None
        self._error: Exception | None = None

    def rehearse(self) -> bool:
        """Whether there is an outcome to compare with Numba's."""
        if self._twin.is_settled:
            return False
        try:
            self._before = copied((self._call.args, self._call.keywords))
            is_comparable = self._run_past_overflows()
            if is_comparable and not self._error:
                self._time_ours()  # Now, because Numba's threads will spin for a while after its call.
            return is_comparable
        except Unrepeatable as reason:
            self._tell(Finding("skipped", str(reason)))
        except Interrupted:
            self._twin.is_settled = True
            self._tell(Finding("skipped", f"it takes Surefold more than {MOST_SECONDS:.0f} s"))
        return False

    def _run_past_overflows(self) -> bool:
        """After an overflow its function may wrap, so that one audit finds all that follows too."""
        twin, seen = self._twin, []
        while True:
            self._run()
            error, site = self._error, twin.rehearsal.failure
            if isinstance(error, RaceError):
                twin.is_settled = self._look_for_races(error)
                return False
            if error and (not site or isinstance(error, CompileError)):
                return True
            if not (error and site and (kind := _fault_at(site))):
                break
            name = self._function_at(site.span) if kind == "overflow" and site not in seen else None
            if site not in seen:
                self._fault = _found(kind, _first_line(error), site.span)._replace(wrapping=name)
                self._tell(self._fault)
            if not name:
                return kind == "out of bounds"
            seen.append(site)
            WRAPPING.extend({name} - {*WRAPPING})
            twin.compiled = None
        return not (
            twin.rehearsal.is_parallel and isinstance(twin.compiled, Kernel) and self._look_for_races()
        )

    def _run(self) -> None:
        twin, stop = self._twin, self._twin.rehearsal.stop
        self._after = args, keywords = copied(self._before)

        def on_its_thread() -> Any:
            """A generator's thread must watch the flag too."""
            settings.watch(stop)
            return twin.compiled.args[0](*args, **keywords)

        def call() -> Any:
            twin.compiled = twin.compiled or _counterpart(twin.target)
            if not self._is_generator:
                return getattr(twin.compiled, self._call.method)(*args, **keywords)
            with contextlib.closing(generated(on_its_thread)) as items:
                return _first_items(items)

        _follow_numbas_generators()
        try:
            self._result, self._error = twin.rehearsal.run(call), None
        except Unrepeatable:
            twin.is_settled = True
            raise
        except Exception as error:
            self._result, self._error = None, error.with_traceback(None)

    def _function_at(self, span: Span | None) -> str | None:
        around = [each for each in self._twin.rehearsal.functions if span and _contains(each, span)]
        return qualified_name(max(around, key=lambda each: each.__code__.co_firstlineno)) if around else None

    def _look_for_races(self, certain: RaceError | None = None) -> bool:
        """Whether it found one. The prover clears most loops, and the rest are traced on these arguments."""
        twin = self._twin
        call = twin.compiled.py_func, *self._before
        warned = {site.span: site.message for site in twin.rehearsal.warnings}
        if twin.doubtful is None:
            twin.doubtful = {} if certain else on_large_stack(lambda: races.doubtful_loops(*call))
        suspects = [span for span, sums in twin.doubtful.items() if sums or span in warned]
        if not ((certain or suspects) and twin.traces_left):
            return False
        twin.traces_left -= 1
        try:
            is_clear = on_large_stack(lambda: races.trace(*call))
        except Race as race:
            found = _found("race", race.witness, race.write)
            is_elsewhere = race.other and race.other[:2] != (found.file, found.line)
            other = f"\n  and here:\n{excerpt(race.other)}" if is_elsewhere else ""
            self._tell(found._replace(excerpt=found.excerpt + other))
            return True
        if certain:  # It is certain once the loop is long enough, which this call's may not be.
            problem, _, rest = str(certain).partition("\n")
            self._tell(Finding("race", problem, *_place_in(rest), rest))
        elif not is_clear:
            twin.traces_left = 0
            reason = warned.get(suspects[0], "iterations update elements of one array").partition(". To ")[0]
            self._tell(_found("possible race", f"{reason}; the call could not be traced", suspects[0]))
        return bool(certain)

    def compare(self, result: Any, error: Exception | None) -> None:
        """With the outcome of Numba's call."""
        rehearsal = self._twin.rehearsal
        if not self._is_generator or error or (self._error and not rehearsal.failure):
            self._judge(result, error)
        elif self._error or not rehearsal.is_quiet:
            self._tell(Finding("ran"))
        else:  # The items of this generator are the program's, so another is made.
            self._tell(self._difference_on_copies() or Finding("agrees"))

    def _judge(self, result: Any, error: Exception | None) -> None:
        rehearsal, ours = self._twin.rehearsal, self._error
        site = rehearsal.failure
        if site and _fault_at(site):
            if isinstance(error, IndexError):  # Numba checks this one too, so the program knows of it.
                self._tell(self._fault._replace(kind="withdrawn"))
                self._tell(Finding("agrees"))
        elif ours and error and (type(error) is type(ours) or not site):
            self._tell(Finding("agrees"))
        elif ours and (not site or isinstance(ours, CompileError)):
            self._twin.is_settled = True
            self._tell(Finding("refused", _said(ours)))
        elif ours or error:
            said = [f"raises {_first_line(_said(each))}" if each else "returns" for each in (error, ours)]
            self._tell(_found("raises", "Numba {}, and Surefold {}".format(*said), site and site.span))
        elif rehearsal.draws and (rehearsal.is_parallel or not isinstance(self._twin.compiled, Kernel)):
            self._tell(
                Finding("ran" if self._difference(result) else "agrees")
            )  # Threads draw other numbers.
        else:
            found = self._difference(result)
            if found and rehearsal.is_quiet and threading.active_count() > 1:
                found = self._difference_on_copies()  # Another thread may have written to an argument.
            self._tell(found or self._timed())

    def _difference_on_copies(self) -> Finding | None:
        args, keywords = copied(self._before)
        call = self._call = self._call._replace(args=args, keywords=keywords)
        result = call.original(call.target, *args, **keywords)
        return self._difference(_first_items(result) if self._is_generator else result)

    def _difference(self, result: Any) -> Finding | None:
        call, (args, keywords) = self._call, self._after
        names = call.function.__code__.co_varnames[: call.function.__code__.co_argcount]
        pairs = [("result", self._result, result)]
        pairs += [
            (names[k] if k < len(names) else f"argument {k}", args[k], v) for k, v in enumerate(call.args)
        ]
        pairs += [(name, keywords[name], value) for name, value in call.keywords.items()]
        is_single = any(str(getattr(value, "dtype", "")) in ("float32", "complex64") for *_, value in pairs)
        code, unset = call.function.__code__, None
        span = Span(code.co_filename, code.co_firstlineno, NO_TEXT, 0, code.co_name)
        for name, ours, theirs in pairs:
            for difference in differences(ours, theirs, name, is_single):
                if not (difference.is_zero and self._leaves_memory_unset()):
                    return _found("differs", difference.text, span)
                unset = (
                    unset
                    or f"{difference.text}\nIt seems that nothing sets this element, so Numba gives garbage."
                )
        return _found("unset", unset, span) if unset else None

    def _leaves_memory_unset(self) -> bool:
        used = {name for each in self._twin.rehearsal.functions for name in names_in(each.__code__)}
        return bool(used & {"empty", "empty_like"}) or not isinstance(self._twin.compiled, Kernel)

    def _time_ours(self) -> None:
        """Not with Numba's own containers, whose conversion would be most of our time."""
        method, twin = self._call.method, self._twin
        if twin.rehearsal.is_quiet and not (self._is_generator or has_typed_container(self._before)):
            ours = twin.compiled if method == "__call__" else getattr(twin.compiled, method)
            self._our_seconds = twin.rehearsal.run(lambda: self._seconds(ours))

    def _timed(self) -> Finding:
        theirs = functools.partial(self._call.original, self._call.target)
        seconds = self._our_seconds and self._seconds(theirs)
        return Finding("agrees", numba_seconds=seconds, surefold_seconds=self._our_seconds)

    def _seconds(self, function: Callable[..., Any]) -> float:
        best, end = math.inf, time.perf_counter() + _TIMING_SECONDS
        for _ in range(_TIMINGS):
            args, keywords = copied(self._before)
            began = time.perf_counter()
            function(*args, **keywords)
            best = min(best, time.perf_counter() - began)
            if time.perf_counter() > end:
                break
        return best


def _fault_at(site: Site) -> str | None:
    """Of Surefold's own checks. The program's own `raise` names its class by a slot."""
    return {"OverflowError": "overflow", "IndexError": "out of bounds"}.get(str(site.action))


def _place_in(text: str) -> tuple[str | None, int | None]:
    file, _, line = _first_line(text).removeprefix("  --> ").rpartition(", in ")[0].rpartition(":")
    return (file, int(line)) if line.isdecimal() else (None, None)
