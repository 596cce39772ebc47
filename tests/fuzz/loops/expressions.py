"""Rules for numbers. Each float has one dtype on every path, as the "python" device requires."""

from fuzz.loops.arguments import EDGES, INTEGERS
from fuzz.loops.drafts import COMPLEXES, FLOATS, LONG_AXES, SIZES, kind_of, rule
from fuzz.trees import tree

NUMBERS = ("int", *FLOATS, *COMPLEXES)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
ELEMENTARY = ("exp", "log", "sin", "tanh", "arctan", "cbrt")
MASKS = (1, 3, 7, 15, 0xFF, 0xFF, 0x3FF, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF, 2**48 - 1, 2**64 - 1)
MULTIPLIERS = (31, 257, 40503, 16777619, 2654435761, 0x100000001B3, 0x5851F42D4C957F2D)
_DIVISORS = (1, 2, 3, 4, 7, 10, 16, 64, 100, 255, 256, 1000003, 2**32, 2**61 - 1, -1, -2, -3, -128)
_WEAK_FLOATS = ("0.0", "-0.0", "1.0", "0.5", "2.0", "-1.5", "0.1", "3", "1e10")


def expression(d, kind, depth=None):
    depth = d.pick(1, 1, 2, 2, 3) if depth is None else depth
    if depth <= 0:
        return _leaf(d, kind)
    earlier = [e for e in d.visible("written") if e.kind == kind]
    if earlier and d.chance(0.12):
        return d.pick(*earlier).copy()
    made = d.apply(kind, kind, lambda of=kind: expression(d, of, depth - d.pick(1, 1, 2)))
    if not d.in_helper:
        d.scope.written.append(made)
    return made


def _leaf(d, kind):
    roll = d.rng.random()
    if roll < (0.8 if d.in_helper else 0.4) and (found := d.variable(kind)):
        return found
    if kind == "bool" and roll < 0.85:
        return _comparison(d, kind, lambda of: _leaf(d, of))
    if d.in_helper or roll > 0.96:
        return constant(d, kind)
    if kind == "int" and d.indices and d.chance(0.17):
        return tree(kind, d.pick(*d.indices).name)
    return tree(kind, d.number(kind)) if d.chance(0.12) else load(d, kind)


def constant(d, kind):
    if kind == "bool":
        return tree(kind, d.pick("True", "False"))
    if kind != "int":
        return tree(kind, f"np.{kind}({d.pick(*_WEAK_FLOATS)})")
    if d.chance(0.15):
        return tree(kind, f"({d.pick(*(edge for edge in EDGES if -(2**63) <= edge < 2**64))})")
    return tree(kind, str(d.pick(0, 1, 1, 2, 3, 5, 8, 16, 17, 32, 64, 100, "(-1)", "(-4)")))


def real_kind(d):
    return d.pick(*(kind for kind in d.kinds if kind not in COMPLEXES))


# Elements


def element(d, array, own=0.7):
    places = ", ".join(f"{{{number}}}" for number in range(len(array.axes)))
    positions = (position(d, axis, own) for axis in array.axes)
    return tree(kind_of(array.dtype), f"{array.name}[{places}]", *positions)


def load(d, kind):
    return element(d, d.array(kind, d.axes()))


def position(d, axis, own=0.7):
    """An index that is valid on the axis, or nearly always so."""
    size = SIZES[axis]
    indices = [index for index in d.indices if index.axis == axis]
    if not indices:
        if axis == "c" and d.chance(0.8):
            return tree("index", d.pick("0", "1", "2"))
        return _unrelated_position(d, axis)
    index = d.pick(*indices, indices[-1])
    i, step = index.name, d.pick(1, 1, 2, 3, 16, 70)
    if d.chance(own):
        return tree("index", i)
    if index.margin and d.chance(0.7):
        return tree("index", f"{i} {d.pick('+', '-')} 1")
    forms = (
        f"{size} - 1 - {i}",
        f"-1 - {i}",
        f"{i} - 1",
        f"{i} - {size}",
        f"max({i} - {step}, 0)",
        f"min({i} + {step}, {size} - 1)",
        f"({i} + {step}) % {size}",
        f"({i} - {step}) % {size}",
        f"({i} * {step}) % {size}",
        f"{i} // {d.pick(2, 3, 64, 100)}",
        f"{i} % {d.pick(2, 5, 64, 100)}",
        f"{i} + 1 if {i} + 1 < {size} else 0",
        f"{i} - 1 if {i} > 0 else {i}",
        f"{i} & -2",
        f"abs({i} - 1)",
    )
    return _unrelated_position(d, axis) if d.chance(0.3) else tree("index", d.pick(*forms))


