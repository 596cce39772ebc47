"""Shares GPU memory with other libraries, by DLPack and the CUDA array interface.

NumPy makes and consumes the capsules, for arrays that merely describe the device's memory, so that their
deleters are C. Our own work is on the legacy stream, and has finished whenever a call returns.
"""

import contextlib
import ctypes
import sys
import weakref
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.arrays.handle import Array, geometry, held, new_handle, storage_of
from surefold.arrays.residency import DeviceCopy, span_of, untouched
from surefold.arrays.storage import Export
from surefold.errors import DeviceError
from surefold.interop.dtypes import require_supported, unsupported
from surefold.runtime import capi
from surefold.runtime.cuda import driver
from surefold.runtime.cuda.device import Device, device_named

_CPU, _CUDA = 1, 2  # DLPack's device types.
_UNVERSIONED, _VERSIONED = b"dltensor", b"dltensor_versioned"
_DEVICE_FIELDS = {_VERSIONED: 40, _UNVERSIONED: 8}  # Where each kind of capsule has its DLDevice.
_FLAGS_FIELD, _IS_COPIED = 24, 2
_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)


class _Shadow:
    """Host addresses for a range of device memory. Tensors that overlap there must overlap here too."""

    def __init__(self, device: Device, span: range, shift: int, memory: object) -> None:
        self.device, self.span, self.shift, self.memory = device, span, shift, memory
        _shadows.add(self)


_shadows: weakref.WeakSet[_Shadow] = weakref.WeakSet()


def dlpack_device(array: Array) -> tuple[int, int]:
    return _CUDA, int(array.device.partition(":")[2])


def to_dlpack(
    array: Array, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
) -> Any:
    """Nothing of ours is pending, so no `stream` has anything to wait for."""
    place = dlpack_device(array)
    if dl_device is not None and tuple(dl_device) != place:
        if tuple(dl_device) != (_CPU, 0) or copy is False:
            raise BufferError(
                f"this Array is on {array.device}, and can be exported there or copied to the host"
            )
        return _marked_as_copy(np.array(array).__dlpack__(max_version=max_version))
    if stream is not None and (not isinstance(stream, int) or stream == 0 or stream < -1):
        raise ValueError(
            f"DLPack's stream must be None, -1, 1 (legacy), 2 (per thread) or a handle, not {stream!r}"
        )
    described = np.asarray(_lent(array.copy() if copy else array))
    capsule = described.__dlpack__(**{"max_version": max_version} if max_version else {})
    _device_field(capsule)[:] = place
    return _marked_as_copy(capsule) if copy else capsule


def _marked_as_copy(capsule: Any) -> Any:
    if _is_capsule(capsule, _VERSIONED):
        flags = ctypes.c_uint64.from_address(capi.capsule_pointer(capsule, _VERSIONED) + _FLAGS_FIELD)
        flags.value |= _IS_COPIED
    return capsule


def to_interface(array: Array) -> tuple[object, dict[str, Any]]:
    """What must be kept alive, and the `__cuda_array_interface__`."""
    export = _lent(array)
    fields = {name: export.__array_interface__[name] for name in ("shape", "typestr", "strides", "data")}
    if not array.size:
        fields["data"] = 0, not array.writeable
    return export, fields | {"version": 3, "stream": None}


def _lent(array: Array) -> Export:
    with held([], [array]):
        storage, window = storage_of(array), geometry(array)
        copy = storage.copy
        if copy is None or not storage.can_stay_on(copy.device, writes=True):
            raise BufferError(
                "an export of this Array to the host is alive: delete that first, or use x.copy()"
            )
        with copy.device.lock:
            copy.device.finish()
        span = range(storage.span.start + copy.shift, storage.span.stop + copy.shift)
        export = Export(
            window, copy._replace(owner=(storage, _Shadow(copy.device, span, copy.shift, window)))
        )
        storage.lend(export)
        return export


