"""Rules for objects that scripts make and change. Their classes are in props.py."""

from fuzz.scripts import props
from fuzz.scripts.holes import forms, hole


def _named(d, kind, make):
    return d.variable(lambda value: type(value) is kind, fresh=0.25) or d.new_input(make, "o")


@hole("Tank")
def _tank(d, first):
    earlier = [each.name for each in d.inputs if type(d.values[each.name]) is props.Tank]
    made = f"Tank({d.rng.randint(0, 5)}.5 + call)"
    if earlier and d.chance(0.5):
        made = d.pick(f"({d.pick(*earlier)} if call else {made})", f"Tank(1.0, {d.pick(*earlier)})")
    return _named(d, props.Tank, made)


hole("Spot")(lambda d, first: _named(d, props.Spot, f"Spot({d.rng.randint(0, 2)}.0 + call, 1.5)"))

forms(
    4,
    *["$R = Tank(float($N))"] * 2,
    "$R = Tank(float($N), $Tank)",
    "$R = $Tank if $If else $Tank2",
    "$R = $Tank if $If else Tank(0.5)",
    "$R = $Tank.below or $Tank2",
    "$R = copy.copy(Tank(2.0, $Tank))",
    "$R = $Tank\nfor $i in range(abs($I)):\n    $R = Tank($R.level + 1, $R)",
    "$R = $Tank\nwhile $R.below is not None and $R.level < 9:\n    $R.fill(1.0)\n    $R = $R.below",
    "$l = [$Tank, $Tank2]\n$l.append(Tank(1.5))\n$R = $l[$I]",
    "$R = max($Tank, $Tank2, key=lambda t: t.level)",
    *["$R = $Tank.level"] * 2,
    "$R = $Tank is $Tank2",
    "$R = $Tank.below is $Tank2",
    "$R = $Tank.fills",
    "$R = $Tank.level * $A",
)
forms(
    4,
    *["$Tank.fill($N)"] * 2,
    "if $If:\n    $Tank.level = float($N)",
    "$Tank.level, $Tank2.level = $Tank2.level, $Tank.level + 1",
    "$Tank.below = $Tank2 if $If else None",
    "$R = 0.0\nfor $v in $V:\n    $R += $Tank.level\n    $Tank2.fill($v.real)",
    "try:\n    $Tank.fill($N)\n    $Tank2.fill(-$Tank.level)\nexcept ValueError:\n    $Tank.fills += 10",
    "$g = ($v + $Tank.level for $v in range(3))\n$Tank2.fill(1)\n$R = sum($g)",
)
forms(
    2,
    "$R = Spot(float($N), 0.5)",
    "$R = $Spot + $Spot2",
    "$R = $Spot if $If else $Spot2 + $Spot",
    "$R = $Spot\nfor $i in range(abs($I)):\n    $R += $Spot2",
    "$R = $Spot < $Spot2",
    "$R = $Spot == $Spot2",
    "$R = $Spot is $Spot2",
    "$R = len({$Spot, $Spot2, Spot(1.0, 1.5)})",
    "$R = sorted([$Spot, $Spot2, Spot(1.0, 0.0)])[$I]",
)
