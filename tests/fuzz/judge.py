"""Examines cases in a child process, so that a crash or a hang is a finding like any other."""

import gc
import multiprocessing
import os
import signal
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

FILE = "generated_"  # How the name of each program's file starts.
_MOST_SECONDS = 60  # Of processor time, for one compile or call.
_PATIENCE = 900  # Seconds on the clock, which a busy machine can use up without any fault.
_CASES_PER_CHILD = 1000  # Compiled code is never unloaded.


class Finding(NamedTuple):
    signature: str  # What must stay the same while the case is shrunk. Findings are grouped by it.
    variant: str
    run: Any
    details: str = ""


class Disagreement(Exception):
    """Ends an examination. Its arguments are those of a Finding."""


class Hearing:
    """What an examination is lent: a file for the program, a tally, and a way to say what it is running."""

    def __init__(self, path, thorough=False, announce=None):
        self.path, self.thorough, self.tally = path, thorough, Counter()
        self.starting = announce or (lambda variant, run: None)

    def verdict(self, examine, case, names):
        try:
            examine(case, names, self)
        except Disagreement as disagreement:
            return Finding(*disagreement.args)
        return None


def _serve(connection, examine, folder, thorough):
    def announce(variant, run):
        connection.send(Finding("crash", variant, run))
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)  # Its signal ends the process.

    os.environ["SUREFOLD_CACHE_DIR"] = f"{folder}/cache"
    gc.freeze()
    gc.set_threshold(300_000)  # Collections would take a tenth of the time.
    for number, case, names in iter(connection.recv, None):
        hearing = Hearing(Path(folder, f"{FILE}{number}.py"), thorough, announce)
        try:
            finding = hearing.verdict(examine, case, names)
        except Exception as error:
            signature = f"the judge's own {type(error).__name__}"
            finding = Finding(signature, names[0], case.runs[0], traceback.format_exc())
        hearing.path.unlink(missing_ok=True)
        connection.send((finding, hearing.tally))


class Judge:
    """`examine(case, names, hearing)` raises a Disagreement if the variants of those names misbehave."""

    def __init__(self, examine, thorough=False):
        self._examine, self._thorough = examine, thorough
        self._folder = tempfile.TemporaryDirectory(prefix="surefold-fuzz-")
        self._child, self._served = None, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._end_child()
        self._folder.cleanup()

    def __call__(self, case, names, tally=None):
        """A finding, or None."""
        self._served += 1
        if self._served % _CASES_PER_CHILD == 0:
            self._end_child()
        if self._child is None:
            self._start_child()
        doing = Finding("crash", names[0], case.runs[0])
        try:
            self._connection.send((self._served, case, names))
            while self._connection.poll(_PATIENCE):
                message = self._connection.recv()
                if not isinstance(message, Finding):
                    finding, counts = message
                    if tally is not None:
                        tally.update(counts)
                    return finding
                doing = message
            doing = doing._replace(signature="hang")
        except (EOFError, ConnectionError):
            self._child.join(_PATIENCE)
        code = self._end_child()
        if code == -signal.SIGPROF:
            doing = doing._replace(signature="hang")
        return doing._replace(details=f"exit code {code}")

    def _start_child(self):
        self._connection, theirs = multiprocessing.Pipe()
        arguments = theirs, self._examine, self._folder.name, self._thorough
        self._child = multiprocessing.get_context("fork").Process(target=_serve, args=arguments, daemon=True)
        self._child.start()
        theirs.close()

    def _end_child(self):
        if self._child is None:
            return None
        self._child.kill()
        self._child.join()
        code, self._child = self._child.exitcode, None
        return code
