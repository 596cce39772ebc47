"""Arrays made from the pieces of others."""

from surefold.library.registry.entry import Entry

_PIECES = "(vec, vec2); (mat, mat2); (cube, cube2); (num, 1); (vec, reals); (mat, row); (mat, col)"
_SPLITS = "mat, 2; vec, 3; vec, [2, -3]; mat, (3, 1, 99); cube, 1"

ENTRIES = [
    Entry(
        "concatenate",
        "joining.concatenate",
        "arrays / axis out * -dtype -casting",
        "(vec, few); [mat, mat2, mat], -1; (mat, few), None; (vec, mask, counts); (mat, tall); (mat, vec)",
        arrays="",
        aliases="concat",
    ),
    Entry(
        "stack",
        "joining.stack",
        "arrays axis out * -dtype -casting",
        "(vec, vec2); (mat, mat2), -1; (num, num2); (vec, few)",
        arrays="",
    ),
    Entry("vstack", "joining.vstack", "tup * -dtype -casting", _PIECES, arrays=""),
    Entry("hstack", "joining.hstack", "tup * -dtype -casting", _PIECES, arrays=""),
    Entry("dstack", "joining.dstack", "tup", _PIECES, arrays=""),
    Entry("column_stack", "joining.column_stack", "tup", _PIECES, arrays=""),
    *(
        Entry(name, f"joining.{name}", f"ary indices_or_sections{axis}", calls, arrays="", view=True)
        for name, axis, calls in (
            ("split", " axis", f"{_SPLITS}; cube, 2, -3"),
            ("array_split", " axis", f"{_SPLITS}; mat, 3, 1; vec, 0"),
            ("hsplit", "", _SPLITS),
            ("vsplit", "", _SPLITS),
        )
    ),
    Entry(
        "append", "shapes.append", "arr values axis", "vec, few; mat, 1; mat, mat2, 1", arrays="arr values"
    ),
    Entry(
        "delete", "shapes.delete", "arr obj axis", "vec, places; mat, -1, 1; vec, mask; mat, [0, 2]; few, 3"
    ),
    Entry(
        "repeat",
        "joining.repeat",
        "a repeats axis",
        "vec, 2; vec, counts; mat, 2, -1; few, [1, 0, 2]; vec, [2]; num, 3; vec, -1; few, counts",
        method=True,
        order="C",
    ),
    Entry(
        "insert",
        "shapes.insert",
        "arr obj values axis",
        "vec, 0, num; mat, -1, few; vec, counts, vec2, 0; few, [3, 0, -3], num; few, 4, 1; few, [0, 1], few",
    ),
    Entry("resize", "shapes.resize", "a new_shape", "few, (2, side); mat, 3; vec, (0, 2); few, -1"),
    Entry("tile", "shapes.tile", "A reps", "vec, 2; mat, [2, 1]; few, (2, 0, 2); cube, 2; num, 2; few, -1"),
    Entry(
        "pad",
        "shapes.pad",
        "array pad_width mode * constant_values -stat_length -end_values -reflect_type",
        "mat, 1; vec, (1, 2), constant_values=num; mat, ((0, 2), (1, 0)), 'edge'; few, 7, 'wrap';"
        "few, (7, 1), 'reflect'; mat, (5, 9), 'symmetric'; vec, -1; vec, 1, 'edge', constant_values=1",
    ),
    Entry(
        "roll",
        "joining.roll",
        "a shift axis",
        "vec, 3; mat, -14; cube, 1, -1; mat, [1, 2], [0, 1]; mat, (1, 2), 0; mat, 1, (1, 1);"
        "mat, (1,), (0, 1)",
    ),
]
