"""Builds or finds the native runtime, loads it, and tells it about this process."""

import contextlib
import ctypes
import os
import struct
import threading
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from surefold.runtime import cache, capi, jit, stats
from surefold.runtime.native import allocator, boxing, calls, entry, heap, objects, pool, tables
from surefold.runtime.native.language import FIELDS, Static
from surefold.support import abi, compiler_options, generators, system

_EXPORTS: tuple[Any, ...] = (
    *(calls.sf_report, allocator.sf_mark, allocator.sf_release, entry.sf_allocate),
    *(entry.sf_move_stack, allocator.new_block, allocator.free_block),
    *(pool.sf_poll, pool.sf_workers, pool.sf_tasks, pool.sf_launch, pool.stop_workers),
    *(allocator.numpy_malloc, allocator.numpy_calloc, allocator.numpy_realloc, allocator.numpy_free),
    *(entry.dispatch, entry.suits, entry.run, boxing.holder_of),
    *(entry.attempt, entry.unbox_all, entry.execute),  # For calls on a GPU.
)
# These are a module of their own, which is compiled when a kernel first needs one.
_FOR_HEAPS: tuple[Any, ...] = (heap.sf_new, heap.sf_retain, heap.sf_adopt, heap.sf_collect, tables.sf_rehash)
_HEAP_NAMES = {function.__name__ for function in _FOR_HEAPS}
_RESET_AFTER_FORK: tuple[Static, ...] = (pool.pool, pool.seats)
_NEW_FROM_DESCR = 94  # Its place in NumPy's C API.
_MOST_CACHED = 4 * 2**30
_built: list[bytes] = []  # The runtime's object code, once there is any.


def source(triple: str, for_heaps: bool = False) -> str:
    from surefold.runtime.native.translator import translate

    return translate(_FOR_HEAPS, triple, linked=_EXPORTS) if for_heaps else translate(_EXPORTS, triple)


def loadable(text: str, name: str) -> str:
    """A module as it must be compiled for this process: with more for profilers, if they were asked for."""
    if not compiler_options.current().symbols:
        return text
    from surefold.runtime.profiling import symbols

    return symbols.prepared(text, name)


def _load(code: bytes, exports: list[str], imports: dict[str, int]) -> dict[str, int]:
    addresses = jit.load(code, exports, imports)
    if compiler_options.current().symbols:
        from surefold.runtime.profiling import symbols

        symbols.publish(code, exports[0], addresses[exports[0]])
    return addresses


class Runtime:
    """The loaded runtime. `known` are the fields of `objects.Host` that are the caller's Python objects."""

    def __init__(self, **known: Any) -> None:
        _check_layouts()
        names = [function.__name__ for function in _EXPORTS]
        names += [static.name for static in (objects.host, allocator.cache, *_RESET_AFTER_FORK)]
        self.symbols = _load(_object_code(), names, {})
        self._entries: dict[bytes, int] = {}
        self.suits, self.run = (
            capi.immortal(capi.Method(name.encode(), self.symbols[name], capi.ONE_ARGUMENT))
            for name in ("suits", "run")
        )
        self._describe_host(known)
        # Threads do not survive a fork, and Python warns of any that are alive at one.
        stop_workers = ctypes.CFUNCTYPE(None)(self.symbols["stop_workers"])
        system.at_fork(before=stop_workers, after_in_child=self._reset_in_child)

    def entry_of(self, code: bytes) -> int:
        """The address of an object's ENTRY. Equal objects are loaded once."""
        key = cache.digest(code)
        if key not in self._entries:
            if any(name.encode() in code for name in _HEAP_NAMES - self.symbols.keys()):
                self._load_heaps()
            imports = {name: self.symbols[name] for name in abi.RUNTIME_FUNCTIONS if name in self.symbols}
            imports |= generators.c_functions(code)
            self._entries[key] = _load(code, [abi.ENTRY], imports)[abi.ENTRY]
        return self._entries[key]

    def _load_heaps(self) -> None:
        key = _key_of("the runtime for heaps")
        if not (code := next(cache.entries(key), None)):
            code = _start_compiling(for_heaps=True)()
            cache.store(key, code)
        self.symbols |= _load(code, sorted(_HEAP_NAMES), self.symbols)

    def field(self, static: Static, name: str) -> ctypes.c_int64:
        return capi.word_at(self.symbols[static.name] + FIELDS[name].offset)

    def _describe_host(self, known: dict[str, Any]) -> None:
        known |= {"true": True, "attribute_error": AttributeError, "handler": self._numpy_handler()}
        known |= {"ndarray": np.ndarray, "byte_dtype": np.dtype(np.uint8)}
        numpy_api = capi.capsule_pointer(np._core._multiarray_umath._ARRAY_API, None)  # type: ignore[attr-defined]
        values = {name: id(capi.immortal(thing)) for name, thing in known.items()} | {
            "new_array": capi.word_at(numpy_api + abi.WORD * _NEW_FROM_DESCR).value,
            "main_thread": threading.main_thread().ident or 0,
            "cores": system.usable_cores(),
            "busy_threads": ctypes.addressof(capi.immortal(system.busy_threads)),
            "launches": ctypes.addressof(stats.native_launches),
            "current_core": system.c_function("sched_getcpu"),
            "get_affinity": system.c_function("pthread_getaffinity_np"),
            "set_affinity": system.c_function("pthread_setaffinity_np"),
            "advise": system.c_function("madvise"),
            "huge_pages": system.HUGE_PAGES,
            "cache_limit": _cache_limit(),
        }
        for name in objects.Host.NAMES:
            self.field(objects.host, name).value = values[name]

    def _numpy_handler(self) -> Any:
        """A capsule of a `PyDataMem_Handler`."""
        functions = [self.symbols[f"numpy_{name}"] for name in ("malloc", "calloc", "realloc", "free")]
        handler = capi.immortal(struct.pack("127sB5P", b"surefold", 1, 0, *functions))
        return capi.new_capsule(handler, capi.immortal(b"mem_handler"), None)

    def _reset_in_child(self) -> None:
        """Another thread may have been in the middle of a job, or of changing the cache of blocks."""
        torn = (allocator.cache,) if self.field(allocator.cache, "cache_lock").value else ()
        for static in (*_RESET_AFTER_FORK, *torn):
            ctypes.memset(self.symbols[static.name], 0, static.size)
        self.field(objects.host, "main_thread").value = threading.get_ident()
        system.busy_threads.value = 0


