"""New arrays, and questions about types."""

from surefold.library.registry.entry import Entry

_NEW = "shape dtype order * -device -like"
_LIKE = "dtype order -subok shape * -device"
_SHAPES = "n; (side, 3), np.int16; (2, side), dtype=bool, order='F'; ()"
_KINDS = ("complex", "real", "realobj")
_MODELS = "mat; vec, np.float32; mat, order='F', shape=(2, 3); num"
_CONVERSIONS = (
    "mat; num; vec, np.complex128; counts, float; mat, order='F'; mat, order='C'; [vec, vec2];"
    "[[num, 1], [2, 3]]"
)

ENTRIES = [
    Entry("empty", None, _NEW, _SHAPES, arrays="", compare="dtype"),
    Entry("ndarray", None, "shape dtype -buffer -offset -strides order", _SHAPES, arrays="", compare="dtype"),
    Entry("zeros", None, _NEW, _SHAPES, arrays=""),
    Entry("ones", None, _NEW, _SHAPES, arrays=""),
    Entry(
        "full",
        None,
        "shape fill_value dtype order * -device -like",
        "n, num; (2, n), vec; (side, 2), 2.5, np.int32, 'F'; 3, 7",
        arrays="",
    ),
    Entry("empty_like", None, f"prototype / {_LIKE}", _MODELS, compare="dtype"),
    Entry("zeros_like", None, f"a {_LIKE}", _MODELS),
    Entry("ones_like", None, f"a {_LIKE}", _MODELS),
    Entry("full_like", None, f"a fill_value {_LIKE}", "mat, num; mat, row; vec, 2.5, np.int8, 'C', shape=4"),
    Entry(
        "array",
        None,
        "object dtype * copy order -subok ndmin -ndmax -like",
        f"{_CONVERSIONS}; vec, ndmin=3; mat, copy=None; mat, copy=False; vec, np.complex64, copy=False",
        arrays="",
        view=True,
    ),
    Entry(
        "asarray",
        None,
        "a dtype order * -device copy -like",
        f"{_CONVERSIONS}; mat, copy=True",
        arrays="",
        aliases="asanyarray",
        view=True,
    ),
    Entry("ascontiguousarray", None, "a dtype * -like", "mat; num; vec, complex", arrays="", view=True),
    Entry("asfortranarray", None, "a dtype * -like", "mat; num; vec, complex", arrays="", view=True),
    Entry("copy", None, "a order -subok", "mat; cube, 'F'; num", arrays=""),
    Entry("ndarray.copy", None, "a / order", "mat; cube, order='F'; num", arrays=""),
    Entry(
        "astype",
        None,
        "x dtype / * copy -device",
        "vec, complex; mat, mat.dtype, copy=False",
        arrays="",
        view=True,
    ),
    Entry(
        "ndarray.astype",
        None,
        "a / dtype order -casting -subok copy",
        "vec, np.complex64; mat, bool, 'F'; mat, mat.dtype, copy=False; mat, mat.dtype; num, complex",
        arrays="",
        view=True,
        reads=1,
    ),
    Entry(
        "fromiter",
        "creation.fromiter",
        "iter dtype count * -like",
        "(v for v in vec), complex; vec, vec.dtype, count=3",
        arrays="",
    ),
    Entry(
        "arange",
        "creation.arange",
        "start stop step dtype * -device -like",
        "n; num, 9; num, num2, 0.3; 9, num, -2; 0.5, 4, 1.5, dtype=int; 1, stop=n, dtype=np.float32; num",
        arrays="",
        kinds="iuf",
    ),
    Entry(
        "linspace",
        "creation.linspace",
        "start stop num endpoint retstep dtype -axis * -device",
        "num, num2, n; num, 7, side, False, True; -3, num, 5, dtype=np.int32; num, num2, 1, retstep=True;"
        "1, 2j, 5",
        arrays="",
        kinds="iuf",
    ),
    Entry(
        "logspace",
        "calculus.logspace",
        "start stop num endpoint base -dtype -axis",
        "num, num2, n; 0, num, 4, False, 2",
        arrays="",
        kinds="iuf",
        portable=True,
        compare="close",
    ),
    Entry(
        "eye", "creation.eye", "N M k dtype -order * -device -like", "side; 3, side, -1, np.int8", arrays=""
    ),
    Entry("tri", "shapes.tri", "N M k dtype * -like", "side; 3, side, -1, np.int8; -1", arrays=""),
    Entry("identity", "creation.identity", "n dtype * -like", "side; 2, bool; 2, None", arrays=""),
    Entry(
        "meshgrid",
        "shapes.meshgrid",
        "*xi -copy sparse indexing",
        "row, col; row, col, few, indexing='ij'; row, mat, sparse=True; vec",
        arrays="",
    ),
    Entry(
        "indices",
        "shapes.indices",
        "dimensions dtype sparse",
        "(side, side); (2, side), sparse=True; (2, 1, 3), np.int8",
        arrays="",
    ),
    Entry("ndarray.fill", None, "a / value", "mat, num; vec, 1", arrays="", writes="a"),
    Entry(
        "copyto",
        None,
        "dst src -casting -where",
        "mat, mat2; mat, row; vec, 1; vec, reals; vec[1:], vec[:-1]",
        arrays="",
        writes="dst",
    ),
    Entry("ndarray.item", None, "a / *args", "vec, 2; mat, 1, -1; mat, 5; point; vec; mat, (1, 2)"),
    Entry("shape", None, "a", "mat; num"),
    Entry("ndim", None, "a", "mat; num", takes_selection=True),
    Entry("size", None, "a axis", "mat; cube, -1; num", takes_selection=True),
    Entry("isscalar", None, "element", "num; point; vec; 1.5; 'text'; None", arrays=""),
    Entry("iscomplexobj", None, "x", "vec; num", takes_selection=True),
    *(Entry(f"is{name}", f"calculus.is{name}", "x", "vec; num", portable=True) for name in _KINDS),
    Entry(
        "broadcast_shapes", "shapes.broadcast_shapes", "*args", "(side, 1), (n,); 3, (2, 1); 2, 3", arrays=""
    ),
    Entry("result_type", None, "*arrays_and_dtypes", "vec, np.int8; num, 1.5; vec, num, 1", arrays=""),
    Entry("promote_types", None, "type1 type2 /", "vec.dtype, np.float32", arrays=""),
    Entry("issubdtype", None, "arg1 arg2", "vec.dtype, np.integer; vec.dtype, np.inexact", arrays=""),
    Entry(
        "can_cast", None, "from_ to casting", "vec.dtype, np.int32; vec.dtype, 'f4', 'same_kind'", arrays=""
    ),
]
