"""What a compile looked at: arguments, globals, captured variables, and what it assumed of each."""

import math
from collections.abc import Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from surefold.errors import OwnershipError
from surefold.inputs import held
from surefold.inputs.conversion import DTYPES, OPENED, Containers, is_owned, kind_of
from surefold.interop.dtypes import require_supported
from surefold.interop.tabular.opened import COLUMN, WHOLE, Opened
from surefold.support.abi import MAX_EXTENT, MODEST, SIZED_AXES, SMALL_EXTENT
from surefold.support.container_kinds import ContainerKind
from surefold.support.declarations import Declaration, declaration_of, path_to_function
from surefold.support.fastmath import EXACT, FAST, Rules, unmarked
from surefold.support.heap_layout import Item
from surefold.support.lookups import CODES, MISSING, fetch, is_library
from surefold.support.memory_layout import is_same_view, layout_of, overlap, overlaps_itself
from surefold.support.record_dtypes import dtype_text

BAD_DATA = (TypeError, ValueError, OverflowError)  # What converting an argument may raise.
_LARGE = 4096  # Elements.
_SCALAR_CURES = {
    "f": "convert it with float()",
    "c": "convert it with complex()",
    "S": "convert it with bytes()",
}


class Read(NamedTuple):
    """How to find an object: as `Inputs.read` says, or as the "function" called or its "argument" `key`."""

    how: str
    parent: int
    key: Any


class Slot:
    """One Python object that a compile read.

    Forms, with the input words that each fills from `word` on:
    "number": `dtype` is "bool", "int" (within int64), "uint" (above it, within uint64), "float" or "complex"
        for Python's, or "numpy." and a dtype's name. One word (a float is a double), or two if complex.
    "array": `value` is a NumPy array of a supported or structured dtype. Its address, extents and
        byte strides. `layout` is "C", "F", "rows" (only the last axis is contiguous) or "strided".
    "tuple": of `value`'s class and length. "function": a Python function with `value`'s code.
    "constant": that very object (None, a module, a dtype, a class, a builtin, a kernel), an equal string,
        or an equal integer beyond 64 bits that is not an argument.
    "held": a container that is copied to the heap, as `held` describes it. The words of an array of int64.
    A table, or a column or scalar that is more than plain numbers, is a "constant" that is `Opened`.
    "missing": an unbound name, an empty cell or an absent attribute.
    """

    def __init__(self, number: int, origin: Read, value: Any, word: int) -> None:
        self.number = number
        self.origin = origin
        self.value = value
        self.original = value  # What was found, before it was converted to a NumPy array.
        self.form = "constant"
        self.dtype = ""
        self.layout = ""
        self.word = word
        self.same_as: Slot | None = None  # An earlier array that is the identical view.
        self.overlaps: list[Slot] = []  # Earlier arrays that share memory otherwise.
        self.overlaps_itself = False
        self.kind: ContainerKind | None = None  # Of an array whose container may give operations a meaning.
        self.paired: list[list[int]] = []  # An axis, and the slot and axis whose labels it must have.
        self.owned = False  # It came as an `sf.Array`.
        self.held: Item | None = None
        self.pinned = False
        self.modest = False  # The code relies on `is_modest`.
        self.compared = False
        self.identified = False  # The code asked whether it is the very object that another slot holds.
        self.ones: dict[int, bool] = {}
        self.sizes: dict[int, int] = {}  # Of some axes: the length, or `SMALL_EXTENT + 1` for any longer.
        self.consumed: str | None = None
        self.declaration: Declaration | None = None  # What Numba was told about a function.
        self.fastmath = EXACT  # For a function, and for the plain ones that are reached through it.
        self.holders: list[object] = []  # The front end's values that refer to the object.

    def type_name(self) -> str:
        """What a log calls it."""
        if self.form == "array":
            return f"{self.value.ndim}-d {self.layout} {self.dtype}"
        is_named = issubclass(type(self.value), FunctionType | ModuleType | type)
        return self.dtype or str((self.value if is_named else type(self.value)).__name__)


