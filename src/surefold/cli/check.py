"""`surefold check`: proves the annotated kernels of a file, with arguments made from their annotations."""

import ast
import importlib
import importlib.util
import inspect
import itertools
import sys
import typing
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType, UnionType
from typing import Any, NamedTuple

import numpy as np

from surefold import arrays
from surefold.driver import pipeline
from surefold.errors import CompileError, ProofError, RaceError
from surefold.inputs.conversion import DTYPES
from surefold.inputs.slots import Inputs
from surefold.kernel import Kernel
from surefold.language.annotated_dtypes import annotated_dtypes
from surefold.language.annotations import Shape

_EXTENT = 3  # A proof holds for all sizes. Only an extent of one is compiled apart, for broadcasting.
_RANKS = (1, 2, 3)
_MOST_RANK_GUESSES = 81
_DEFAULT_DTYPES = ("float64", "int64", "uint64", "complex128", *DTYPES.values())


class Outcome(NamedTuple):
    status: str  # "proved", "failed" or "skipped".
    subject: str
    detail: str = ""


class _NoExample(Exception):
    pass


def python_files(path: Path) -> list[Path]:
    """The file itself, or those under a folder that mention Surefold and are not in an environment."""
    if not path.is_dir():
        return [path]
    found = []
    for child in sorted(path.iterdir()):
        if child.is_dir():
            foreign = child.name.startswith(".") or child.is_symlink() or (child / "pyvenv.cfg").exists()
            found += [] if foreign else python_files(child)
        elif child.suffix == ".py" and child.is_file() and b"surefold" in child.read_bytes():
            found.append(child)
    return found


def check_file(path: Path) -> Iterator[Outcome]:
    try:
        module = _imported(path.resolve())
    except (Exception, SystemExit) as error:
        yield Outcome("failed", str(path), f"cannot import it: {type(error).__name__}: {error}")
        return
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    members = (value for owner in (module, *classes) for value in vars(owner).values())
    kernels = (value.__func__ if isinstance(value, staticmethod) else value for value in members)
    for kernel in dict.fromkeys(value for value in kernels if isinstance(value, Kernel)):
        if kernel.py_func.__globals__ is vars(module):
            line = kernel.py_func.__code__.co_firstlineno
            yield _check_kernel(kernel.py_func, f"{path}:{line} {kernel.py_func.__qualname__}")


def _imported(path: Path) -> ModuleType:
    """Imports it as Python would from the folder above its package, so that its own imports work."""
    root = path.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if root != path.parent:
        module = importlib.import_module(name)
        if module.__file__ and Path(module.__file__).resolve() == path:
            return module
    name = name if name not in sys.modules else f"{name}_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not spec or not spec.loader:
        raise ImportError("it is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _check_kernel(function: Any, subject: str) -> Outcome:
    failure: Exception | None = None
    try:
        for args, kwargs in itertools.islice(_example_calls(function), _MOST_RANK_GUESSES):
            try:
                _, obligations = pipeline.analyse(Inputs(function, args, kwargs), strict=True)
            except (ProofError, RaceError) as error:
                failure = error
                break
            except (CompileError, TypeError, ValueError) as error:  # Perhaps a rank was guessed wrongly.
                failure = failure or error
            else:
                count = sum(obligation.verdict == "proved" for obligation in obligations)
                return Outcome("proved", subject, f"{count} obligation{'s' * (count != 1)}")
    except _NoExample as missing:
        return Outcome("skipped", subject, str(missing))
    except Exception as error:
        failure = error
    return Outcome("failed", subject, f"{type(failure).__name__}: {failure}")


def _example_calls(function: Any) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    hints = typing.get_type_hints(function, include_extras=True)
    parameters, choices = [], []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        examples = _examples(hints.get(parameter.name))
        if not examples and parameter.default is parameter.empty:
            raise _NoExample(
                f"annotate `{parameter.name}` as a number, a tuple, or "
                'Annotated[NDArray[np.float64], sf.Shape("n")]'
            )
        parameters.append(parameter)
        choices.append(examples or [parameter.default])
    for values in itertools.product(*choices):
        pairs = list(zip(parameters, values, strict=True))
        yield (
            [value for parameter, value in pairs if parameter.kind is not parameter.KEYWORD_ONLY],
            {parameter.name: value for parameter, value in pairs if parameter.kind is parameter.KEYWORD_ONLY},
        )


def _examples(hint: Any) -> list[Any]:
    """Values of the annotated type: several if it leaves the rank open, and none if it says too little."""
    origin, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Annotated:
        shape = next((extra for extra in inner[1:] if isinstance(extra, Shape)), None)
        if shape is None:
            return _examples(inner[0])
        ones = (isinstance(dim, ast.Constant) and dim.value == 1 for dim in shape.dims)
        return [_array(inner[0], tuple(1 if one else _EXTENT for one in ones))]
    if origin in (typing.Union, UnionType):
        return _examples(next(option for option in inner if option is not type(None)))
    if origin in (np.ndarray, arrays.Array) or getattr(origin, "__name__", "") == "NDArray":
        return [_array(hint, (_EXTENT,) * rank) for rank in _RANKS]
    if not isinstance(origin, type):
        return []
    if issubclass(origin, tuple):
        fields = inner or typing.get_type_hints(origin, include_extras=True).values()
        combinations = itertools.product(*map(_examples, fields)) if fields else ()
        return [tuple.__new__(origin, items) for items in combinations]
    if issubclass(origin, np.generic):
        return [np.dtype(_dtype([origin])).type(_EXTENT)]
    return [origin(_EXTENT)] if origin in (bool, int, float, complex) else []


def _dtype(wanted: list[type]) -> str:
    found = (name for name in _DEFAULT_DTYPES if not wanted or np.issubdtype(name, wanted[0]))
    return next(found, None) or np.dtype(wanted[0]).name


def _array(hint: Any, shape: tuple[int, ...]) -> Any:
    example = np.zeros(shape, _dtype(annotated_dtypes(hint)))
    return arrays.array(example) if (typing.get_origin(hint) or hint) is arrays.Array else example
