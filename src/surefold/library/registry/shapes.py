"""The same elements in another arrangement."""

from surefold.library.registry.entry import Entry

ENTRIES = [
    Entry(
        "reshape",
        None,
        "a / shape order * copy",
        "mat, -1; cube, (2, -1), 'F'; vec, (5, 7); mat, -1, copy=True",
        view=True,
    ),
    Entry(
        "ndarray.reshape",
        None,
        "a / *shape order copy",
        "mat, -1; cube, -1, 2; mat, (1, -1), order='F'; point, 1, 1; mat, -1, copy=False",
        view=True,
    ),
    Entry("ravel", None, "a order", "mat; cube, 'F'; vec; num", method=True, view=True, takes_selection=True),
    Entry("ndarray.flatten", None, "a / order", "mat; cube, 'F'; vec"),
    Entry("transpose", None, "a axes", "mat; cube, (1, -1, 0); vec; cube, (0, 0, 1)", view=True),
    Entry("ndarray.transpose", None, "a / *axes", "mat; cube, 1, 2, 0; mat, (1, 0)", view=True),
    Entry("swapaxes", None, "a axis1 axis2", "mat, 0, 1; cube, -1, 0; mat, 0, 2", method=True, view=True),
    Entry(
        "moveaxis", None, "a source destination", "cube, 0, -1; cube, 2, 1; cube, (2, 0), [0, 1]", view=True
    ),
    Entry(
        "expand_dims", None, "a axis", "mat, 1; vec, -1; num, 0; vec, 3; mat, (-1, 0); vec, (0, 0)", view=True
    ),
    Entry(
        "squeeze",
        None,
        "a axis",
        "mat[None], 0; mat[None, :, None], (0, 2); mat, 1",
        method=True,
        view=True,
    ),
    Entry("atleast_1d", "shapes.atleast_1d", "*arys", "vec; point; num; mat, num", arrays="", view=True),
    Entry("atleast_2d", "shapes.atleast_2d", "*arys", "vec; point; num; cube, vec", arrays="", view=True),
    Entry(
        "broadcast_to",
        None,
        "array shape -subok",
        "vec, (2, n); num, 3; few, (2, 4); few[None], (3,)",
        view=True,
    ),
    Entry("atleast_3d", "shapes.atleast_3d", "*arys", "vec; mat; num; cube, vec", arrays="", view=True),
    Entry(
        "broadcast_arrays",
        "shapes.broadcast_arrays",
        "*args -subok",
        "mat, row; vec, num; mat, col",
        arrays="",
        view=True,
    ),
    Entry(
        "trim_zeros",
        "shapes.trim_zeros",
        "filt trim -axis",
        "vec; counts, 'b'; mask, 'F'; vec, 'x'",
        arrays="",
        portable=True,
        view=True,
    ),
    Entry("diagflat", "shapes.diagflat", "v k", "few; mat, -1; num"),
    Entry("flip", "joining.flip", "m axis", "mat; cube, 1; cube, (0, -1)", view=True),
    Entry("flipud", "shapes.flipud", "m", "mat; vec", view=True),
    Entry("fliplr", "shapes.fliplr", "m", "mat; vec", view=True),
    Entry(
        "rot90",
        "shapes.rot90",
        "m k axes",
        "mat; cube, -1; cube, 1, (2, 0); mat, 1, (0, -2); mat, 2; mat, 4; vec, 0",
        view=True,
    ),
    Entry("diag", None, "v k", "row; mat; mat, -1; few, 2; cube", view=True),
    Entry(
        "diagonal",
        None,
        "a offset axis1 axis2",
        "mat; mat, 1; mat, -9; cube; cube, -1, 2, 0; vec",
        method=True,
        view=True,
    ),
    Entry(
        "fill_diagonal",
        "shapes.fill_diagonal",
        "a val -wrap",
        "mat, num; tall, few; mat, 1",
        arrays="",
        writes="a",
    ),
    Entry("triu", "joining.triu", "m k", "mat; cube, 1; row, -1"),
    Entry("tril", "joining.tril", "m k", "mat; cube, -1; row"),
    Entry(
        "lib.stride_tricks.as_strided",
        None,
        "x shape strides -subok writeable * -check_bounds",
        "few, (2, 2), (0, 0); few, (4,), (0,), writeable=False; cube",  # These suit any layout.
        view=True,
    ),
    Entry(
        "lib.stride_tricks.sliding_window_view",
        None,
        "x window_shape axis * -subok writeable",
        "vec, 3; mat, (2, 2); cube, 2, -1; few, 4; mat, (1, 2, 2), (0, 1, 1); vec, 2, writeable=True",
        view=True,
    ),
]
