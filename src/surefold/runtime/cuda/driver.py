"""The few driver calls that Surefold makes, behind an interface that the emulator shares.

Everything goes to the legacy default stream of the primary context, which PyTorch, CuPy and JAX use too.
"""

import ctypes
import functools
import os
from typing import Any, NamedTuple, Protocol

from surefold.errors import DeviceError
from surefold.runtime.cuda.protocol import CAPABILITIES, KERNEL
from surefold.support import log

INVALID_VALUE, OUT_OF_MEMORY, ILLEGAL_ADDRESS, LAUNCH_FAILED = 1, 2, 700, 719
# After one of these, the process can never use that context again.
FATAL = frozenset((214, 220, 226, ILLEGAL_ADDRESS, 702, 709, 710, *range(714, 720), 721, 810, 911))
LEGACY_STREAM = 1
# What native code calls for itself, as CUDA 12.0 declares them.
ENTRY_POINTS = (
    "cuCtxPushCurrent",
    "cuCtxPopCurrent",
    "cuLaunchKernel",
    "cuMemcpyDtoH",
    "cuStreamSynchronize",
)
_VERSION = 12000


class DriverError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Properties(NamedTuple):
    name: str
    memory: int
    multiprocessors: int
    resident_threads: int  # On all of them together.


class Loaded(NamedTuple):
    function: int
    most_threads: int  # In one block.


class Driver(Protocol):
    """One device. Addresses are integers, and no size is zero."""

    properties: Properties
    entry_points: tuple[
        int, ...
    ]  # Its context and the addresses of ENTRY_POINTS; or none, if it is emulated.

    def is_usable(self) -> bool:
        """False in a process that was forked after the driver started."""

    def check(self, status: int, entry_point: int) -> None:
        """Raises for the status that one of the `entry_points` gave."""

    def allocate(self, size: int) -> int: ...
    def free(self, address: int) -> None: ...
    def hand_out(self, address: int, size: int) -> None:
        """Says that an allocation starts a new life, of `size` bytes. Only an emulator is told."""

    def upload(self, target: int, source: int, size: int) -> None: ...
    def download(self, target: int, source: int, size: int) -> None: ...
    def copy(self, target: int, source: int, size: int) -> None: ...
    def set_bytes(self, target: int, byte: int, size: int) -> None: ...
    def load(self, text: str) -> Loaded: ...
    def launch(self, function: int, blocks: int, threads: int, shared: int, parameters: bytes) -> None: ...
    def wait(self, stream: int | None) -> None:
        """For one stream, or for all the context's."""

    def allocation_at(self, address: int) -> tuple[int, int]:
        """The start and size of the allocation that holds an address, whoever made it."""

    def close(self) -> None: ...


class Bindings:
    """`cuda.bindings.driver`, initialised, with its status codes turned into exceptions."""

    def __init__(self, api: Any) -> None:
        self.api, self._process = api, os.getpid()
        self.call("cuInit", 0)

    def call(self, name: str, *args: Any) -> Any:
        status, *results = getattr(self.api, name)(*args)
        if status:
            raise DriverError(int(status), f"{name} failed with {getattr(status, 'name', status)}")
        return results[0] if results else None

    def call_in(self, context: Any, name: str, *args: Any) -> Any:
        """A context is current per thread, and another library may have made its own current on this one."""
        self.call("cuCtxPushCurrent", context)
        try:
            return self.call(name, *args)
        finally:
            self.api.cuCtxPopCurrent()

    def is_usable(self) -> bool:
        return self._process == os.getpid()

    def count(self) -> int:
        return int(self.call("cuDeviceGetCount"))

    def ordinal_of(self, address: int) -> int:
        """Some releases of the bindings give 0 for any DEVICE_ORDINAL, so ask its context if it has one."""
        attributes = self.api.CUpointer_attribute
        status, context = self.api.cuPointerGetAttribute(attributes.CU_POINTER_ATTRIBUTE_CONTEXT, address)
        if status or not int(context):
            return self.pointer_attribute("DEVICE_ORDINAL", address)
        return int(self.call_in(context, "cuCtxGetDevice"))

    def pointer_attribute(self, name: str, address: int) -> int:
        attribute = getattr(self.api.CUpointer_attribute, f"CU_POINTER_ATTRIBUTE_{name}")
        return int(self.call("cuPointerGetAttribute", attribute, address))


@functools.cache
def bindings() -> Bindings | str:
    """Or why there are none."""
    try:
        from cuda.bindings import driver
    except ImportError:
        return "the cuda-bindings package is missing (pip install 'surefold[cuda]')"
    try:
        return Bindings(driver)
    except DriverError as error:
        return f"the NVIDIA driver has no GPU to offer ({error})"
    except (RuntimeError, OSError) as error:
        log.debug("cuInit raised %r", error)
        return "no NVIDIA driver is installed"


