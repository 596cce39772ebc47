"""Numba's inner modules, as libraries import from them."""

import sys
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from surefold.library.intrinsics import prange
from surefold.numba import (
    config,
    dispatcher,
    errors,
    extending,
    foreign,
    special,
    templates,
    typed,
    types,
    typing,
    ufuncs,
)
from surefold.numba.internals import Internal, internal

_PACKAGE = "surefold.numba"


def _signature(return_type: types.Type, *args: types.Type) -> types.Signature:
    return types.Signature(return_type, args)


def _names(module: ModuleType, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


# Parents come first. A table is what a module has besides its internals.
INNER: dict[str, ModuleType | dict[str, Any]] = {
    "core": {},
    "core.ccallback": _names(foreign, "CFunc"),
    "core.config": config,
    "core.decorators": _names(dispatcher, "jit njit"),
    "core.dispatcher": _names(dispatcher, "Dispatcher"),
    "core.errors": errors,
    "core.extending": extending,
    "core.registry": {"CPUDispatcher": dispatcher.Dispatcher},
    "core.types": types,
    **{f"core.types.{part}": types for part in ("abstract", "containers", "misc", "npytypes", "scalars")},
    "core.typing": {"signature": _signature, "Signature": types.Signature},
    "core.typing.templates": {"signature": _signature, "Signature": types.Signature},
    "core.typing.typeof": _names(typing, "typeof"),
    "cpython": {},
    "cpython.unsafe": {},
    "cpython.unsafe.tuple": _names(templates, "tuple_setitem"),
    "cuda": {
        "is_available": lambda: False,
        "list_devices": list,
        "gpus": (),
        "jit": Internal("numba.cuda.jit"),
    },
    "experimental.structref": {"register": lambda cls: cls},
    "misc": {},
    "misc.special": {"prange": prange, **_names(special, "pndindex literal_unroll literally")},
    "np": {},
    "np.extensions": _names(templates, "cross2d"),
    "np.numpy_support": {
        "numpy_version": tuple(map(int, np.__version__.split(".")[:2])),
        **_names(typing, "from_dtype as_dtype is_nonelike"),
        **_names(templates, "carray farray"),
    },
    "np.ufunc": _names(ufuncs, "vectorize guvectorize"),
    "np.ufunc.decorators": _names(ufuncs, "vectorize guvectorize"),
    "np.ufunc.dufunc": _names(ufuncs, "DUFunc"),
    "np.ufunc.gufunc": _names(ufuncs, "GUFunc"),
    "np.ufunc.parallel": _names(special, "get_num_threads set_num_threads get_thread_id"),
    "np.unsafe": {},
    "np.unsafe.ndarray": _names(templates, "to_fixed_tuple"),
    "parfors": {},
    "typed.typeddict": typed,
    "typed.typedlist": typed,
}


def inner_module(name: str, members: dict[str, Any]) -> ModuleType:
    made = ModuleType(name)
    vars(made).update(members, __getattr__=partial(internal, name), __path__=[])
    return made


def publish() -> None:
    for path, members in INNER.items():
        name = f"{_PACKAGE}.{path}"
        module = sys.modules[name] = (
            members if isinstance(members, ModuleType) else inner_module(name, members)
        )
        parent, _, last = name.rpartition(".")
        setattr(sys.modules[parent], last, module)
