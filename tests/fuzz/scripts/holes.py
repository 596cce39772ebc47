"""Statements as templates. A hole such as `$A` is filled from the draft, the same way wherever it recurs.

| Hole | Stands for |
|---|---|
| `$R`, `$Q` | A new variable, which later statements may read |
| `$u`, or any word in lower case | A new name that only this statement uses |
| `$A`, `$V`, `$M` | An array of any rank, of one axis, or of two; perhaps a view or an expression |
| `$W`, `$D` | An array to write: a variable, or for `$D` perhaps a view of one |
| `$B`, `$L` | An array with the shape of the statement's first; `$L` has its dtype too |
| `$P`, `$J`, `$K`, `$X` | A mask, an array of positions, a subscript and an axis, for that first array |
| `$N`, `$I`, `$S`, `$T`, `$If` | A number, a small index, a slice, a dtype and a condition |

Digits tell two holes of a kind apart, as in `$N + $N2`. Other modules add kinds with `hole`.
"""

import re

import numpy as np

from fuzz.scripts.drafts import USUAL_DTYPES, Statement, rule
from fuzz.scripts.props import LAYOUTS
from fuzz.trees import Tree, tree

_HOLES = {}
_LEADING = "A", "V", "M", "W", "D", "C"  # These are filled first, and others may depend on them.


def hole(*names):
    """Registers `fill(draft, first)`, where `first` is the value of the statement's first array, or None."""

    def register(fill):
        _HOLES.update(dict.fromkeys(names, fill))
        return fill

    return register


def forms(weight, *templates):
    """Registers a rule that writes one of these."""
    rule(weight)(lambda d: filled(d, d.pick(*templates)))


def filled(d, template):
    texts, parts, defines, first = {}, [], [], None
    holes = dict.fromkeys(re.findall(r"\$([A-Za-z]+)(\d*)", template))
    for kind, digits in sorted(holes, key=lambda each: each[0] not in _LEADING):
        if kind in ("R", "Q") or kind.islower():
            made = d.name(kind.lower())
            defines += [made] * kind.isupper()
        else:
            made = _HOLES[kind](d, first)
            if first is None and kind in _LEADING:
                first = d.evaluate(made)
        texts[kind + digits] = made if isinstance(made, str) else f"{{{len(parts)}}}"
        parts += [made] * isinstance(made, Tree)
    text = re.sub(r"\$([A-Za-z]+\d*)", lambda found: texts[found[1]], escaped(template))
    return Statement("statement", text, parts, " ".join(template.split()), defines)


def escaped(text):
    return text.replace("{", "{{").replace("}", "}}")


# Arrays


def is_array(value):
    return type(value) is np.ndarray and value.ndim > 0 and value.dtype in USUAL_DTYPES


def new_array(d, shape, dtype=None):
    dtype = dtype or d.pick(*["float64"] * 12, *["int64"] * 9, *["float32", "int32"] * 4, "complex128")
    odd = ", odd=True" * (dtype[0] == "f" and d.chance(0.08))
    return array_input(d, f"data({d.rng.randrange(1000)} + call, {shape}, '{dtype}'{odd})")


def array_input(d, text):
    value = Tree("input", text)
    if d.chance(0.45):
        layout = f"'{d.pick(*LAYOUTS)}'"
        layout += f" if call else '{d.pick(*LAYOUTS)}'" * d.chance(0.1)
        value = tree("input", f"laid_out({{0}}, {layout})", value)
    return d.new_input(value)


def _alias(d, suits):
    """A new input that shares an earlier one's memory, or None."""
    earlier = [each.name for each in d.inputs if is_array(d.values[each.name])]
    if not earlier or not d.chance(0.35):
        return None
    views = (
        "@",
        "@[::-1]",
        "@.T",
        "@[...]",
        "@[1:]",
        "@[..., ::2]",
        "@.reshape(-1)",
        "(@ if call else @.copy())",
    )
    text = d.pick(*views, "np.broadcast_to(@[:1], @.shape)").replace("@", d.pick(*earlier))
    return d.new_input(text) if suits(d.evaluate(text)) else None


