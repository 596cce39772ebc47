"""The user's names for a call's inputs."""

from surefold.analysis.arithmetic.terms import Poly
from surefold.inputs.slots import Inputs, Slot
from surefold.ir.nodes import Memory


class Names:
    def __init__(self, inputs: Inputs | None) -> None:
        self.inputs = inputs
        self.slots = inputs.slots if inputs else []

    def of_slot(self, slot: Slot) -> str:
        assert self.inputs
        return self.inputs.name_of(slot.origin)

    def of_word(self, word: int) -> str | None:
        for slot in self.slots:
            if slot.form == "number" and slot.word == word:
                return self.of_slot(slot)
            if slot.form == "array" and 0 <= (axis := word - slot.word - 1) < slot.value.ndim:
                name = self.of_slot(slot)
                return f"len({name})" if slot.value.ndim == 1 else f"{name}.shape[{axis}]"
        return None

    def sharing(self, memory: Memory) -> list[str]:
        """The names of all the inputs that are this one array."""
        arrays = [slot for slot in self.slots if slot.form == "array"]
        return list(dict.fromkeys(self.of_slot(s) for s in arrays if (s.same_as or s).number == memory.slot))

    def expression(self, poly: Poly) -> str | None:
        """As the user would write it, if it is made of inputs alone."""
        text = ""
        for monomial, coefficient in sorted(poly.terms.items(), key=lambda term: term[1] < 0):
            factors = [
                self.of_word(atom.source.attr.word) if atom.form == "input" else None for atom in monomial
            ]
            if None in factors:
                return None
            scale = [str(abs(coefficient))] if abs(coefficient) > 1 else []
            text += (" + " if coefficient > 0 else " - ") + " * ".join([*scale, *map(str, factors)])
        if poly.constant or not text:
            text += f" {'-' if poly.constant < 0 else '+'} {abs(poly.constant)}"
        return text[3:] if text[1] == "+" else f"-{text[3:]}"
