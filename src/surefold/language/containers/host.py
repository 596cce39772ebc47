"""Tags, their labels, and what the rules need of the compiler or the device that applies them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from surefold.language.containers.families import FAMILIES, Family, NaN
from surefold.support.container_kinds import ContainerKind

_CHECKS = {NaN.NOT_TAKEN: "without_nan", NaN.NOT_GIVEN: "without_nan", NaN.MASKED: "finite"}


class Labels(NamedTuple):
    """Those of one axis: the labels that some axes of the arguments share, after a series of selections."""

    sources: frozenset[tuple[Any, int]]
    selections: tuple[object, ...] = ()


class Tag(NamedTuple):
    kind: ContainerKind
    labels: tuple[Labels, ...] | None = ()  # One for each axis, if it has any. None where paths disagree.
    is_new: bool = False  # The code made it, so can write it.

    @property
    def family(self) -> Family:
        return FAMILIES[self.kind.family]

    @property
    def name(self) -> str:
        """What messages call it."""
        cls = self.kind.cls
        name = "array.array" if cls.__module__ == "array" else cls.__name__
        return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


class Operand(NamedTuple):
    form: str  # "number", "array", "tuple", "list" (a literal), "slice", "bytes", "none", "..." or "other".
    dtype: np.dtype[Any] | None = None
    rank: int = 0
    weak: bool = False

    @property
    def kind(self) -> str:
        return "O" if self.dtype is None else self.dtype.kind

    @property
    def category(self) -> int:
        return "bifcO".index(self.kind.replace("u", "i"))


def tag_for(kind: ContainerKind, source: Any, rank: int) -> Tag:
    """The tag of an argument, which `Host.require_paired` will know as `source`."""
    axes = range(rank if FAMILIES[kind.family].labels else 0)
    return Tag(kind, tuple(Labels(frozenset({(source, axis)})) for axis in axes))


def merged_tag(tags: Sequence[Tag | None]) -> Tag | None:
    """What is known where paths meet, of which None stands for a plain array. None if the kinds conflict."""
    known = [tag for tag in tags if tag]
    if len({tag.kind._replace(or_array=False) for tag in known}) != 1:
        return None
    or_array = len(known) < len(tags) or any(tag.kind.or_array for tag in known)
    labels = known[0].labels
    for tag in known[1:]:
        labels = _covering(labels, tag.labels)
    return Tag(known[0].kind._replace(or_array=or_array), labels, any(tag.is_new for tag in known))


def _covering(a: tuple[Labels, ...] | None, b: tuple[Labels, ...] | None) -> tuple[Labels, ...] | None:
    """Labels that match others only if both do."""
    if a is None or b is None or [axis.selections for axis in a] != [axis.selections for axis in b]:
        return None
    return tuple(Labels(x.sources | y.sources, x.selections) for x, y in zip(a, b, strict=True))


class Host(ABC):
    """Its values are opaque to the rules."""

    @abstractmethod
    def opened(self, value: Any) -> tuple[Any, Tag | None]:
        """The value without its tag, and the tag."""

    @abstractmethod
    def with_tag(self, array: Any, tag: Tag) -> Any: ...

    @abstractmethod
    def describe(self, value: Any) -> Operand:
        """Of a value with no tag."""

    @abstractmethod
    def items(self, group: Any) -> Sequence[Any]:
        """Of a tuple, or a list literal."""

    @abstractmethod
    def regrouped(self, group: Any, items: Sequence[Any]) -> Any: ...

    @abstractmethod
    def literal(self, thing: Any) -> Any: ...

    @abstractmethod
    def constant(self, value: Any) -> Any:
        """The inverse of `literal`."""

    @abstractmethod
    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        """`function` is a builtin or one of NumPy's, or names one in `library.python.containers`."""

    @abstractmethod
    def retyped(self, number: Any, weak: bool) -> Any:
        """As Python's number, or as NumPy's."""

    @abstractmethod
    def copied(self, array: Any) -> Any: ...

    @abstractmethod
    def selection(self, index: Any) -> object:
        """Equal for two slices or masks only if they pick the same positions. None for `:`."""

    @abstractmethod
    def require_paired(self, first: tuple[Any, int], second: tuple[Any, int] | None) -> None:
        """That two sources have equal labels, or that one's are its positions."""

    @abstractmethod
    def error(self, problem: str, cure: str) -> Exception: ...

    def refusal(self, tag: Tag, operation: str) -> Exception:
        cure = "np.asarray(memoryview(x))" if tag.kind.family == "bytes" else "np.asarray(x)"
        return self.error(
            f"{operation} has a meaning of its own for {tag.name}, which a kernel lacks",
            f"pass {cure} for NumPy's meaning",
        )

    def has(self, tag: Tag, protocol: str, operation: str) -> bool:
        """Whether its type has a special method. If so, that is one that is modelled."""
        name = f"__{protocol}__"
        if not tag.kind.defines(name):
            return False
        if protocol not in tag.family.protocols or name in tag.kind.overridden:
            raise self.refusal(tag, operation)
        return True

    def iterates(self, tag: Tag) -> bool:
        """As `has`, for a loop, which may go by either of two methods."""
        found = [self.has(tag, protocol, "a loop") for protocol in ("iter", "getitem")]
        if any(found) and "iter" not in tag.family.protocols:
            raise self.refusal(tag, "a loop")
        return any(found)

    def depart(self, tag: Tag, operation: str) -> None:
        """Comes before any meaning that is not NumPy's."""
        if tag.kind.or_array:
            raise self.error(
                f"{operation} means one thing for {tag.name} and another for an array; this may be either",
                "convert it with np.asarray(x) first",
            )

    def tagged(self, value: Any, tag: Tag, operation: str) -> Any:
        """A result as that kind of container, if it is an array."""
        found = self.describe(value)
        if found.form in ("tuple", "list"):
            return self.regrouped(value, [self.tagged(item, tag, operation) for item in self.items(value)])
        if found.form != "array" or not found.rank:
            return value
        if tag.kind.family == "matrix" and found.rank != 2:
            raise self.refusal(tag, operation)
        if tag.family.labels and tag.labels is not None and len(tag.labels) != found.rank:
            return value  # Its own type cannot take that shape.
        return self.with_tag(value, tag)

    def checked(self, value: Any, rule: NaN) -> Any:
        """A number or array that raises where the rule would not give NumPy's answer."""
        form = self.describe(value)
        if form.kind not in "fc":
            return value
        result = self.call(_CHECKS[rule], value)
        return self.retyped(result, True) if form.form == "number" and form.weak else result

    def python_item(self, value: Any, tag: Tag, how: str) -> Any:
        is_python = how in tag.family.python_items and not tag.kind.or_array
        return self.retyped(value, True) if is_python and self.describe(value).form == "number" else value

    def aligned(self, tags: Sequence[Tag]) -> tuple[Labels, ...] | None:
        """The labels of these when broadcast together. They must be equal on each axis."""
        labelled = [tag for tag in tags if tag.family.labels]
        if len(labelled) < 2:
            return labelled[0].labels if labelled else ()
        joined: list[Labels] = []  # From the last axis.
        for tag in labelled:
            if tag.labels is None:
                raise self._unaligned(tag)
            for k, axis in enumerate(reversed(tag.labels)):
                if k == len(joined):
                    joined.append(axis)
                if axis.selections != joined[k].selections:
                    raise self._unaligned(tag)
                for first in joined[k].sources:
                    for second in axis.sources - {first}:
                        self.require_paired(first, second)
                joined[k] = axis._replace(sources=axis.sources | joined[k].sources)
        return tuple(reversed(joined))

    def _unaligned(self, tag: Tag) -> Exception:
        return self.error(
            f"{tag.name} is combined with another by label, and their labels may differ",
            "pass np.asarray(x) to go by position",
        )
