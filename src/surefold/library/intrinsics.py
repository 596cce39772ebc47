"""What library code may use beyond the kernel language. The front end gives these their meaning."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def at_compile_time(function: F) -> F:
    """Runs as plain Python while compiling, on constants, pinning inputs. Its exceptions pass through."""
    function.at_compile_time = True  # type: ignore[attr-defined]
    return function


def prange(*bounds: int) -> range:
    """A `range` whose iterations run in parallel inside a kernel."""
    return range(*bounds)


def elements(start: int, stop: int, order: str = "range") -> Iterable[int]:
    """A loop whose index errors call the element. `order` is the value of an `ir.nodes.Order`."""
    raise NotImplementedError


def extent(value: int) -> int:
    """The value, which is known to lie between 0 and `abi.MAX_EXTENT`."""
    raise NotImplementedError


def bounded(value: int, least: int, most: int) -> int:
    """The value, which is known to lie between two constants of int64."""
    raise NotImplementedError


def wrap(value: Any, dtype: Any) -> Any:
    """As `sf.wrap`."""
    raise NotImplementedError


def workers() -> int:
    """How many threads might share a loop here. No result may depend on it."""
    raise NotImplementedError


def uninitialised(shape: Any, dtype: Any) -> Any:
    """A new C-ordered array that is not zeroed. The dtype may be "int128"."""
    raise NotImplementedError


def as_array(value: Any) -> Any:
    """An array as it is, and a scalar as an array of rank 0. Anything else is a TypeError."""
    raise NotImplementedError


def is_array(value: Any) -> bool:
    """A constant, as is `isinstance(value, tuple)`."""
    raise NotImplementedError


def dtype_of(value: Any) -> Any:
    """The constant dtype that a scalar or array would be stored as."""
    raise NotImplementedError


def result_of(function: Any, *examples: Any) -> Any:
    """A zero, or tuple of zeros, of the type that the call returns. Nothing runs."""
    raise NotImplementedError


def listed(items: Any) -> Any:
    """A tuple as a list that is only read."""
    raise NotImplementedError


def named_like(model: Any, value: Any) -> Any:
    """A tuple with the field names of the model, if that has any. Anything else stays as it is."""
    raise NotImplementedError


def example(array: Any) -> Any:
    """A zero of the type of the array's elements. Nothing is read."""
    raise NotImplementedError


def elementwise(function: Any, *arrays: Any) -> Any:
    """The unevaluated array of `function` over broadcast operands. It may write nothing outside itself."""
    raise NotImplementedError


def generated(shape: Any, function: Any) -> Any:
    """The unevaluated array whose element is `function(*index)`."""
    raise NotImplementedError


def grouped(array: Any, groups: Any) -> Any:
    """The array with each tuple of axes in `groups` merged into one, in row-major order. Never copies.

    An empty group is an axis of length one. The result is writable if the array is.
    """
    raise NotImplementedError


def unit_axis(array: Any) -> int | None:
    """A constant: the axis along which the stored arrays behind this one are contiguous, if any."""
    raise NotImplementedError


def stored(array: Any) -> Any:
    """The array if its elements are in memory, and otherwise a copy that has them computed."""
    raise NotImplementedError


def is_constant(value: int) -> bool:
    """A constant: whether the integer is one."""
    raise NotImplementedError


def specialised(length: int) -> int:
    """The length. In a loop, that of an input's axis becomes a constant, up to `abi.SMALL_EXTENT`."""
    raise NotImplementedError


def is_in_loop() -> bool:
    """A constant: whether the caller stands inside a loop."""
    raise NotImplementedError


def is_transpose(first: Any, second: Any) -> bool:
    """A constant: true only if one is a view of the other, with its last two axes swapped."""
    raise NotImplementedError


def is_flat(array: Any) -> bool:
    """A constant: whether merging all its axes needs no division."""
    raise NotImplementedError


def planes(*arrays: Any) -> Any:
    """A constant: two or three `groups`, of which the last two are the longest that need no division."""
    raise NotImplementedError


def lies_anyhow(array: Any) -> bool:
    """A constant: whether only the running code knows in which order its elements lie."""
    raise NotImplementedError


