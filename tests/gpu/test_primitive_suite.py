"""The primitives' own tests, and those of scatters, on the device."""

import importlib
from pathlib import Path

import pytest

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.sampled(one_in=24)]

_TESTS = Path(__file__).parents[1]

for _path in (*sorted(_TESTS.glob("primitives/test_*.py")), _TESTS / "prove/test_scatter.py"):
    _tests = vars(importlib.import_module(f"{_path.parent.name}.{_path.stem}"))
    globals().update({name: test for name, test in _tests.items() if name.startswith("test_")})
