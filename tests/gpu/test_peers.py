"""Exchange with the real PyTorch, CuPy and JAX, where there is a GPU for them."""

import numpy as np
import pytest

import surefold as sf
from gpu.devices import DEVICE, Traffic

pytestmark = pytest.mark.skipif(DEVICE == "emulator", reason="needs a GPU")


def _torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return lambda values: torch.from_numpy(values).cuda(), torch.from_dlpack


def _cupy():
    cupy = pytest.importorskip("cupy")
    return cupy.asarray, cupy.asarray  # The latter, by the CUDA array interface.


def _jax():
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    return jax.numpy.asarray, jax.dlpack.from_dlpack


@pytest.mark.parametrize("peer", [_torch, _cupy, _jax])
def test_there_and_back_without_a_copy(peer):
    to_gpu, borrow = peer()
    values = np.arange(100_000, dtype=np.int32)
    with Traffic() as traffic:
        theirs = borrow(sf.map(lambda v: v + 1, to_gpu(values) * 2))
    assert traffic.copies == (0, 0) and theirs.tolist() == (2 * values + 1).tolist()


@pytest.mark.parametrize("peer", [_torch, _cupy])
def test_each_sees_the_others_writes(peer):
    to_gpu, borrow = peer()
    tensor = to_gpu(np.zeros((300, 200), np.int32))
    sf.fill(tensor[:, ::2], 3)
    assert int(tensor.sum()) == 90_000
    x = sf.map(lambda v: v + 1, tensor)
    shared = borrow(x)
    shared *= 2
    assert sf.sum(x) == 300_000


def test_work_on_a_side_stream_is_waited_for():
    _torch()
    import torch

    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros(2**24, dtype=torch.int32, device="cuda")
        for _ in range(200):
            tensor += 1
        assert sf.sum(tensor) == 200 * 2**24
