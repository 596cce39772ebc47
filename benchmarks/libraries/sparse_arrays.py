"""sparse: products, reductions and changes of format."""

import importlib

import numpy as np

from benchmarks.libraries import caught, hot, kernels, row

_COMMON = "sparse.numba_backend._common"


def _matrix(rng, form, shape=(3000, 3000), count=60_000):
    sparse = importlib.import_module("sparse")
    places = np.unravel_index(np.sort(rng.choice(np.prod(shape), count, replace=False)), shape)
    made = sparse.COO(np.array(places), rng.random(count), shape, has_duplicates=False, sorted=True)
    return made if form == "coo" else sparse.GCXS.from_coo(made, compressed_axes=(0,))


def _product(name, public_call):
    """The library makes one function for each pair of dtypes."""

    def find():
        module = importlib.import_module(_COMMON)
        made = getattr(module, f"{name}_type")(np.dtype(float), np.dtype(float))
        return made, kernels(made), caught(made, public_call)

    row(f"sparse {name}", find)


_product("_dot_csr_csr", lambda rng: _matrix(rng, "gcxs", count=30_000) @ _matrix(rng, "gcxs", count=30_000))
_product("_dot_csr_ndarray", lambda rng: _matrix(rng, "gcxs") @ rng.random((3000, 64)))
_product("_dot_coo_ndarray", lambda rng: _matrix(rng, "coo") @ rng.random((3000, 16)))
_product("_dot_ndarray_coo", lambda rng: rng.random((32, 3000)) @ _matrix(rng, "coo"))
hot(
    "sparse.numba_backend._compressed.compressed:uncompress_dimension",
    lambda rng: _matrix(rng, "gcxs", (30_000, 3000), 500_000).tocoo(),
    dtype="int64",
)
hot(
    "sparse.numba_backend._compressed.convert:_convert_coords",
    lambda rng: _matrix(rng, "gcxs", (100, 100, 100), 20_000).transpose((2, 0, 1)),
    dtype="int64",
)