class CudaDriver:
    def __init__(self, cuda: Bindings, ordinal: int) -> None:
        self._cuda = cuda
        self._device = cuda.call("cuDeviceGet", ordinal)
        self._capability = 10 * self._attribute("COMPUTE_CAPABILITY_MAJOR")
        self._capability += self._attribute("COMPUTE_CAPABILITY_MINOR")
        if self._capability < CAPABILITIES[0]:
            raise DeviceError(
                f"device 'cuda:{ordinal}' has compute capability {self._capability / 10}, and Surefold needs"
                f" {CAPABILITIES[0] / 10} (Turing) or later"
            )
        multiprocessors = self._attribute("MULTIPROCESSOR_COUNT")
        self.properties = Properties(
            cuda.call("cuDeviceGetName", 256, self._device).partition(b"\0")[0].decode(errors="replace"),
            int(cuda.call("cuDeviceTotalMem", self._device)),
            multiprocessors,
            multiprocessors * self._attribute("MAX_THREADS_PER_MULTIPROCESSOR"),
        )
        flags = int(cuda.api.CUdriverProcAddress_flags.CU_GET_PROC_ADDRESS_LEGACY_STREAM)
        found = [int(cuda.call("cuGetProcAddress", name.encode(), _VERSION, flags)) for name in ENTRY_POINTS]
        if not all(found):
            raise DeviceError(f"device 'cuda:{ordinal}' needs a driver for CUDA 12 or later")
        context = cuda.call("cuDevicePrimaryCtxRetain", self._device)
        self.entry_points = int(context), *found
        self._call = functools.partial(cuda.call_in, context)
        self._modules: list[Any] = []

    def is_usable(self) -> bool:
        return self._cuda.is_usable()

    def check(self, status: int, entry_point: int) -> None:
        name = next((code.name for code in self._cuda.api.CUresult if code == status), status)
        raise DriverError(status, f"{ENTRY_POINTS[entry_point - 1]} failed with {name}")

    def allocate(self, size: int) -> int:
        return int(self._call("cuMemAlloc", size))

    def free(self, address: int) -> None:
        self.wait(LEGACY_STREAM)  # cuMemFree only "may" wait for the kernels that use the memory.
        self._call("cuMemFree", address)

    def hand_out(self, address: int, size: int) -> None:
        pass

    def upload(self, target: int, source: int, size: int) -> None:
        self._call("cuMemcpyHtoD", target, source, size)

    def download(self, target: int, source: int, size: int) -> None:
        self._call("cuMemcpyDtoH", target, source, size)

    def copy(self, target: int, source: int, size: int) -> None:
        self._call("cuMemcpyDtoD", target, source, size)

    def set_bytes(self, target: int, byte: int, size: int) -> None:
        self._call("cuMemsetD8", target, byte, size)

    def load(self, text: str) -> Loaded:
        from surefold.runtime.cuda.ptx import to_ptx

        self._modules.append(self._call("cuModuleLoadData", to_ptx(text, self._capability).encode() + b"\0"))
        function = self._call("cuModuleGetFunction", self._modules[-1], KERNEL.encode())
        most = self._cuda.api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
        return Loaded(int(function), int(self._call("cuFuncGetAttribute", most, function)))

    def launch(self, function: int, blocks: int, threads: int, shared: int, parameters: bytes) -> None:
        pointers = ctypes.c_char_p(parameters)  # An array of one. The driver copies before it returns.
        grid, block = (blocks, 1, 1), (threads, 1, 1)
        self._call(
            "cuLaunchKernel", function, *grid, *block, shared, LEGACY_STREAM, ctypes.addressof(pointers), 0
        )

    def wait(self, stream: int | None) -> None:
        if stream is None:
            self._call("cuCtxSynchronize")
        else:
            self._call("cuStreamSynchronize", stream)

    def allocation_at(self, address: int) -> tuple[int, int]:
        attribute = self._cuda.pointer_attribute
        return attribute("RANGE_START_ADDR", address), attribute("RANGE_SIZE", address)

    def close(self) -> None:
        try:
            while self._modules:
                self._call("cuModuleUnload", self._modules.pop())
        finally:
            self._cuda.call("cuDevicePrimaryCtxRelease", self._device)

    def _attribute(self, name: str) -> int:
        attribute = getattr(self._cuda.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self._cuda.call("cuDeviceGetAttribute", attribute, self._device))


def open_gpu(ordinal: int) -> Driver:
    cuda = bindings()
    if isinstance(cuda, str):
        raise DeviceError(f"device 'cuda' is not available: {cuda}. Use 'auto' to fall back on the CPU")
    if not cuda.is_usable():
        raise forked()
    try:
        if ordinal >= cuda.count():
            raise DeviceError(f"there is no device 'cuda:{ordinal}': the driver has {cuda.count()}")
        return CudaDriver(cuda, ordinal)
    except DriverError as error:
        raise DeviceError(f"device 'cuda:{ordinal}' cannot be opened: {error}") from None


def forked() -> DeviceError:
    return DeviceError(
        "this process was forked after CUDA started, and cannot use a GPU: start it with multiprocessing's"
        " 'spawn' method"
    )
