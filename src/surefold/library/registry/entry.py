"""What is known of one of NumPy's functions."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from surefold.errors import CompileError
from surefold.library import function_named

T = TypeVar("T")
_MASKING = ("where", "initial", "mean")
_NONE_BY_DEFAULT = ("out", "dtype", "like", "device", "order", "kind", "sorter", "weights")


class _Signature(NamedTuple):
    names: tuple[str, ...]
    positional: tuple[str, ...]
    unnamed: int  # How many are given by position alone.
    is_variadic: bool
    lacking: tuple[str, ...]


@functools.cache
def _parsed(text: str) -> _Signature:
    words = text.replace("-", "").split()
    star = next((k for k, word in enumerate(words) if word[0] == "*"), len(words))
    return _Signature(
        tuple(word for word in words if word[0] not in "*/"),
        tuple(word for word in words[:star] if word != "/"),
        words.index("/") if "/" in words else 0,
        words[star : star + 1] not in ([], ["*"]),
        tuple(word[1:] for word in text.split() if word[0] == "-"),
    )


@dataclass(eq=False)
class Entry:
    name: str
    """Its path from `np`, such as "sum" or "ndarray.fill"."""
    implementation: str | None
    """A function of the library, as `function_named` takes it; or None if the front end has a rule for it.

    It takes the first argument by position, and the others by NumPy's names. If it has no `out`, its
    result is stored there for it. If it has no `dtype`, `reducing.in_dtype` applies that.
    """
    signature: str
    """All of NumPy's parameters, with Python's `/` and `*`. Those that we lack start with `-`."""
    calls: str
    """Sample argument lists, with `;` between them, over the operands that `samples` names."""
    _: KW_ONLY
    arrays: str | None = None
    """The parameters that are made into arrays, as `np.asarray` would. By default, the first."""
    kinds: str = "biufc"
    """The kinds of dtype that its samples may have."""
    finite: bool = False
    """Its samples have no NaN or infinity, for which NumPy's answer depends on its LAPACK."""
    aliases: str = ""
    method: bool = False
    """Arrays have it as a method too, with the same parameters."""
    view: bool = False
    """Its result may share memory with an argument, other than `out`."""
    order: Literal["C", "arguments", "unstated"] = "arguments"
    """NumPy's new array is row-major always, or if the arguments are, or not even then."""
    writes: str = ""
    """The parameter, other than `out`, that it may change."""
    reads: int = 0
    """How many of its first arguments it reads once and in full, so that they may stay unevaluated."""
    takes_selection: bool = False
    """Its implementation takes an unevaluated `x[mask]`."""
    wraps: bool = False
    """NumPy's own version can wrap an integer, or answer 0 for an integer fault."""
    casts_to_out: bool = True
    """Its `out` may have another dtype than its result."""
    portable: bool = False
    """Its implementation uses only what any kernel may, and the "python" device runs that same text."""
    compare: Literal["bits", "close", "dtype"] = "bits"
    """How like NumPy's its floats are. With "dtype", NumPy leaves the elements unspecified."""

    @property
    def function(self) -> Any:
        return _from_numpy(self.name)

    @property
    def functions(self) -> list[Any]:
        """Every object that stands for it."""
        names = [self.name, *self.aliases.split(), *[f"ndarray.{self.name}"] * self.method]
        return [found for name in names if (found := _from_numpy(name)) is not None]

    @property
    def method_name(self) -> str | None:
        owner, _, name = self.name.rpartition(".")
        return name if self.method or owner == "ndarray" else None

    @functools.cached_property
    def parameters(self) -> tuple[str, ...]:
        """Those that it supports."""
        return tuple(name for name in _parsed(self.signature).names if name not in self.lacking)

    @property
    def lacking(self) -> tuple[str, ...]:
        return _parsed(self.signature).lacking

    @functools.cached_property
    def array_parameters(self) -> tuple[str, ...]:
        return _parsed(self.signature).names[:1] if self.arrays is None else tuple(self.arrays.split())

    def leaves(self, parameter: str) -> bool:
        """Whether its implementation in the library leaves that parameter to its caller."""
        if not self.implementation or parameter not in self.parameters:
            return False
        code = function_named(self.implementation).__code__
        return parameter not in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

    def is_masked(self, given: Iterable[str]) -> bool:
        """Whether a call with these parameters goes through `masked.reduced`."""
        return "keepdims" in self.parameters and any(name in _MASKING and self.leaves(name) for name in given)

    @staticmethod
    def accumulator(source: DTypeLike, out: DTypeLike) -> np.dtype[Any] | None:
        """NumPy reduces in the dtype of `out`, if that is a float that is wider than the source's."""
        is_wider = np.dtype(out).kind in "fc" and np.dtype(source) != out and np.can_cast(source, out)
        return np.dtype(out) if is_wider else None

    def takes_out(self, result: DTypeLike, out: DTypeLike) -> bool:
        are_integers = all(np.dtype(dtype).kind in "iu" for dtype in (result, out))
        return self.casts_to_out or are_integers or np.dtype(result) == out

    def bind(self, args: Sequence[T], keywords: Mapping[str, T], none: T) -> tuple[dict[str, T], list[T]]:
        """The arguments by name, and those that `*args` takes. `none` is what stands for None.

        It raises CompileError for a parameter that we lack, and TypeError where NumPy would.
        """
        signature, title = _parsed(self.signature), f"{self.name.rpartition('.')[2]}()"
        count = len(signature.positional)
        if len(args) > count and not signature.is_variadic:
            raise TypeError(f"{title} takes at most {count} positional arguments, not {len(args)}")
        given = dict(zip(signature.positional, args, strict=False))
        for name, value in keywords.items():
            if name not in signature.names[signature.unnamed :]:
                raise TypeError(f"{title} got an unexpected keyword argument '{name}'")
            if name in given:
                raise TypeError(f"{title} got multiple values for argument '{name}'")
            given[name] = value
        for name in signature.lacking:
            if name in given and not (given.pop(name) is none and name in _NONE_BY_DEFAULT):
                raise CompileError(f"in a kernel, {title} does not support `{name}`")
        return given, list(args[count:])

    def arranged(self, given: Mapping[str, T], extra: Sequence[T]) -> tuple[list[T], dict[str, T]]:
        """What `bind` gave, as an implementation takes it."""
        signature, keywords = _parsed(self.signature), dict(given)
        args: list[T] = []
        for name in signature.positional[: None if signature.is_variadic else max(signature.unnamed, 1)]:
            if name not in keywords:
                break
            args.append(keywords.pop(name))
        return [*args, *extra], keywords


def _from_numpy(path: str) -> Any:
    """None if this version of NumPy has no such thing."""
    found: Any = np
    for name in path.split("."):
        found = getattr(found, name, None)
    return found
