"""What tables, columns and their elements stand for while compiling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefold.frontend.values.model import Array, Described, Local, Scalar, Value
from surefold.inputs.slots import Slot
from surefold.ir.nodes import Op
from surefold.library import function_named
from surefold.library.elements import CLASSES


@dataclass(eq=False, repr=False)
class Element(Described):
    """A time, a decimal or a label: one integer, and a constant that is its dtype or its scale."""

    op: Op
    kind: str
    detail: Any = None
    code: tuple[Slot, Op] | None = None  # A label's column, and its code there if no other means the same.
    text: str | None = None  # A label's, if it is a constant.

    @property
    def behaviour(self) -> Any:
        """The library's class."""
        return function_named(CLASSES[self.kind])

    @property
    def cls(self) -> type:
        """Python's."""
        if self.kind == "decimal":
            import decimal

            return decimal.Decimal
        return str if self.kind == "label" else self.detail.type

    def description(self) -> str:
        return {"decimal": "a Decimal", "label": "a column's string"}.get(self.kind) or f"a {self.detail}"


@dataclass(eq=False, repr=False)
class Column(Local, Described):
    """Its elements are `item` of its `keys`: row numbers, or else ticks of `dtype`, of any rank."""

    keys: Array
    item: Callable[[Scalar], Value]
    holds: str
    dtype: np.dtype[Any] | None = None
    slot: Slot | None = None  # If it is all of an input.
    is_array: bool = False  # Its elements are plain numbers.
    is_numpys: bool = False  # It takes any of NumPy's subscripts.
    cure = "loop over its rows or use sf.map; or outside the kernel, fill its nulls and cast it to numbers"

    def description(self) -> str:
        return f"a column of {self.holds}"


@dataclass(eq=False, repr=False)
class Table(Described):
    slot: Slot
    name: str
    cure = "take a column, as in table['name']"

    def description(self) -> str:
        return "a table"
