"""The kinds that an operation takes and gives, written as `"bool T T -> T"` or `"T T -> T, float"`.

A word names a kind, or several with `|`. "float", "number" and "any" name several too. Besides those:

    T        one kind, wherever it appears; what follows a comma says which kinds it may be
    element  the kind of the elements of the first operand, which is a buffer
    indices  an INT for each of that buffer's axes
    state    the kind of the cell, the fold or the function's result that is the attribute
    taken    the operands that this function takes
    word*    any number of operands, at the end
"""

from collections.abc import Sequence
from typing import Any

from surefold.ir.attributes import FLOATS, Kind, kind_of

_NAMED: dict[str, tuple[Kind, ...]] = {
    **{kind.value: (kind,) for kind in Kind},
    "float": FLOATS,
    "number": (Kind.INT, *FLOATS),
    "any": tuple(kind for kind in Kind if kind is not Kind.VOID),
}


class Signature:
    def __init__(self, text: str) -> None:
        self.text = text
        operands, _, rest = text.partition("->")
        self._operands = operands.split()
        self._result, _, self._generic = rest.replace(" ", "").partition(",")
        self._usual = self._result.partition("|")[0]
        named = _NAMED.get(self._usual, ())
        self._fixed = named[0] if len(named) == 1 else None
        self._first_generic = self._operands.index("T") if "T" in self._operands else 0
        self._takes_attribute = "taken" in text
        self._reads_state, self._reads_buffer = "state" in text, "element" in text or "indices" in text
        self._accepted: set[tuple[Any, ...]] = set()

    def result(self, args: Sequence[Any], attr: Any) -> Kind:
        """The kind that an op with these operands gives, unless it is told otherwise."""
        if self._fixed:
            return self._fixed
        kinds = self._kinds(self._usual, args, attr)
        assert len(kinds) == 1, f"an operation of `{self.text}` must be told its kind"
        return kinds[0]

    def accepts(self, args: Sequence[Any], attr: Any, result: Kind) -> bool:
        buffer = args[0] if self._reads_buffer and args else None
        key = (
            self._takes_attribute and attr.takes,
            self._reads_state and attr.kind,
            buffer and (getattr(buffer.attr, "dtype", None), len(buffer.args)),
            result,
            *[arg.kind for arg in args],
        )
        if key not in self._accepted and self._accepts(args, attr, result):
            self._accepted.add(key)
        return key in self._accepted

    def _accepts(self, args: Sequence[Any], attr: Any, result: Kind) -> bool:
        words = self._spelt_out(args, attr)
        if len(words) != len(args):
            return False
        if self._generic and args[self._first_generic].kind not in self._kinds(self._generic, args, attr):
            return False
        pairs = zip((*words, self._result), (*(arg.kind for arg in args), result), strict=True)
        return all(kind in self._kinds(word, args, attr) for word, kind in pairs)

    def _spelt_out(self, args: Sequence[Any], attr: Any) -> list[str]:
        """A word for each operand."""
        words: list[str] = []
        for word in self._operands:
            if word == "indices":
                words += ["int"] * (len(args[0].args) // 2 if args else 0)
            elif word == "taken":
                words += [kind.value for kind in attr.takes]
            else:
                words += [word[:-1]] * (len(args) - len(words)) if word[-1] == "*" else [word]
        return words

    def _kinds(self, word: str, args: Sequence[Any], attr: Any) -> tuple[Kind, ...]:
        if word == "T":
            return (args[self._first_generic].kind,)
        if word == "state":
            return (attr.kind,)
        if word == "element":
            return (kind_of(args[0].attr.dtype),)
        if "|" in word:
            return tuple(kind for part in word.split("|") for kind in self._kinds(part, args, attr))
        return _NAMED[word]
