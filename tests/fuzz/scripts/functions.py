"""Rules for closures, partials and iterators."""

from fuzz.scripts.holes import forms, fresh_number, hole, is_array, new_array
from fuzz.scripts.objects import rod


@hole("F")
def _function(d, first):
    """Of one number or array."""
    if found := d.variable(callable, fresh=0.4):
        return found
    if d.chance(0.2):
        return d.new_input(rod(d, first) + d.pick(".scaled", ".gained", ".mirrored"), "f")
    made = d.pick(
        "partial(affine, gain=@)",
        "partial(affine, shift=@)",
        "partial(operator.add, @)",
        "partial(affine, 2, shift=@) if call else partial(affine, 2)",
        "partial(partial(affine, gain=2), shift=@)",
        "adder(@)",
        "adder(@)",
        "(affine, not_abs)[call]",
        "(np.negative, np.square)[call]",
        "not_abs",
    )
    return d.new_input(made.replace("@", fresh_number(d)), "f")


forms(
    6,
    *["$R = $F($A)", "$R = $F($N)"] * 2,
    "$R = $F($F2($N))",
    "$R = $F is $F2",
    "$R = lambda $x: $x * $N",
    "$R = adder($N)",
    "def $R($x, $k=$N):\n    return $x + $k",
    "def $R($x):\n    return $x + $W.sum()",
    "$k = $N\n$f = lambda: $k\n$k = $k + 1\n$R = $f()",
    "$k = $N\n$f = lambda $x=$k: $x\n$k = $k + 1\n$R = $f()",
    "$f, $g = adder($N), adder($N2)\n$R = $f(1) - $g(2)\n$Q = $f is $g",
    "def $f($x):\n    $W[...] += $x\n    return $W.sum()\n$R = $f(1) * 2 - $f(2)",
    "def $f():\n    $W[...] += 1\n    return 1\n$R = $W * 2 + $f()",
    "$R = affine(*($A, $N), shift=$N2)",
    "$R = functools.reduce(lambda $x, $y: $x * 2 - $y, $V)",
)
forms(0.03, "$R = 0\ndef $f():\n    nonlocal $R\n    $R += 1\n    return $R\n$Q = $R + $f() * 3")  # Refused.


@hole("It")
def _iterator(d, first):
    """Of numbers. One that has a name is used up."""
    return d.variable(lambda value: hasattr(value, "__next__"), fresh=0.3) or _new_iterator(d, first)


@hole("NewIt")
def _new_iterator(d, first):
    x = d.variable(lambda value: is_array(value) and value.ndim == 1 and value.dtype.kind != "c")
    x = x or new_array(d, (d.pick(3, 4, 5),), d.pick("int64", "float64"))
    made = d.pick(
        *["(v for v in @)", "(v * 2 for v in @ if v > 0)"] * 2,
        "reversed(@)",
        "map(abs, @)",
        "map(operator.sub, @, @[1:])",
        "(i * v for i, v in enumerate(@, 1))",
        "(u - v for u, v in zip(@, @[::-1]))",
        "(v - u for u, v in itertools.pairwise(@))",
    )
    return made.replace("@", x)


forms(1.5, "$R = $NewIt", "$R = $NewIt\n$Q = float(next($R, 0))")
forms(
    3.5,
    "$R = float(sum($It))",
    "$R = float(next($It, -1))",
    "$R = float(max($It, default=0))",
    "$R = any($v > 1 for $v in $It)",
    "$R = np.fromiter($It, np.float64)",
    "$R = 0.0\nfor $v in $It:\n    $R = 2 * $R + float($v)",
    "$R = 0\nfor $v in $It:\n    if $v > 1:\n        break\n    $R += 1",
    "$R = 0.0\nfor $u, $v in zip($It, $It2):\n    $R += float($u) - 2 * float($v)",
    "$g = ($v.sum() for $v in $W)\n$W[...] += 1\n$R = float(sum($g).real)",
    "$k = 1\n$g = ($v * $k for $v in $V)\n$k = 2\n$R = float(sum($g).real)",
    "$x = $V\n$g = ($v for $v in $x)\n$x = $x + 1\n$R = float(sum($g).real)",
)