def from_gpu(tensor: Any) -> Array:
    """An Array that borrows another library's."""
    if hasattr(tensor, "__dlpack__"):
        with _on_its_gpu(tensor):
            described, stream, ordinal = _from_dlpack(tensor), None, int(tensor.__dlpack_device__()[1])
    else:
        (described, stream), ordinal = _from_interface(tensor), None
    if require_supported(described.dtype) != described.dtype:
        raise TypeError(f"this {type(tensor).__name__} is byte-swapped: convert it to the native byte order")
    if not described.size:
        return new_handle(np.empty(described.shape, described.dtype), is_borrowed=True)
    shadow = _shadow_of(span_of(described), ordinal)
    if stream is not None:
        with shadow.device.lock:
            shadow.device.call("wait", stream)
    window = np.asarray(Export(described, DeviceCopy(shadow.device, -shadow.shift, shadow)))
    array = new_handle(window, is_borrowed=True)
    storage = storage_of(array)
    storage.copy = DeviceCopy(shadow.device, shadow.shift, described)
    storage.lend(shadow)
    return array


def _on_its_gpu(tensor: Any) -> contextlib.AbstractContextManager[object]:
    """PyTorch exports only from its current GPU, which it does not always take from the driver."""
    torch = sys.modules.get("torch")
    is_torch = torch is not None and isinstance(tensor, torch.Tensor)
    return torch.cuda.device(tensor.device) if torch and is_torch else contextlib.nullcontext()


def _from_dlpack(tensor: Any) -> NDArray[Any]:
    """The producer makes our stream wait for its own."""
    name = type(tensor).__name__
    try:
        try:
            capsule = tensor.__dlpack__(stream=driver.LEGACY_STREAM, max_version=(1, 0))
        except TypeError:
            capsule = tensor.__dlpack__(stream=driver.LEGACY_STREAM)
        is_silent = _is_capsule(capsule, _UNVERSIONED)  # On whether its memory may be written.
        with _posing_as_host(capsule):
            producer = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (_CPU, 0))
            described = np.from_dlpack(producer)
    except (BufferError, RuntimeError) as error:
        if "dtype" in str(error).lower():
            raise unsupported(str(getattr(tensor, "dtype", "unknown")), "convert it to float32") from error
        raise TypeError(f"this {name} cannot lend its memory: {error}") from error
    if not is_silent:
        return described
    _, is_read_only = getattr(tensor, "__cuda_array_interface__", {}).get("data", (0, True))
    fields = described.__array_interface__ | {"data": (described.ctypes.data, is_read_only)}
    return np.asarray(SimpleNamespace(__array_interface__=fields, owner=described))


@contextlib.contextmanager
def _posing_as_host(capsule: Any) -> Iterator[None]:
    field = _device_field(capsule)
    true, field[:] = field[:], (_CPU, 0)
    try:
        yield
    finally:
        field[:] = true


def _device_field(capsule: Any) -> Any:
    for name, offset in _DEVICE_FIELDS.items():
        if _is_capsule(capsule, name):
            return (ctypes.c_int32 * 2).from_address(capi.capsule_pointer(capsule, name) + offset)
    raise BufferError("__dlpack__ gave something that is not a fresh DLPack capsule")


def _from_interface(tensor: Any) -> tuple[NDArray[Any], int | None]:
    """With the stream on which the producer may still be writing."""
    interface, name = tensor.__cuda_array_interface__, type(tensor).__name__
    if interface.get("mask") is not None:
        raise TypeError(f"this {name} has a mask: fill in or remove its missing values first")
    if interface.get("stream") == 0:
        raise ValueError(f"this {name} names stream 0, which the CUDA array interface forbids as ambiguous")
    if 0 in interface["shape"]:
        return np.empty(interface["shape"], interface["typestr"]), None
    fields = {key: interface.get(key) for key in ("shape", "typestr", "strides", "data")} | {"version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=fields, owner=tensor)), interface.get("stream")


def _shadow_of(span: range, ordinal: int | None) -> _Shadow:
    for shadow in list(_shadows):
        if span.start in shadow.span and span.stop - 1 in shadow.span and not shadow.device.lost:
            return shadow
    cuda = driver.bindings()
    if isinstance(cuda, str):
        raise DeviceError(f"an argument is on a GPU, but {cuda}")
    try:
        device = device_named(f"cuda:{cuda.ordinal_of(span.start) if ordinal is None else ordinal}")
    except driver.DriverError as error:
        raise TypeError(f"an argument claims to be in CUDA memory, but is not: {error}") from None
    with device.lock:
        start, size = device.call("allocation_at", span.start)
    span = range(min(start, span.start), max(start + size, span.stop))  # It may cross several mappings.
    memory = untouched(len(span))
    return _Shadow(device, span, span.start - memory.ctypes.data, memory)
