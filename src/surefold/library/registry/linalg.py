"""`np.linalg`."""

from typing import Any

from surefold.library.registry.entry import Entry

_SQUARES = "square; squares; mat; vec"
_MATRICES = "mat; tall; cube; vec"


def _entry(path: str, signature: str, calls: str, **facts: Any) -> Entry:
    facts = {"compare": "close", "order": "C", "finite": True, **facts}
    return Entry(f"linalg.{path.partition('.')[2]}", path, signature, calls, portable=True, **facts)


ENTRIES = [
    _entry(
        "norms.norm",
        "x ord axis keepdims",
        "vec; mat, axis=1; cube, keepdims=True; vec, 1; vec, np.inf; mat, -np.inf, 0, True; vec, 0; vec, 3;"
        "mat, 'fro'; mat, 'nuc'; mat, 2; mat, -1; cube, np.inf, (2, 0); cube, 1; vec, 'fro'; mat, 3",
        order="arguments",
        reads=1,
    ),
    _entry("norms.cond", "x p", "square; squares, 2; upright, -2; np.zeros((2, 2)); vec"),
    _entry(
        "elimination.solve",
        "a b",
        "square, col; square, mat; squares, col; squares, mat; square, squares; square, row; mat, col",
        arrays="a b",
    ),
    _entry("elimination.inv", "a", f"{_SQUARES}; np.zeros((2, 2))"),
    _entry("elimination.det", "a", f"{_SQUARES}; np.ones((2, 2))"),
    _entry("elimination.slogdet", "a", f"{_SQUARES}; np.ones((2, 2))"),
    _entry("elimination.cholesky", "a / * upper", f"{_SQUARES}; square, upper=True; -np.eye(2)"),
    _entry(
        "elimination.matrix_power",
        "a n",
        "square, 3; squares, 2; square, 0; square, 1; square / 9, -2; square / 9, 6; mat, 2; square, 1.5",
        view=True,
        wraps=True,
        order="arguments",
    ),
    _entry(
        "reflections.qr",
        "a mode",
        "square; squares, 'r'; upright, 'complete'; upright.T; upright, 'raw'; vec",
    ),
    _entry("spectra.eigvalsh", "a UPLO", f"{_SQUARES}; square, 'U'; square, 'X'"),
    _entry("spectra.eigh", "a UPLO", f"{_SQUARES}; square, 'U'", compare="dtype"),
    _entry("spectra.svdvals", "x /", _MATRICES),
    _entry(
        "spectra.svd",
        "a full_matrices compute_uv hermitian",
        f"{_MATRICES}; tall, False; mat, compute_uv=False; square, hermitian=True",
        compare="dtype",
    ),
    _entry(
        "spectra.pinv",
        "a rcond hermitian * rtol",
        "upright; upright.T, 1e-3; squares; square, hermitian=True; upright, rtol=0.01; vec",
    ),
    _entry(
        "spectra.lstsq",
        "a b rcond",
        "upright, row; upright, tall, None; upright.T, col, 1e-9; square, col, -1; upright, col; vec, vec",
        arrays="a b",
    ),
    _entry(
        "spectra.matrix_rank",
        "A tol hermitian * rtol",
        "upright; squares; vec; mat, 0.9; square, hermitian=True; mat, rtol=0.31; np.ones((3, 3))",
    ),
]
