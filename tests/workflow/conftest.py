import threading

import pytest

from surefold.support.system import busy_threads


@pytest.fixture
def live_threads():
    names = ("surefold-workflow", "surefold-stream", "surefold-timeout")
    return lambda: [thread for thread in threading.enumerate() if thread.name in names]


@pytest.fixture(autouse=True)
def nothing_is_left_behind(live_threads):
    yield
    for thread in live_threads():
        thread.join(10)
    assert not live_threads()
    assert busy_threads.value == 0
