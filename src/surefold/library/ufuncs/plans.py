"""What is settled while a ufunc's call compiles: its loop, its casts and where its core dimensions lie."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from surefold.library.intrinsics import at_compile_time

Core = tuple[str | int, ...]  # The name or the fixed size of each core dimension.
Axes = tuple[int, ...]
Operand = tuple[np.dtype[Any], bool]  # A dtype, and whether it is that of one of Python's numbers.

_LEVELS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_CORE = r"\((?:\w+(?:,\w+)*,?)?\)"
_CORES = rf"{_CORE}(?:,{_CORE})*"


class Spec(NamedTuple):
    """All that describes a ufunc but its function. Calls pass it as text, which takes one guard."""

    name: str
    inputs: tuple[Core, ...]
    outputs: tuple[Core, ...] = ((),)
    loops: tuple[tuple[str | None, ...], ...] = ()  # Dtypes; None is inferred. With no loops, any will do.
    fills: bool = False  # The function has a parameter for each output.
    dtype: str | None = None  # Of the outputs that it fills, by default.
    boxed: Axes = ()  # Inputs with no core dimension that the function takes as arrays of one element.
    written: Axes = ()  # Inputs that are written back after a cast.
    is_parallel: bool = True
    is_reorderable: bool = False
    works_in_place: bool = False  # An input that is also an output is not copied.

    def text(self) -> str:
        return json.dumps(self)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


@at_compile_time
def spec_of(text: str) -> Spec:
    return Spec(*_frozen(json.loads(text)))


def _of_spec(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `at_compile_time`, which hands on a named tuple without its names."""
    return at_compile_time(lambda spec, *args: function(Spec(*spec), *args))


def parsed(signature: str) -> tuple[tuple[Core, ...], tuple[Core, ...]]:
    """The core dimensions of the inputs and of the outputs."""
    if not isinstance(signature, str):
        raise TypeError(f"a gufunc's signature is a string such as '(n),()->(n)', not {signature!r}")
    match = re.fullmatch(rf"({_CORES})(?:->({_CORES})?)?", "".join(signature.split()))
    if not match:
        raise ValueError(f"{signature!r} is not a signature such as '(n),()->(n)' or '(m,n),(n,3)->(m,3)'")

    def cores(side: str) -> tuple[Core, ...]:
        names = (re.findall(r"\w+", core) for core in re.findall(_CORE, side))
        return tuple(tuple(int(name) if name.isdecimal() else name for name in core) for core in names)

    return cores(match[1]), cores(match[2] or "")


@_of_spec
def check_count(spec: Spec, positional: int, outputs: int | None) -> None:
    least, most = len(spec.inputs), len(spec.inputs) + len(spec.outputs)
    if not least <= positional <= most:
        raise TypeError(
            f"{spec.name}() takes from {least} to {most} positional arguments but {positional} were given"
        )
    if outputs is not None and positional > least:
        raise TypeError(f"{spec.name}() got its output both by position and as out=")
    if outputs not in (None, len(spec.outputs)):
        raise ValueError(f"out= must have one entry for each of the {len(spec.outputs)} outputs")


@_of_spec
def check_output(spec: Spec, source: Any, target: Any, casting: str) -> None:
    if not np.can_cast(source, target, casting):  # type: ignore[arg-type]
        raise TypeError(
            f"cannot cast the output of {spec.name}() from {source} to {target} under the rule {casting!r}:"
            " pass casting='unsafe'"
        )


@_of_spec
def result_dtype(spec: Spec, natural: Any, wanted: Any, casting: str) -> Any:
    """Integers convert among themselves, since a value that does not fit raises."""
    if wanted is None:
        return natural
    if not spec.loops and not (natural.kind in "iu" and wanted.kind in "iu"):
        check_output(spec, natural, wanted, casting)
    return wanted


def suits(dtype: Any, wanted: Any, is_lenient: bool, casting: Any = "safe") -> bool:
    """Whether a loop takes an operand as `wanted`. A lenient one needs only a kind as high as its own."""
    if is_lenient:
        return _LEVELS[np.dtype(dtype).kind] <= _LEVELS[np.dtype(wanted).kind]
    return np.can_cast(dtype, wanted, casting)