def _unrelated_position(d, axis):
    size, known = SIZES[axis], [index for index in d.indices if index.axis]
    if known and d.chance(0.4):
        index = d.pick(*known)
        shuffled = index.axis == axis and d.chance(0.5)
        table = d.positions(index.axis, axis, "permutation" if shuffled else "indices")
        return tree("index", f"{table}[{index.name}]")
    if not d.indices or d.chance(0.25):
        return tree("index", d.pick("0", "-1", f"{size} // 2"))
    value = expression(d, "int", d.pick(0, 0, 1))
    if d.chance(0.5):
        return tree("index", f"{{0}} % {size}", value)
    return tree("index", f"min(max({d.pick(*d.indices).name} + {{0}}, 0), {size} - 1)", value)


@rule(6, *NUMBERS, "bool")
def _plain(d, kind, sub):
    return _leaf(d, kind)


@rule(2, *NUMBERS)
def _unusual_load(d, kind, sub):
    """From an array that is shorter or longer than the loop."""
    long = [index.name for index in d.indices if index.axis == "n"]
    short = [index.name for index in d.indices if index.axis == "m"]
    if not long:
        return None
    i, step = long[0], d.pick(1, 2, 7)
    if short and d.chance(0.6):
        place = d.pick(f"{i} * m + {short[0]}", f"{short[0]} * n + {i}")
        return tree(kind, f"{d.array(kind, 'f').name}[{place}]")
    axis, form = d.pick(
        ("d", f"X[2 * {i} + {d.pick(0, 1)}]"),
        ("d", f"X[n + {i}]"),
        ("d", f"X[{d.pick(f'{i} + k', f'{i} - k', f'k - {i}', f'({i} * m) >> 2', f'{i} * (m - 1)')}]"),
        ("d", f"X[{i} + {d.pick(*short, d.number('int'))}]"),
        ("h", f"(X[{i}] if {i} < len(X) else {{0}})"),
        ("n", f"(X[{i} + {step}] if {i} + {step} < n else {{0}})"),
        ("n", f"(X[{i} - {step}] if {i} >= {step} else {{0}})"),
    )
    return tree(kind, form.replace("X", d.array(kind, axis).name), *[sub() for _ in range(form.count("{0}"))])


# Any kind


@rule(3, *NUMBERS, "bool")
def _conditional(d, kind, sub):
    return tree(kind, "({1} if {0} else {2})", sub("bool"), sub(), sub())


@rule(9, *NUMBERS)
def _arithmetic(d, kind, sub):
    return tree(kind, f"({{0}} {d.pick('+', '+', '-', '-', '*')} {{1}})", sub(), sub())


@rule(4, *NUMBERS)
def _with_constant(d, kind, sub):
    other = constant(d, kind) if kind == "int" else d.pick(*_WEAK_FLOATS)
    operator = d.pick("+", "-", "*", "*" if kind == "int" else "/")
    return tree(kind, d.pick(f"({{0}} {operator} {other})", f"({other} {operator} {{0}})"), sub())


@rule(3, "int", *FLOATS)
def _extreme(d, kind, sub):
    function = d.pick("min", "max", "min", "max", "np.minimum", "np.maximum")
    return tree(kind, function + "({0}, {1})", sub(), constant(d, kind) if d.chance(0.4) else sub())


@rule(2, "int", *FLOATS)
def _unary(d, kind, sub):
    return tree(kind, d.pick("(-{0})", "abs({0})", "abs({0})", "({0} ** 2)", "np.sign({0})"), sub())


# Integers


@rule(3, "int")
def _bitwise(d, kind, sub):
    other = constant(d, kind) if d.chance(0.3) else sub()
    return tree(kind, f"({{0}} {d.pick('&', '|', '^')} {{1}})", sub(), other)


@rule(4, "int")
def _narrowed(d, kind, sub):
    return narrowed(d, sub())


def narrowed(d, value):
    """An integer that stays within 64 bits, however often it is fed back."""
    dtype = d.pick(d.dtype("int"), d.pick(*INTEGERS))
    forms = (
        f"({{0}} & {d.pick(*MASKS):#x})",
        f"({{0}} & {d.pick(*MASKS):#x})",
        f"({{0}} % {d.pick(*_DIVISORS)})",
        f"sf.wrap({{0}}, np.{dtype})",
        f"sf.saturate({{0}}, np.{dtype})",
        f"min(max({{0}}, {d.pick(0, -5, -128)}), {d.pick(9, 127, 255, 70000)})",
    )
    return tree("int", d.pick(*forms), value)


@rule(2, "int")
def _hash(d, kind, sub):
    mixed = d.pick(f"({{0}} * {d.pick(*MULTIPLIERS)} + {{1}})", f"(({{0}} ^ {{1}}) * {d.pick(*MULTIPLIERS)})")
    return tree(kind, f"({mixed} & {d.pick(*MASKS):#x})", sub(), sub())


