"""pdb on the "python" device."""

import re
import subprocess
import sys

import pytest

PROGRAM = """\
import numpy as np, surefold as sf
def half(v):
    return v / 2
@sf.kernel(device="python")
def total(x):
    s = 0.0
    {start}
    for i in sf.prange(len(x)):
        s += half(x[i]) + np.sqrt(x[i])
    return s
print("result", total(np.full(2, 4.0)))
"""


@pytest.mark.parametrize(
    ("start", "options", "commands"),
    [("breakpoint()", [], []), ("s += 0", ["-m", "pdb"], ["break 7", "continue"])],
)
def test_step_stays_in_the_users_code_and_a_sum_is_a_number(tmp_path, start, options, commands):
    file = tmp_path / "user.py"
    file.write_text(PROGRAM.format(start=start))
    commands = [*commands, *["step", "p 'sum', locals().get('s')"] * 20, "quit"]
    command = [sys.executable, *options, file]
    shown = subprocess.run(
        command, input="\n".join(commands), capture_output=True, text=True, timeout=60
    ).stdout
    in_kernel = shown.partition("result 8.0")[0]
    stops = re.findall(r"> (\S+)\((\d+)\)", in_kernel)
    assert {name for name, _ in stops} == {str(file)}, shown
    assert {3, 8, 9, 10} <= {int(line) for _, line in stops}
    assert "('sum', np.float64(4.0))" in in_kernel and "result 8.0" in shown