def _takes(operands: Sequence[Operand], loop: Sequence[Any], casting: Any) -> bool:
    """As in NumPy, one of Python's numbers takes any width, unless its kind is above all the others'."""
    highest = max((_LEVELS[dtype.kind] for dtype, is_weak in operands if not is_weak), default=-1)
    return all(
        suits(dtype, wanted, is_weak and _LEVELS[dtype.kind] <= highest and casting != "unsafe", casting)
        for (dtype, is_weak), wanted in zip(operands, loop, strict=False)
    )


def loops_taking(spec: Spec, operands: Sequence[Operand], casting: str = "safe") -> list[Any]:
    return [loop for loop in spec.loops if _takes(operands, loop, casting)]


@_of_spec
def loop_for(spec: Spec, operands: Sequence[Operand], outs: Sequence[Any], dtype: Any, casting: str) -> Any:
    """The dtype for each input and output, or None for one that is left as it comes."""
    np.can_cast(bool, bool, casting)  # type: ignore[arg-type]  # It refuses an unknown rule.
    dtype = None if dtype is None else np.dtype(dtype)
    if not spec.loops:
        return _own_loop(spec, operands, outs, dtype, casting)
    count = len(operands)
    found = loops_taking(spec, operands, casting if casting in ("no", "equiv") else "safe")
    if dtype is not None:
        found += [loop for loop in loops_taking(spec, operands, casting) if set(loop) <= {dtype.name, None}]
        found = [loop for loop in found if set(loop[count:]) <= {dtype.name, None}]
    if not found:
        given = ", ".join(str(dtype) for dtype, _ in operands)
        listed = " and ".join(f"({', '.join(map(str, loop[:count]))})" for loop in spec.loops)
        raise TypeError(
            f"ufunc {spec.name!r} not supported for the input types ({given})"
            f"{'' if dtype is None else f' and dtype={dtype}'}: its loops take {listed}"
        )

    def suits_outputs(loop: Any) -> bool:
        pairs = zip(loop[count:], outs, strict=True)
        return all(a is None or b is None or np.can_cast(a, b, casting) for a, b in pairs)  # type: ignore[arg-type]

    return tuple(np.dtype(name) if name else dtype for name in next(filter(suits_outputs, found), found[0]))


def _own_loop(spec: Spec, operands: Sequence[Operand], outs: Sequence[Any], dtype: Any, casting: Any) -> Any:
    """`dtype` is the precision of the work, so operands of its kind or below are converted to it.

    As in NumPy, so are those of a higher kind if the casting is unsafe, unless the result is a truth value.
    """

    def converts(operand: Operand) -> bool:
        if dtype is not None and _LEVELS[operand[0].kind] > _LEVELS[dtype.kind]:
            return bool(casting == "unsafe" and dtype.kind != "b")
        return dtype is not None and not operand[1] and np.can_cast(operand[0], dtype, casting)

    def output(out: Any) -> Any:
        if dtype is not None or not spec.fills:
            return dtype
        if out is not None:
            return out
        promoted = (kind.type(0).item() if is_weak else kind for kind, is_weak in operands)
        return np.dtype(spec.dtype) if spec.dtype else np.result_type(*promoted)

    return (*(dtype if converts(each) else None for each in operands), *map(output, outs))


class Plan(NamedTuple):
    """For each input and then each output."""

    rank: int  # Of the loop.
    orders: tuple[Axes, ...]  # The axes of the loop, then of the core, then those that `keepdims` adds.
    ranks: Axes  # Of the core.
    sizes: tuple[tuple[Any, ...], ...]  # Of the core: each is a number, or the operand and axis that have it.
    kept: int  # How many axes of length one the outputs keep.


