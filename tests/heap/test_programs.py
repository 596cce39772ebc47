import os

import numpy as np
import pytest
from heap.comparing import agree
from heap.programs import PROGRAMS

from examples import order_book

_ALL = bool(os.environ.get("SUREFOLD_TEST_ALL"))
_ALWAYS_COMPILED = ("dijkstra", "least_recently_used", "adaptive_steps")


@pytest.mark.parametrize("name", PROGRAMS)
def test_plain_python_runs_unchanged(name):
    function, make = PROGRAMS[name]
    devices = ["python", *["cpu"] * (_ALL or name in _ALWAYS_COMPILED)]
    assert not isinstance(agree(function, *make(np.random.default_rng(3)), devices=devices), type)


def test_the_example_order_book():
    trades, left = agree(order_book.match.py_func, order_book.random_orders(300), devices=["cpu"])
    assert len(trades) > 30 and left
