"""Rules for statements: assignments, stores, branches, loops, reductions and helpers."""

import re

from fuzz.loops.arguments import Parameter
from fuzz.loops.drafts import FLOATS, SIZES, Accumulator, Index, Scope, kind_of, rule
from fuzz.loops.expressions import constant, element, expression, narrowed, real_kind
from fuzz.trees import Tree, statement, tree

_DEEPEST = 3


def block(d, count=None, index=None, given=(), opening=None, ending=None):
    """`given` are its loop's variables; `opening` and `ending` write its first and last lines."""
    with d.nested(index) as scope:
        for kind, name in given:
            d.define(kind, name)
        if opening:
            add_statement(d, opening)
        for _ in range(d.pick(1, 1, 2, 2, 3, 4) if count is None else count):
            if d.budget > 0 or not scope.lines:
                add_statement(d)
        for variable in [] if d.in_helper else d.unread():
            scope.lines.append(_sink(d, variable))
        scope.lines += [ending()] if ending else []
        return Tree("block", "", scope.lines)


def add_statement(d, write=None):
    d.budget -= 1
    line = write and write(d) or d.apply("statement")
    d.scope.lines.append(line)


def _sink(d, value):
    """Makes a value visible in the outcome."""
    if d.scope.depth and d.chance(0.3):
        return _reduction(d, value)
    axes = d.own_axes()[:2] or "k"
    target = d.array(value.kind, axes, "output", fresh=1)
    return statement("{0} = {1}", _target(d, target, own=1), fitted(d, value, target.dtype))


def _target(d, array, own=0.85):
    target = element(d, array, own)
    target.kind = "target"
    return target


def fitted(d, value, dtype):
    """The value, usually in a form that an element of the dtype can hold."""
    if kind_of(dtype) != "int" or d.chance({"int64": 0.9, "int32": 0.6, "int16": 0.4}.get(dtype, 0.15)):
        return value
    forms = (f"sf.wrap({{0}}, np.{dtype})", f"sf.saturate({{0}}, np.{dtype})", "({0} & 127)", "({0} % 100)")
    return tree(value.kind, d.pick(*forms), value)


@rule(8, "statement")
def _assignment(d):
    kind = "bool" if d.chance(0.12) else d.kind()
    return new_variable(d, expression(d, kind))


def new_variable(d, value):
    name = d.name("v")
    d.define(value.kind, name)
    d.scope.assignable.append((value.kind, name, d.scope.depth))
    return statement(f"{name} = {{0}}", value)


@rule(7, "statement")
def _reassignment(d):
    if not (assignable := d.visible("assignable")):
        return None
    kind, name, depth = d.pick(*assignable)
    value = expression(d, kind)
    if kind != "bool" and d.chance(0.5):
        value = tree(kind, f"({name} {d.pick('+', '-', '*', '+')} {{0}})", value)
    return statement(
        f"{name} = {{0}}", narrowed(d, value) if kind == "int" and depth < d.scope.depth else value
    )


@rule(1, "statement")
def _swap(d):
    assignable = d.visible("assignable")
    pairs = [(a, b) for kind, a, _ in assignable for other, b, _ in assignable if kind == other and a != b]
    return statement("{0}, {1} = {1}, {0}".format(*d.pick(*pairs))) if pairs else None


@rule(10, "statement")
def _store(d):
    if d.in_helper:
        return None
    kind = "bool" if d.chance(0.06) else d.kind()
    array = d.array(kind, d.axes(), "output", fresh=0.4)
    target = _target(d, array)
    if kind == "bool" or d.chance(0.65):
        return statement("{0} = {1}", target, fitted(d, expression(d, kind), array.dtype))
    value = expression(d, kind, d.pick(0, 1))
    d.scatters |= not _is_own_element(d, target)
    if kind == "int" and d.chance(0.6):
        changed = tree(kind, f"({{0}} {d.pick('+', '-', '*', '^')} {{1}})", target.copy(), value)
        return statement("{0} = {1}", target, fitted(d, changed, array.dtype))
    if kind != "int" and not _is_own_element(d, target):
        if not d.may_regroup:
            return None
        d.regroups = True
    return statement(f"{{0}} {d.pick('+', '+', '-', '*')}= {{1}}", target, value)


def _is_own_element(d, target):
    return {index.name for index in d.indices} <= {str(part) for part in target.parts}


