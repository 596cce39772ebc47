"""What a GPU uses in place of library functions that give a few long tasks to a few cores.

Each gives the same bits and exceptions, but for `bincount`'s float weights, which are a scatter-add.
"""

from typing import Any

from surefold.library.arrays import matrices, searching, sorting
from surefold.library.axes import flat
from surefold.library.on_device import columns as by_leaves
from surefold.library.on_device import counts as by_atomics
from surefold.library.on_device import extremes, orders, prefixes, products
from surefold.library.primitives import columns, counts, filters, lines, reductions, scans, strided_reads


def in_one_line(line: Any, matrix: Any, dtype: Any) -> Any:
    """A division for each element costs a GPU less than gathering them would."""
    return line(flat(matrix))


def never(*_: object) -> bool:
    return False


VARIANTS = {
    columns.positions: by_leaves.positions,
    counts.totals: by_atomics.one_table,
    counts.weighted: by_atomics.weighted,
    filters.packed: prefixes.packed,
    lines.extreme: extremes.extreme,
    lines.position_of: extremes.position_of,
    lines.some: lines.any_true,
    matrices._element_by_element: products.by_tiles,
    matrices.is_worth_tiling: never,
    reductions._by_columns: by_leaves.reduced,
    reductions._skipping_nan: extremes.skipping_nan,
    reductions._all: extremes.all_true,
    reductions._nanmean: by_leaves.nanmean,
    scans._running_folds: prefixes.running_folds,
    scans._sums_along: prefixes.sums_along,
    scans.running_sums: prefixes.running_sums,
    searching.by_blocks: searching.one_by_one,
    sorting.suits_radix: never,
    sorting._sort_line: orders.sort_line,
    strided_reads.position: extremes.position_in_one_line,
    strided_reads.reduced: in_one_line,
}
