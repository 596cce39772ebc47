"""Rules for whole arrays: views, expressions, masks, reductions and the primitives."""

from fuzz.loops.arguments import Parameter
from fuzz.loops.drafts import COMPLEXES, FLOATS, SIZES, Index, rule
from fuzz.loops.expressions import COMPARISONS, NUMBERS, constant, expression, position, real_kind
from fuzz.loops.statements import fitted, new_variable
from fuzz.trees import statement, tree


def _axis(d):
    return d.pick("m", "m", "k", "c") if d.in_long_loop else "n"


def view(d, kind, axis, role="input"):
    """The view, and its dtype."""
    own = [index.axis for index in d.indices if index.axis and index.axis in "nmkc"]
    other = d.pick(*own) if own else "m"
    if other != axis and d.chance(0.7 if own else 0.1):
        axes, form = d.pick(
            (other + axis, "[{0}]"), (other + axis, "[{0}, ::-1]"), (axis + other, "[:, {0}]")
        )
        array = d.array(kind, axes, role)
        return tree(f"{kind}[{axis}]", array.name + form, position(d, other, 0.9)), array.dtype
    forms = [(axis, "")] * 4 + [(axis, "[::-1]")]
    if axis == "n":
        forms += [("d", "[::2]"), ("d", "[1::2]"), ("d", "[n:]"), ("d", "[:n]"), ("d", "[n // 2 :][:n]")]
        forms += [("d", "[1 : n + 1]"), ("d", "[::-2]")]
    axes, form = d.pick(*forms)
    array = d.array(kind, axes, role)
    return tree(f"{kind}[{axis}]", array.name + form), array.dtype


def vector(d, kind, axis, depth=None):
    depth = d.pick(0, 1, 1, 2) if depth is None else depth
    if depth < 0 or not depth and (kind != "bool" or d.chance(0.3)):
        return view(d, kind, axis)[0]
    template, *parts = d.apply("mask" if kind == "bool" else "vector", kind, axis, _smaller(d, axis, depth))
    return tree(f"{kind}[{axis}]", template, *parts)


def _smaller(d, axis, depth):
    return lambda kind: vector(d, kind, axis, depth - 1)


def _typed_number(d, kind):
    """One whose dtype does not depend on the path taken, since an array's dtype may follow from it."""
    value = expression(d, kind, d.pick(0, 0, 1))
    return tree("other", f"sf.wrap({{0}}, np.{d.dtype(kind)})", value) if kind == "int" else value


def _function(d, kind, result):
    name = d.name("x")
    with d.nested():
        d.define(kind, name)
        body = expression(d, result) if result == "bool" else _typed_number(d, result)
    return tree("other", f"lambda {name}: {{0}}", body)


@rule(8, "vector")
def _arithmetic(d, kind, axis, sub):
    operator = d.pick("+", "-", "*", "^" if kind == "int" else "/")
    other = d.pick(sub, sub, lambda _: _typed_number(d, kind), lambda _: tree("other", "3"))(kind)
    return f"({{0}} {operator} {{1}})", sub(kind), other


@rule(3, "vector")
def _where(d, kind, axis, sub):
    return "np.where({0}, {1}, {2})", sub("bool"), sub(kind), sub(kind)


@rule(4, "vector")
def _elementwise(d, kind, axis, sub):
    forms = ["(-{0})", "{0}[::-1]", "{0}.copy()"]
    if kind not in COMPLEXES:
        forms += ["np.abs({0})", "np.clip({0}, 0, 9)", "np.maximum({0}, 1)"]
    if kind == "int":
        forms += ["({0} // 3)", "({0} % 7)", "({0} >> 1)", "({0} & 15)", "{0}.astype(np.int64)"]
    return d.pick(*forms), sub(kind)


@rule(2, "vector")
def _gather(d, kind, axis, sub):
    source = d.pick(axis, "k")
    return f"{d.array(kind, source).name}[{d.positions(axis, source)}]", *()


@rule(2, "vector")
def _running(d, kind, axis, sub):
    forms = ["np.cumsum({0})"] + ["sf.scan(lambda a, b: max(a, b), {0})"] * (kind not in COMPLEXES)
    return d.pick(*forms, *["np.sort({0})"] * (kind == "int")), sub(kind)


@rule(2, "vector")
def _mapped(d, kind, axis, sub):
    source = d.kind()
    return "sf.map({0}, {1})", _function(d, source, kind), view(d, source, axis)[0]


@rule(5, "mask")
def _compared(d, kind, axis, sub):
    source = real_kind(d)
    other = sub(source) if d.chance(0.4) else constant(d, source)
    return f"({{0}} {d.pick(*COMPARISONS)} {{1}})", sub(source), other


@rule(1, "mask")
def _logic(d, kind, axis, sub):
    return d.pick("({0} & {1})", "({0} | ~{1})"), sub(kind), sub(kind)