@rule(6, "statement")
def _store_fields(d):
    if not d.has_records or d.in_helper or not d.indices or d.indices[0].axis != "n":
        return None
    kind = d.kind()
    array = d.array(kind, "nc", "output", fresh=0.6)
    stores = [f"{array.name}[{d.indices[0].name}, {field}] = {{0}}" for field in d.rng.sample(range(3), 3)]
    for store in stores[:-1]:
        d.scope.lines.append(statement(store, fitted(d, expression(d, kind), array.dtype)))
        if d.budget > 0 and d.chance(0.3):
            add_statement(d)
    return statement(stores[-1], fitted(d, expression(d, kind), array.dtype))


@rule(3, "statement")
def _scatter(d):
    if d.in_helper or not d.scope.depth:
        return None
    kind, d.scatters = real_kind(d), True
    array = d.array(kind, d.pick("k", "k", "k", "kc", "n"), "output", fresh=0.8)
    target, value = _target(d, array, own=0), expression(d, kind, d.pick(0, 1))
    forms = ["{0} = max({0}, {1})", "{0} = min({1}, {0})", "{0} = np.minimum({0}, {1})", "{0} = 1"]
    forms += ["if {1} > {0}:\n    {0} = {1}", "{0} += 1", "{0} += 1"]
    if kind == "int" or d.may_regroup:
        forms += ["{0} += {1}", "{0} += {1}", "{0} -= {1}"]
    form = d.pick(*forms, *["{0} |= {1}", "{0} ^= {1}", "{0} &= {1}"] * (kind == "int"))
    if kind != "int" and re.search("[+-]=", form):
        if not d.may_regroup:
            return None
        d.regroups = True
    return statement(form, target, fitted(d, value, array.dtype))


@rule(9, "statement")
def _branch(d):
    if d.budget < 0 or len(d.scopes) > 5:
        return None
    parts = [expression(d, "bool"), block(d, d.pick(1, 1, 2))]
    template = "if {0}:\n{1}"
    if d.chance(0.15):
        parts += [expression(d, "bool"), block(d, 1)]
        template += "\nelif {2}:\n{3}"
    if d.chance(0.45):
        template += f"\nelse:\n{{{len(parts)}}}"
        parts.append(block(d, d.pick(1, 1, 2)))
    return statement(template, *parts)


def _rare(d):
    """A condition that is seldom true."""
    kind = real_kind(d)
    value = expression(d, kind, d.pick(0, 0, 1))
    return tree("bool", d.pick("({0} > 1000)", "({0} < -200)", "({0} == 97)", "({0} != {0})"), value)


@rule(4, "statement")
def _jump(d):
    if not d.scope.depth:
        return None
    word = d.pick("continue", "break") if d.scope.depth > 1 or d.chance(0.5) else "continue"
    condition = (
        _rare(d) if word == "break" and d.scope.depth == 1 and d.chance(0.6) else expression(d, "bool")
    )
    return statement("if {0}:\n{1}", condition, block(d, d.pick(0, 0, 1), ending=lambda: statement(word)))


@rule(2, "statement")
def _leave(d):
    if d.in_helper:
        return statement("if {0}:\n    return {1}", expression(d, "bool"), expression(d, d.in_helper))
    if d.scope.depth and d.chance(0.3):
        return statement("if {0}:\n    return {1}", _rare(d), d.results)
    return statement(d.pick("assert not {0}", "if {0}:\n    raise KeyError('rare')"), _rare(d))


# Loops


@rule(6, "statement")
def loop(d, axis=None, inside=None):
    """`inside` writes the first statement of its body."""
    if not axis and (d.scope.depth >= _DEEPEST or (d.budget < 0 and d.scope.depth)):
        return None
    made = _while(d) if d.scope.depth and not axis and d.chance(0.25) else _for(d, axis, inside)
    if d.chance(0.06):
        d.scope.accumulators.clear()
        made = statement(f"{made.template}\nelse:\n{{{len(made.parts)}}}", *made.parts, block(d, 1))
    return finished_loop(d, made)


def finished_loop(d, made):
    """Makes what the loop has combined readable after it."""
    home = d.scope
    if "prange" in made.template and (d.scatters or re.search("break|return", str(made))):
        # Float sums go by slabs beside a scatter, and regroup if an exit is seen to be never taken.
        d.regroups |= d.sums_floats
    for kind, name in home.results:
        d.define(kind, name)
    home.accumulators, home.results = [], []
    return made


