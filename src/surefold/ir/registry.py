"""Every operation, with its kinds, its attribute, its effects, its algebra and its value on constants.

`ir.signatures` explains the notation for kinds. Nothing converts implicitly.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from surefold.ir.attributes import (
    Access,
    Allocation,
    Callee,
    Cell,
    ColumnItem,
    Comparison,
    Descent,
    External,
    Fault,
    Fit,
    Fold,
    Input,
    Lane,
    Memory,
    NewObject,
    Range,
    Recursion,
    ResultWord,
    Word,
)
from surefold.ir.effects import Effects
from surefold.ir.signatures import Signature


@dataclass(slots=True)
class Operation:
    code: str
    signature: Signature
    meaning: str  # The operands are a, b and c.
    attribute: Any = type(None)  # The type of `Op.attr`. A plain tuple is taken for a record's fields.
    default: Any = None  # The attribute of an op that is given none.
    effects: Effects = field(default_factory=Effects)
    modelled: bool = False  # The analyses know just which elements, or what of a cell or fold, it touches.
    # Its value on constant operands, then the ends of its Range if it has one. None leaves it to run time.
    fold: Callable[..., Any] | None = None
    commutative: bool = False
    # These hold for integers, bools and addresses, not floats.
    right_identity: int | None = None  # With this constant for b, it gives a.
    absorbs_zero: bool = False  # With zero for b, it gives zero.
    idempotent: bool = False  # With a for b, it gives a.
    on_equal: int | None = None  # With a for b, it gives this constant.
    # The low bits of its result depend on low bits alone. The attribute, if set, is how many are kept.
    modular: bool = False

    def effects_with(self, attr: Any) -> Effects:
        return attr.effects if self.code == "call" else self.effects


OPERATIONS: dict[str, Operation] = {}


def define(code: str, kinds: str, meaning: str, **rules: Any) -> None:
    assert code not in OPERATIONS, f"{code} is defined twice"
    made = OPERATIONS[code] = Operation(code, Signature(kinds), meaning, **rules)
    if made.modular:
        made.attribute = int | None
    effects = made.effects
    has_state = effects.reads_cell or effects.writes_cell or effects.reads_fold or effects.writes_fold
    if (effects.touches_memory or has_state) and not made.modelled:  # Any two iterations might conflict.
        made.effects = replace(effects, in_order=True)


def _on_integers(function: Callable[..., int]) -> Callable[..., int | None]:
    return lambda a, b: None if isinstance(a, float) else function(a, b)


_GUARDED = Effects(guarded=True)
_LONGEST_FOLDED_SHIFT = 4096
HEAP_OPERATIONS = ("new", "fetch", "put", "prefetch", "anticipate", "retain", "rehash")

# fmt: off
# Sources of values.
define("const", "-> any", "the attribute; a float32 is already rounded", attribute=int | float)
define("input", "-> any", "an input word; an INT is unsigned if its range passes int64", attribute=Input)
define("index", "-> int", "the index of a For")
define("workers", "-> int", "how many threads might share a loop here; no result may depend on it",
       attribute=Range)

# Functions.
define("parameter", "-> any", "an argument of a Function; an INT lies in the range", attribute=Range | None)
define("call", "taken -> state", "the function's result; the op takes its effects from the function",
       attribute=Callee, effects=Effects(guarded=True))
define("external", "any* -> number", "what a C function returns; it cannot fail", attribute=External,
       effects=Effects(reads_memory=True, writes_memory=True))
define("inlined", "state taken -> state", "a, which a copy of the function computed from the other operands",
       attribute=Callee, fold=lambda a, *arguments: a)

# Recursion. Where "descend" is true, the path goes straight to the loop's next iteration.
define("has_room", "-> bool", "whether the calls in progress are few enough", attribute=Recursion,
       effects=Effects(pinned=True))
define("descend", "-> bool", "saves the caller's values and is true; is false when an ascend comes back",
       attribute=Descent, effects=Effects(writes_memory=True, pinned=True), modelled=True)
define("ascend", "address* -> void",
       "frees what the call allocated, but for its operands, and goes back to the latest descend, if any",
       attribute=Recursion, effects=Effects(pinned=True))
define("forget", "-> void", "the call may have set the cell, which the caller therefore did not save",
       attribute=Cell, effects=Effects(writes_cell=True), modelled=True)

# Arithmetic.
define("add", "T T -> T, number", "a + b", fold=operator.add,
       commutative=True, right_identity=0, modular=True)
define("sub", "T T -> T, number", "a - b", fold=operator.sub, right_identity=0, on_equal=0, modular=True)
define("mul", "T T -> T, number", "a * b", fold=operator.mul,
       commutative=True, right_identity=1, absorbs_zero=True, modular=True)
define("neg", "T -> T, number", "-a", fold=operator.neg, modular=True)
define("abs", "T -> T, number", "abs(a)", fold=abs)
define("min", "T T -> T, number", "the lesser; for floats NaN wins, and -0.0 is below 0.0",
       fold=_on_integers(min), commutative=True, idempotent=True)
define("max", "T T -> T, number", "the greater, likewise",
       fold=_on_integers(max), commutative=True, idempotent=True)
define("floordiv", "int int -> int", "a // b; b is not zero", effects=_GUARDED,
       fold=lambda a, b: a // b if b else None, right_identity=1)
define("mod", "int int -> int", "a % b; b is not zero", effects=_GUARDED,
       fold=lambda a, b: a % b if b else None)

# Bits and truth values.
define("and", "T T -> T, int|bool", "a & b", fold=operator.and_,
       commutative=True, absorbs_zero=True, idempotent=True, modular=True)
define("or", "T T -> T, int|bool", "a | b", fold=operator.or_,
       commutative=True, right_identity=0, idempotent=True, modular=True)
define("xor", "T T -> T, int|bool", "a ^ b", fold=operator.xor,
       commutative=True, right_identity=0, modular=True)
define("not", "bool -> bool", "not a", fold=operator.not_)
define("shl", "int int -> int", "a << b; b is not negative",
       fold=lambda a, b: a << b if 0 <= b <= _LONGEST_FOLDED_SHIFT else None, right_identity=0, modular=True)
define("shr", "int int -> int", "a >> b; b is not negative",
       fold=lambda a, b: a >> b if b >= 0 else None, right_identity=0)
define("popcount", "int -> int", "the number of ones in a, which is not negative", fold=int.bit_count)
define("mark", "bool int -> int", "a as bit b, from 0 to 63, of a word", attribute=Range)
define("marked", "int int -> bool", "whether bit b, from 0 to 63, of the word a is set")

# Floats.
define("div", "T T -> T, float", "a / b", fold=lambda a, b: a / b if b else None)
define("sqrt", "T -> T, float", "correctly rounded", fold=lambda a: math.sqrt(a) if a >= 0 else None)
define("fma", "T T T -> T, float", "a * b + c, rounded once; with the attribute, it was written as a sum",
       attribute=bool | None)
define("floor", "T -> T, float", "rounds down")
define("ceil", "T -> T, float", "rounds up")
define("trunc", "T -> T, float", "rounds towards zero")
define("rint", "T -> T, float", "rounds to the nearest, ties to even")
define("copysign", "T T -> T, float", "a with the sign of b", fold=math.copysign)

# Comparisons and choices.
define("lt", "T T -> bool", "a < b", attribute=Comparison | None, fold=operator.lt, on_equal=False)
define("le", "T T -> bool", "a <= b", attribute=Comparison | None, fold=operator.le, on_equal=True)
define("eq", "T T -> bool", "a == b", attribute=Comparison | None, fold=operator.eq,
       commutative=True, on_equal=True)
define("ne", "T T -> bool", "a != b", attribute=Comparison | None, fold=operator.ne,
       commutative=True, on_equal=False)
define("select", "bool T T -> T", "b if a else c", modular=True)
define("likely", "bool -> bool", "a, which vector code may assume true and otherwise leave to scalar code",
       fold=bool)
define("lane", "int -> int", "in vector code, one end of an evenly spaced value", attribute=Lane)
define("in_turn", "T T* -> T, number", "in vector code, a plus each active lane's b, or its fused b * c",
       effects=Effects(pinned=True))

# Conversions. A Range that is only stated lies within int64 or uint64.
define("from_bool", "bool -> int", "0 or 1", fold=int)
define("to_float", "number -> float", "correctly rounded",
       fold=lambda a: float(a) if isinstance(a, float) or abs(a) <= 2**53 else None)
define("to_int", "float -> int", "a, truncated; the result is known to lie in the range", attribute=Range,
       effects=_GUARDED, fold=lambda a, lo, hi: int(a) if math.isfinite(a) else None)
define("bits", "float -> int", "a's encoding, unsigned")
define("from_bits", "int -> float", "the float encoded by the low bits of a")
define("wrap", "int -> int", "a, reduced into the range of an integer dtype", attribute=Range,
       fold=lambda a, lo, hi: (a - lo) % (hi - lo + 1) + lo)
define("assume", "int -> int", "a, which is known to lie in the range", attribute=Range,
       effects=_GUARDED, fold=lambda a, lo, hi: int(a))
define("wide", "int int -> int",
       "the integer whose high and low words are a and b; what is computed from it may have 128 bits",
       attribute=Range)

# Memory.
define("column_item", "int int int int -> any",
       "(directory or base, shift, last row, row): an item of a column, which nothing writes. A row"
       " that it lacks gives the last one's",
       attribute=ColumnItem)
define("in_one_chunk", "int int int int -> bool",
       "in vector code, whether a step's items from that row on can be read at once", attribute=ColumnItem)
define("allocate", "int -> address", "a bytes", attribute=Allocation, effects=Effects(allocates=True))
define("offset", "address int -> address", "a plus b bytes", right_identity=0)
define("address_bits", "address -> int", "a, as a number for a C structure", attribute=Range)
define("buffer", "address int* -> buffer", "(address, *extents, *byte strides)", attribute=Memory)
define("load", "buffer indices -> element", "the indices are in bounds",
       attribute=Access, default=Access(), effects=Effects(reads_memory=True, guarded=True), modelled=True)
define("store", "buffer indices element -> void", "the indices are in bounds, and the value fits the dtype",
       attribute=Access, default=Access(), effects=Effects(writes_memory=True), modelled=True)
define("pack", "buffer int element bool -> void",
       "(buffer, limit, value, keep): if kept, stores the value at the position in the cell, provided that"
       " is below the limit, and advances the position",
       attribute=Cell, effects=Effects(writes_memory=True, reads_cell=True, writes_cell=True),
       modelled=True)

# The heap. A reference is the address of an object, and `runtime.native.heap` frees those out of reach.
define("new", "int address int -> address", "an object of a bytes, which starts with c bytes from b",
       attribute=NewObject, effects=Effects(heap=True, grows_heap=True, in_order=True))
define("fetch", "address -> any", "a word of the record at a",
       attribute=Word, effects=Effects(heap=True, in_order=True))
define("put", "address any -> void", "sets a word of the record at a",
       attribute=Word, effects=Effects(heap=True, writes_heap=True, in_order=True))
define("prefetch", "address -> void", "the record at a may soon be read; any address is harmless",
       effects=Effects(heap=True, in_order=True))
define("anticipate", "address -> void", "as prefetch, for a record that a loop could ask for trips earlier",
       effects=Effects(heap=True, in_order=True))
define("retain", "address -> void", "the array at a will live while some object refers to it",
       effects=Effects(heap=True, grows_heap=True, in_order=True))
define("rehash", "address int address int int address int int int -> int", "what `sf_rehash` gives",
       attribute=Range, effects=Effects(heap=True, writes_heap=True, in_order=True))
define("adopt", "address -> address", "the root of the argument at a, whose objects join the heap",
       effects=Effects(heap=True, in_order=True))

# Cells and folds.
define("get", "-> state", "the cell's value", attribute=Cell, effects=Effects(reads_cell=True), modelled=True)
define("set", "state -> void", "puts a in the cell",
       attribute=Cell, effects=Effects(writes_cell=True), modelled=True)
define("open", "state -> void", "starts the fold at a",
       attribute=Fold, effects=Effects(writes_fold=True), modelled=True)
define("fold", "state|float32 -> void|state",
       "combines a into the fold; a prefix gives the running sum. Vector code may keep a narrower float",
       attribute=Fold, effects=Effects(reads_fold=True, writes_fold=True), modelled=True)
define("total", "-> state", "the fold's value",
       attribute=Fold, effects=Effects(reads_fold=True), modelled=True)

# What the caller sees.
define("check", "bool any* -> void", "(condition, *values): raises the fault unless the condition holds",
       attribute=Fault, effects=Effects(may_raise=True))
define("fit", "int -> int", "a, or raises the fault, which reports a, unless it lies in the range",
       attribute=Fit, effects=Effects(may_raise=True))
define("report", "any* -> void", "prints or warns, as the fault says",
       attribute=Fault, effects=Effects(in_order=True))
define("resume", "-> void", "Python has run, and may have written the sources of the memory",
       attribute=Memory, effects=Effects(writes_memory=True))
define("result", "any -> void", "puts a in a result word",
       attribute=ResultWord, effects=Effects(returns=True))

# Notes for later passes.
define("keep", "any -> void", "a is computed, for the overflows that may meet", effects=Effects(pinned=True))
define("decreases", "any -> void", "a is the measure of the enclosing Loop, for the prover alone",
       effects=Effects(pinned=True))
# fmt: on
