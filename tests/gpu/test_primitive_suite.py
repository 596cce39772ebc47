"""The primitives' own tests, on the device."""

import importlib
from pathlib import Path

import pytest

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.sampled(one_in=12)]

for _path in sorted(Path(__file__).parents[1].glob("primitives/test_*.py")):
    _tests = vars(importlib.import_module(f"primitives.{_path.stem}"))
    globals().update({name: test for name, test in _tests.items() if name.startswith("test_")})
