"""Rules for structured arrays, and for values that branches choose."""

import numpy as np

from fuzz.scripts.holes import array_input, forms, hole


def _is_table(value):
    return isinstance(value, np.ndarray) and value.ndim == 1 and "inner" in (value.dtype.names or ())


@hole("Table")
def _table(d, first):
    earlier = [each.name for each in d.inputs if _is_table(d.values[each.name])]
    if earlier and d.chance(0.15):
        return d.new_input(d.pick(*earlier) + d.pick("", "[::-1]", "[1:]", ".view(np.recarray)"), "t")
    made = f"table({d.rng.randrange(1000)} + call, {d.pick(3, 4, 4, 20)}, {d.pick('PACKED', 'ALIGNED')})"
    return d.variable(_is_table) or array_input(d, made)


hole("Field")(lambda d, first: d.pick("['n']", "['x']", "['x']", "['y']", "['inner']['k']", "['inner']['z']"))
hole("Real")(lambda d, first: d.pick("['x']", "['y']"))

forms(
    3,
    "$R = $Table$Field",
    "$R = $Table[$I]$Field",
    "$R = $Table[$S]",
    "$R = $Table['pair'][:, $I]",
    "$R = $Table[$I]['pair']",
    "$R = $Table$Field * $Table$Field2",
    "$R = $Table.copy()",
    "$R = $Table[$Table$Real > $N]",
    "$R = $Table[[2, 0, 2]]",
    "$R = np.concatenate(($Table, $Table[$S]))",
    "$R = $Table.view(np.recarray).inner.k",
    "$R = $Table if $If else $Table2",
    "$R = np.zeros(3, ALIGNED)\n$R[$I] = $Table[$I2]",
    "$R = np.sort(np.array([(2, $N), (1, $N2), (1, 0)], 'i4,f8'), order='f0')",
    "$R = 0j\nfor $r in $Table:\n    $R += complex($r$Field)\n    $r$Real = 1",
)
forms(
    3,
    "$Table[$I]$Real = $N",
    "$Table$Real += $Table$Real2[::-1]",
    "$Table$Real[$S] = $N",
    "$Table[$I]['pair'] += $N",
    "$Table[$I] = $Table2[$I2]",
    "$Table[0], $Table[1] = $Table[1], $Table[0]",
    "$Table[1:] = $Table[:-1]",
    "$Table[:3] = $Table2[::-1][:3]",
    "$Table[$I] = (1, $N, $N2, ($N, 2), (3, 1j))",
    "$Table[$Table$Real > 1] = 0",
    "$r = $Table[$I] if $If else $Table2[$I2]\n$r$Real += 1\n$R = $Table$Real.sum()",
    "for $i in range(1, len($Table)):\n    $Table[$i]$Real = $Table[$i - 1]$Real2 + 1",
    "for $i in range(min(len($Table), len($Table2))):\n    $Table[$i]$Real = $Table2[$i]$Real2 - 1",
)
forms(
    1,
    "$o = range(len($V)) if $If else reversed(range(len($V)))\n$R = 0\nfor $i in $o:\n    $R = $V[$i] - $R",
    "if $If:\n    $p = enumerate($V)\nelse:\n    $p = zip($V, $V2)\n$R = sum($a * $b for $a, $b in $p)",
    "$R = $V[$I if $If else None : None if $If2 else $I2]",
    "$m = $M.sum(axis=0) if $If else $M\n$R = $m * 2",
)
