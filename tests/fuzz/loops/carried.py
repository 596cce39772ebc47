"""Pranges that seem to pass a variable on, or fill rows through a cursor. Some need their order."""

from fuzz.loops.drafts import Index
from fuzz.loops.expressions import constant, expression, real_kind
from fuzz.loops.statements import add_statement, block, finished_loop, fitted
from fuzz.trees import statement, tree

_ORDERINGS = ("<", "<=", ">", ">=")


def _prange(d, write):
    name = d.name("i")

    def opening(d):
        if d.chance(0.1):
            add_statement(d)
        return write(name)

    body = block(d, int(d.chance(0.15)), Index(name, "n"), opening=opening)
    return finished_loop(d, statement(f"for {name} in sf.prange(n):\n{{0}}", body))


def _variable(d, kind, first=None):
    """Set before the loop, and returned."""
    name = d.name("s")
    d.scope.lines.insert(0, statement(f"{name} = {{0}}", tree(kind, first) if first else constant(d, kind)))
    d.results.parts.append(tree(kind, name))
    return name


def best_with_position(d):
    kind = real_kind(d)
    best, where = _variable(d, kind), _variable(d, "int", "-1")
    table = d.array(kind, "nm").name if d.chance(0.3) else None
    ordering = d.pick(*_ORDERINGS)
    test = d.pick(*["V ? B"] * 3, "B ? V", "not V ? B", "V ? B and {1}", "{1} and V ? B", "V ? B or {1}")
    update = d.pick(
        *["B, W = V, I"] * 4, "W = I\n    B = V", "B, W = V, {2} & 255", "B, W = V, W + 1", "W = I"
    )

    def step(i):
        names = {"B": best, "W": where, "V": d.name("v"), "I": i, "?": ordering}
        text = f"V = {{0}}\nif {test}:\n    {update}".translate(str.maketrans(names))
        value = tree(kind, f"{table}[{i}, j]") if table else expression(d, kind, d.pick(0, 0, 1))
        made = statement(text, value, expression(d, "bool", 1), expression(d, "int", 0))
        return statement("for j in range(m):\n{0}", tree("block", "", made)) if table else made

    return _prange(d, step)


def latch(d):
    flag, where = _variable(d, "bool", d.pick("True", "False")), _variable(d, "int", "-1")
    form = d.pick(
        *("F = F and {0}", "F = F or {0}", "F = {0} and F", "F = {0} if F else {1}"),
        *("if not F and {0}:\n    F, W = True, I", "if F:\n    F = {0}\n    W = I"),
        *("if {0}:\n    W = I", "if {0}:\n    F = {1}", "if {0}:\n    F = not F"),
    )

    def step(i):
        text = form.translate(str.maketrans({"F": flag, "W": where, "I": i}))
        return statement(text, expression(d, "bool", 1), expression(d, "bool", 0))

    return _prange(d, step)


def set_before_use(d):
    """A variable is read under the condition that it was set under, or under another."""
    kind = real_kind(d)
    out, flag, name = d.array(kind, "n", "output"), d.number("bool"), _variable(d, kind)
    if d.chance(0.6):
        d.results.parts.pop()
    heads = (f"if {flag}:", f"if not {flag}:", "for _ in range(1):", "for _ in range(m):", "if I % 3 == 1:")
    first = d.pick(*heads)
    second = d.pick(first, first, d.pick(*heads))

    def step(i):
        text = f"{first}\n    {name} = {{0}}\n{second}\n    {out.name}[I] = {{1}}".replace("I", i)
        return statement(text, expression(d, kind, 1), fitted(d, tree(kind, name), out.dtype))

    return _prange(d, step)


def cursor(d):
    kind = real_kind(d)
    out, source, at = d.array(kind, "f", "output", fresh=0.9), d.array(kind, "nm"), d.name("p")
    start = d.pick("I * m", "I * m", "I * (m - 1)", "(n - 1 - I) * m", None, None)
    start = start or f"int({d.positions('e', 'f', 'offsets')}[I])"
    store = f"{out.name}[{at}{d.pick('', '', '', ' - 1')}] {d.pick('=', '=', '=', '+=')} {{1}}"
    d.scatters |= "+=" in store
    d.regroups |= "+=" in store and kind != "int"
    steps = d.rng.sample([store, f"{at} += {d.pick(1, 1, 1, 2, -1)}"], 2)

    def row(i):
        element = f"{source.name}[{i}, j]"
        text = f"{at} = {start}\nfor j in range(m):\n    if {element} {d.pick(*_ORDERINGS)} {{0}}:"
        text = "\n        ".join([text, *steps]).replace("I", i)
        return statement(text, constant(d, kind), fitted(d, tree(kind, element), out.dtype))

    return _prange(d, row)


def seeming_dependence(d):
    return d.pick(best_with_position, best_with_position, latch, set_before_use, cursor)(d)