@rule(0.8, *NUMBERS, "bool")
def _reduced(d, kind, sub):
    if d.in_helper or d.scope.depth > 1:
        return None
    axis = _axis(d)
    if kind == "bool":
        return tree(kind, d.pick("np.any({0})", "np.all({0})"), vector(d, kind, axis))
    if kind == "int" and d.chance(0.3):
        source, form = d.pick(
            (real_kind(d), d.pick("np.argmax({0})", "np.argmin({0})")), ("bool", "np.count_nonzero({0})")
        )
        return tree(kind, form, vector(d, source, axis))
    forms = ["np.sum({0})", "{0}.sum()", "np.dot({0}, {1})"]
    if kind not in COMPLEXES:
        forms += ["np.min({0})", "{0}.max()"]
    if kind == "int":
        forms += ["{0}[{0} > 1].sum()", "sf.reduce(lambda a, b: (a * 3 + b) & 0xFFFF, {0}, 1)"]
    form = d.pick(*forms, *["np.nansum({0})", "np.mean({0})"] * (kind in FLOATS))
    return tree(kind, form, *(vector(d, kind, axis) for _ in range(1 + ("{1}" in form))))


@rule(0.6, "int", *FLOATS, "bool")
def _generated(d, kind, sub):
    if d.in_helper or d.scope.depth > 1:
        return None
    axis, name = _axis(d), d.name("g")
    with d.nested(Index(name, axis)):
        parts = [expression(d, kind, 1)] + [expression(d, "bool", 1) for _ in range(d.chance(0.3))]
    function = d.pick("any", "all") if kind == "bool" else d.pick("sum", "sum", "min", "max")
    call = f"{function}({{0}} for {name} in range({SIZES[axis]}){' if {1}' * (len(parts) - 1)})"
    return tree(kind, f"np.{kind}({call})" if kind in FLOATS else call, *parts)


@rule(2, "statement")
def whole_array(d):
    if d.in_helper or d.scope.depth > 1:
        return None
    kind, axis = d.kind(), _axis(d)
    if d.chance(0.2):
        return new_variable(d, _reduced(d, kind, None))
    value = vector(d, kind, axis)
    if d.chance(0.15):
        name = d.name("t")
        dtype = "int64" if kind == "int" else kind
        d.scope.arrays.append(Parameter(name, dtype, axis))
        d.define(kind, f"{name}.sum()")
        return statement(f"{name} = {{0}}" + d.pick("", f".astype(np.{dtype})"), value)
    target, dtype = view(d, kind, axis, "output")
    target.kind = "target"
    if d.chance(0.15):
        return statement("{0}[{1}] = {2}", target, vector(d, "bool", axis), _number_for(d, kind, dtype))
    if d.chance(0.1):
        return statement(f"{{0}}[{d.positions(axis, axis)}] = {{1}}", target, fitted(d, value, dtype))
    form = d.pick(
        "{0}[:] = {1}", "{0}[:] = {1}", "{0}[1:] = {1}[:-1]", "{0}[:] += {1}", "{0}[::2] = {1}[::2]"
    )
    return statement(form, target, fitted(d, value, dtype))


def statistics(d):
    """Several reductions of one array, which may share a pass."""
    kind = real_kind(d)
    values = vector(d, kind, "n", d.pick(0, 0, 1))
    forms = ("{0}.sum()", "{0}.min()", "{0}.max()", "({0} * {0}).sum()", "np.abs({0}).max()")
    results = [tree(kind, form, values.copy()) for form in d.rng.sample(forms, d.pick(2, 3))]
    d.scope.lines += [new_variable(d, result) for result in results[1:]]
    return new_variable(d, results[0])


def _number_for(d, kind, dtype):
    return fitted(d, expression(d, kind, 0), dtype)


def array_result(d):
    """An array for the kernel to return."""
    kind = d.kind()
    forms = [("{0}", vector(d, kind, "n")), ("{0}[{1}]", vector(d, kind, "n"), vector(d, "bool", "n"))]
    if d.chance(0.25):
        forms = [("sf.filter({0}, {1})", _function(d, kind, "bool"), view(d, kind, "n")[0])]
    elif d.chance(0.4):
        matrix = d.array(kind, d.pick("nm", "mn", "nc", "cmn")).name
        functions = ("sum", "cumsum") + ("min", "max", "argmax") * (kind not in COMPLEXES)
        forms = [(f"np.{d.pick(*functions)}({matrix}, axis={d.pick(0, 1, -1)})",)]
    elif d.chance(0.1):
        forms = [
            ("np.bincount({0} & 15)", vector(d, "int", "n")),
            ("np.nonzero({0})[0]", vector(d, "bool", "n")),
        ]
    return tree("array", *d.pick(*forms))
