"""Whole programs, each from one source that both Surefold and Numba compile, beside NumPy and JAX.

To add one, write its kernel, its inputs and an array version in any module here, and call `program`.
"""

import functools
import importlib
import pkgutil

import numpy as np

import surefold as sf
from benchmarks.measure import Contest, call
from benchmarks.peers import jax_call, with_numba
from benchmarks.results import DEFAULT, JAX, NUMBA, NUMBA_PARALLEL, NUMPY, SUREFOLD

_ROWS = []
_TOLERANCES = {"float32": 1e-4, "float64": 1e-9}


def program(
    name,
    kernel,
    inputs,
    arrays,
    *,
    dtype,
    small,
    large,
    jax=None,
    peers=(),
    tolerance=None,
    in_mean=True,
    suite="programs",
):
    """Adds a row for each size.

    `inputs(rng, size)` gives the arguments, which `kernel` must leave unchanged. Helpers' names start with
    an underscore. `arrays(xp, *arguments)` gives the same answer with NumPy as `xp`, and with `jax.numpy`
    unless `jax` is a separate version, or False. JAX compiles for the values of Python integers.
    `peers` has more contenders: pairs of a name and a function that makes its statement from the arguments.
    """
    compiled = functools.cache(lambda fastmath: sf.kernel(kernel, fastmath=fastmath))
    for size, amount in (("small", small), ("large", large)):
        given = functools.partial(_arguments, inputs, amount)
        contenders = {
            SUREFOLD: lambda given=given: call(compiled(True), *given()),
            DEFAULT: lambda given=given: call(compiled(False), *given()),
            NUMPY: lambda given=given: call(arrays, np, *given()),
            NUMBA: lambda given=given: call(with_numba(kernel), *given()),
            NUMBA_PARALLEL: lambda given=given: call(with_numba(kernel, True), *given()),
        }
        if jax is not False:
            contenders[JAX] = lambda given=given: jax_call(jax or arrays, *given())
        for peer, statement in peers:
            contenders[peer] = lambda given=given, statement=statement: statement(*given())
        _ROWS.append(
            Contest(
                suite=suite,
                name=name,
                dtype=dtype,
                size=size,
                in_mean=in_mean,
                contenders=contenders,
                tolerance=_TOLERANCES.get(dtype, 0) if tolerance is None else tolerance,
            )
        )


def repeat(xp, count, step, state):
    """Applies `step(k, state)` for each k below `count`, as a loop that JAX does not unroll."""
    if xp is not np:
        from jax import lax

        return lax.fori_loop(0, count, step, state)
    for k in range(count):
        state = step(k, state)
    return state


@functools.lru_cache(maxsize=1)
def _arguments(inputs, amount):
    return inputs(np.random.default_rng(0), amount)


def rows_of(suite):
    """Those that the modules of its package add."""
    package = importlib.import_module(f"benchmarks.{suite}")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return [row for row in _ROWS if row.suite == suite]


def rows():
    return rows_of("programs")
