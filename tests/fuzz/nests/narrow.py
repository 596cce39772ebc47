"""Maps whose vector forms test narrow lanes, on elements that lie about the edge of what may pass."""

import numpy as np

_INTEGERS = "int8", "uint8", "int16", "uint16", "int32", "int32", "uint32", "int64"


def _edge(function, dtype, beyond):
    """The last value on the way from 1 to `beyond` whose result fits, if 1's does."""
    info, inside = np.iinfo(dtype), 1
    while abs(beyond - inside) > 1:
        middle = (inside + beyond) // 2
        inside, beyond = (middle, beyond) if info.min <= function(middle) <= info.max else (inside, middle)
    return inside


def _line_near_an_edge(w, function, source, target):
    info = np.iinfo(source)
    edge = _edge(function, target, w.pick(info.max + 1, info.min - 1 if info.min else info.max + 1))
    spread = w.pick(1, 1, 1, 100, 2**14, 2**22) if abs(edge) > 2**24 else 1
    inwards = f"{'-' if edge > 0 else '+'} (p - 8) * {spread}"
    edge = max(info.min + 30 * spread, min(edge, info.max - 30 * spread))
    w.say(f"line = (np.abs({w.array('a', 1)}[0]) > 3) + np.ones(300 + m, np.{source})")
    w.say(f"line[7 * abs(n)] = {edge} {inwards}", f"made = np.zeros(len(line), np.{target})")


def _map(w, formula):
    with w.loop("i", "len(line)", 0.5):
        w.say("v = line[i]")
        with w.block(f"if {w.pick('True', 'True', 'True', 'v != 2', 'v < 3')}:"):
            w.say(f"made[i] = {formula}")
    w.say("return made")


def chain_of_constants(w):
    formula, source = "v", w.pick(*_INTEGERS)
    for _ in range(w.pick(1, 2, 2, 3)):
        step = w.pick(
            "{} * 3", "{} * 10", "{} * -5", "{} - 7", "{} + 32", "{} + 1000", "{} << 2", "-{}", "90 - {}"
        )
        formula = f"({step.format(formula)})"
    _line_near_an_edge(w, eval(f"lambda v: {formula}"), source, w.pick(source, source, source, "int32"))
    _map(w, formula)


def shift_by_data(w):
    dtype, count = w.pick(*_INTEGERS), w.pick(1, 2, 5)
    _line_near_an_edge(w, lambda v: v << count, dtype, dtype)
    w.say(f"counts = np.full(len(line), {count}, np.{w.pick(dtype, 'uint8', 'int64')})")
    w.say(f"counts[3 * abs(m)] = {w.pick('0', '0', 'abs(m)', 'abs(m) + 250 // 2 * (m == 4)')}")
    _map(w, w.pick("v << counts[i]", "v << counts[i]", "(v << counts[i]) - 1", "v >> (counts[i] & 7)"))


def sizes_compared(w):
    w.say(f"line = {w.array('a', 2)}.ravel()", "made = np.zeros(len(line), np.bool_)")
    sides = w.shuffled("abs(v)", w.pick("0.0", "4.0", "-1.0", "np.inf", "abs(line[0])", "abs(line[i - 1])"))
    _map(w, w.pick(*[f" {w.pick('<', '<=')} ".join(sides)] * 3, "np.isfinite(v)"))


SHAPES = {chain_of_constants: 3, shift_by_data: 1.5, sizes_compared: 1}
