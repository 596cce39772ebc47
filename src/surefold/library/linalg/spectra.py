"""Eigenvalues of Hermitian matrices, singular values, and what follows from those."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from surefold.library.axes import pinned
from surefold.library.intrinsics import extent, prange, uninitialised, where
from surefold.library.linalg.reflections import basis, bidiagonalise, triangularise, tridiagonalise
from surefold.library.linalg.rotations import diagonalise_bidiagonal, diagonalise_symmetric
from surefold.library.linalg.stacks import (
    for_each_matrix,
    matrix_shape,
    part,
    real_dtype,
    result_dtype,
    side_of,
    working_dtype,
)
from surefold.library.linalg.updates import divided, fill, subtract_product

EighResult, SVDResult = type(np.linalg.eigh(np.eye(0))), type(np.linalg.svd(np.eye(0)))


def _scaled(rows: Any, columns: Any, dtype: Any, element: Any) -> Any:
    """A new matrix whose largest element is near one, and its unit: not finite if an element is not."""
    a, largest = uninitialised((rows, columns), working_dtype(dtype)), np.float64(0)
    for i in range(rows):
        for j in range(columns):
            a[i, j] = element(i, j)
            largest = np.maximum(largest, np.maximum(abs(a[i, j].real), abs(a[i, j].imag)))
    unit = np.float64(1)
    while unit * 2.0**16 < largest < np.inf:  # By powers of two, which lose nothing.
        unit *= 2.0**16
    while 0 < largest < unit * 2.0**-16 and unit > 2.0**-1000:
        unit *= 2.0**-16
    for i in range(rows if unit != 1 else 0):
        for j in range(columns):
            a[i, j] = a[i, j] * (1 / unit)
    return a, unit if largest < np.inf else largest


def _ascending(values: Any) -> Any:
    """An argsort by insertion, which compiles quickly, and costs little beside the factorisation."""
    order = uninitialised(len(values), np.int64)
    for k in range(len(values)):
        place = k
        while place > 0 and values[extent(order[place - 1])] > values[k]:
            order[place] = order[place - 1]
            place = extent(place - 1)
        order[place] = k
    return order


def _hermitian(a: Any, UPLO: str, with_vectors: bool) -> Any:
    if UPLO not in ("L", "U", "l", "u"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    n, stack = side_of(a), a.shape[:-2]
    values = uninitialised((*stack, n), real_dtype(a.dtype))
    vectors = uninitialised((*stack, n, n), result_dtype(a.dtype)) if with_vectors else None

    def one(*index: Any) -> None:
        given = part(a, index)

        def element(i: Any, j: Any) -> Any:
            row, column = (max(i, j), min(i, j)) if UPLO in ("L", "l") else (min(i, j), max(i, j))
            value = given[row, column]
            if not np.iscomplexobj(a):
                return value
            return complex(value.real, where(i == j, 0, where(row == i, value.imag, -value.imag)))

        matrix, unit = _scaled(n, n, a.dtype, element)
        if not unit < np.inf:
            raise LinAlgError("Eigenvalues did not converge")
        d, e, taus = tridiagonalise(matrix)
        rows = basis(matrix, taus, n, 1) if with_vectors else None
        diagonalise_symmetric(d, e, rows)
        order = _ascending(d)
        for k in range(n):
            part(values, index)[k] = d[extent(order[k])] * unit
        if rows is not None:
            fill(part(vectors, index), n, n, lambda i, k: rows[extent(order[k]), i])

    for_each_matrix(stack, one)
    return values, vectors


def eigh(a: Any, UPLO: str = "L") -> Any:
    return EighResult(*_hermitian(a, UPLO, True))


def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return _hermitian(a, UPLO, False)[0]


def _decomposed(a: Any, is_full: Any, with_vectors: bool, is_hermitian: Any = False) -> Any:
    """The singular values from the largest down, and the columns of U and rows of Vh."""
    m, n = a.shape
    short, long = min(m, n), max(m, n)

    def element(i: Any, j: Any) -> Any:
        if pinned(is_hermitian):  # Only the lower triangle counts.
            return where(i == j, a[i, i].real, where(i > j, a[i, j], np.conj(a[j, i])))
        return a[where(m > n, j, i), where(m > n, i, j)]

    matrix, unit = _scaled(short, long, a.dtype, element)
    if not unit < np.inf:
        raise LinAlgError("SVD did not converge")
    d, e, (rows, row_taus), (columns, column_taus) = bidiagonalise(matrix)
    longer = basis(rows, row_taus, long if is_full else short, 0) if with_vectors else None
    shorter = basis(columns, column_taus, short, 1) if with_vectors else None
    diagonalise_bidiagonal(d, e, longer, shorter)
    for k in range(short):
        if shorter is not None and d[k] < 0:
            for j in range(short):
                shorter[k, j] = -shorter[k, j]
        d[k] = -abs(d[k])
    order, values = _ascending(d), uninitialised(short, np.float64)
    for k in range(short):
        values[k] = abs(d[extent(order[k])]) * unit
    if shorter is None or longer is None:
        return values, None, None
    left, right = (longer, shorter) if m > n else (shorter, longer)
    return values, _in_order(left, order), _in_order(right, order)


def _in_order(rows: Any, order: Any) -> Any:
    result = uninitialised(rows.shape, rows.dtype)
    for k in range(len(rows)):
        source = extent(order[k]) if k < len(order) else k
        for j in range(rows.shape[1]):
            result[k, j] = rows[source, j]
    return result


def _shape(a: Any, is_hermitian: Any) -> Any:
    return (side_of(a),) * 2 if pinned(is_hermitian) else matrix_shape(a)


def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    (m, n), stack, dtype = _shape(a, hermitian), a.shape[:-2], result_dtype(a.dtype)
    with_vectors, short = pinned(compute_uv), min(m, n)
    s = uninitialised((*stack, short), real_dtype(a.dtype))
    u = uninitialised((*stack, m, m if full_matrices else short), dtype) if with_vectors else s
    vh = uninitialised((*stack, n if full_matrices else short, n), dtype) if with_vectors else s

    def one(*index: Any) -> None:
        values, left, right = _decomposed(part(a, index), full_matrices, with_vectors, hermitian)
        for k in range(short):
            part(s, index)[k] = values[k]
        if with_vectors:
            fill(part(u, index), m, len(left), lambda i, k: left[k, i])
            fill(part(vh, index), len(right), n, lambda k, j: right[k, j])

    for_each_matrix(stack, one)
    return SVDResult(u, s, vh) if with_vectors else s


def svdvals(x: Any) -> Any:
    return svd(x, compute_uv=False)


def _rank(values: Any, tolerance: Any) -> Any:
    """How many of the singular values exceed that share of the largest."""
    rank = 0
    while rank < len(values) and values[rank] > tolerance * values[0]:
        rank = extent(rank + 1)
    return rank


def pinv(a: Any, rcond: Any = None, hermitian: Any = False, rtol: Any = "unset") -> Any:
    (m, n), stack = _shape(a, hermitian), a.shape[:-2]
    if rcond is not None and not isinstance(rtol, str):
        raise ValueError("`rtol` and `rcond` can't be both set.")
    if a.dtype.kind not in "fc" and a.size == 0:  # NumPy's result would keep that dtype.
        raise ValueError("in a kernel, pinv takes an empty array only if it is of floats")
    if rcond is None and rtol is None:
        rcond = max(m, n) * np.finfo(a.dtype).eps
    tolerances = np.broadcast_to(
        rcond if rcond is not None else 1e-15 if isinstance(rtol, str) else rtol, stack
    )
    result = uninitialised((*stack, n, m), result_dtype(a.dtype))

    def one(*index: Any) -> None:
        values, left, right = _decomposed(part(a, index), False, True, hermitian)
        rank, total = _rank(values, tolerances[index]), np.zeros((n, m), left.dtype)
        for k in range(rank):
            for j in range(n):
                right[k, j] = right[k, j] * (-1 / values[k])
        subtract_product(total, right[:rank].T, left[:rank])
        fill(part(result, index), n, m, lambda i, j: np.conj(total[i, j]))

    for_each_matrix(stack, one)
    return result


def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise LinAlgError(
            f"{b.ndim if a.ndim == 2 else a.ndim}-dimensional array given. Array must be two-dimensional"
        )
    (m, n), dtype = a.shape, result_dtype(a.dtype, b.dtype)
    if len(b) != m:
        raise LinAlgError("Incompatible dimensions")
    tolerance = 2.0**-52 * max(m, n) if rcond is None else float(rcond)
    given, short = b[:, None] if b.ndim == 1 else b, min(m, n)
    count = given.shape[1]
    # Reflections of both sides leave a triangle, and so a problem of at most `n` rows.
    columns = uninitialised((n + count, m), working_dtype(dtype))
    fill(columns, n, m, lambda j, i: a[i, j])
    fill(columns[n : n + count], count, m, lambda j, i: given[i, j])
    diagonal, _ = triangularise(columns, short)
    triangle = uninitialised((short, n), columns.dtype)
    fill(triangle, short, n, lambda i, j: where(i == j, diagonal[i], where(i < j, columns[j, i], 0)))
    values, left, right = _decomposed(triangle, False, True)
    rank = _rank(values, tolerance if 0 < tolerance < 1 else 2.0**-53)  # As LAPACK takes it.
    x, residuals = uninitialised((n, count), dtype), uninitialised(count, real_dtype(dtype))
    for column in prange(count):
        side, solution = columns[n + column], np.zeros(n, columns.dtype)
        for k in range(rank):
            share = side.dtype.type(0)
            for i in range(short):
                share += np.conj(left[k, i]) * side[i]
            for j in range(n):
                solution[j] += divided(share, values[k]) * np.conj(right[k, j])
        squares = np.float64(0)
        for i in range(short, m):
            squares += (side[i] * np.conj(side[i])).real
        x[:, column], residuals[column] = solution, squares
    kept = residuals[: count if rank == n and m > n else 0]
    return x[:, 0] if b.ndim == 1 else x, kept, np.int32(rank), values.astype(real_dtype(dtype))


def matrix_rank(A: Any, tol: Any = None, hermitian: Any = False, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if A.ndim < 2:
        return int(np.any(A != 0))
    s = svd(A, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return np.count_nonzero(s > np.asarray(tol)[..., None], axis=-1)
    share = max(A.shape[-2:]) * np.finfo(s.dtype).eps if rtol is None else np.asarray(rtol)[..., None]
    return np.count_nonzero(s > s[..., :1] * share, axis=-1)
