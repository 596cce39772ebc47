"""What a GPU uses in place of library functions that give a few long tasks to a few cores.

Each gives the same bits and exceptions, but for `bincount`'s float weights, which are a scatter-add.
"""

from surefold.library.arrays import matrices, sorting
from surefold.library.on_device import extremes, orders, prefixes, totals
from surefold.library.primitives import columns, counts, filters, lines, scans, strided_reads


def never(*_: object) -> bool:
    return False


VARIANTS = {
    columns.float_sums: totals.float_sums,
    columns.folded: totals.by_leaves,
    columns.positions: totals.positions,
    counts.totals: totals.one_table,
    filters.packed: prefixes.packed,
    lines.extreme: extremes.extreme,
    lines.position_of: extremes.position_of,
    lines.some: lines.any_true,
    matrices.is_worth_tiling: never,
    scans._running_folds: prefixes.running_folds,
    scans._sums_along: prefixes.sums_along,
    scans.running_sums: prefixes.running_sums,
    sorting.suits_radix: never,
    sorting._sort_line: orders.sort_line,
    strided_reads.position: totals.position_in_one_line,
    strided_reads.reduced: totals.in_one_line,
}
