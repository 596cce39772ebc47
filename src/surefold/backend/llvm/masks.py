"""Vector booleans as whole lanes of ones or zeros, for processors that have no mask registers.

LLVM squeezes a vector of `i1` into bytes wherever it is combined or crosses a block, and then spends many
instructions spreading it out again. So each such vector gets a wide twin, behind a fence that stops LLVM
from turning it back, and the operations on masks use the twin. Whichever form is not used is dead code.
"""

from surefold.backend.llvm.writer import Function, Module, Slot, Value, constant

_OPPOSITES = {"ne": "eq", "une": "oeq"}  # Made by inverting, so that inverting them again costs nothing.


class WideMaskFunction(Function):
    def __init__(self, module: Module, header: str, register_bits: int) -> None:
        super().__init__(module, header)
        self._register_bits = register_bits
        self._compared: dict[str, int] = {}  # The width of each comparison's operands.
        self._twins: dict[str, Value] = {}
        self._inverses: dict[str, Value] = {}
        self._conjunctions: dict[str, tuple[Value, Value]] = {}
        self._mask_slots: dict[str, Slot] = {}

    def _bits(self, *masks: Value) -> int:
        known = (
            self._twins[m.text].bits if m.text in self._twins else self._compared.get(m.text) for m in masks
        )
        return min(filter(None, known), default=self.mask_bits)

    def _wide(self, mask: Value, bits: int) -> Value:
        twin = self._twins.get(mask.text)
        if twin is None:
            twin = super().resize(mask, self._compared.get(mask.text, bits), True)
            twin = self.fenced(twin) if mask.text in self._compared else twin
        return self._resized(twin, bits)

    def _resized(self, twin: Value, bits: int) -> Value:
        """By shuffles where those fill whole registers, since conversions take half of one at a time."""
        narrow, wide = sorted((twin.bits, bits))
        if self._register_bits > 128 or wide != 2 * narrow or wide > 64 or narrow * twin.lanes < 128:
            return super().resize(twin, bits, True)
        if bits == wide:
            doubled = self.shuffle(twin, [lane // 2 for lane in range(2 * twin.lanes)])
            return self.cast("bitcast", doubled, f"i{bits}", twin.lanes)
        halves = self.cast("bitcast", twin, f"i{bits}", 2 * twin.lanes)
        return self.fenced(self.shuffle(halves, range(0, halves.lanes, 2)))

    def as_mask(self, twin: Value) -> Value:
        mask = super().compare("slt", twin, 0)
        self._twins[mask.text] = twin
        return mask

    def compare(self, predicate: str, a: Value, b: Value | float) -> Value:
        if _is_mask(a) and predicate in ("eq", "ne"):
            differ = self.binary("xor", a, b)
            return differ if predicate == "ne" else self.invert(differ)
        if predicate in _OPPOSITES and a.lanes and 8 <= a.bits <= 64:
            return self.invert(self.compare(_OPPOSITES[predicate], a, b))
        if predicate == "eq" and a.text in self._conjunctions and self._like(b, a) == self._like(0, a):
            return self.invert(self._share_a_bit(*self._conjunctions[a.text]))
        mask = super().compare(predicate, a, b)
        if a.lanes and 8 <= a.bits <= 64:
            self._compared[mask.text] = a.bits
        return mask

    def _share_a_bit(self, a: Value, b: Value) -> Value:
        """One instruction on NEON, unless LLVM can see which bit it is."""
        common = super().binary("and", a, self.fenced(b))
        return self.as_mask(self.fenced(super().resize(super().compare("ne", common, 0), a.bits, True)))

    def invert(self, value: Value) -> Value:
        if _is_mask(value) and value.text in self._inverses:
            return self._inverses[value.text]
        inverse = super().invert(value)
        if _is_mask(value):
            self._inverses[inverse.text] = value
        return inverse

    def binary(self, operator: str, a: Value, b: Value | float) -> Value:
        if not _is_mask(a):
            value = super().binary(operator, a, b)
            if operator == "and" and a.lanes and a.bits <= 64 and self._register_bits == 128:
                self._conjunctions[value.text] = a, self._like(b, a)
            return value
        masks = a, self._like(b, a)
        return self.as_mask(self.binary(operator, *(self._wide(mask, self._bits(*masks)) for mask in masks)))

    def select(self, condition: Value, a: Value, b: Value | float) -> Value:
        plain = condition.text not in self._twins and self._compared.get(condition.text, a.bits) == a.bits
        b = self._like(b, a)
        if _is_mask(a):
            bits = self._bits(condition, a, b)
            return self.as_mask(self.select(condition, self._wide(a, bits), self._wide(b, bits)))
        if plain or a.bits > 64 or a.element == "ptr":
            return super().select(condition, a, b)
        mask = self._wide(condition, a.bits)
        first, second = (self.cast("bitcast", value, mask.element) for value in (a, b))
        mixed = self.binary(
            "or", self.binary("and", first, mask), self.binary("and", second, self.invert(mask))
        )
        return self.cast("bitcast", mixed, a.element)

    def resize(self, value: Value, bits: int, signed: bool) -> Value:
        if not _is_mask(value) or bits == 1 or value.text not in self._twins:
            return super().resize(value, bits, signed)
        return self._wide(value, bits) if signed else self.binary("mul", self._wide(value, bits), -1)

    def reduce(self, name: str, vector: Value, *start: Value) -> Value:
        if not _is_mask(vector) or name == "xor":
            return super().reduce(name, vector, *start)
        if vector.text in self._inverses:  # One inversion of the answer, instead of one for each register.
            return self.invert(self.reduce("and" if name == "or" else "or", self._inverses[vector.text]))
        twin = self._wide(vector, self._bits(vector))
        while twin.bits * twin.lanes > self._register_bits:
            twin = self.binary(name, *self.split(twin, twin.lanes // 2))
        words = (
            self.cast("bitcast", twin, "i32", twin.bits * twin.lanes // 32)
            if twin.bits * twin.lanes >= 64
            else twin
        )
        found = super().reduce(
            {"or": "umax", "and": "umin"}[name] if self._register_bits == 128 else name, words
        )
        return self.compare("ne", found, 0) if name == "or" else self.compare("eq", found, -1)

    def slot(self, element: str, lanes: int = 0) -> Slot:
        slot = super().slot(element, lanes)
        if element == "i1" and lanes:
            self._mask_slots[slot.pointer.text] = self.zeroed(f"i{self.mask_bits}", lanes)
        return slot

    def get(self, slot: Slot) -> Value:
        wide = self._mask_slots.get(slot.pointer.text)
        return self.as_mask(super().get(wide)) if wide else super().get(slot)

    def set(self, slot: Slot, value: Value | int) -> None:
        wide = self._mask_slots.get(slot.pointer.text)
        if wide:
            mask = value if isinstance(value, Value) else constant(value, "i1", slot.lanes)
            slot, value = wide, self._wide(mask, int(wide.element[1:]))
        super().set(slot, value)


def _is_mask(value: Value) -> bool:
    return value.element == "i1" and value.lanes > 0