@rule(3, "int")
def _division(d, kind, sub):
    operator = d.pick("//", "%")
    if d.chance(0.55):
        return tree(kind, f"({{0}} {operator} {d.pick(*_DIVISORS)})", sub())
    divisor = d.pick("({1} | 1)", "(abs({1}) + 1)", "({1} or 3)", "({1} | 1)", "{1}")
    return tree(kind, f"({{0}} {operator} {divisor})", sub(), sub())


@rule(3, "int")
def _shift(d, kind, sub):
    operator = d.pick("<<", ">>", ">>")
    if d.chance(0.6):
        return tree(
            kind, f"({{0}} {operator} {d.pick(1, 1, 2, 4, 4, 7, 8, 15, 16, 31, 32, 33, 63, 64)})", sub()
        )
    return tree(kind, f"({{0}} {operator} ({{1}} & {d.pick(3, 7, 7, 15, 31, 63, 511)}))", sub(), sub())


@rule(2, "int")
def _integer_of(d, kind, sub):
    source = d.pick("bool", real_kind(d))
    if source == "bool":
        return tree(kind, d.pick("int({0})", "({0} + 0)"), sub(source))
    dtype = d.dtype("int")
    forms = ["int({0})", f"sf.saturate({{0}}, np.{dtype})", "np.int64({0})", f"np.{dtype}({{0}})"]
    if source == "int":
        forms += ["(~int({0}))", f"(~sf.wrap({{0}}, np.{dtype}))", "int({0}).bit_count()"]
    else:
        forms += ["math.floor({0})", "round({0})", f"sf.wrap({{0}}, np.{dtype})"]
    return tree(kind, d.pick(*forms), sub(source))


# Floats and complex numbers


@rule(3, *FLOATS)
def _float_of(d, kind, sub):
    source = d.pick("int", "int", "bool", *d.kinds)
    if source in COMPLEXES:
        return tree(kind, f"np.{kind}({{0}}.{d.pick('real', 'imag')})", sub(source))
    if source == "int" and d.chance(0.3):
        return tree(kind, f"np.{kind}({{0}} / {{1}})", sub(source), sub(source))
    return tree(kind, f"np.{kind}({{0}})", sub(source))


@rule(2, *FLOATS, *COMPLEXES)
def _quotient(d, kind, sub):
    operator = d.pick("/", "/", "/", "/", "//", "%") if kind in FLOATS else "/"
    return tree(kind, f"({{0}} {operator} {{1}})", sub(), sub())


@rule(2, *FLOATS)
def _float_function(d, kind, sub):
    names = ("sqrt", "floor", "ceil", "rint", "trunc")
    names += ELEMENTARY * 2 if d.has_elementary else ()
    return tree(kind, f"np.{d.pick(*names)}({{0}})", sub())


@rule(3, *COMPLEXES)
def _complex_of(d, kind, sub):
    part = FLOATS[COMPLEXES.index(kind)]
    if d.chance(0.4):
        return tree(kind, d.pick("np.conj({0})", "(-{0})"), sub())
    if d.chance(0.5):
        return tree(kind, f"({{0}} {d.pick('+', '-', '*', '/')} {{1}})", sub(), sub(part))
    return tree(kind, f"np.{kind}(complex({{0}}, {{1}}))", sub(part), sub(part))


# Truth


@rule(14, "bool")
def _comparison(d, kind, sub):
    compared = real_kind(d)
    other = constant(d, compared) if d.chance(0.5) else sub(compared)
    return tree(kind, f"({{0}} {d.pick(*COMPARISONS)} {{1}})", sub(compared), other)


@rule(5, "bool")
def _about_position(d, kind, sub):
    """Whole vectors mostly agree about these."""
    if not d.indices:
        return None
    index = d.pick(*d.indices)
    size = SIZES[index.axis] if index.axis else "5"
    bounds = ["0", "1", "2", f"{size} - 1", f"{size} // 2", d.pick(*d.indices).name]
    bounds += [] if d.in_helper else [d.number("int")]
    bounds += ["16", "32", "48", "77"] if index.axis in LONG_AXES else []
    if d.chance(0.2):
        return tree(kind, f"({index.name} % {d.pick(2, 3, 64)} {d.pick('==', '!=')} {d.pick(0, 1)})")
    return tree(kind, f"({index.name} {d.pick(*COMPARISONS)} {d.pick(*bounds)})")


@rule(4, "bool")
def _logic(d, kind, sub):
    if d.chance(0.2):
        return tree(kind, "(not {0})", sub())
    return tree(kind, f"({{0}} {d.pick('and', 'or', 'and', 'or', '&', '|', '^', '==')} {{1}})", sub(), sub())


@rule(2, "bool")
def _property(d, kind, sub):
    source = real_kind(d)
    forms = ["bool({0})", "(0 <= {0} < 5)"]
    forms += ["({0} & 1 == 0)"] if source == "int" else ["math.isnan({0})", "np.isfinite({0})"]
    return tree(kind, d.pick(*forms), sub(source))