@_of_spec
def plan_for(spec: Spec, ranks: Sequence[int | None], axis: Any, axes: Any, keepdims: Any) -> Plan:
    """`ranks` has None for an output that is to be made."""
    cores, count = (*spec.inputs, *spec.outputs), len(spec.inputs)
    if keepdims and (any(spec.outputs) or len(set(map(len, spec.inputs))) > 1):
        raise TypeError(
            f"{spec.name} does not support keepdims: its inputs must have equally many core dimensions,"
            " and its outputs none"
        )
    kept = len(cores[0]) if keepdims else 0
    widths = [len(core) + kept * (k >= count) for k, core in enumerate(cores)]
    for k, (given, width) in enumerate(zip(ranks, widths, strict=True)):
        if given is not None and given < width:
            raise ValueError(
                f"{spec.name}: {role(spec, k)} does not have enough dimensions (has {given}, needs {width})"
            )
    rank = max(given - width for given, width in zip(ranks, widths, strict=True) if given is not None)
    orders = []
    for k, named in enumerate(_core_axes(spec, widths, axis, axes)):
        total = rank + widths[k] if (given := ranks[k]) is None else given
        if k >= count and total != rank + widths[k]:
            raise ValueError(f"{spec.name}: {role(spec, k)} has {total} dimensions, not {rank + widths[k]}")
        last = normalize_axis_tuple(named, total)
        orders.append((*(a for a in range(total) if a not in last), *last))
    sources: dict[str | int, Any] = {}
    for k, core in enumerate(cores):
        for at, name in enumerate(core, -widths[k]):
            if ranks[k] is not None:
                sources.setdefault(name, (k, orders[k][at]))
    for name in (name for core in cores for name in core):
        if isinstance(name, int):
            sources[name] = name
        elif name not in sources:
            raise ValueError(f"{spec.name}: no input has the core dimension {name}, so pass out=")
    sizes = tuple(tuple(sources[name] for name in core) for core in cores)
    return Plan(rank, tuple(orders), tuple(map(len, cores)), sizes, kept)


def _core_axes(spec: Spec, widths: Sequence[int], axis: Any, axes: Any) -> list[Axes]:
    if axes is None and axis is None:
        return [tuple(range(-width, 0)) for width in widths]
    if axes is None:
        if max(widths) > 1 or len({name for core in (*spec.inputs, *spec.outputs) for name in core}) != 1:
            raise TypeError(f"{spec.name}: axis= needs a single shared core dimension, so use axes=")
        return [(axis,) * width for width in widths]
    if axis is not None:
        raise TypeError("cannot specify both 'axis' and 'axes'")
    if not isinstance(axes, tuple):
        raise TypeError("axes should be a list")
    found = [each if isinstance(each, tuple) else (each,) for each in axes]
    if len(found) == len(spec.inputs) and not any(spec.outputs):
        found += [tuple(range(-width, 0)) for width in widths[len(found) :]]
    if len(found) != len(widths):
        raise ValueError("axes should have an entry for each input, and for outputs with core dimensions")
    for k, (named, width) in enumerate(zip(found, widths, strict=True)):
        if len(named) != width:
            raise np.exceptions.AxisError(
                f"{spec.name}: {role(spec, k)} has {width} core dimensions, but axes names {len(named)}"
            )
    return found


@_of_spec
def role(spec: Spec, position: int) -> str:
    count = len(spec.inputs)
    return f"input {position}" if position < count else f"output {position - count}"


@at_compile_time
def inverse(order: Axes) -> Axes:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


@_of_spec
def reduced_axes(spec: Spec, rank: int, axis: Any) -> tuple[Axes, Axes]:
    """Those that stay, and those that go."""
    is_all = axis is None or (rank == 0 and axis in (0, -1))
    axes = tuple(range(rank)) if is_all else tuple(sorted(normalize_axis_tuple(axis, rank)))
    if len(axes) > 1 and not spec.is_reorderable:
        raise ValueError(
            f"reduction operation {spec.name!r} is not reorderable, so at most one axis may be specified:"
            " give it an identity=, or identity='reorderable'"
        )
    return tuple(a for a in range(rank) if a not in axes), axes


@_of_spec
def check_method(spec: Spec, method: str, count: int) -> None:
    if len(spec.inputs) != count:
        raise ValueError(f"{spec.name}.{method} needs {len(spec.inputs)} operands here, and has {count}")