def _while(d):
    count = d.name("w")
    d.scope.lines.append(statement(f"{count} = 0"))
    limit = d.pick(tree("other", "5"), tree("other", "({0} & 7)", expression(d, "int", 0)))
    condition = expression(d, "bool") if d.chance(0.7) else tree("bool", "True")
    axis = "" if d.in_helper else d.pick("", "", "m", "k")
    limit = tree("other", f"{SIZES[axis]} - 1") if axis else limit
    body = block(d, index=Index(count, axis))
    d.define("int", count)
    return statement(f"while {count} < {{0}} and {{1}}:\n    {count} += 1\n{{2}}", limit, condition, body)


def _for(d, axis, inside):
    name = d.name("j" if d.scope.depth else "i")
    steps = d.pick("range", "sf.prange") if not d.scope.depth or d.chance(0.4) else "range"
    taken = [index.axis for index in d.indices]
    if not axis and (d.in_helper or d.chance(0.35 if d.scope.depth else 0.08)):
        axis, bounds, parts = _short_bounds(d)
        body = block(d, index=Index(name, axis))
        return statement(f"for {name} in {steps}({bounds}):\n{{{len(parts)}}}", *parts, body)
    axis = axis or (d.pick("m", "m", "m", "k") if d.in_long_loop else d.pick(*"nnnnnnm"))
    axis = "c" if axis in taken and axis != "n" else axis
    size = SIZES[axis]
    if not inside and d.chance(0.12):
        kind, value = d.kind(), d.name("e")
        source = d.array(kind, axis).name
        items = d.pick(f"enumerate({source})", f"zip(range({size}), {source}[::-1])")
        body = block(d, index=Index(name, axis), given=[(kind, value)])
        return statement(f"for {name}, {value} in {items}:\n{{0}}", body)
    bounds = size
    if d.chance(0.35):
        stride = f"1 + abs({d.number('int')}) % 3"
        bounds = d.pick(
            *[f"1, {size} - 1"] * 4,
            *(f"{size} - 1, -1, -1", f"0, {size}, 2", f"1, {size}, {stride}", f"{size} // 3, {size}"),
            *(f"-{size}, 0", f"-({size} // 2), {size}", f"{size} - 1, 0, -({stride})"),
        )
    index = Index(name, axis, margin=bounds == f"1, {size} - 1")
    body = block(d, d.pick(0, 0, 1) if inside else d.pick(1, 2, 2, 3, 4), index, opening=inside)
    return statement(f"for {name} in {steps}({bounds}):\n{{0}}", body)


def nest(d):
    """Rows that each meet many others, as in a table of distances."""
    innermost = d.pick(_reduction, _reduction, _store)
    return loop(d, "n", lambda d: loop(d, "k", lambda d: loop(d, "m", innermost)))


def triangle(d):
    return loop(d, "m", loop)


def rows_in_two_passes(d):
    """Each row is summed, and then mapped."""

    def passes(d):
        d.scope.lines.append(loop(d, "m", _reduction))
        j = d.name("j")
        body = block(d, 0, Index(j, "m"), opening=lambda d: _sink(d, expression(d, d.pick(*FLOATS))))
        return statement(f"for {j} in range(m):\n{{0}}", body)

    return loop(d, "n", passes)


def rows_that_wait(d):
    return loop(d, "n", lambda d: finished_loop(d, _while(d)))


def rows_with_scratch(d):
    return loop(d, "n", _scratch)


def _short_bounds(d):
    long = [index.name for index in d.indices if index.axis == "n"]
    forms = [
        ("c", "3", []),
        ("", "2", []),
        ("", "-1, 2", []),
        ("", "10", []),
        ("", "{0} & 7", [expression(d, "int", 0)]),
    ]
    if d.indices and d.indices[-1].axis in ("m", "k") and d.chance(0.6):
        j, axis, _ = d.indices[-1]
        return axis, d.pick(j, f"{j} + 1", f"{j} + 1, {axis}", f"{j}, {axis}"), []
    if len(long) == 1 and d.chance(0.6):
        i = long[0]
        if d.chance(0.4):
            return "d", d.pick(f"{i}, {i} + m", f"{i} - k, {i} + 1", f"{i} + 1, min({i} + m, n)"), []
        if d.chance(0.5):
            return "n", f"max({i} - 2, 0), min({i} + 3, n)", []
        offsets = d.positions("e", "d", "offsets")
        return "d", f"{offsets}[abs({i})], {offsets}[abs({i}) + 1]", []
    return d.pick(*forms)


