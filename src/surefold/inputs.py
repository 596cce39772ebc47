"""What a compile looked at: arguments, globals, captured variables, and what it assumed of each."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Slot:
    """One Python object that a compile read.

    Forms, with the input words that each fills from `word` on:
    "number": `dtype` is "bool", "int" (within int64), "uint" (above it, within uint64), "float" or "complex"
        for Python's, or "numpy." and a dtype's name. One word (a float is a double), or two if complex.
    "array": `value` is a NumPy array of a supported dtype, in native byte order. Its address, extents and
        byte strides. `layout` is "C", "F", "rows" (only the last axis is contiguous) or "strided".
    "tuple": of `value`'s class and length. "function": a Python function with `value`'s code.
    "constant": that very object (None, a module, a dtype, a class, a builtin, a kernel), or an equal string.
    "missing": an unbound name, an empty cell or an absent attribute.
    """

    number: int
    value: Any
    form: str
    dtype: str = ""
    layout: str = ""
    word: int = 0
    same_as: "Slot | None" = None  # An earlier array that is the identical view.
    overlaps: "list[Slot]" = field(default_factory=list)  # Earlier arrays that share memory otherwise.
    overlaps_itself: bool = False
    owned: bool = False  # It came as an `sf.Array`.


class Inputs:
    """Hands the front end each object once, and records the guards that make its code valid for a call."""

    function: Slot  # What is being called.
    positional: list[Slot]
    keywords: dict[str, Slot]

    def read(self, parent: Slot, how: str, key: str | int) -> Slot:
        """`how` is "global" (or builtin), "cell", "default" or "keyword_default" of a function, "item" of a
        tuple, or "attribute" of anything. Raises TypeError or OverflowError for data that cannot be passed."""
        raise NotImplementedError

    def pin(self, slot: Slot) -> Any:
        """The value of an integer or bool, which the code will be valid for alone."""
        raise NotImplementedError

    def is_one(self, slot: Slot, axis: int) -> bool:
        """Whether an array's axis has length one; the code will be valid for that answer alone."""
        raise NotImplementedError

    def consume(self, slot: Slot, how: str) -> None:
        """Notes that the kernel calls "move", "freeze" or "discard" on an argument."""
        raise NotImplementedError
