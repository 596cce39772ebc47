"""Sharing GPU memory with another library, which here is a few lines over the driver."""

import contextlib
import ctypes
import gc
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import surefold as sf
from gpu.devices import Traffic
from surefold.runtime import capi
from surefold.runtime.cuda.device import device_named


class DLTensor(ctypes.Structure):
    """From dlpack.h."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )

    @classmethod
    def of(cls, capsule, is_versioned):
        name = b"dltensor_versioned" if is_versioned else b"dltensor"
        return cls.from_address(capi.capsule_pointer(capsule, name) + 32 * is_versioned)


def peek(gpu, address, count):
    values = np.empty(count, np.int32)
    gpu.call("download", values.ctypes.data, address, values.nbytes)
    return values.tolist()


def poke(gpu, address, values):
    values = np.array(values, np.int32)
    gpu.call("upload", address, values.ctypes.data, values.nbytes)


class ByInterface:
    def __init__(self, device, values, **fields):
        self.gpu, self.count = device_named(device), len(values)
        self._block = self.gpu.allocate(4 * self.count)
        self.address = self._block.address
        poke(self.gpu, self.address, values)
        plain = {"shape": (self.count,), "typestr": "<i4", "data": (self.address, False), "version": 3}
        self.__cuda_array_interface__ = plain | fields

    def tolist(self):
        return peek(self.gpu, self.address, self.count)


class ByOldDLPack(ByInterface):
    def __dlpack_device__(self):
        return 2, self.gpu.ordinal

    def __dlpack__(self, stream=None):
        return self._capsule(stream)

    def _capsule(self, stream, **version):
        self.stream = stream
        fields = self.__cuda_array_interface__ | ({} if version else {"data": (self.address, False)})
        capsule = np.asarray(SimpleNamespace(__array_interface__=fields, owner=self)).__dlpack__(**version)
        DLTensor.of(capsule, bool(version)).device[:] = self.__dlpack_device__()
        return capsule


class ByDLPack(ByOldDLPack):
    def __dlpack__(self, stream=None, max_version=None):
        return self._capsule(stream, max_version=max_version)


each_kind = pytest.mark.parametrize("kind", [ByInterface, ByOldDLPack, ByDLPack])


def double(v):
    return 2 * v


@each_kind
def test_a_tensor_is_read_and_written_where_it_is(cuda, kind):
    tensor = kind(cuda, [1, 2, 3])
    with Traffic() as traffic:
        assert sf.sum(tensor) == 6
        doubled = sf.map(double, tensor)
        sf.fill(tensor, 5)
    assert traffic.copies == (0, 0) and doubled.device == cuda and getattr(tensor, "stream", 1) == 1
    assert doubled.tolist() == [2, 4, 6] and tensor.tolist() == [5, 5, 5]


@each_kind
def test_a_read_only_tensor_is_not_written(cuda, kind):
    tensor = kind(cuda, [1, 2, 3])
    tensor.__cuda_array_interface__["data"] = tensor.address, True
    assert sf.sum(tensor) == 6
    with pytest.raises(ValueError, match="read-only"):
        sf.fill(tensor, 5)


@each_kind
def test_a_borrow_follows_its_owner_and_keeps_it_alive(cuda, kind):
    tensor = kind(cuda, [1, 2, 3])
    x, gpu, address = sf.asarray(tensor), tensor.gpu, tensor.address
    del tensor
    in_use = gpu.blocks_in_use
    assert x[0] == 1
    poke(gpu, address, [7])
    assert x[0] == 7 and sf.sum(x) == 12
    x[1] = 9
    with sf.options(device="cpu"):
        sf.fill(x[2:], 4)
    assert peek(gpu, address, 3) == [7, 9, 4]
    with pytest.raises(sf.OwnershipError, match="borrows"):
        x.move()
    del x
    assert gpu.blocks_in_use == in_use - 1


def test_strides_count_bytes_and_tensors_that_overlap_are_seen_to(cuda):
    whole = ByInterface(cuda, [1, 2, 3, 4])

    def part(offset, count, stride=4):
        fields = {"shape": (count,), "strides": (stride,), "data": (whole.address + 4 * offset, False)}
        return SimpleNamespace(__cuda_array_interface__=whole.__cuda_array_interface__ | fields)

    assert sf.asarray(part(3, 2, -8)).tolist() == [4, 2]
    sf.map(double, part(0, 3), out=part(1, 3))
    assert whole.tolist() == [1, 2, 4, 6]


def test_the_producers_stream_is_waited_for(stand_in):
    tensor = ByInterface("cuda", [1], stream=0x5A5A00)
    stand_in.calls.clear()
    sf.sum(tensor)
    names = [call[0] for call in stand_in.calls]
    assert stand_in.calls.index(("cuStreamSynchronize", 0x5A5A00)) < names.index("cuLaunchKernel")
    assert names.index("cuCtxSynchronize") < names.index("cuLaunchKernel")


@each_kind
def test_a_tensor_says_which_gpu_to_use(stand_in, kind):
    assert sf.map(double, kind("cuda:1", [1])).device == "cuda:1"


def test_what_cannot_be_borrowed(cuda):
    host = np.zeros(1, np.int32)
    for fields, error, words in (
        ({"stream": 0}, ValueError, "stream 0"),
        ({"mask": object()}, TypeError, "mask"),
        ({"typestr": "<f2"}, TypeError, "float16"),
        ({"typestr": ">i4"}, TypeError, "byte-swapped"),
        ({"data": (host.ctypes.data, False)}, TypeError, "is not"),
    ):
        with pytest.raises(error, match=words):
            sf.sum(ByInterface(cuda, [1], **fields))
    assert sf.sum(ByInterface(cuda, [1], shape=(0, 3), data=(0, False))) == 0


def made_on(device):
    with sf.options(device=device):
        return sf.map(double, sf.array(np.arange(6, dtype=np.int32)))


@pytest.mark.parametrize("options", [{}, {"stream": 1, "max_version": (1, 0)}, {"stream": 0x5A5A00}])
def test_an_export_by_dlpack_is_the_devices_memory(cuda, options):
    x, gpu = made_on(cuda), device_named(cuda)
    with Traffic() as traffic:
        capsule = x.reshape(2, 3).T.__dlpack__(**options)
    tensor = DLTensor.of(capsule, "max_version" in options)
    assert traffic.copies == (0, 0) and tuple(tensor.device) == x.__dlpack_device__() == (2, 0)
    assert (tensor.shape[:2], tensor.strides[:2], tensor.dtype[:2]) == ([3, 2], [1, 3], [0, 32])
    address = tensor.data + tensor.byte_offset
    assert peek(gpu, address, 6) == x.tolist() == [0, 2, 4, 6, 8, 10] and address % 256 == 0
    poke(gpu, address, [100])
    assert x[0] == 100 and sf.sum(x) == 130
    with pytest.raises(sf.OwnershipError, match="export"):
        x.discard()
    sf.close_device()
    del x, tensor
    assert peek(gpu, address, 1) == [100]
    in_use = gpu.blocks_in_use
    del capsule
    gc.collect()
    assert gpu.blocks_in_use == in_use - 1


def test_dlpack_s_other_requests(cuda):
    x = made_on(cuda)
    assert np.from_dlpack(x, device="cpu").tolist() == [0, 2, 4, 6, 8, 10]
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=0)
    copy = x.__dlpack__(copy=True)
    x.discard()
    assert peek(device_named(cuda), DLTensor.of(copy, False).data, 2) == [0, 2]


@pytest.mark.parametrize(
    ("options", "flags"), [({}, 0), ({"copy": True}, 2), ({"copy": True, "dl_device": (1, 0)}, 2)]
)
def test_dlpack_says_when_it_has_copied(cuda, options, flags):
    capsule = made_on(cuda).__dlpack__(max_version=(1, 0), **options)
    assert (
        ctypes.c_uint64.from_address(capi.capsule_pointer(capsule, b"dltensor_versioned") + 24).value == flags
    )


def test_a_pytorch_tensor_need_not_be_on_the_current_gpu(stand_in, monkeypatch):
    current = ["cuda:0"]

    class Tensor(ByDLPack):
        device = "cuda:1"

        def __dlpack__(self, **options):
            if current[-1] != self.device:
                raise BufferError("not on the current GPU")
            return super().__dlpack__(**options)

    @contextlib.contextmanager
    def device(name):
        current.append(name)
        yield
        current.pop()

    torch = SimpleNamespace(Tensor=Tensor, cuda=SimpleNamespace(device=device))
    monkeypatch.setitem(sys.modules, "torch", torch)
    assert sf.asarray(Tensor("cuda:1", [1, 2])).tolist() == [1, 2] and current == ["cuda:0"]


def test_an_overwrite_from_the_host_waits_for_the_owner(stand_in):
    tensor = ByDLPack("cuda", [1, 2, 3])
    x = sf.asarray(tensor)
    stand_in.gpus[0].start_elsewhere(0x5A5A00, tensor.address)
    x[:] = 7
    assert tensor.tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    "make",
    [lambda: sf.full(6, 2, np.int32), lambda: sf.zeros(6, np.int32), lambda: np.full(6, 2, np.int32)],
    ids=["fill", "zeros", "upload"],
)
def test_memory_that_was_lent_is_not_reused_until_its_borrower_has_finished(stand_in, make):
    capsule, fresh = made_on("cuda").__dlpack__(), make()
    address = DLTensor.of(capsule, False).data
    stand_in.gpus[0].start_elsewhere(0x5A5A00, address)
    del capsule
    gc.collect()
    with sf.options(device="cuda"), Traffic() as traffic:
        assert sf.map(double, fresh).tolist() == [2 * fresh[0]] * 6
    assert any(call[0] == "launch" and address.to_bytes(8, "little") in call[-1] for call in traffic.calls)


def test_an_export_by_the_interface_comes_back_as_the_same_memory(cuda):
    x = made_on(cuda)
    view = x[::-2]
    interface = view.__cuda_array_interface__
    assert {key: interface[key] for key in ("shape", "strides", "typestr", "stream", "version")} == {
        "shape": (3,),
        "strides": (-8,),
        "typestr": "<i4",
        "stream": None,
        "version": 3,
    }
    sf.fill(SimpleNamespace(__cuda_array_interface__=interface), -1)
    assert x.tolist() == [0, -1, 4, -1, 8, -1]
    assert made_on(cuda).freeze().__cuda_array_interface__["data"][1]
    assert not hasattr(sf.zeros(3), "__cuda_array_interface__")
