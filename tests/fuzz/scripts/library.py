"""Calls of the registry's entries, as their samples spell them, on the script's own arrays."""

import re

import numpy as np

from fuzz.scripts.drafts import Statement, rule
from fuzz.scripts.holes import array_input, array_like, escaped, is_array
from fuzz.trees import Tree
from surefold.library import registry
from surefold.library.registry import samples

_ENTRIES = [entry for entry in registry.entries() if entry.compare != "dtype"]  # Those have no one answer.
# Ufuncs are many and alike; what may give a view, or write, matters most to the statements around it.
_WEIGHTS = [0.2 if isinstance(e.function, np.ufunc) else 2 if e.view or e.writes else 1 for e in _ENTRIES]
_PLAIN = {"vec", "few", "row", "col", "mat", "tall", "triples", "cube"}  # Operands that may have any values.


@rule(22)
def _call(d):
    entry = d.rng.choices(_ENTRIES, _WEIGHTS)[0]
    source = d.pick(*samples.sources(entry))
    dtypes = [
        name
        for name in ("float64", "float64", "int64", "int64", "float32", "int32")
        if name[0] in entry.kinds
    ]
    operands = samples.Operands(np.random.default_rng(d.rng.randrange(2**32)), 6, d.pick(*dtypes or ["bool"]))
    text, parts, shapes = escaped(source), [], {}
    for name in samples.operand_names(source):
        stem, sample = name.rstrip("0123456789"), operands.make(name)
        if stem not in _PLAIN:
            part = Tree("operand", _input_like(d, sample))
        elif not shapes and d.chance(0.6) and (found := _variable(d, sample.ndim, entry.kinds)):
            part, shapes[stem] = Tree("operand", found), d.values[found].shape
        else:
            part = array_like(d, shapes.setdefault(stem, sample.shape), sample.dtype.name)
        if entry.writes and part.parts:
            part = part.parts[0]  # A write to a temporary is refused.
        text = re.sub(rf"(?<![.'])\b{name}\b(?!=)", f"{{{len(parts)}}}", text)
        parts.append(part)
    if entry.name.endswith("_shift"):  # The docs have a negative count raise.
        text = re.sub(r", (.*)\)$", r", abs(\1))", text)
    result = d.name("r")
    return Statement("statement", f"{result} = {text}", parts, source, [result])


def _variable(d, rank, kinds):
    return d.variable(lambda value: is_array(value) and value.ndim == rank and value.dtype.kind in kinds)


def _input_like(d, sample):
    """Rounding it to quarters keeps it in order, and in its range."""
    if isinstance(sample, int):
        return d.new_input(str(sample), "k")
    rounded = (np.round(sample * 4) / 4 if sample.dtype.kind == "f" else sample).tolist()
    if isinstance(sample, np.generic):
        return d.new_input(f"np.{sample.dtype}({rounded})", "k")
    text = f"np.array({rounded}, '{sample.dtype}')"
    return array_input(d, text) if sample.ndim else d.new_input(text, "k")