def coalesced(reorders: bool, *arrays: Any) -> Any:
    """Arrays of one shape, given another of that rank whose rows are as long as their strides allow.

    If it `reorders`, they follow the first one's memory. Unless that `lies_anyhow`, nothing changes.
    """
    raise NotImplementedError


def uninitialised_like(array: Any) -> Any:
    """A new array whose axes nest in the same order as those of one that `lies_anyhow`."""
    raise NotImplementedError


def may_fault(array: Any) -> bool:
    """A constant: false only if computing an element can never raise."""
    raise NotImplementedError


def keeps_to_dtype(array: Any) -> bool:
    """A constant: true only if no element can raise or, being an exact temporary, lie outside the dtype."""
    raise NotImplementedError


def clashes(target: Any, source: Any) -> bool:
    """A constant: false only if storing `target[i]` can never change `source[j]` for another j."""
    raise NotImplementedError


def may_share(target: Any, source: Any) -> bool:
    """A constant: false only if no store to `target` can change `source`."""
    raise NotImplementedError


def converted(value: Any, dtype: Any) -> Any:
    """A scalar, or an unevaluated array, checked and converted as a store to that dtype would."""
    raise NotImplementedError


def selected(values: Any, keep: Any) -> Any:
    """The unevaluated `values[keep]`, both of rank 1. Any use but `selection` or `elementwise` packs it."""
    raise NotImplementedError


def selection(array: Any) -> tuple[Any, Any]:
    """`(values, keep)` for an unevaluated selection, and `(array, None)` for any other array."""
    raise NotImplementedError


def evaluate(value: Any) -> None:
    """Computes a scalar for its exceptions alone: the "keep" operation."""
    raise NotImplementedError


def python_number(value: Any) -> Any:
    """The scalar as Python's own int, float, bool or complex. An integer sum keeps all its bits."""
    raise NotImplementedError


def mark(flag: bool, bit: int) -> int:
    """`flag << bit`, for a bit from 0 to 63. Lanes that `|=` consecutive bits do so all at once."""
    raise NotImplementedError


def is_marked(word: int, bit: int) -> bool:
    """Whether that bit is set. Lanes that `pack` by consecutive bits read them all at once."""
    raise NotImplementedError


def cursor(start: int) -> Any:
    """A position for `pack`; `position` reads it."""
    raise NotImplementedError


def position(cursor: Any) -> int:
    raise NotImplementedError


def pack(target: Any, cursor: Any, limit: int, value: Any, keep: bool) -> None:
    """The "pack" operation on a contiguous real array of rank 1. It may spoil the rest, up to `limit`."""
    raise NotImplementedError


def tally(table: Any, place: int, term: int) -> None:
    """On a GPU, a wrapping `table[place] += term`, for a new int64 array that the loop does not read."""
    raise NotImplementedError


def running(start: Any) -> Any:
    """Opens a "prefix" fold of real numbers, for the loop that follows."""
    raise NotImplementedError


def advance(running: Any, value: Any) -> Any:
    """Adds the value, once per iteration and unconditionally, and gives the sum so far."""
    raise NotImplementedError


def running_total(running: Any) -> Any:
    raise NotImplementedError


def is_addition(function: Any, example: Any) -> bool:
    """A constant: whether `function(a, b)` on such values is plainly `a + b` or `b + a`."""
    raise NotImplementedError


def plain_folds(function: Any, state: Any, example: Any) -> Any:
    """A constant: the folds' operators, if the optimiser makes `state = function(state, value)` such."""
    raise NotImplementedError


def is_associative(function: Any, example: Any, with_nan: bool = True) -> bool:
    """A constant: whether the prover shows that regrouping a fold of such values changes nothing."""
    raise NotImplementedError


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""
    raise NotImplementedError


def float_bits(value: Any) -> Any:
    """A float's encoding, as uint32 or uint64."""
    raise NotImplementedError


def from_bits(bits: Any, dtype: Any) -> Any:
    """The float of that dtype encoded by the low bits of an integer."""
    raise NotImplementedError


def likely(condition: bool) -> bool:
    """The "likely" operation."""
    raise NotImplementedError


def rarely(condition: bool) -> bool:
    """The condition, which vector code leaves to scalar code wherever it holds."""
    return not likely(not condition)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Chooses between scalars that are both already computed, without a branch."""
    raise NotImplementedError
