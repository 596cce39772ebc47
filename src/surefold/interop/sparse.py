"""Reductions of a whole SciPy sparse matrix, from its stored values and the count of the zeros left out."""

import math
from typing import Any

import numpy as np

from surefold.interop.calling import primitive

REDUCTIONS = frozenset({"sum", "mean", "min", "max", "any", "all", "nansum", "nanmin", "nanmax"})


def reduce_sparse(name: str, matrix: Any) -> Any:
    matrix = matrix if matrix.format in ("csr", "csc", "coo", "bsr") else matrix.tocoo()
    if not matrix.has_canonical_format:  # An element is the sum of its entries.
        matrix = matrix.copy()
        matrix.sum_duplicates()
    stored, size = matrix.data.reshape(-1)[: matrix.nnz], math.prod(matrix.shape)
    if stored.size == size or name.endswith("sum"):
        return primitive(name)(stored)
    if name == "mean":
        total = primitive("sum")(stored)
        return (np.float64(total) if isinstance(total, int) else total) / size
    found = [primitive(name)(stored)] if stored.size else []
    return primitive(name)(np.array([*found, 0], stored.dtype))
