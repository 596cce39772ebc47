"""Tests what an exception claims, and whether the docs allow it in place of the oracle's."""

import ast
import operator
import re

from fuzz.loops import arguments, tracing

# Each makes some loop long enough for the generator's widest steps.
_SIZES_FOR_RACES = [(5, 5)] * 4 + [(20, 20), (150, 3), (3, 150), (300, 9)] * 2 + [(80, 80)]
_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda value, count: value << min(count, 65),
    ">>": operator.rshift,
}


def is_true_race(case, message, path):
    """Whether some run makes the two accesses that the message names, from two iterations of its loop."""
    claim = re.match(r"the prange on line (\d+) has a race on .*\((.*)\)\n", message)
    if not claim:
        return False
    accesses = {(int(line), how == "written") for how, line in re.findall(r"(\w+) on line (\d+)", claim[2])}
    runs = (arguments.Run(seed, n, m, "calm") for seed, (n, m) in enumerate(_SIZES_FOR_RACES))
    return any(
        tracing.has_race(case.source, arguments.make(case.parameters, run), path, int(claim[1]), accesses)
        for run in runs
    )


def says_it_left_64_bits(outcome):
    pattern = r".* does not fit in 64 bits|-?[\d.]+e\+\d+ does not fit in int64"
    return outcome.error == "OverflowError" and bool(re.match(pattern, outcome.message))


def truly_left_64_bits(outcome, source, made, path, can_trace):
    """The message's own arithmetic must bear it out, and the oracle must meet such a value on that line.

    The oracle is always asked if the message gives no numbers.
    """
    value = _stated_value(outcome.message.partition(" does not fit")[0])
    if value is not None and -(2**63) <= value < 2**63:
        return False
    if value is not None and not can_trace:
        return True
    lines = outcome.lines
    if outcome.message.startswith("a sum"):  # A loop's total is blamed on the loop.
        loops = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.For) and n.lineno in lines]
        lines = lines.union(*(range(loop.lineno, loop.end_lineno + 1) for loop in loops))
    return tracing.leaves_64_bits(source, made, path, lines)


def _stated_value(sketch):
    if found := re.fullmatch(r"(-?\d+) (\S+) (-?\d+)", sketch):
        return _OPERATORS[found[2]](int(found[1]), int(found[3]))
    if found := re.fullmatch(r"(-|abs)\((-?\d+)\)", sketch):
        return -int(found[2]) if found[1] == "-" else abs(int(found[2]))
    return float(sketch) if re.fullmatch(r"-?[\d.]+e\+\d+", sketch) else None


def is_another_fault_of_several(found, expected, source, trace):
    """The two cases in which the docs let the compiled code and the oracle raise different faults."""
    if not found.error or not expected.error:
        return False
    return is_wrong_twice(found, expected) or _fails_before_a_sum_ends(found, expected, source, trace)


def is_wrong_twice(fused, staged):
    """An array statement whose value overflows at one element, and whose gather strays at a later one."""
    if (fused.error, staged.error) != ("OverflowError", "IndexError"):
        return False
    return bool(re.search(r", (at )?element \d", fused.message)) and staged.line in fused.lines


def _fails_before_a_sum_ends(regrouped, stepwise, source, trace):
    """A sum into a shared element overflows, and is checked only at the end of its prange.

    What is raised instead must be the loop's next fault.
    """
    if stepwise.error != "OverflowError":
        return False
    for loop in filter(tracing.is_prange, ast.walk(ast.parse(source))):
        sums = {node.lineno for node in ast.walk(loop) if _adds_to_an_element(node)}
        if stepwise.line in sums and stepwise.line in trace().shared_lines:
            late = {(line, "OverflowError") for line in sums & trace().shared_lines}
            others = [fault for fault in trace().faults if fault not in late]
            inside = [fault for fault in others[:1] if loop.lineno <= fault[0] <= loop.end_lineno]
            allowed = inside or late & set(trace().faults)
            return any(line in regrouped.lines and error == regrouped.error for line, error in allowed)
    return False


def _adds_to_an_element(node):
    is_sum = isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add | ast.Sub)
    return is_sum and isinstance(node.target, ast.Subscript)


def broken_proof(outcome, source):
    """What the outcome shows that `strict=True` rules out, if anything."""
    if outcome.error == "IndexError":
        return "indexes out of bounds"
    if outcome.error == "ValueError" and re.match(r".*(shape|broadcast)", outcome.message):
        return "mixes shapes"
    if outcome.error == "AssertionError":
        body = ast.parse(source).body[-1].body
        first_loop = min((n.lineno for n in body if isinstance(n, ast.For | ast.While)), default=float("inf"))
        if max(outcome.lines) > first_loop:
            return "fails an assertion that is no precondition"
    return None
