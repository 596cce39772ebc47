"""These tests run on SUREFOLD_TEST_DEVICE, or the emulator."""

import pytest

import surefold as sf
from gpu.assembling import assembled  # noqa: F401
from gpu.devices import DEVICE
from gpu.stand_in import installed
from surefold.runtime.cuda.device import device_named


@pytest.fixture
def device():
    with sf.options(device=DEVICE):
        yield DEVICE


@pytest.fixture
def emulator():
    """One that is newly opened, and is closed afterwards, so that a test may break it."""
    sf.close_device("emulator")
    with sf.options(device="emulator"):
        yield device_named("emulator")
    sf.close_device("emulator")


@pytest.fixture
def stand_in():
    """Makes "cuda:0" and "cuda:1" emulators behind the real driver class."""
    with installed() as api:
        yield api


@pytest.fixture
def cuda(request):
    """The GPU if there is one under test, and otherwise the stand-in."""
    if DEVICE == "emulator":
        request.getfixturevalue("stand_in")
    return "cuda:0"
