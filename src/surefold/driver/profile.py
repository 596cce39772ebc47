"""`kernel.profile`: the share of a kernel's time that each line of its source takes, by sampling."""

import bisect
import html
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from surefold.driver.calls.dispatch import Dispatcher
from surefold.driver.calls.specialisation import Specialisation, runtime
from surefold.inputs.slots import Inputs
from surefold.runtime.profiling import sampler
from surefold.runtime.profiling.objects import ObjectFile
from surefold.support import compiler_options
from surefold.support.abi import ENTRY, Compiled, Span
from surefold.support.diagnostics import listing, preformatted

_FEWEST_SAMPLES = 50  # Below this, shares are mostly noise.


class Line(NamedTuple):
    file: str
    line: int


class Profile:
    """Samples of CPU time, over all threads. They are counted when the `with` block ends."""

    def __init__(self, name: str, file: str) -> None:
        self.name, self._file = name, file
        self.lines: Counter[Line] = Counter()
        self.functions: Counter[str] = Counter()  # Those of the library that were called, and not inlined.
        self.elsewhere = 0  # Python, other kernels, allocation, and threads that wait for work.

    def __str__(self) -> str:
        total = self.lines.total() + self.functions.total()
        rows = [f"{self.name}: {total} samples in its code, {self.elsewhere} elsewhere"]
        if total < _FEWEST_SAMPLES:
            rows.append("too few to rely on: call it more often in the block, and print this after the block")
        spans = [Span(file, line, 0, 0, "") for file, line in self.lines]
        for span, text in listing(spans, self._file):
            count = self.lines[Line(*span[:2])] if span else 0
            rows.append(f"{count / total:6.1%}  {text}" if count else f"{'':8}{text}" if span else text)
        rows += [f"{count / total:6.1%}  in calls of {name}" for name, count in self.functions.most_common()]
        return "\n".join(rows)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return preformatted(html.escape(str(self)))

    def _count(self, samples: dict[int, int], loaded: dict[int, bytes]) -> None:
        self.elsewhere = sum(samples.values())
        for entry, code in loaded.items():
            found = ObjectFile(code)
            base, lines = entry - found.offset_of(ENTRY), list(found.lines())
            starts = [offset for offset, _, _ in lines]
            for start, size, name in found.functions:
                own = {at - base: count for at, count in samples.items() if start <= at - base < start + size}
                first = bisect.bisect_left(starts, start)  # The prologue counts as the function's first line.
                for offset, count in own.items():
                    row = max(first, bisect.bisect_right(starts, offset) - 1)
                    if name.startswith("sf."):
                        self.functions[name.split(".")[2]] += count
                    elif row < len(lines) and starts[row] < start + size:
                        self.lines[Line(*lines[row][1:])] += count
        self.elsewhere -= self.lines.total() + self.functions.total()


class LineDispatcher(Dispatcher):
    """Compiles for the CPU, with a table of source lines."""

    def __init__(self, function: Callable[..., Any], strict: bool) -> None:
        super().__init__(function, "cpu", strict)
        self._loaded: dict[int, bytes] = {}  # Object files, by the address of their entry.

    def prepare(self, start: Callable[[], Inputs]) -> tuple[Inputs, Compiled]:
        with sampler.paused(), compiler_options.using(line_tables=True):
            return super().prepare(start)

    def specialisation(self, inputs: Inputs, compiled: Compiled) -> Specialisation:
        with sampler.paused():
            self._loaded[runtime().entry_of(compiled.code)] = compiled.code
            return super().specialisation(inputs, compiled)

    @contextmanager
    def profiling(self) -> Iterator[Profile]:
        profile, samples = Profile(self.py_func.__name__, self.py_func.__code__.co_filename), dict[int, int]()
        try:
            with sampler.sampling(samples):
                yield profile
        finally:
            profile._count(samples, self._loaded)
