"""The user's names for a call's inputs."""

from surefold.analysis.arithmetic.terms import Poly
from surefold.ir.nodes import Memory
from surefold.support.inputs import Inputs, Slot


class Names:
    def __init__(self, inputs: Inputs | None) -> None:
        self.inputs = inputs
        self.slots = inputs.slots if inputs else []

    def of_slot(self, slot: Slot) -> str:
        assert self.inputs
        how, parent, key = slot.origin.how, self.slots[slot.origin.parent], slot.origin.key
        if how == "argument":
            keyword = next((name for name, given in self.inputs.keywords.items() if given is slot), None)
            code = parent.value.__code__
            return keyword or (code.co_varnames[key] if key < code.co_argcount else f"argument {key}")
        if how == "item":
            fields = getattr(parent.value, "_fields", None)
            return self.of_slot(parent) + (f".{fields[key]}" if fields else f"[{key}]")
        if how == "cell":
            return str(parent.value.__code__.co_freevars[key])
        if how == "default":
            return str(parent.value.__code__.co_varnames[parent.value.__code__.co_argcount + key])
        return f"{self.of_slot(parent)}.{key}" if how == "attribute" else str(key)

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
