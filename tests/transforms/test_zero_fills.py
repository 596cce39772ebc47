import numpy as np
import pytest
from frontend.agreement import agree

import surefold as sf
from surefold.driver import pipeline
from surefold.inputs.slots import Inputs
from surefold.ir.walk import ops

ROWS = "for i in range(n):\n  "
CASES = [
    (ROWS + "for j in range(2): out[i, j] = i + j", False),
    (ROWS + "out[i, 0] = 1; out[i, 1] = out[i, 0] + 1", False),
    (ROWS + "out[i] = 3; out[i, n % 2] += 1", False),
    (ROWS + "if i % 2: out[i, :] = 1\n  else: out[i, :] = 2", False),
    (ROWS + "out[i, 0] = 1", True),
    (ROWS + "out[i, 0] = out[i, 1] + 1; out[i, 1] = 2", True),
    (ROWS + "out[i] = 1; out[i, 0] = out[n - 1, 0]", True),
    (ROWS + "if i % 2: out[i] = 1", True),
    (ROWS + "if i == 1: continue\n  out[i] = 1", True),
    (ROWS + "if i == 1: break\n  out[i] = 1", True),
    (ROWS + "if i == 1: return out\n  out[i] = 1", True),
    (ROWS + "out[i] = out.sum() + 1", True),
    (ROWS + "for _ in range(i): out[i] = 1", True),
    ("for i in range(1, n): out[i] = 1", False),  # Only what these two leave out is zeroed.
    ("for i in range(n - 1): out[i] = 1", False),
    ("for i in range(2): out[i, i] = 1", True),
]


@pytest.mark.parametrize(("body", "zeroed"), CASES, ids=range(len(CASES)))
def test_only_arrays_that_are_written_first_skip_zeroing(module_from, body, zeroed):
    function = module_from(f"import numpy as np\ndef f(n):\n out = np.zeros((n, 2))\n {body}\n return out").f
    program, _ = pipeline.analyse(Inputs(function, (5,)))
    assert any(op.attr.zeroed for op in ops(program.body, "allocate")) == zeroed
    agree(function, 5)


def interior(a):
    out = np.zeros_like(a)
    for i in range(1, a.shape[0] - 2):
        for j in range(2, a.shape[1] - 1):
            out[i, j] = a[i, j]
    return out


def test_a_stencil_has_only_its_margins_zeroed():
    kernel = sf.kernel(interior)
    assert "<out:float64 False>" in kernel.explain(np.ones((5, 5))).ir()
    for shape in (6, 7), (2, 21), (21, 2), (0, 3), (3, 14), (7, 6):
        given = np.ones(shape)
        kernel(given).fill(9)  # The next call takes this memory again.
        np.testing.assert_array_equal(kernel(given), interior(given))