# Variables that a loop combines into


def _home(d):
    """A scope that holds one of the enclosing loops."""
    homes = [outer for outer, inner in zip(d.scopes, d.scopes[1:], strict=False) if inner.index]
    return d.pick(*homes, homes[-1])


def _declare(d, home, kind, name, start, read=None):
    line = statement(f"{name} = {{0}}", start)
    if home is d.scopes[0] and not d.in_helper:
        home.lines.insert(0, line)  # So that an early return can give it.
        d.results.parts.append(tree(kind, read or name))
    else:
        home.lines.append(line)
    home.results.append((kind, read or name))


_COMBINERS = {
    "add": ("S += {0}", "S += {0}", "S -= {0}", "S = {0} + S"),
    "min": ("S = min(S, {0})", "S = min({0}, S)", "S = np.minimum(S, {0})", "if {0} < S:\n    S = {0}"),
    "max": ("S = max(S, {0})", "S = max({0}, S)", "S = np.maximum(S, {0})", "if {0} >= S:\n    S = {0}"),
    "guarded": (
        "W = {0}\nif 0 < W < S:\n    S = W",
        "W = {0}\nif W >= S and W != 1:\n    S = W",
        "W = {0}\nif W < 99 and S < W and W != S - 1:\n    S = W",
    ),
    "bits": ("S |= {0}", "S &= {0}", "S ^= {0}"),
    "flag": ("S = S or {0}", "S = S and {0}", "if {0}:\n    S = True", "S ^= {0}"),
}


@rule(10, "statement")
def _reduction(d, value=None):
    if not d.scope.depth:
        return None
    home = _home(d)
    value = value or expression(d, "bool" if d.chance(0.1) else d.kind())
    kind = value.kind
    known = [a for a in home.accumulators if a.kind == kind]
    if known and d.chance(0.4):
        name, _, form = d.pick(*known)
        return statement(form.replace("S", name), value)
    operators = {"bool": ["flag"], "int": ["add"] * 3 + ["min", "max", "guarded", "bits"]}
    operators |= dict.fromkeys(FLOATS, ["add", "add", "min", "max", "guarded"])
    operator = d.pick(*operators.get(kind, ["add"]))
    d.sums_floats |= operator == "add" and kind != "int"
    name, form = d.name("s"), d.pick(*_COMBINERS[operator]).replace("W", d.name("w"))
    if kind in FLOATS and operator == "add" and d.chance(0.3):
        _declare(d, home, "float64", name, tree("other", "0.0"), f"np.float64({name})")
    else:
        start = tree(kind, d.number(kind)) if not d.in_helper and d.chance(0.2) else constant(d, kind)
        _declare(d, home, kind, name, start)
    home.accumulators.append(Accumulator(name, kind, form))
    return statement(form.replace("S", name), value)


@rule(1, "statement")
def _count_of_ones(d):
    value, count = d.name("v"), d.name("ones")
    step = d.pick("V &= V - 1\n    C += 1", "C += 1\n    V = (V - 1) & V", "C += V & 1\n    V >>= 1")
    start, test = d.pick(("{0}", "V > 0"), ("abs({0})", "V"), ("{0} & 0xFFFF", "V != 0"))
    text = f"V = {start}\nC = 0\nwhile {test}:\n    {step}".replace("V", value).replace("C", count)
    made = statement(text, expression(d, "int"))
    d.define("int", count)
    return made


@rule(3, "statement")
def _record(d):
    """The best value so far, and where it was."""
    if not d.scope.depth:
        return None
    home, kind = _home(d), real_kind(d)
    value, best, where = d.name("v"), d.name("best"), d.name("at")
    _declare(d, home, kind, best, constant(d, kind))
    _declare(d, home, "int", where, tree("int", "-1"))
    test = f"{value} {d.pick('<', '<=', '>', '>=')} {best}" + d.pick("", "", f" or {where} < 0")
    update = f"    {best} = {value}\n    {where} = {d.pick(*d.indices).name}"
    made = statement(f"{value} = {{0}}\nif {test}:\n{update}", expression(d, kind))
    if d.chance(0.3):
        d.define(kind, best)
    return made


