"""Shapes of loop that the planner treats specially, which the other rules would seldom hit upon."""

from fuzz.loops.drafts import FLOATS, Index
from fuzz.loops.expressions import COMPARISONS, constant, expression, real_kind
from fuzz.loops.statements import add_statement, block, finished_loop, fitted
from fuzz.trees import statement, tree


def _loop(d, axis, bounds, write, parallel=0.5):
    """`write(index)` gives a statement of its body, among which others may fall."""
    name = d.name("i")
    steps = "sf.prange" if d.chance(parallel) else "range"

    def opening(d):
        if d.chance(0.08):
            add_statement(d)
        return write(name)

    body = block(d, int(d.chance(0.15)), Index(name, axis), opening=opening)
    return finished_loop(d, statement(f"for {name} in {steps}({bounds}):\n{{0}}", body))


def _mixed(d, kind, *places):
    """A value made of all the elements at these places, and of something else."""
    value = expression(d, kind, d.pick(0, 0, 1))
    for place in places:
        form = d.pick("({0} + {1})", "({1} - {0})", "min({0}, {1})", "max({1}, {0})", "({1} * 2 + {0})")
        value = tree(kind, form, value, tree(kind, place))
    return value


def _store(d, array, place, value):
    return statement(f"{array.name}[{place}] = {{0}}", fitted(d, value, array.dtype))


def recurrence(d):
    kind = real_kind(d)
    out = d.array(kind, "n", "output")
    bounds, sign = d.pick(*[("1, n", "-")] * 3, ("2, n", "-"), ("n", "-"), ("n - 2, -1, -1", "+"))

    def step(i):
        earlier = [f"{out.name}[{i} {sign} {gap}]" for gap in d.pick((1,), (1,), (1, 2), (0, 1))]
        store = _store(d, out, i, _mixed(d, kind, *earlier))
        if d.chance(0.15):
            return statement("if {0}:\n{1}", expression(d, "bool"), tree("block", "", store))
        return store

    return _loop(d, "n", bounds, step, parallel=0)


def table(d):
    """Dynamic programming, as for an edit distance."""
    kind, (rows, columns) = real_kind(d), d.pick("nm", "mn")
    out = d.array(kind, rows + columns, "output")

    def cell(i, j):
        around = (f"{i} - 1, {j}", f"{i}, {j} - 1", f"{i} - 1, {j} - 1", f"{i}, {j}")
        places = [f"{out.name}[{place}]" for place in d.rng.sample(around, d.pick(1, 2, 3))]
        return _store(d, out, f"{i}, {j}", _mixed(d, kind, *places))

    def row(i):
        return _loop(d, columns, f"1, {columns}", lambda j: cell(i, j), parallel=0)

    return _loop(d, rows, f"1, {rows}", row, parallel=0)


def pivots(d):
    """Each round reads a row and a column that it also writes, as in Floyd-Warshall."""
    kind = real_kind(d)
    out = d.array(kind, "mm", "output")

    def relax(k, i, j):
        own, through = f"{out.name}[{i}, {j}]", f"{out.name}[{i}, {k}] + {out.name}[{k}, {j}]"
        if d.chance(0.3):
            return statement(f"if {through} {d.pick(*COMPARISONS)} {own}:\n    {own} = {through}")
        form = d.pick(f"min({own}, {through})", f"max({through}, {own})", f"({through} - {own})")
        return _store(d, out, f"{i}, {j}", tree(kind, form))

    def sweep(k):
        return _loop(d, "m", "m", lambda i: _loop(d, "m", "m", lambda j: relax(k, i, j), 0), 0.3)

    return _loop(d, "m", "min(m, 3)", sweep, parallel=0)


