"""Sorting, searching and positions."""

from surefold.library.registry.entry import Entry

_SORT = "axis kind -order * stable -descending"
_SORTS = "vec, kind='stable'; mat, 0, 'stable'; cube, stable=True; vec, 1; vec, kind='bubble'"
_PARTITION = "kth axis -kind -order -descending"
_PARTITIONS = "vec, 2; mat, -1, 0; vec, [1, 3]; few, 3"
_SETS = "vec, vec2; mat, mat[1:]; vec, [0, 1, 2.5]; counts, vec; num, few"
_DISTINCT_SETS = f"{_SETS}; [3, 1, 2], [2, 5, 3], True"
_TRIANGLE = "side; side, 1; 3, -1, side"

ENTRIES = [
    Entry("sort", "sorting.sort", f"a {_SORT}", f"{_SORTS}; mat, None, 'stable'"),
    Entry("ndarray.sort", "sorting.sort_in_place", f"a / {_SORT}", _SORTS, writes="a"),
    Entry("argsort", "sorting.argsort", f"a {_SORT}", f"{_SORTS}; mat, None, 'stable'", method=True),
    Entry("partition", "ranks.partition", f"a {_PARTITION}", f"{_PARTITIONS}; mat, 5, None", compare="dtype"),
    Entry(
        "ndarray.partition",
        "ranks.partition_in_place",
        f"a / {_PARTITION}",
        _PARTITIONS,
        writes="a",
        compare="dtype",
    ),
    Entry("argpartition", "ranks.argpartition", f"a {_PARTITION}", _PARTITIONS, method=True, compare="dtype"),
    Entry(
        "unique",
        "ranks.unique",
        "ar return_index return_inverse return_counts axis * -equal_nan -sorted",
        "vec; mat, True, True, True; vec, return_counts=True; num; mat.real > 0, axis=0;"
        "cube.real > 0, True, True, True, -1; vec, axis=0",
    ),
    Entry(
        "lexsort", "ranks.lexsort", "keys -axis", "(vec, counts); [counts, mask, vec]; (vec, few)", arrays=""
    ),
    Entry(
        "isin",
        "ranks.isin",
        "element test_elements assume_unique invert * -kind",
        "vec, few; mat, [0, 1, 2.5], invert=True; num, mat; knots, [1, 2], True",
        arrays="element test_elements",
    ),
    Entry("union1d", "ranks.union1d", "ar1 ar2", _SETS, arrays=""),
    Entry(
        "intersect1d",
        "ranks.intersect1d",
        "ar1 ar2 assume_unique return_indices",
        f"{_DISTINCT_SETS}; vec, vec[::2], return_indices=True; knots, knots[1:], True, True",
        arrays="ar1 ar2",
    ),
    Entry("setdiff1d", "ranks.setdiff1d", "ar1 ar2 assume_unique", _DISTINCT_SETS, arrays="ar1 ar2"),
    Entry("setxor1d", "ranks.setxor1d", "ar1 ar2 assume_unique", _DISTINCT_SETS, arrays="ar1 ar2"),
    Entry(
        "searchsorted",
        "searching.searchsorted",
        "a v side sorter",
        "ascending, vec; ascending, mat, 'right'; ascending, num; ascending, 0.1; ascending, reals; mat, 1;"
        "vec, few, sorter=np.argsort(vec); few, 1, sorter=[0, 1]",
        arrays="a v",
        method=True,
    ),
    Entry(
        "digitize",
        "searching.digitize",
        "x bins right",
        "vec, knots; mat, ascending, True; vec, knots[::-1]; vec, [3, 1, 1, 0], True; 0.1, knots;"
        "vec, [0, 2, 1]",
        arrays="x bins",
        kinds="biuf",
    ),
    Entry(
        "interp",
        "searching.interp",
        "x xp fp left right period",
        "vec, knots, row; mat, knots, row, -1, num; num, knots, row; vec, [0, 0, 1], few; vec, knots, few;"
        "vec, [1], [2]; reals, [0.5, 3, -1], few, period=2.25; vec, [1], [2], period=0",
        arrays="x xp fp",
        kinds="iuf",
        compare="close",
    ),
    Entry(
        "where",
        None,
        "condition x y /",
        "mask, vec, vec2; mat, row, 0; mask, 1, 2.5; mat; mask, vec; num, 1, num2",
        arrays="",
        reads=3,
    ),
    Entry(
        "select",
        "shapes.select",
        "condlist choicelist default",
        "[mask, mask2], [vec, vec2]; [mask], [1], num; (mask, mask2), (1.5, vec), -1; [counts], [vec]",
        arrays="",
    ),
    Entry("nonzero", "searching.nonzero", "a", "vec; cube; point", method=True, reads=1),
    Entry("flatnonzero", "searching.flatnonzero", "a", "vec; mat; num", reads=1),
    Entry("argwhere", "searching.argwhere", "a", "mat; vec", order="unstated"),
    Entry(
        "take",
        "searching.take",
        "a indices axis out mode",
        "vec, places; mat, columns, 1; mat, 1, 0; mat, -2; vec, [0, 99]; vec, mask; vec, reals;"
        "few, places, mode='wrap'; mat, places, 1, mode='clip'",
        casts_to_out=False,
        method=True,
        order="C",
    ),
    Entry(
        "take_along_axis",
        "shapes.take_along_axis",
        "arr indices axis",
        "mat, columns, 1; vec, places, 0; mat, columns[:1], -1; few, places, 0",
        arrays="",
    ),
    Entry("ix_", "shapes.ix_", "*args", "places, counts; mask, [0, 1]; columns", arrays="", view=True),
    Entry(
        "unravel_index",
        "shapes.unravel_index",
        "indices shape -order",
        "counts, (2, 3); 5, [2, 2, 2]; counts, 7; places, (2, 2); reals, (9, 9)",
    ),
    Entry(
        "ravel_multi_index",
        "shapes.ravel_multi_index",
        "multi_index dims -mode -order",
        "(counts, counts2), (4, 5); (1, 2), (3, 3); (places, 0), (2, 2); (reals, 0), (9, 9)",
        arrays="",
    ),
    Entry(
        "extract", "shapes.extract", "condition arr", "mask, vec; mat, mat2; vec, few", arrays="condition arr"
    ),
    Entry(
        "compress",
        "shapes.compress",
        "condition a axis -out",
        "mask, vec; few, mat, 1; mask, few",
        arrays="condition a",
    ),
    Entry(
        "put",
        "shapes.put",
        "a ind v -mode",
        "vec, places, few; mat, [0, -1], num; few, [1, 7], few2",
        arrays="ind v",
        writes="a",
    ),
    Entry("diag_indices", "shapes.diag_indices", "n ndim", "side; 2, 3; 0", arrays=""),
    Entry("diag_indices_from", "shapes.diag_indices_from", "arr", "square; mat; vec"),
    Entry("triu_indices_from", "shapes.triu_indices_from", "arr k", "mat; tall, 1; vec", arrays=""),
    Entry("tril_indices_from", "shapes.tril_indices_from", "arr k", "mat; tall, -1; vec", arrays=""),
    Entry("triu_indices", "shapes.triu_indices", "n k m", _TRIANGLE, arrays=""),
    Entry("tril_indices", "shapes.tril_indices", "n k m", _TRIANGLE, arrays=""),
]