def named_array(d, rank=None):
    def suits(value):
        return is_array(value) and rank in (None, value.ndim)

    def shape():
        sizes = (0,) + (1, 2, 3, 3, 4, 4, 5) * 5
        return tuple(d.pick(*sizes) for _ in range(rank or d.pick(1, 1, 2, 2, 2, 3)))

    return d.variable(suits) or _alias(d, suits) or new_array(d, shape())


def _operand(d, name):
    """Often the variable itself; otherwise something of its shape that has no name."""
    plain = Tree("operand", name)
    if d.chance(0.75):
        return plain
    unnamed = "{0}[::-1]", "{0}[..., ::-1]", "({0} + 1)", "({0} * 2)", "(-{0})", "{0}.copy()"
    return tree("operand", d.pick(*unnamed), plain)


hole("A")(lambda d, first: _operand(d, named_array(d)))
hole("V")(lambda d, first: _operand(d, named_array(d, 1)))
hole("M")(lambda d, first: _operand(d, named_array(d, 2)))
hole("W")(lambda d, first: named_array(d))
hole("D")(lambda d, first: named_array(d) + d.pick("", "", "", "", "[::-1]", "[..., ::-1]", ".T"))


def array_like(d, shape, dtype=None):
    def suits(value):
        return is_array(value) and value.shape == shape and dtype in (None, value.dtype.name)

    return _operand(d, d.variable(suits, fresh=0.3) or _alias(d, suits) or new_array(d, shape, dtype))


hole("B")(lambda d, first: array_like(d, (len(first),) if isinstance(first, bytes) else np.shape(first)))
hole("L")(lambda d, first: array_like(d, first.shape, first.dtype.name))


@hole("P")
def _mask(d, first):
    if d.chance(0.4):
        return new_array(d, first.shape, "bool")
    return tree("mask", f"({{0}}.real {d.pick('>', '<=', '!=')} 1)", array_like(d, first.shape))


@hole("J")
def _positions(d, first):
    positions = [
        d.rng.randrange(-len(first), len(first)) if len(first) else 0 for _ in range(d.pick(1, 2, 3))
    ]
    return str(positions) if d.chance(0.4) else array_input(d, f"np.array({positions})")


@hole("S")
def _slice(d, first):
    if d.chance(0.2):
        return d.pick("@:", ":@", "@::-1").replace("@", _index(d, first))
    return d.pick(":", "1:", ":-1", "::2", "::-1", "1::2", "1:3", "-2:", "::-2", ":9", "2:1")


@hole("K")
def _subscript(d, first):
    parts = [d.pick(_slice, _slice, _index)(d, first) for _ in range(d.rng.randint(1, first.ndim))]
    if d.chance(0.25):
        parts.insert(d.rng.randint(0, len(parts)), d.pick("None", "..."))
    return ", ".join(parts)


hole("X")(lambda d, first: str(d.rng.randrange(-first.ndim, first.ndim)))
hole("T")(lambda d, first: d.pick("np.float64", "np.float32", "np.int64", "np.int32", "float", "int"))


# Numbers


@hole("I")
def _index(d, first):
    if d.chance(0.7):
        return d.pick("0", "0", "1", "-1", "2")
    return d.new_input(f"({d.pick(0, 1, -1, 2)}, {d.pick(0, 1, -2)})[call]", "i")


def _is_number(value):
    is_typed = isinstance(value, np.generic) and value.dtype in USUAL_DTYPES[:-1]
    return is_typed or type(value) in (int, float)


def fresh_number(d):
    """An expression for an input, which changes between calls."""
    form = d.pick("@ + call", "@ + call", "@ / 2 - call", "np.float32(@ + call)", "np.int32(@ - call)")
    return form.replace("@", str(d.rng.randint(-2, 5)))


@hole("N")
def _number(d, first):
    if d.chance(0.35):
        return d.pick("1", "2", "3", "(-1)", "0", "0.5", "2.0")
    return d.variable(_is_number, fresh=0.2) or d.new_input(fresh_number(d), "k")


@hole("If")
def _condition(d, first):
    return f"({d.new_input(d.pick('call', '1 - call'), 'c')} > 0)"
