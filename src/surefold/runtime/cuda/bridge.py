"""Loads the native side of calls on a device, and links each program's host code to it."""

import ctypes
import functools
import sys
from collections.abc import Mapping

from surefold.runtime import cache, capi, jit, stats
from surefold.runtime.cuda import native
from surefold.runtime.cuda.session import Session
from surefold.runtime.native.language import FIELDS
from surefold.runtime.native.translator import translate
from surefold.support import generators
from surefold.support.abi import ENTRY
from surefold.support.lookups import MISSING

_FOR_HOST_CODE = (
    *(native.sf_allocate, native.sf_mark, native.sf_release),
    *(native.sf_read, native.sf_write, native.sf_run),
)
_EXPORTS = (*_FOR_HOST_CODE, native.run_any, native.run_one, native.enter, native.session_of)
_SHARED_WITH_CPU = ("attempt", "unbox_all", "execute", "sf_poll", "sf_report")


class Bridge:
    def __init__(self, runtime: Mapping[str, int]) -> None:
        """`runtime` has the symbols of the CPU's."""
        shared = {name: runtime[name] for name in _SHARED_WITH_CPU}
        symbols = jit.load(_object_code(), [native.links.name, *(f.__name__ for f in _EXPORTS)], shared)
        self._imports = shared | {f.__name__: symbols[f.__name__] for f in _FOR_HOST_CODE}
        self.enter = symbols["enter"]
        self.run_any, self.run_one = (
            capi.immortal(capi.Method(name.encode(), symbols[name], capi.FAST_WITH_KEYWORDS))
            for name in ("run_any", "run_one")
        )
        method = capi.immortal(capi.Method(b"session_of", symbols["session_of"], capi.ONE_ARGUMENT))
        self.session_of = capi.immortal(method.bound(None))
        self.host_code = functools.cache(self._host_code)
        known = {name: getattr(Session, name[3:]) for name in native.Links.NAMES if name.startswith("do_")}
        known |= {"to_missing": MISSING, "to_program_name": sys.intern("program")}
        links = {name: id(capi.immortal(thing)) for name, thing in known.items()}
        for name, value in (links | {"to_launch_count": ctypes.addressof(stats.native_launches)}).items():
            capi.word_at(symbols[native.links.name] + FIELDS[name].offset).value = value

    def _host_code(self, code: bytes) -> int:
        return jit.load(code, [ENTRY], self._imports | generators.c_functions(code))[ENTRY]


def _object_code() -> bytes:
    key = cache.key_for("the runtime for GPUs")
    if (code := next(cache.entries(key), None)) is None:
        code = jit.compile_object(translate(_EXPORTS, jit.host_target().triple), loops=False)
        cache.store(key, code)
    return code