@rule(2, "statement")
def _carried(d):
    """A variable that each iteration may read and change."""
    if not d.scope.depth:
        return None
    home, kind, name = _home(d), d.kind(), d.name("c")
    _declare(d, home, kind, name, constant(d, kind))
    d.define(kind, name)
    value = expression(d, kind)
    value = narrowed(d, value) if kind == "int" else value
    return statement(f"if {{0}}:\n    {name} = {{1}}", d.pick(_rare(d), expression(d, "bool")), value)


@rule(1, "statement")
def _compaction(d):
    if d.in_helper or [index.axis for index in d.indices] != ["n"]:
        return None
    kind, count = d.kind(), d.name("kept")
    array = d.array(kind, "d", "output")
    _declare(d, _home(d), "int", count, tree("int", "0"))
    value = fitted(d, expression(d, kind), array.dtype)
    return statement(
        f"if {{0}}:\n    {array.name}[{count}] = {{1}}\n    {count} += 1", expression(d, "bool"), value
    )


# Arrays and functions of the program's own


@rule(2, "statement")
def _scratch(d):
    if d.in_helper:
        return None
    kind = d.kind()
    axis = d.pick("c", "c", "m", "k") if d.scope.depth else "n"
    array = Parameter(d.name("t"), d.dtype(kind), axis, "output")
    size = SIZES[axis]
    maker = d.pick(f"zeros({size}", f"empty({size}", f"ones({size}", f"full({size}, 7")
    d.scope.lines.append(statement(f"{array.name} = np.{maker}, np.{array.dtype})"))
    d.scope.arrays += [array, array._replace(role="input")]

    def fill(d):
        return statement("{0} = {1}", _target(d, array), fitted(d, expression(d, kind), array.dtype))

    d.scope.lines.append(loop(d, axis, fill) if d.scope.depth < 2 and d.chance(0.7) else fill(d))
    if d.scope.depth < 2 and d.chance(0.6):
        return loop(d, axis, lambda d: _reduction(d, element(d, array)))
    return new_variable(d, element(d, array))


def time_loop(d):
    """Two arrays that change places after each sweep."""
    kind = d.kind()
    old = d.array(kind, "n", "output", fresh=1)
    u, v = (old._replace(name=d.name("u"), role=role) for role in ("input", "output"))
    d.scope.lines.append(statement(f"{u.name}, {v.name} = {old.name}, {old.name}.copy()"))
    swap = d.pick(
        f"{u.name}, {v.name} = {v.name}, {u.name}", f"{u.name} = {v.name}.copy()", f"{u.name} = {v.name}"
    )
    with d.nested(Index(d.name("step"), "")) as scope:
        i = d.name("i")
        d.scope.arrays += [u, u, v]
        with d.nested(Index(i, "n", margin=True)):
            value = tree(kind, "({0} + {1})", element(d, u, own=0.2), expression(d, kind))
            store = statement(f"{v.name}[{i}] = {{0}}", fitted(d, value, v.dtype))
        sweep = statement(
            f"for {i} in {d.pick('range', 'sf.prange')}(1, n - 1):\n{{0}}", tree("block", "", store)
        )
        body = tree("block", "", sweep, statement(swap))
    d.scope.arrays += [u]
    copy = f"{d.array(kind, 'n', 'output').name}[:] = {u.name}"
    return statement(f"for {scope.index.name} in range({d.pick(2, 3, 'k % 4')}):\n{{0}}\n{copy}", body)


@rule(1.5, "int", *FLOATS, "bool")
def _call(d, kind, sub):
    if d.in_helper or d.budget < 0:
        return None
    name, given = d.name("helper"), [(d.pick(kind, d.kind()), d.name("a")) for _ in range(d.pick(1, 2))]
    caller, d.scopes, d.in_helper = d.scopes, [Scope()], kind
    body = block(d, d.pick(1, 2), given=given, ending=lambda: statement("return {0}", expression(d, kind)))
    d.scopes, d.in_helper = caller, None
    d.helpers.append(statement(f"def {name}({', '.join(a for _, a in given)}):\n{{0}}", body))
    places = ", ".join(f"{{{number}}}" for number in range(len(given)))
    return tree(kind, f"{name}({places})", *(sub(of) for of, _ in given))
