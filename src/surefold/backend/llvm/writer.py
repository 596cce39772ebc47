"""Writes LLVM's text form. Every helper takes scalars and vectors alike."""

import functools
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple


class Value(NamedTuple):
    element: str
    text: str
    lanes: int = 0  # Zero for a scalar.

    @property
    def type(self) -> str:
        return type_of(self.element, self.lanes) if self.lanes else self.element

    @property
    def bits(self) -> int:
        return bits_of(self.element)

    def __str__(self) -> str:
        element, text, lanes = self
        return f"{type_of(element, lanes) if lanes else element} {text}"


class Slot(NamedTuple):
    """A local variable."""

    pointer: Value
    element: str
    lanes: int


def type_of(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes else element


@functools.cache
def bits_of(element: str) -> int:
    return {"float": 32, "double": 64, "ptr": 64}.get(element) or int(element[1:])


def constant(number: float, element: str = "i64", lanes: int = 0) -> Value:
    if element == "ptr":
        text = "null"
    elif element in ("float", "double"):
        text = "0x" + struct.pack(">d", number).hex()
    elif element == "i64" and type(number) is int and -(2**63) <= number < 2**63:
        text = str(number)
    else:
        half = 2 ** (bits_of(element) - 1)
        text = str((int(number) + half) % (2 * half) - half) if half > 1 else str(bool(number)).lower()
    return Value(element, f"splat ({element} {text})" if lanes else text, lanes)


def constants(numbers: Iterable[float], element: str) -> Value:
    items = [str(constant(number, element)) for number in numbers]
    return Value(element, f"<{', '.join(items)}>", len(items))


def _suffix(value: Value) -> str:
    element = {"float": "f32", "double": "f64", "ptr": "p0"}.get(value.element, value.element)
    return f"v{value.lanes}{element}" if value.lanes else element


_OWN_NAMES = re.compile(r"(?<=%)[vb]\d+\b|^b\d+(?=:)|!tbaa !\d+", re.MULTILINE)


class Module:
    def __init__(self) -> None:
        self.functions: list[Function] = []
        self.globals: dict[str, str] = {}  # Declarations, tables and helpers, by name.
        self._metadata: dict[str, int] = {}
        self._distinct: dict[int, list[tuple[str, Function]]] = {}  # With their names, by length.
        self._repeats: set[Function] = set()

    def metadata(self, contents: str) -> str:
        return f"!{self._metadata.setdefault(contents, len(self._metadata))}"

    def table(self, name: str, contents: bytes) -> Value:
        if name not in self.globals:
            text = "\\" + contents.hex("\\")
            self.globals[name] = f'@{name} = private constant [{len(contents)} x i8] c"{text}", align 32'
        return Value("ptr", f"@{name}")

    def shared(self, name: str, function: "Function") -> str:
        """The name by which to call a finished function: that of an equal one, if this is a repeat."""
        alike = self._distinct.setdefault(len(function.lines), [])
        for other_name, other in alike:
            if other.outline == function.outline:
                self._repeats.add(function)
                return other_name
        alike.append((name, function))
        return name

    def __str__(self) -> str:
        functions = (str(each) for each in self.functions if each not in self._repeats)
        notes = (f"!{number} = !{{{contents}}}" for contents, number in self._metadata.items())
        return "\n".join([*self.globals.values(), *functions, *notes, ""])


class Function:
    def __init__(self, module: Module, header: str) -> None:
        self.module = module
        self._header = header
        self._locals: list[str] = []
        self.lines: list[str] = []
        self.types: dict[str, tuple[str, int]] = {}  # Each value's element and lanes, by name.
        self.variables: dict[str, Slot] = {}
        self.procedures: list[Any] = []  # The recursive loops that are open. See `recursion`.
        self.place = self._marked = ""  # A comment that names the source line. See `backend.line_tables`.
        self._count = 0
        self._open = True
        self.mask_bits = 32  # How wide to make the lanes of a mask that is kept in a variable.
        module.functions.append(self)

    def __str__(self) -> str:
        return "\n".join([f"define {self._header} {{", *self._locals, *self.lines, "}"])

    @functools.cached_property
    def outline(self) -> str:
        """Its text, with no name, and with its values, labels and alias classes numbered as they come."""
        numbers: dict[str, int] = {}
        text = re.sub(r"@[\w.]+", "@", str(self), count=1)
        return _OWN_NAMES.sub(lambda found: f"#{numbers.setdefault(found[0], len(numbers))}", text)

    def do(self, instruction: str) -> None:
        if not self._open:
            self.at(self.label())
        if self.place and self.place != self._marked:
            self._marked = self.place
            self.lines.append(self.place)
        self.lines.append(instruction)

    def new(self, instruction: str, element: str, lanes: int = 0) -> Value:
        self._count += 1
        name = f"%v{self._count}"
        self.do(f"{name} = {instruction}")
        self.types[name] = element, lanes
        return Value(element, name, lanes)

    @property
    def name(self) -> str:
        return self._header.partition("(")[0].rpartition(" ")[2]

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        """For code that goes into the middle of a block, whose later lines have been taken off."""
        was_open, self._open = self._open, True
        yield
        self._open = was_open

    # Control

    def label(self) -> str:
        self._count += 1
        return f"b{self._count}"

    def at(self, label: str) -> None:
        """Start a block; the one before falls into it."""
        self.jump(label)
        self.lines.append(f"{label}:")
        self._open = True

    def end(self, terminator: str) -> None:
        self.do(terminator)
        self._open = False

    def jump(self, label: str) -> None:
        if self._open:
            self.end(f"br label %{label}")

    def branch(self, condition: Value, then: str, otherwise: str, usually: bool | None = None) -> None:
        odds = "i32 2000, i32 1" if usually else "i32 1, i32 2000"
        hint = "" if usually is None else ", !prof " + self.module.metadata(f'!"branch_weights", {odds}')
        self.end(f"br {condition}, label %{then}, label %{otherwise}{hint}")

    def leave_unless(self, condition: Value, label: str, usually: bool | None = None) -> None:
        following = self.label()
        self.branch(condition, following, label, usually)
        self.at(following)

    @contextmanager
    def when(self, condition: Value, usually: bool | None = None) -> Iterator[None]:
        after = self.label()
        self.leave_unless(condition, after, usually)
        yield
        self.at(after)

    @contextmanager
    def repeat(self) -> Iterator[str]:
        """A loop; gives the label that follows it."""
        top, after = self.label(), self.label()
        self.at(top)
        yield after
        self.jump(top)
        self.at(after)

    @contextmanager
    def count(self, start: Value, stop: Value) -> Iterator[Value]:
        counter = self.variable(start)
        with self.repeat() as after:
            index = self.get(counter)
            self.leave_unless(self.compare("slt", index, stop), after)
            yield index
            self.set(counter, self.binary("add nsw", index, 1))

    # Memory

    def stack(self, size: int, alignment: int = 16) -> Value:
        return self._local(f"[{size} x i8], align {alignment}")

    def slot(self, element: str, lanes: int = 0) -> Slot:
        made = Slot(self._local(type_of(element, lanes)), element, lanes)
        self.variables[made.pointer.text] = made
        return made

    def _local(self, description: str) -> Value:
        self._count += 1
        self._locals.append(f"%v{self._count} = alloca {description}")
        return Value("ptr", f"%v{self._count}")

    def zeroed(self, element: str, lanes: int) -> Slot:
        """A variable that is zero from the function's start."""
        slot = self.slot(element, lanes)
        self._locals.append(f"store {constant(0, element, lanes)}, {slot.pointer}")
        return slot

    def variable(self, value: Value) -> Slot:
        slot = self.slot(value.element, value.lanes)
        self.set(slot, value)
        return slot

    def get(self, slot: Slot) -> Value:
        return self.new(f"load {type_of(slot.element, slot.lanes)}, {slot.pointer}", slot.element, slot.lanes)

    def set(self, slot: Slot, value: Value | int) -> None:
        value = value if isinstance(value, Value) else constant(value, slot.element, slot.lanes)
        self.do(f"store {value}, {slot.pointer}")

    def offset(self, pointer: Value, size: Value | int) -> Value:
        size = size if isinstance(size, Value) else constant(size)
        return self.new(f"getelementptr i8, {pointer}, {size}", "ptr", size.lanes)

    def load(self, pointer: Value, element: str, lanes: int = 0, note: str = "") -> Value:
        return self.new(f"load {type_of(element, lanes)}, {pointer}, align 1{note}", element, lanes)

    def store(self, pointer: Value, value: Value, note: str = "") -> None:
        self.do(f"store {value}, {pointer}, align 1{note}")

    # Arithmetic

    def binary(self, operator: str, a: Value, b: Value | float) -> Value:
        return self.new(f"{operator} {a}, {self._like(b, a).text}", a.element, a.lanes)

    def compare(self, predicate: str, a: Value, b: Value | float) -> Value:
        instruction = "fcmp" if a.element in ("float", "double") else "icmp"
        return self.new(f"{instruction} {predicate} {a}, {self._like(b, a).text}", "i1", a.lanes)

    def select(self, condition: Value, a: Value, b: Value | float) -> Value:
        chosen = self.new(f"select {condition}, {a}, {self._like(b, a)}", a.element, a.lanes)
        # LLVM takes max(1.0, max(x, 1.0)) for the inner one, though they differ on NaN. A fence is free.
        return self.intrinsic("arithmetic.fence", chosen) if a.element in ("float", "double") else chosen

    def invert(self, value: Value) -> Value:
        return self.binary("xor", value, -1)

    def cast(self, operator: str, value: Value, element: str, lanes: int | None = None) -> Value:
        lanes = value.lanes if lanes is None else lanes
        return self.new(f"{operator} {value} to {type_of(element, lanes)}", element, lanes)

    def resize(self, value: Value, bits: int, signed: bool) -> Value:
        if bits == value.bits:
            return value
        return self.cast("trunc" if bits < value.bits else "sext" if signed else "zext", value, f"i{bits}")

    def _like(self, value: Value | float, model: Value) -> Value:
        return value if isinstance(value, Value) else constant(value, model.element, model.lanes)

    # Calls

    def call(self, name: str, args: Sequence[Value], element: str, lanes: int = 0, traits: str = "") -> Value:
        returned = type_of(element, lanes)
        if name not in self.module.globals:
            declaration = f"declare {returned} @{name}({', '.join(a.type for a in args)}) {traits}"
            self.module.globals[name] = declaration
        instruction = f"call {returned} @{name}({', '.join(map(str, args))})"
        if element == "void":
            self.do(instruction)
            return Value(element, "")
        return self.new(instruction, element, lanes)

    def intrinsic(self, name: str, first: Value, *rest: Value | float) -> Value:
        """One that returns its first argument's type."""
        args = [first, *(self._like(a, first) for a in rest)]
        return self.call(f"llvm.{name}.{_suffix(first)}", args, first.element, first.lanes)

    def with_overflow(self, name: str, a: Value, b: Value) -> tuple[Value, Value]:
        """Asked on Arm64 whether any lane's flag is set, LLVM tests the result instead. So vectors differ."""
        if a.lanes and name[1:] != "mul":
            result = self.binary(name[1:], a, b)
            if name[0] == "s":
                return result, self.compare("ne", self.intrinsic(f"{name}.sat", a, b), result)
            return result, self.compare("ult", *((result, a) if name == "uadd" else (a, b)))
        pair = self.call(
            f"llvm.{name}.with.overflow.{_suffix(a)}", [a, b], f"{{{a.type}, {type_of('i1', a.lanes)}}}"
        )
        result = self.new(f"extractvalue {pair}, 0", a.element, a.lanes)
        flag = self.new(f"extractvalue {pair}, 1", "i1", a.lanes)
        if a.lanes:
            flag = self.compare("slt", self.fenced(self.resize(flag, max(a.bits, 64 // a.lanes), True)), 0)
        return result, flag

    # Vectors

    def splat(self, value: Value, lanes: int) -> Value:
        if value.lanes or not lanes:
            return value
        if not value.text.startswith(("%", "@")):
            return Value(value.element, f"splat ({value})", lanes)
        return self.shuffle(self.insert(Value(value.element, "poison", 1), value, 0), [0] * lanes)

    def insert(self, vector: Value, value: Value, lane: Value | int) -> Value:
        lane = lane if isinstance(lane, Value) else constant(lane)
        return self.new(f"insertelement {vector}, {value}, {lane}", vector.element, vector.lanes)

    def extract(self, vector: Value, lane: Value | int) -> Value:
        lane = lane if isinstance(lane, Value) else constant(lane)
        return self.new(f"extractelement {vector}, {lane}", vector.element)

    def shuffle(self, first: Value, picks: Iterable[int], second: Value | None = None) -> Value:
        order = constants(picks, "i32")
        other = second or Value(first.element, "poison", first.lanes)
        return self.new(f"shufflevector {first}, {other}, {order}", first.element, order.lanes)

    def split(self, vector: Value, lanes: int) -> list[Value]:
        if lanes >= vector.lanes:
            return [vector]
        return [self.shuffle(vector, range(first, first + lanes)) for first in range(0, vector.lanes, lanes)]

    def concatenate(self, parts: list[Value]) -> Value:
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [self.shuffle(a, range(2 * a.lanes), b) for a, b in pairs]
        return parts[0]

    def fenced(self, vector: Value) -> Value:
        """The same values, but LLVM cannot see how they were made, and so cannot remake them worse."""
        if vector.bits * vector.lanes < 64:
            return vector
        floats = self.cast("bitcast", vector, "float", vector.bits * vector.lanes // 32)
        return self.cast("bitcast", self.intrinsic("arithmetic.fence", floats), vector.element, vector.lanes)

    def reduce(self, name: str, vector: Value, *start: Value) -> Value:
        return self.call(f"llvm.vector.reduce.{name}.{_suffix(vector)}", [*start, vector], vector.element)
