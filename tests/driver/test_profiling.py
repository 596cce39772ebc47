"""What perf and py-spy are given, and `kernel.profile`."""

import math
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import surefold as sf

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or bool(os.environ.get("SUREFOLD_LINKER")),
    reason="needs Linux and its own linker",
)

PROGRAM = """
import numpy as np, surefold as sf
@sf.kernel
def größe(x):
    for i in sf.prange(len(x)):
        x[i] += 1
    return x.sum()
assert größe(np.zeros(10**5)) == 10**5
print(open("/proc/self/maps").read())
"""


def test_running_code_is_mapped_from_a_file_that_names_the_kernel(tmp_path):
    environment = os.environ | {"SUREFOLD_PROFILE": "1", "TMPDIR": str(tmp_path)}
    maps = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    names = set()
    for path in (line.split()[-1] for line in maps.splitlines() if "r-xp" in line and str(tmp_path) in line):
        with open(path, "rb") as file:
            library = ELFFile(file)
            symbols = list(library.get_section_by_name(".symtab").iter_symbols())[1:]
            frames = library.get_dwarf_info().EH_CFI_entries()
            starts = {getattr(frame, "header", {}).get("initial_location") for frame in frames}
            assert {symbol["st_value"] for symbol in symbols} <= starts
            names |= {symbol.name for symbol in symbols}
    assert {"größe", "größe.task1", "surefold.sf_launch"} <= names


def slowly(v):
    for _ in range(500):
        v = math.sqrt(v + 1.0)
    return v


@sf.kernel
def settle(x, depth):
    if depth:
        return settle(x, depth - 1) + 1
    total = 0.0
    for i in sf.prange(len(x)):
        total += slowly(x[i])  # <b>
    return total


def test_a_line_profile_finds_the_slow_lines_and_leaves_the_kernel_as_it_was():
    x = np.ones(2000)
    expected = settle(x, 2)
    with settle.profile() as profile:
        assert settle(x, 2) == expected
        began = time.process_time()
        while time.process_time() < began + 0.6:
            settle(x, 2)
        with pytest.raises(RuntimeError, match="one at a time"), settle.profile():
            pass
    first = slowly.__code__.co_firstlineno
    in_loop = sum(profile.lines[__file__, line] for line in (first + 1, first + 2))
    assert in_loop > 0.8 * profile.lines.total() > 0
    assert "|         v = math.sqrt(v + 1.0)" in str(profile) and "<b>" not in profile._repr_html_()
    assert signal.getitimer(signal.ITIMER_PROF) == (0, 0)
    assert settle(x, 2) == expected