def inner_walk(d):
    """Each iteration goes along its own row, window or side of a triangle."""
    kind, total = real_kind(d), d.name("s")
    outer, (axes, bounds, place) = d.pick(
        *[("n", ("nm", d.pick("m", "1, m", "m - 1"), "I, J"))] * 3,
        ("n", ("d", d.pick("I, min(I + m, 2 * n)", "max(I - k, 0), I + 1"), "J")),
        ("n", ("d", "min(m, n)", d.pick("I + J", "I - J"))),
        ("m", ("m", d.pick("m - I", "I + 1, m", "I", "I, m"), d.pick("J", "J", "I + J - m", "J - I"))),
        ("m", ("mm", d.pick("I + 1", "I, m"), d.pick("I, J", "J, I"))),
    )
    source, out = d.array(kind, axes), d.array(kind, outer, "output", fresh=0.8)

    def step(i, j):
        term = tree(kind, f"{source.name}[{place.replace('I', i).replace('J', j)}]")
        term = _mixed(d, kind, str(term)) if d.chance(0.4) else term
        forms = ["S += {0}", "S += {0}", "S = max(S, {0})", "S = {0} - S", "if {0} < S:\n    S = {0}"]
        return statement(d.pick(*forms).replace("S", total), term)

    def row(i):
        d.scope.lines.append(statement(f"{total} = {{0}}", constant(d, kind)))
        d.scope.lines.append(_loop(d, "", bounds.replace("I", i), lambda j: step(i, j), 0))
        return _store(d, out, i, tree(kind, total))

    return _loop(d, outer, outer, row, parallel=0.8)


def slices(d):
    """Each iteration reduces a window or a column."""
    kind = real_kind(d)
    outer, axes, place = d.pick(
        ("n", "d", d.pick("I : I + m", "I : I + k", "max(I - m, 0) : I + 1", "I - m : I", "I : I + 40")),
        ("m", "nm", ":, I"),
        ("n", "mn", ":, I"),
    )
    source, out = d.array(kind, axes), d.array(kind, outer, "output", fresh=0.8)
    forms = ["X.sum()"] * 3 + ["(X * X).sum()", "X.max()"] + ["X.mean()"] * (kind in FLOATS)

    def reduce(i):
        value = d.pick(*forms).replace("X", f"{source.name}[{place.replace('I', i)}]")
        return _store(d, out, i, tree(kind, value))

    return _loop(d, outer, outer, reduce, parallel=0.8)


def many_sums(d):
    kind, names = d.kind(), [d.name("s") for _ in range(d.pick(3, 4, 6))]
    for name in names:
        d.scope.lines.insert(0, statement(f"{name} = {{0}}", constant(d, kind)))
        d.results.parts.append(tree(kind, name))
    d.sums_floats |= kind != "int"

    def add(_):
        lines = [statement(f"{name} += {{0}}", expression(d, kind, d.pick(0, 1))) for name in names]
        d.scope.lines += lines[:-1]
        return lines[-1]

    return _loop(d, "n", "n", add, parallel=0.9)


def every_few(d):
    """Reads every second or third element, up to the very last."""
    kind, stride = real_kind(d), d.pick(2, 3, 4)
    source = d.array(kind, "d")
    out = d.array(kind, "n", "output")

    def pick(i):
        fields = d.rng.sample(range(stride), d.pick(1, 1, 2))
        return _store(d, out, i, _mixed(d, kind, *(f"{source.name}[{stride} * {i} + {f}]" for f in fields)))

    return _loop(d, "n", d.pick(f"2 * n // {stride}", f"(2 * n + {stride - 1}) // {stride}"), pick)


def every_element(d):
    """One formula for all the elements of each row."""
    kind = real_kind(d)
    source, out = d.array(kind, "nm"), d.array(kind, "nm", "output")

    def element(i, j):
        own, other = f"{out.name}[{i}, {j}]", f"{source.name}[{i}, {j}]"
        store = _store(d, out, f"{i}, {j}", _mixed(d, kind, *d.pick((other,), (own, other))))
        if d.chance(0.3):
            return statement(f"if {other} {d.pick(*COMPARISONS)} {own}:\n{{0}}", tree("block", "", store))
        return store

    return _loop(d, "n", d.pick("n", "n", "1, n"), lambda i: _loop(d, "m", "m", lambda j: element(i, j), 0))


def idiom(d):
    shapes = recurrence, table, pivots, inner_walk, inner_walk, slices, many_sums, every_few, every_element
    return d.pick(*shapes)(d)
