"""Runs a case in every way, in a child process, so that a crash or a hang is a finding like any other."""

import gc
import multiprocessing
import os
import re
import runpy
import signal
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from fuzz import arguments
from fuzz.variants import Hosted, Variant, difference
from surefold.driver import pipeline
from surefold.ir.verifier import verify

_MOST_FOR_PYTHON = 1500  # Elements. Larger runs are compared with scalar code alone.
_MOST_ON_DEVICE = {"emulator": 30_000, "hosted": 1500}
_SCHEDULES = (
    {"workers": 1},
    {"workers": 2, "chunk_size": 48},
    {"workers": 3, "chunk_size": 7},
    {"workers": 5},
)
_FILE = "generated_"
_MOST_SECONDS = 60  # Of processor time, for one compile or call.
_PATIENCE = 900  # Seconds on the clock, which a busy machine can use up without any fault.
_CASES_PER_CHILD = 300  # Compiled code is never unloaded.


class Finding(NamedTuple):
    signature: str  # What must stay the same while the case is shrunk.
    variant: str
    run: arguments.Run
    details: str = ""


def _examine(case, names, path, announce, tally):
    """The first name is that of the variant with which the others are compared."""
    path.write_text(case.source)
    kernel, parameters = runpy.run_path(str(path))["kernel"], case.parameters
    python, first, *others = (
        Hosted(kernel) if name == "hosted" else Variant(kernel, name) for name in ("python", *names)
    )

    def outcome(variant, run, **options):
        announce(Finding("crash", variant.name, run))
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)  # Its signal ends the process.
        return variant.outcome(*made, **options)

    for number, run in enumerate(case.runs):
        made = arguments.make(parameters, run)
        reference = outcome(first, run, workers=1)
        if _is_internal(reference):
            signature = (
                f"{reference.error} at {reference.place}, {re.sub(r'[0-9]', '', reference.message)[:30]}"
            )
            return Finding(signature, first.name, run, reference.message)
        if reference.error == "RaceError":
            tally["races"] += 1
            return None
        tally.update(runs=1, completed=not reference.error)
        if case.exact and run.n * max(run.m, 4) <= _MOST_FOR_PYTHON and not reference.left_64_bits:
            expected = outcome(python, run)
            problem = difference(reference, expected, same_words=False)
            excused = _is_wrong_twice(reference, expected) or _fails_before_a_sum_ends(
                case, reference, expected
            )
            if problem and not excused:
                return Finding(f"{reference.error} for {expected.error}", first.name, run, problem)
        for position, variant in enumerate(others):
            for options in _schedules(case, variant, run, position):
                found = outcome(variant, run, **options)
                if variant.name == "checked" and (found.left_64_bits or reference.left_64_bits):
                    continue  # Which values are limited depends on what was proved,
                if variant.name == "checked" and found.error == "RaceError":
                    break  # and so does whether a race lies behind a check that always fails.
                may_unroll = variant.name in _MOST_ON_DEVICE and re.search(r"prange\(\d\)", case.source)
                pair = found, reference
                pair = map(_without_steps, pair) if variant.name == "checked" or may_unroll else pair
                if problem := difference(*pair, same_words=True):
                    cause = f"at {found.place}" if _is_internal(found) else f"for {reference.error}"
                    return Finding(f"{found.error} {cause}", variant.name, run, f"{options}: {problem}")
        if number == 0:
            tally.update(lanes=any(v.has_lanes for v in others), threads=first.has_threads)
    return None


def _is_wrong_twice(fused, staged):
    """An array statement whose value overflows at one element, and whose gather strays at a later one."""
    if (fused.error, staged.error) != ("OverflowError", "IndexError"):
        return False
    line = staged.place.rpartition(":")[2]
    return bool(re.search(r", (at )?element \d", fused.message)) and f".py:{line}," in fused.message


def _fails_before_a_sum_ends(case, regrouped, stepwise):
    """A shared element's sum overflows, but another fault comes before the end at which it is checked."""
    if stepwise.error != "OverflowError" or not regrouped.error or not stepwise.place.startswith(_FILE):
        return False
    *before, line = case.source.splitlines()[: int(stepwise.place.rpartition(":")[2])]
    return bool(re.search(r"\] [+-]= ", line)) and any("prange" in earlier for earlier in before)


def _without_steps(outcome):
    """What is unrolled or regrouped depends on the proofs.

    An unrolled loop's index is not named, and a regrouped sum overflows with its total, not at a step.
    """
    if not outcome.error:
        return outcome
    message = re.sub(r", at \w+ = -?\d+(, \w+ = -?\d+)*", "", outcome.message)
    if re.search(r"\] [+-]= ", message):
        message = re.sub(r"^-?\d+ (does not fit in \w+)(, at step .*)?", r"\1", message)
    return outcome._replace(message=message)


def _schedules(case, variant, run, position):
    if variant.name in _MOST_ON_DEVICE:
        return [{}] * (case.portable and run.n * run.m <= _MOST_ON_DEVICE[variant.name])
    return _SCHEDULES[0], _SCHEDULES[1 + (run.seed + position) % 3]


def _is_internal(outcome):
    """Whether the compiler refused the program or broke. The program's own errors name its file."""
    return outcome.error and (outcome.error.endswith("CompileError") or _FILE not in outcome.message)


def _serve(connection):
    pipeline.observers.append(verify)
    gc.set_threshold(100_000)  # Collections would take a tenth of the time.
    with tempfile.TemporaryDirectory(prefix="surefold-fuzz-") as folder:
        os.environ["SUREFOLD_CACHE_DIR"] = f"{folder}/cache"
        for number, (case, names) in enumerate(iter(connection.recv, None)):
            tally = Counter()
            finding = _examine(case, names, Path(folder, f"{_FILE}{number}.py"), connection.send, tally)
            connection.send((finding, tally))


class Judge:
    def __init__(self):
        self.tally = Counter()
        self._child, self._served = None, 0

    def __call__(self, case, names):
        """A finding, or None."""
        if self._child is None:
            self._connection, theirs = multiprocessing.Pipe()
            self._child = multiprocessing.get_context("fork").Process(
                target=_serve, args=(theirs,), daemon=True
            )
            self._child.start()
            theirs.close()
        self._connection.send((case, names))
        doing = Finding("crash", names[0], case.runs[0])
        try:
            while self._connection.poll(_PATIENCE):
                message = self._connection.recv()
                if not isinstance(message, Finding):
                    return self._verdict(*message)
                doing = message
            doing = doing._replace(signature="hang")
        except (EOFError, ConnectionError):
            pass
        self._child.kill()
        self._child.join()
        code, self._child = self._child.exitcode, None
        if code == -signal.SIGPROF:
            doing = doing._replace(signature="hang")
        return doing._replace(details=f"exit code {code}")

    def _verdict(self, finding, tally):
        self.tally.update(tally)
        self._served += 1
        if self._served % _CASES_PER_CHILD == 0:
            self.close()
        return finding

    def close(self):
        if self._child is not None:
            self._connection.send(None)
            self._child.join()
            self._child = None
