import numpy as np
import pytest

from surefold.workflow import Workflow


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda x: x, lambda message: message),
        (lambda x: (7, x), lambda message: message[1]),
        (lambda x: {"data": x}, lambda message: message["data"]),
    ],
)
def test_a_numpy_array_arrives_as_a_read_only_view(pack, unpack):
    wf, data = Workflow(), np.arange(3)
    channel = wf.channel()
    wf.send(channel, wf.task(pack, data))
    received = wf.recv(channel)
    arrived = unpack(wf.run()[received])
    assert np.shares_memory(arrived, data)
    assert (arrived.flags.writeable, data.flags.writeable) == (False, True)
