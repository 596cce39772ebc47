"""Products of vectors and matrices."""

from typing import Any

from surefold.library.registry.entry import Entry

_PAIRS = "mat, tall; vec, vec2; mat, row; col, mat; cube, tall; cube, row; vec, reals; mat, mat2; vec, num"


def _product(name: str, signature: str, calls: str, **facts: Any) -> Entry:
    facts = {"arrays": "a b", **facts}
    return Entry(name, f"products.{name}", signature, calls, wraps=True, compare="close", **facts)


ENTRIES = [
    _product(
        "dot",
        "a b out",
        f"{_PAIRS}; vec, 2; mat, cube.mT; row, cube.mT",
        method=True,
        reads=2,
        casts_to_out=False,
        order="C",
    ),
    _product(
        "matmul",
        "x1 x2 / out * -axes -axis -keepdims -casting -order -dtype -subok -signature",
        f"{_PAIRS}; cube, cube2.mT; row, cube.mT",
        arrays="x1 x2",
    ),
    _product("vdot", "a b /", "vec, vec2; mat, tall; vec, few", reads=2),
    _product("inner", "a b /", "vec, vec2; mat, mat2; cube, row; mat, cube; num, mat; mat, num"),
    _product("outer", "a b out", "row, col; mat, few; num, few", order="C"),
    _product(
        "cross",
        "a b axisa axisb axisc axis",
        "triples, triples2; few, few2; triples, few; vec, few;"
        "triples.T, triples2, 0, 1, 0; triples.T, few, axis=0",
        kinds="iufc",
    ),
    _product(
        "trace",
        "a offset axis1 axis2 dtype out",
        "mat; mat, 1; tall, -1, dtype=complex; cube, 0, -1, 1",
        arrays="a",
        method=True,
    ),
    Entry(
        "einsum",
        "tensors.einsum",
        "subscripts / *operands -out optimize -dtype -order -casting",
        "'ij,ij->i', mat, mat2; 'ij,jk', mat, tall; 'ii', square; 'i,j->ji', row, col; 'i,i', vec, few;"
        "'...j,j', cube, row, optimize=True; 'ij,jk,ik->i', mat, tall, square; 'kii->k', squares",
        arrays="",
        portable=True,
        wraps=True,
        compare="close",
        order="unstated",
    ),
    Entry(
        "tensordot",
        "tensors.tensordot",
        "a b axes",
        "mat, tall, 1; mat, mat2; few, row, 0; cube, tall, ([-1], [0]); cube, cube2, (0, 0); mat, tall",
        arrays="a b",
        portable=True,
        wraps=True,
        compare="close",
        order="C",
    ),
    Entry(
        "kron",
        "calculus.kron",
        "a b",
        "row, col; mat, few; few, mat; mat, tall; num, mat",
        arrays="a b",
        portable=True,
        wraps=True,
        compare="close",
    ),
]