class Inputs:
    """Hands the front end each object once, and records the guards that make its code valid for a call."""

    variants: Mapping[Any, Any] = {}  # Library functions, and those that the device uses in their place.
    is_first = False  # No call of the kernel in this process has had these types.
    could_specialise = False  # `transforms.loops.specialisation` found something to assume.

    def __init__(
        self,
        function: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        containers: "Containers | None" = None,
    ) -> None:
        self.slots: list[Slot] = []
        self.words = 0
        self._containers = containers or Containers()
        self._seen: dict[Read, Slot] = {}
        self.held_classes: set[type] = set()  # Their instances are copied to the heap.
        kwargs = kwargs or {}
        self._keyword_names = dict(enumerate(kwargs, len(args)))
        self.function = self._add(Read("function", 0, 0), function)  # What is being called.
        given = [self._add(Read("argument", 0, k), v) for k, v in enumerate((*args, *kwargs.values()))]
        self._given = len(self.slots), self.words
        self.positional = given[: len(args)]
        self.keywords = dict(zip(kwargs, given[len(args) :], strict=True))

    def read(self, parent: Slot, how: str, key: str | int) -> Slot:
        """`how` is "global" (or builtin), "cell", "default" or "keyword_default" of a function, "item" of a
        tuple, "entry" of a dict, or "attribute" of anything. Raises TypeError or OverflowError for
        unsupported data."""
        origin = Read(how, parent.number, _normal_key(parent.value, how, key))
        if how == "changes" and origin not in self._seen:
            self.hold(self._add(origin, parent.original))
        if how == "item_class" and parent.held:  # Of the named tuples in a container.
            return self._seen.get(origin) or self._add(origin, held.classes_in(parent.held)[int(key)])
        return self._seen.get(origin) or self._add(origin, fetch(parent.original, how, origin.key))

    def fixed(self, function: FunctionType, declaration: Declaration) -> Slot:
        """A function that the compile itself chose. What it reads is guarded like anything else."""
        for slot in self.slots:
            if slot.origin.how == "fixed" and slot.value is function and slot.declaration == declaration:
                return slot
        slot = self._add(Read("fixed", 0, len(self.slots)), function)
        slot.declaration = declaration
        slot.fastmath = declaration.fastmath or EXACT
        return slot

    def __enter__(self) -> "Inputs":
        return self

    def __exit__(self, *_: object) -> None:
        """Lets go of the call's objects. A compile leaves cycles that would hold them until a collection."""
        _forget(self.slots)
        vars(self).clear()

    def signature(self) -> str:
        """The types of the arguments."""
        named = (f"{name}={slot.type_name()}" for name, slot in self.keywords.items())
        return ", ".join((*map(Slot.type_name, self.positional), *named))

    @property
    def should_specialise(self) -> bool:
        """Only for a first call, so that sizes which vary cost one more compile at most, and a large one."""
        return self.is_first and any(s.form == "array" and s.value.size >= _LARGE for s in self.slots)

    def hold(self, slot: Slot) -> None:
        """Has a container copied to the heap at each call. Raises TypeError if its items cannot be."""
        if not slot.held and not held.family_name(type(slot.original)):  # An instance had no words.
            slot.word, self.words = self.words, self.words + 3
        try:
            is_record = slot.origin.how == "changes"
            slot.held = held.CHANGES if is_record else slot.held or held.describe(slot.original)
        except TypeError as error:
            raise TypeError(f"`{self.name_of(slot.origin)}`: {error}") from None
        slot.form, slot.value, slot.dtype, slot.kind = "held", slot.original, "", None
        slot.same_as, slot.overlaps = None, []

    def start_again(self, holding: type) -> None:
        """Forgets all but the arguments, and from now on holds the instances of that class."""
        count, self.words = self._given
        self.held_classes.add(holding)
        _forget(self.slots[count:])
        del self.slots[count:]
        self._seen = {slot.origin: slot for slot in self.slots}
        for slot in self.slots:
            slot.paired, slot.identified = [], False
            if type(slot.original) in self.held_classes:
                slot.held = None
                self.hold(slot)

    def pin(self, slot: Slot) -> Any:
        """The value of an integer or bool, which the code will be valid for alone."""
        slot.pinned = slot.form == "number"
        return slot.value.item() if isinstance(slot.value, np.generic) else slot.value

    def is_one(self, slot: Slot, axis: int) -> bool:
        """Whether an array's axis has length one; the code will be valid for that answer alone."""
        return slot.ones.setdefault(axis % slot.value.ndim, slot.value.shape[axis] == 1)

    def small_length(self, slot: Slot, axis: int) -> int | None:
        """The length of an axis if it is small; the code will be valid for that answer alone."""
        if axis >= SIZED_AXES:
            return None
        size = slot.sizes.setdefault(axis, min(slot.value.shape[axis], SMALL_EXTENT + 1))
        return size if size <= SMALL_EXTENT else None

    def is_modest(self, slot: Slot) -> bool:
        """Whether an integer or an array's size is within `MODEST`. If so, the code may rely on that."""
        size = (
            math.prod(max(n, 1) for n in slot.value.shape) if slot.form == "array" else abs(int(slot.value))
        )
        slot.modest = size <= MODEST
        return slot.modest

    def are_same(self, first: Slot, second: Slot) -> bool:
        """Whether two arrays are the identical view; the code will be valid for that answer alone."""
        first, second = first.same_as or first, second.same_as or second
        first.compared = second.compared = True
        return first is second

    def are_one(self, first: Slot, second: Slot) -> bool:
        """Whether two slots hold one object; the code will be valid for that answer alone."""
        if first is not second:
            first.identified = second.identified = True
        return first.original is second.original

    def code_points(self, slot: Slot) -> Slot | None:
        """What stands for a string whose letters the code reads, so that any other string would do."""
        return self._seen.get(Read(CODES, slot.number, ""))

    def entries(self, slot: Slot) -> dict[str, Slot]:
        """All that a dict with string keys holds; the code will be valid for those keys alone."""
        slot.pinned = True
        return {key: self.read(slot, "entry", key) for key in dict.keys(slot.value)}

    def pair(self, slot: Slot, axis: int, other: Slot | None, other_axis: int) -> None:
        """Each call checks that two axes have equal labels, or with no `other`, that they are 0, 1..."""
        claim = [axis, other.number if other else 0, other_axis]
        if claim not in slot.paired and not (other and [other_axis, slot.number, axis] in other.paired):
            slot.paired.append(claim)

    def is_operand(self, slot: Slot) -> bool:
        """Whether it is an argument of a primitive, which takes any container as its elements."""
        while slot.origin.how == "item":
            slot = self.slots[slot.origin.parent]
        called = self.function
        return slot.origin.how == "argument" and called.form == "function" and is_library(called.value)

    def is_whole(self, origin: Read) -> bool:
        """Whether it finds a table or a column that is to be taken as one array."""
        return origin.key == WHOLE and isinstance(self.slots[origin.parent].value, Opened)

    def consume(self, slot: Slot, how: str) -> None:
        """Notes that the kernel calls "move", "freeze" or "discard" on an argument."""
        if not slot.owned:
            raise OwnershipError(
                f"cannot {how} a borrowed {type(slot.original).__name__}: pass an sf.array(...), which owns"
                " its storage"
            )
        slot.consumed = how

    def name_of(self, origin: Read) -> str:
        """What the user calls the object that a read finds."""
        how, parent, key = origin.how, self.slots[origin.parent], origin.key
        if how == "argument":
            code = parent.value.__code__
            if key in self._keyword_names or key < code.co_argcount:
                return self._keyword_names.get(key) or str(code.co_varnames[key])
            return f"argument {key}"
        if how == "item":
            fields = getattr(parent.value, "_fields", None)
            return self.name_of(parent.origin) + (f".{fields[key]}" if fields else f"[{key}]")
        if how == "cell":
            return str(parent.value.__code__.co_freevars[key])
        if how == "default":
            return str(parent.value.__code__.co_varnames[parent.value.__code__.co_argcount + key])
        if isinstance(parent.value, Opened) and key.startswith(COLUMN):
            return f"{self.name_of(parent.origin)}[{key.removeprefix(COLUMN)!r}]"
        if how in ("changes", OPENED, CODES) or isinstance(parent.value, Opened):
            return self.name_of(parent.origin)
        suffix = {"attribute": f".{key}", "entry": f"[{key!r}]"}.get(how)
        return self.name_of(parent.origin) + suffix if suffix else str(key)

    def _add(self, origin: Read, value: Any) -> Slot:
        try:
            return self._described(origin, value)
        except BAD_DATA as error:
            if type(error) in BAD_DATA and self.slots:
                error.args = (f"`{self.name_of(origin)}`: {error}",)
            raise

    def _described(self, origin: Read, value: Any) -> Slot:
        if origin.how == OPENED:
            value = self._containers.opened_as(value, origin.key)
        elif not self.is_whole(origin):
            value = self._containers.opened(value)
        given, value = value, self._containers.handle(value)
        slot = Slot(len(self.slots), origin, value, self.words)
        if value is MISSING:
            slot.form = "missing"
        elif isinstance(value, tuple):
            slot.form = "tuple"
        elif isinstance(value, FunctionType):
            slot.form = "function"
        elif isinstance(value, int | float | complex | np.generic) and not isinstance(value, str | np.void):
            self._add_number(slot)
        elif type(value) in self.held_classes:
            self.hold(slot)
        elif held.family_name(type(value)) and not self.is_operand(slot):
            self._add_container(slot)
        elif (array := self._containers.as_array(value)) is not None:
            if array.dtype.names and self.is_operand(slot):
                require_supported(array.dtype)
            self._add_array(slot, array)
            slot.kind = None if self.is_operand(slot) else kind_of(given)
        elif isinstance(value, np.void):
            self._add_number(slot)
        slot.declaration = self._declaration(origin, value)
        slot.fastmath = self._fastmath(slot)
        self.slots.append(slot)
        self._seen[origin] = slot
        return slot

    def _declaration(self, origin: Read, value: Any) -> Declaration | None:
        """One of Numba's objects passes its declaration on to the function inside it."""
        owner = self.slots[origin.parent] if origin.how == "attribute" else None
        if owner and owner.declaration and origin.key in (*path_to_function(owner.value), "py_func"):
            return owner.declaration
        found, namer = declaration_of(value), origin
        if not (found and found.is_inlined):
            return found
        while namer.how == "attribute":
            namer = self.slots[namer.parent].origin
        caller = self.slots[namer.parent].declaration if namer.how in ("global", "cell") else None
        return Declaration(is_parallel=caller.is_parallel, wraps=found.wraps) if caller else found

    def _fastmath(self, slot: Slot) -> Rules:
        """A kernel has its own. Anything else that has not chosen has those of what names it."""
        if unmarked(slot.value) is not slot.value:
            return FAST
        if slot.declaration and slot.declaration.fastmath is not None:
            return slot.declaration.fastmath
        is_kernel = not slot.declaration and path_to_function(slot.value)
        return EXACT if is_kernel or not self.slots else self.slots[slot.origin.parent].fastmath

    def _add_container(self, slot: Slot) -> None:
        """Until a compile finds that it needs more, a list is an array, and a dict of names a namespace."""
        value, problem = slot.value, None
        try:
            if held.may_be_array(value):
                self._add_array(slot, self._containers.as_array(value))
                slot.kind = kind_of(value)
                return
        except TypeError as error:
            problem = error
        self.words += 3
        if (
            isinstance(value, dict)
            and (value or slot.origin.how == "attribute")
            and set(map(type, value)) <= {str}
        ):
            return
        try:
            slot.held = held.describe(value)
        except TypeError as error:
            if problem or slot.origin.how == "argument":
                raise problem or error from None
        else:
            self.hold(slot)

    def _add_number(self, slot: Slot) -> None:
        value = slot.value
        if isinstance(value, np.generic):
            if value.dtype not in DTYPES:
                cure = _SCALAR_CURES.get(value.dtype.kind, "pass the numbers in it")
                raise TypeError(f"a {value.dtype} scalar is not supported: {cure}")
            slot.dtype = f"numpy.{DTYPES[value.dtype]}"
        elif isinstance(value, bool) or not isinstance(value, int):
            slot.dtype = next(kind.__name__ for kind in (bool, float, complex) if isinstance(value, kind))
        elif -(2**63) <= value < 2**64:
            slot.dtype = "int" if value < 2**63 else "uint"
        elif slot.origin.how == "argument":
            raise OverflowError(
                f"an integer argument of {value.bit_length()} bits does not fit in 64: pass a float instead,"
                " if rounding it is fine"
            )
        else:
            return
        slot.form = "number"
        self.words += 2 if "complex" in slot.dtype else 1

    def _add_array(self, slot: Slot, array: Any) -> None:
        if max((array.size, *array.shape)) > MAX_EXTENT:
            raise OverflowError(f"an array of shape {array.shape} is too large: the limit is 2**48 elements")
        slot.form, slot.value, slot.dtype = "array", array, DTYPES.get(array.dtype) or dtype_text(array.dtype)
        slot.layout = layout_of(array)
        slot.owned = is_owned(slot.original)
        slot.overlaps_itself = overlaps_itself(array)
        earlier = [other for other in self.slots if other.form == "array"]
        slot.same_as = next((other for other in earlier if is_same_view(other.value, array)), None)
        slot.overlaps = [other for other in earlier if overlap(other.value, array)]
        self.words += 1 + 2 * array.ndim


def _forget(slots: list[Slot]) -> None:
    for slot in slots:
        for holder in (*slot.holders, slot):
            vars(holder).clear()


def _normal_key(parent: Any, how: str, key: Any) -> Any:
    """Cells and items are counted from the start, and defaults from the end, as Python binds them."""
    if how == "cell" and isinstance(key, str):
        return parent.__code__.co_freevars.index(key)
    if how == "default" and isinstance(key, str):
        return parent.__code__.co_varnames.index(key) - parent.__code__.co_argcount
    if how == "default" and key >= 0:
        return key - len(parent.__defaults__)
    return key + len(parent) if how == "item" and key < 0 else key
