"""Gaussian elimination with partial pivoting, and Cholesky's method."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from surefold.library.axes import pinned
from surefold.library.intrinsics import extent, prange, rarely, specialised, uninitialised, where
from surefold.library.linalg.stacks import (
    for_each_matrix,
    part,
    real_dtype,
    result_dtype,
    side_of,
    working_dtype,
)
from surefold.library.linalg.updates import (
    divided,
    fill,
    is_small,
    minus_product,
    parallel_steps,
    size_of,
    steps,
    subtract_product,
    subtract_rows,
)

SlogdetResult = type(np.linalg.slogdet(np.eye(0)))
_BLOCK = 32
_MOST_UNROLLED_COLUMNS = 4


def _blocks(n: Any) -> Any:
    return range(extent((n + _BLOCK - 1) // _BLOCK))


def _block(number: Any, n: Any) -> Any:
    start = extent(number * _BLOCK)
    return start, extent(min(start + _BLOCK, n))


def _exchange(line: Any, k: Any, other: Any, n: Any) -> None:
    """Swaps an element with a later one. Registers have no addresses, so each of those is tried."""
    if is_small(n):
        for i in steps(k + 1, n):
            line[k], line[i] = where(other == i, line[i], line[k]), where(other == i, line[k], line[i])
    else:
        line[k], line[other] = line[other], line[k]


def _pivot(column: Any, k: Any, n: Any) -> Any:
    best, largest = k, size_of(column[k])
    for i in steps(k + 1, n):
        size = size_of(column[i])
        best, largest = where(size > largest, i, best), where(size > largest, size, largest)
    return extent(best)


def _factor_columns(columns: Any, count: Any, n: Any, pivots: Any) -> None:
    """Factors the first `count` columns of a matrix of `n` rows, which are the rows of `columns`."""
    for k in steps(0, count):
        column = columns[k]
        for i in steps(1, k):
            _subtract_in_order(column, i, columns[:, i], 0, i)
        subtract_rows(column, k, n, lambda q, column=column: column[q], columns, 0, k)
        pivots[k] = best = _pivot(column, k, n)
        for j in steps(0, count):
            _exchange(columns[j], k, best, n)
        divisor = where(column[k] == 0, 1, column[k])
        for i in parallel_steps(k + 1, n):
            column[i] = column[i] / divisor


def _subtract_in_order(x: Any, i: Any, weights: Any, first: Any, last: Any) -> None:
    total = x[i]
    for k in steps(first, last):
        total = minus_product(total, x[k], weights[k])
    x[i] = total


def _factored(a: Any, n: Any, dtype: Any) -> Any:
    """L below the diagonal and U from it up, and the row that each step swapped with its own."""
    lu, pivots = uninitialised((n, n), dtype), uninitialised(n, np.int64)
    if is_small(n):
        fill(lu, n, n, lambda j, i: a[i, j])
        _factor_columns(lu, n, n, pivots)
        return lu.T, pivots
    fill(lu, n, n, lambda i, j: a[i, j])
    panel = uninitialised((min(n, _BLOCK), n), dtype)
    for block in _blocks(n):
        start, stop = _block(block, n)
        width, height, rest = extent(stop - start), extent(n - start), lu[start:n]
        fill(panel, width, height, lambda j, i, rest=rest, start=start: rest[i, start + j])
        _factor_columns(panel, width, height, pivots[start:stop])
        for k in range(start, stop):
            pivots[k] = other = extent(start + pivots[k])
            for j in prange(n):
                lu[k, j], lu[other, j] = lu[other, j], lu[k, j]
        fill(rest[:, start:stop], height, width, lambda i, j: panel[j, i])
        for k in range(start + 1, stop):
            subtract_rows(lu[k], stop, n, lambda q, k=k: lu[k, q], lu, start, k)
        subtract_product(lu[stop:n, stop:n], lu[stop:n, start:stop], lu[start:stop, stop:n])
    return lu, pivots


def _solver(a: Any, n: Any, dtype: Any) -> Any:
    """The factors, and the row of `a` that each of theirs came from."""
    lu, pivots = _factored(a, n, dtype)
    order, is_singular = uninitialised(n, np.int64), False
    for k in steps(0, n):
        order[k] = k
    for k in steps(0, n):
        _exchange(order, k, extent(pivots[k]), n)
        is_singular |= lu[k, k] == 0
    if is_singular:
        raise LinAlgError("Singular matrix")
    return lu, order


def _solve_vector(lu: Any, order: Any, n: Any, given: Any, target: Any) -> None:
    x = uninitialised(n, lu.dtype)
    for i in steps(0, n):
        x[i] = given(extent(order[i]))
        _subtract_in_order(x, i, lu[i], 0, i)
    back, upper = x[::-1], lu[::-1, ::-1]
    for i in steps(0, n):
        _subtract_in_order(back, i, upper[i], 0, i)
        back[i] = back[i] / upper[i, i]
    for i in steps(0, n):
        target[i] = x[i]


def _solve_matrix(lu: Any, order: Any, n: Any, count: Any, given: Any, target: Any) -> None:
    if is_small(n):
        is_short = is_small(count) and count <= _MOST_UNROLLED_COLUMNS
        for j in steps(0, count) if is_short else prange(count):
            _solve_vector(lu, order, n, lambda i, j=j: given(i, j), target[:, j])
        return
    x = uninitialised((n, count), lu.dtype)
    fill(x, n, count, lambda i, j: given(extent(order[i]), j))
    for sweep in range(2):  # Turned round, U is lower triangular too, so that one piece of code serves both.
        for block in _blocks(n):
            start, stop = _block(block, n)
            subtract_product(x[start:stop], lu[start:stop, :start], x[:start])
            for k in range(start, stop):
                subtract_rows(x[k], 0, count, lambda q, k=k: lu[k, q], x, start, k)
                for j in prange(count if sweep else 0):
                    x[k, j] = x[k, j] / lu[k, k]
        _turn_round(lu.reshape(-1, 1))
        _turn_round(x)
    fill(target, n, count, lambda i, j: x[i, j])


def _turn_round(rows: Any) -> None:
    for i in prange(len(rows) // 2):
        other = extent(len(rows) - 1 - i)
        for j in prange(rows.shape[1]):
            rows[i, j], rows[other, j] = rows[other, j], rows[i, j]


def solve(a: Any, b: Any) -> Any:
    n, dtype = specialised(side_of(a)), working_dtype(a.dtype, b.dtype)
    if b.ndim == 0 or b.shape[0 if b.ndim == 1 else -2] != n:
        raise ValueError(f"solve cannot match a matrix of shape {a.shape} with a `b` of shape {b.shape}")
    stack = a.shape[:-2] if b.ndim <= 2 else (a[..., :0, :0].real + b[..., :0, :0].real).shape[:-2]
    shape: Any = (n,) if b.ndim == 1 else (n, specialised(b.shape[-1]))
    result = uninitialised((*stack, *shape), result_dtype(a.dtype, b.dtype))

    def one(*index: Any) -> None:
        lu, order = _solver(part(np.broadcast_to(a, stack + a.shape[-2:]), index), n, dtype)
        given = b if b.ndim <= 2 else part(np.broadcast_to(b, stack + b.shape[-2:]), index)
        if b.ndim == 1:
            _solve_vector(lu, order, n, lambda i: given[i], part(result, index))
        else:
            _solve_matrix(lu, order, n, shape[1], lambda i, j: given[i, j], part(result, index))

    for_each_matrix(stack, one)
    return result


def inv(a: Any) -> Any:
    n, stack = specialised(side_of(a)), a.shape[:-2]
    result = uninitialised((*stack, n, n), result_dtype(a.dtype))

    def one(*index: Any) -> None:
        lu, order = _solver(part(a, index), n, working_dtype(a.dtype))
        _solve_matrix(lu, order, n, n, lambda i, j: where(i == j, 1.0, 0.0), part(result, index))

    for_each_matrix(stack, one)
    return result


def _determinant(a: Any, n: Any) -> Any:
    """Its sign, and the sizes of its factors."""
    lu, pivots = _factored(a, n, working_dtype(a.dtype))
    sign, sizes = lu.dtype.type(1), uninitialised(n, np.float64)
    for k in steps(0, n):
        sizes[k] = abs(lu[k, k])
        is_imaginary = np.iscomplexobj(lu)
        turn = divided(lu[k, k], sizes[k]) if is_imaginary else where(lu[k, k] < 0, -1.0, 1.0)
        sign = sign * where(pivots[k] == k, turn, -turn)
    for k in steps(0, n):
        sign = where(sizes[k] == 0, 0, sign)
    return sign, sizes


def _logarithm(sign: Any, sizes: Any) -> Any:
    total = np.float64(0)
    for size in sizes:
        total += np.log(size)
    return where(sign == 0, -np.inf, total)


def slogdet(a: Any) -> Any:
    n, stack = specialised(side_of(a)), a.shape[:-2]
    signs, logarithms = uninitialised(stack, result_dtype(a.dtype)), uninitialised(stack, real_dtype(a.dtype))

    def one(*index: Any) -> None:
        sign, sizes = _determinant(part(a, index), n)
        signs[index], logarithms[index] = sign, _logarithm(sign, sizes)

    for_each_matrix(stack, one)
    return SlogdetResult(signs[()], logarithms[()])


def det(a: Any) -> Any:
    n, stack = specialised(side_of(a)), a.shape[:-2]
    result = uninitialised(stack, result_dtype(a.dtype))

    def one(*index: Any) -> None:
        sign, sizes = _determinant(part(a, index), n)
        product, is_safe = np.float64(1), True
        for k in steps(0, n):
            product *= sizes[k]
            is_safe &= (product > 1e-300) & (product < 1e300)
        if rarely(not is_safe):
            product = np.exp(_logarithm(sign, sizes))
        result[index] = sign * product

    for_each_matrix(stack, one)
    return result[()]


def _cholesky_rows(u: Any, start: Any, stop: Any, n: Any) -> None:
    for k in steps(start, stop):
        subtract_rows(u[k], k, n, lambda q, k=k: np.conj(u[q, k]), u, start, k)
        if u[k, k].real <= 0:
            raise LinAlgError("Matrix is not positive definite")
        u[k, k] = root = np.sqrt(u[k, k].real)
        share = 1 / root
        for j in parallel_steps(k + 1, n):
            u[k, j] = u[k, j] * share


def cholesky(a: Any, upper: Any = False) -> Any:
    n, stack = specialised(side_of(a)), a.shape[:-2]
    result = uninitialised((*stack, n, n), result_dtype(a.dtype))

    def one(*index: Any) -> None:
        given, u = part(a, index), uninitialised((n, n), working_dtype(a.dtype))
        fill(u, n, n, lambda i, j: given[i, j] if pinned(upper) else given[j, i])
        if is_small(n):
            _cholesky_rows(u, 0, n, n)
        else:
            for block in _blocks(n):
                start, stop = _block(block, n)
                subtract_product(u[start:stop, start:n], u[:start, start:stop].T.conj(), u[:start, start:n])
                _cholesky_rows(u, start, stop, n)
        if pinned(upper):
            fill(part(result, index), n, n, lambda i, j: where(i <= j, u[i, j], 0))
        else:
            fill(part(result, index), n, n, lambda i, j: where(j <= i, u[j, i], 0))

    for_each_matrix(stack, one)
    return result


def matrix_power(a: Any, n: Any) -> Any:
    side = side_of(a)
    if not isinstance(n, int | np.integer):
        raise TypeError("exponent must be an integer")
    if n == 1:
        return a
    if n == 0:
        return np.broadcast_to(np.eye(side, dtype=a.dtype), a.shape).copy()
    base = a.copy()
    if n < 0:
        if a.dtype.kind not in "fc":
            raise ValueError("in a kernel, a negative power needs a matrix of floats: use a.astype(float)")
        base = inv(a)
    # From the highest bit down, each squares the result, and then multiplies it by the base if it is set.
    power, result = abs(int(n)), base
    for step in range(2 * power.bit_length() - 3, -1, -1):
        if step % 2 or power >> (step // 2) & 1:
            result = result @ (result if step % 2 else base)
    return result
