"""The primitives as a careful Numba user writes them: loops that vectorise, and no branch on the data.

Where one thread calls for another algorithm than many, there is a function for each.
"""

import numpy as np
from numba import config, prange
from numba.extending import overload
from numba.np.numpy_support import as_dtype

PARTS = config.NUMBA_NUM_THREADS
BLOCK = 1024
GREATEST, LEAST, LARGEST_SIZE = range(3)


def sum_type(x):
    return np.zeros(0, x.dtype).sum().dtype.type


@overload(sum_type)
def _sum_type(x):
    found = sum_type(np.zeros(0, as_dtype(x.dtype)))
    return lambda x: found


def _part(x, k):
    return x[len(x) * k // PARTS : len(x) * (k + 1) // PARTS]


def total(x):
    found = sum_type(x)(0)
    for i in prange(len(x)):
        found += x[i]
    return found


def _key(value, order):
    return -value if order == LEAST else abs(value) if order == LARGEST_SIZE else value


def _float_top(x, order):
    """Numba does not vectorise a float maximum, but it overlaps separate ones."""
    a = b = c = d = e = f = g = h = _key(x[-1], order)
    for row in range(len(x) // 8):
        i = 8 * row
        a, b = max(a, _key(x[i], order)), max(b, _key(x[i + 1], order))
        c, d = max(c, _key(x[i + 2], order)), max(d, _key(x[i + 3], order))
        e, f = max(e, _key(x[i + 4], order)), max(f, _key(x[i + 5], order))
        g, h = max(g, _key(x[i + 6], order)), max(h, _key(x[i + 7], order))
    for value in x[len(x) // 8 * 8 :]:
        a = max(a, _key(value, order))
    return x.dtype.type(max(a, b, c, d, e, f, g, h))


def _minimum(x):
    found = x[0]
    if isinstance(found, (np.float32, np.float64)):
        return x.dtype.type(-_float_top(x, LEAST))
    for i in range(len(x)):
        found = min(found, x[i])
    return found


def minimum(x):
    return _minimum(x)


def minimum_in_parts(x):
    partial = np.empty(PARTS, x.dtype)
    for k in prange(PARTS):
        partial[k] = _minimum(_part(x, k))
    return _minimum(partial)


def _maximum(x):
    found = x[0]
    if isinstance(found, (np.float32, np.float64)):
        return _float_top(x, GREATEST)
    for i in range(len(x)):
        found = max(found, x[i])
    return found


def _argmax(x):
    top, top_start = x[0], 0
    for start in range(0, len(x), BLOCK):
        candidate = _maximum(x[start : start + BLOCK])
        if candidate > top:
            top, top_start = candidate, start
    while x[top_start] != top:
        top_start += 1
    return top_start


def argmax(x):
    return _argmax(x)


def argmax_in_parts(x):
    found = np.empty(PARTS, np.int64)
    for k in prange(PARTS):
        found[k] = len(x) * k // PARTS + _argmax(_part(x, k))
    best = found[0]
    for position in found:
        if x[position] > x[best]:
            best = position
    return best


def _add_rows(x, out):
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[j] += x[i, j]


def column_sums(x):
    out = np.zeros(x.shape[1], sum_type(x))
    _add_rows(x, out)
    return out


def column_sums_in_parts(x):
    partial = np.empty((PARTS, x.shape[1]), sum_type(x))
    for k in prange(PARTS):
        partial[k] = 0
        _add_rows(_part(x, k), partial[k])
    _add_rows(partial[1:], partial[0])
    return partial[0]


def _total(x):
    found = sum_type(x)(0)
    for i in range(len(x)):
        found += x[i]
    return found


def row_sums(x):
    out = np.empty(len(x), sum_type(x))
    for i in prange(len(x)):
        out[i] = _total(x[i])
    return out


def doubled(x):
    out = np.empty(len(x), x.dtype)
    for i in prange(len(x)):
        out[i] = x[i] + x[i]
    return out


def _largest_size(x):
    found = x.dtype.type(0)
    if isinstance(found, (np.float32, np.float64)):
        return _float_top(x, LARGEST_SIZE)
    for i in range(len(x)):
        found = max(found, x.dtype.type(abs(x[i])))
    return found


def largest_size(x):
    return _largest_size(x)


def largest_size_in_parts(x):
    partial = np.empty(PARTS, x.dtype)
    for k in prange(PARTS):
        partial[k] = _largest_size(_part(x, k))
    return _maximum(partial)


def _parity(x):
    found = x.dtype.type(0)
    for i in range(len(x)):
        found = x.dtype.type(found ^ x[i])
    return found


def parity(x):
    return _parity(x)


def parity_in_parts(x):
    partial = np.empty(PARTS, x.dtype)
    for k in prange(PARTS):
        partial[k] = _parity(_part(x, k))
    return _parity(partial)


def _accumulate(x, running, out):
    for i in range(len(x)):
        running += x[i]
        out[i] = running
    return out


def cumsum(x):
    return _accumulate(x, sum_type(x)(0), np.empty(len(x), sum_type(x)))


def narrow_cumsum(x):
    return _accumulate(x, sum_type(x)(0), np.empty(len(x), x.dtype))


def _parallel_accumulate(x, out):
    totals = np.empty(PARTS, sum_type(x))
    for k in prange(PARTS):
        totals[k] = _total(_part(x, k))
    for k in prange(PARTS):
        _accumulate(_part(x, k), _total(totals[:k]), _part(out, k))
    return out


def cumsum_in_parts(x):
    return _parallel_accumulate(x, np.empty(len(x), sum_type(x)))


def narrow_cumsum_in_parts(x):
    return _parallel_accumulate(x, np.empty(len(x), x.dtype))


def below(x, limit):
    bound = x.dtype.type(limit)
    out = np.empty(len(x), x.dtype)
    count = np.uint64(0)
    for i in range(len(x)):
        out[count] = x[i]
        count += np.uint64(x[i] < bound)
    return out[:count]


def _count_below(x, bound):
    count = 0
    for i in range(len(x)):
        count += x[i] < bound
    return count


def _pack_below(x, bound, out):
    count = i = np.uint64(0)
    while count < np.uint64(len(out)):
        out[count] = x[i]
        count += np.uint64(x[i] < bound)
        i += np.uint64(1)


def below_in_parts(x, limit):
    bound = x.dtype.type(limit)
    counts = np.empty(PARTS, np.int64)
    for k in prange(PARTS):
        counts[k] = _count_below(_part(x, k), bound)
    out = np.empty(_total(counts), x.dtype)
    for k in prange(PARTS):
        start = _total(counts[:k])
        _pack_below(_part(x, k), bound, out[start : start + counts[k]])
    return out


def _tally(labels, weights, out):
    for i in range(len(labels)):
        out[np.uint64(labels[i])] += 1 if weights is None else weights[i]
    return out


def bincount(labels):
    return _tally(labels, None, np.zeros(_maximum(labels) + 1, np.int64))


def weighted_bincount(labels, weights):
    return _tally(labels, weights, np.zeros(_maximum(labels) + 1, np.float64))


def _zeroed_bins(tops, dtype):
    return np.zeros((PARTS, _maximum(tops) + 1), dtype)


def _parallel_bins(labels, dtype):
    tops = np.empty(PARTS, np.int64)
    for k in prange(PARTS):
        tops[k] = _maximum(_part(labels, k))
    return _zeroed_bins(tops, dtype)


def bincount_in_parts(labels):
    bins = _parallel_bins(labels, np.int64)
    for k in prange(PARTS):
        _tally(_part(labels, k), None, bins[k])
    _add_rows(bins[1:], bins[0])
    return bins[0]


def weighted_bincount_in_parts(labels, weights):
    bins = _parallel_bins(labels, np.float64)
    for k in prange(PARTS):
        _tally(_part(labels, k), _part(weights, k), bins[k])
    _add_rows(bins[1:], bins[0])
    return bins[0]
