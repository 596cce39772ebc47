"""Stands in for `cuda.bindings.driver`, with emulators for GPUs.

Every call is first checked against the installed bindings, and answered with their types. The rules about
contexts are those of NVIDIA's driver reference.
"""

import contextlib
import ctypes
import functools
import inspect
import threading
from unittest import mock

import pytest

import surefold as sf
from surefold.runtime.cuda import driver, ptx
from surefold.runtime.cuda.driver import INVALID_VALUE, DriverError
from surefold.runtime.cuda.emulator import Emulator
from surefold.runtime.cuda.protocol import KERNEL

_INVALID_DEVICE, _INVALID_IMAGE, _INVALID_CONTEXT = 101, 200, 201
_FIRST_CONTEXT = 0x7F0000001000


class StandIn:
    def __init__(self, real, can_convert):
        self.real, self.gpus, self.capability = real, [Emulator(), Emulator()], (9, 0)
        self.calls, self.references, self.modules, self.sources = [], [0, 0], {}, {}
        self._can_convert, self._thread, self._functions = can_convert, threading.local(), []

    def __getattr__(self, name):
        return functools.partial(self._call, name) if name.startswith("cu") else getattr(self.real, name)

    @property
    def stack(self):
        """This thread's contexts, by ordinal."""
        return vars(self._thread).setdefault("stack", [])

    def _call(self, name, *args):
        function, answer = getattr(self.real, name), object.__getattribute__(self, f"_{name}")
        inspect.signature(function).bind(*args)
        if self._can_convert:  # The bindings convert their arguments before they look for a driver.
            with pytest.raises(RuntimeError):
                function(*args)
        self.calls.append((name, *args))
        has_result = answer.__doc__ is not None
        try:
            return self.real.CUresult.CUDA_SUCCESS, *[answer(*args)][:has_result]
        except DriverError as error:
            return self.real.CUresult(error.code), *[None][:has_result]

    @property
    def _gpu(self):
        if not (self.stack and self.references[self.stack[-1]]):
            raise DriverError(_INVALID_CONTEXT, "")
        return self.gpus[self.stack[-1]]

    # Those with a result name it in a docstring.

    def _cuInit(self, flags):
        assert flags == 0

    def _cuGetProcAddress(self, symbol, version, flags):
        """pfn"""
        assert (version, flags) == (
            12000,
            self.real.CUdriverProcAddress_flags.CU_GET_PROC_ADDRESS_LEGACY_STREAM,
        )
        name = symbol.decode()
        count = len(inspect.signature(getattr(self.real, name)).parameters)  # C has pointers for results too.
        function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_int64] * max(count, 1))(
            lambda *args: int(self._call(name, *args[:count])[0])
        )
        self._functions.append(function)
        return ctypes.cast(function, ctypes.c_void_p).value

    def _cuDeviceGetCount(self):
        """count"""
        return len(self.gpus)

    def _cuDeviceGet(self, ordinal):
        """device"""
        if ordinal >= len(self.gpus):
            raise DriverError(_INVALID_DEVICE, "")
        return self.real.CUdevice(ordinal)

    def _cuDeviceGetAttribute(self, attribute, device):
        """pi"""
        return {
            "COMPUTE_CAPABILITY_MAJOR": self.capability[0],
            "COMPUTE_CAPABILITY_MINOR": self.capability[1],
            "MULTIPROCESSOR_COUNT": 2,
            "MAX_THREADS_PER_MULTIPROCESSOR": 1024,
        }[attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_")]

    def _cuDeviceGetName(self, length, device):
        """name"""
        return b"Stand-in\0".ljust(length, b" ")

    def _cuDeviceTotalMem(self, device):
        """bytes"""
        return 2**30

    def _cuDevicePrimaryCtxRetain(self, device):
        """pctx"""
        self.references[int(device)] += 1
        return self.real.CUcontext(_FIRST_CONTEXT + int(device))

    def _cuDevicePrimaryCtxRelease(self, device):
        assert self.references[int(device)] > 0
        self.references[int(device)] -= 1

    def _cuCtxPushCurrent(self, context):
        self.stack.append(int(context) - _FIRST_CONTEXT)

    def _cuCtxPopCurrent(self):
        """pctx"""
        return self.real.CUcontext(_FIRST_CONTEXT + self.stack.pop())

    def _cuCtxGetDevice(self):
        """device"""
        return self.real.CUdevice(self.gpus.index(self._gpu))

    def _cuCtxSynchronize(self):
        self._gpu.wait(None)

    def _cuStreamSynchronize(self, stream):
        self._gpu.wait(stream)

    def _cuMemAlloc(self, size):
        """dptr"""
        return self.real.CUdeviceptr(self._gpu.allocate(size))

    def _cuMemFree(self, address):
        self._gpu.free(int(address))

    def _cuMemcpyHtoD(self, target, source, size):
        self._gpu.upload(int(target), source, size)

    def _cuMemcpyDtoH(self, target, source, size):
        self._gpu.download(target, int(source), size)

    def _cuMemcpyDtoD(self, target, source, size):
        self._gpu.copy(int(target), int(source), size)

    def _cuMemsetD8(self, target, byte, size):
        self._gpu.set_bytes(int(target), byte, size)

    def _cuModuleLoadData(self, image):
        """module"""
        if not image.endswith(b"\0"):
            raise DriverError(_INVALID_IMAGE, "")
        handle = max(self.modules, default=0) + 1
        self.modules[handle] = self._gpu, self._gpu.load(self.sources[image[:-1].decode()])
        return self.real.CUmodule(handle)

    def _cuModuleUnload(self, module):
        assert self.modules.pop(int(module))[0] is self._gpu

    def _cuModuleGetFunction(self, module, name):
        """hfunc"""
        assert name == KERNEL.encode()
        return self.real.CUfunction(int(module))

    def _cuFuncGetAttribute(self, attribute, function):
        """pi"""
        assert attribute.name == "CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK"
        return 96  # As for a kernel that needs many registers.

    def _cuLaunchKernel(self, function, blocks, *rest):
        *_, threads, _, _, shared, stream, parameters, extra = rest
        owner, loaded = self.modules[int(function)]
        assert (rest[:2], rest[3:5], stream, extra) == ((1, 1), (1, 1), self.real.CU_STREAM_LEGACY, 0)
        assert owner is self._gpu and threads <= 96
        given = ctypes.string_at(
            ctypes.c_void_p.from_address(parameters), owner.kernels[loaded.function].parameter_bytes
        )
        owner.launch(loaded.function, blocks, threads, shared, given)

    def _cuPointerGetAttribute(self, attribute, address):
        """data"""
        for ordinal, gpu in enumerate(self.gpus):
            with contextlib.suppress(DriverError):
                start, size = gpu.allocation_at(address)
                return {
                    "CONTEXT": self.real.CUcontext(_FIRST_CONTEXT + ordinal),
                    "DEVICE_ORDINAL": 0,  # As some releases of the bindings say of any pointer.
                    "RANGE_START_ADDR": self.real.CUdeviceptr(start),
                    "RANGE_SIZE": size,
                }[attribute.name.removeprefix("CU_POINTER_ATTRIBUTE_")]
        raise DriverError(INVALID_VALUE, "")


@contextlib.contextmanager
def installed():
    real = pytest.importorskip("cuda.bindings.driver")
    api, to_ptx = StandIn(real, driver.bindings() == "no NVIDIA driver is installed"), ptx.to_ptx
    bindings = driver.Bindings(api)

    def remembering(text, capability):
        api.sources[made := to_ptx(text, capability)] = text
        return made

    with (
        mock.patch.dict("surefold.runtime.cuda.device._open", clear=True),
        mock.patch.object(driver, "bindings", lambda: bindings),
        mock.patch.object(ptx, "to_ptx", remembering),
    ):
        yield api
        sf.close_device()
    assert not api.stack
