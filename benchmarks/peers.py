"""Compiles a function with Numba or JAX, each set up to be at its fastest."""

import functools
import types
import warnings

import numpy as np

import surefold as sf
from benchmarks.measure import Statement, call


def _numpy_uniform(seed, first, second):
    return np.random.random()


def _numpy_normal(seed, first, second):
    return np.random.standard_normal()


@functools.cache
def with_numba(function, parallel=False):
    """The same source, with Numba's `prange` and generator.

    Its module's private helpers are compiled with it: for threads if named `_parallel...`, else for one.
    """
    import numba

    warnings.simplefilter("ignore", numba.NumbaPerformanceWarning)  # The threads may be a helper's.

    def translated(value):
        if value is sf.prange:
            return numba.prange
        if value is sf.random.uniform or value is sf.random.normal:
            return with_numba(_numpy_uniform if value is sf.random.uniform else _numpy_normal)
        own = isinstance(value, types.FunctionType) and value.__module__ == function.__module__
        if own and value.__name__.startswith("_"):
            return with_numba(value, parallel and value.__name__.startswith("_parallel"))
        return value

    names = function.__globals__
    others = (name for name in function.__code__.co_names if name in names and name != function.__name__)
    used = {name: translated(names[name]) for name in others}
    copy = types.FunctionType(function.__code__, names | used, function.__name__, function.__defaults__)
    copy.__qualname__ += "_parallel" if parallel else "_serial"  # Numba's disk cache ignores the options.
    # Numba's cache is not reliable for a recursive function, or for one that calls it.
    called = [function, *(names[name] for name in used if isinstance(names[name], types.FunctionType))]
    cache = not any(each.__name__ in each.__code__.co_names for each in called)
    compiled = numba.njit(parallel=parallel, fastmath=True, error_model="numpy", cache=cache)(copy)
    copy.__globals__[function.__name__] = compiled
    return compiled


@functools.cache
def configured_jax():
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # Which only adds latency to a lone call.
    return jax


def jax_call(function, *arguments):
    """Calls `function(jax.numpy, *arguments)`, compiled for the values of its Python integers."""
    jax = configured_jax()
    traced = {k: jax.device_put(value) for k, value in enumerate(arguments) if type(value) is not int}

    @jax.jit
    def compiled(*values):
        given = dict(enumerate(arguments)) | dict(zip(traced, values, strict=True))
        return function(jax.numpy, *given.values())

    text, names = call(compiled, *traced.values())
    if isinstance(compiled.eval_shape(*traced.values()), tuple):  # Its outputs become ready together.
        return Statement(f"(outputs := {text}, outputs[0].block_until_ready())[0]", names)
    return Statement(f"{text}.block_until_ready()", names)