def _cache_limit() -> int:
    """Dask's workers must see memory fall when they spill, so they set glibc's variable, which we obey."""
    asked = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    return min(system.usable_memory() // 8, int(asked) if asked.isdecimal() else _MOST_CACHED)


def _key_of(part: str) -> str:
    return cache.key_for(part + " with symbols" * compiler_options.current().symbols)


def _start_compiling(for_heaps: bool = False) -> Callable[[], bytes]:
    return jit.start_object(loadable(source(jit.host_target().triple, for_heaps), "surefold"), loops=False)


@contextlib.contextmanager
def building_meanwhile() -> Iterator[None]:
    """If the runtime has yet to be compiled, does most of that on another core while the block runs."""
    key = None if _built else _key_of("the runtime")
    if key and (code := next(cache.entries(key), None)):
        _built.append(code)
    if not key or _built:
        yield
        return
    wait = _start_compiling()
    try:
        yield
    finally:
        _built.append(wait())
        cache.store(key, _built[0])


def _object_code() -> bytes:
    with building_meanwhile():
        pass
    return _built[0]


def _check_layouts() -> None:
    """Reads sample objects as native code will, so that an unknown layout is refused, not misread."""

    def peek(thing: Any, name: str) -> int:
        offset, bits = FIELDS[name]
        return int.from_bytes(ctypes.string_at(id(thing) + offset, bits // 8), "little", signed=True)

    array = np.zeros((2, 3), np.int16)
    view = array[1]
    function: Any = FunctionType((lambda: view).__code__, {}, "f", (1,), (lambda: view).__closure__)
    function.__kwdefaults__ = {}
    samples: list[tuple[Any, dict[str, int]]] = [
        (view, {"data": array.ctypes.data + 6, "nd": 1, "base": id(array), "descr": id(array.dtype)}),
        (view, {"ob_type": id(np.ndarray), "flags": view.flags.num, "mem_handler": 0}),
        (array.dtype, {"kind": ord("i"), "byteorder": ord("="), "type_num": array.dtype.num, "elsize": 2}),
        (function, {f"func_{n}": id(getattr(function, f"__{n}__")) for n in _FUNCTION_FIELDS}),
        (function.__closure__[0], {"payload": id(view)}),
        ((view, 0), {"payload": 2, "ob_item": id(view)}),
        (np.int64(7), {"payload": 7}),
        (complex(2.0, 0.0), {"payload": 2**62, "imaginary": 0}),
        (b"\x07" + bytes(7), {"ob_sval": 7}),
    ]
    wrong = [name for thing, fields in samples for name in fields if peek(thing, name) != fields[name]]
    if wrong or not peek(array, "mem_handler"):
        raise RuntimeError(f"Surefold does not know how this Python or NumPy lays out its objects ({wrong})")


_FUNCTION_FIELDS = ("globals", "builtins", "code", "defaults", "kwdefaults", "closure")
