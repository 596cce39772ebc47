"""Names that the compiler gives a meaning, as plain Python has them."""

import contextlib
from typing import Any

import numpy as np

from surefold import settings
from surefold.numba import config


def pndindex(*shape: Any) -> Any:
    return np.ndindex(*shape)


def literal_unroll(container: Any) -> Any:
    return container


def literally(value: Any) -> Any:
    return value


class _ObjectMode(contextlib.nullcontext[None]):
    """`with objmode(y="float64[:]"):` runs its block as Python. The keywords are the types of its results."""

    def __call__(self, **types: Any) -> "_ObjectMode":
        return self


objmode = _ObjectMode()


def get_num_threads() -> int:
    return settings.CURRENT.get().workers


def set_num_threads(n: int) -> None:
    """As in Numba, it holds for the calling thread."""
    if settings.positive("the number of threads", n) > config.NUMBA_NUM_THREADS:
        raise ValueError(f"The number of threads must be between 1 and {config.NUMBA_NUM_THREADS}")
    settings.set_workers(n)


def get_thread_id() -> int:
    return 0


def get_parallel_chunksize() -> int:
    return settings.CURRENT.get().chunk_size or 0


def set_parallel_chunksize(n: int) -> int:
    """Returns the size until now. Zero leaves it to Surefold."""
    before = get_parallel_chunksize()
    settings.set_chunk_size(n or None)
    return before


def parallel_chunksize(n: int) -> Any:
    return settings.options(chunk_size=n or None)


def threading_layer() -> str:
    """Surefold's pool is safe under threads and forks, which among Numba's layers only this one is."""
    return "tbb"
