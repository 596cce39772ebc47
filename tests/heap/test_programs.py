import numpy as np
import pytest
from heap.comparing import agree
from heap.programs import PROGRAMS


@pytest.mark.parametrize("name", PROGRAMS)
def test_plain_python_runs_unchanged(name):
    function, make = PROGRAMS[name]
    assert not isinstance(agree(function, *make(np.random.default_rng(3))), type)
