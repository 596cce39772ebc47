"""Rules for instances, named tuples and enums. Their classes are in props.py."""

from fuzz.scripts import props
from fuzz.scripts.holes import forms, fresh_number, hole, new_array


def _instance(d, kind, make, fresh=0.3):
    return d.variable(lambda value: isinstance(value, kind), fresh) or d.new_input(make(), "o")


@hole("Rod")
def rod(d, first):
    def make():
        arrays = [each.name for each in d.inputs if each.name.startswith("a")]
        array = d.pick(*arrays) if arrays and d.chance(0.6) else new_array(d, d.pick((3,), (4,), (2, 3)))
        return f"{d.pick('Rod', 'Rod', 'Bar', '(Rod, Bar)[call]')}({array}, {fresh_number(d)})"

    return _instance(d, props.Rod, make)


@hole("Venue")
def _venue(d, first):
    return _instance(d, props.Venue, lambda: f"Venue('x', {d.rng.randint(1, 9)} / 2 + call)", fresh=0.7)


def _pair(name):
    def fill(d, first):
        x, y = d.rng.randint(0, 2), d.rng.randint(0, 3)
        return _instance(d, getattr(props, name), lambda: f"{name}({x}.0 + call, {y}.5)", fresh=0.5)

    return fill


hole("Point")(_pair("Point"))
hole("Vector")(_pair("Vector"))


@hole("Mode")
def _mode(d, first):
    return _instance(d, props.Mode, lambda: d.pick("Mode.ADD", "Mode.SCALE", "Mode.PLUS", "Mode(1 + call)"))


@hole("Level")
def _level(d, first):
    return _instance(d, props.Level, lambda: d.pick("Level.OFF", "Level.HIGH", "Level(call)"))


forms(
    6,
    "$R = $Rod.energy",
    "$R = $Rod.u",
    "$R = $Rod.tail",
    "$R = $Rod.doubled",
    "$R = $Rod.energy\n$Rod.cool($N)\n$Q = $Rod.energy",
    "$Rod.cool()",
    "$Rod.tail[...] = $N",
    "$t = $Rod.doubled\n$t[0] = $N\n$R = $Rod.doubled",
    "$R = 0\nwhile $R < 4 and $Rod.energy.real > 0:\n    $Rod.cool(2)\n    $R += 1",
    "$R = $Rod.scaled($A)",
    "$R = $Rod.scaled($N, shift=$N2)",
    "$R = $Rod.mirrored($N) + $Rod.gained($N2)",
    "$R = $Rod($A) * $Rod.gain",
    "$R = $Rod is $Rod2",
    "$R = isinstance($Rod, Bar)",
)
forms(
    1.5,
    "$R = $Venue.fee - $Venue2.fee",
    "$R = $Venue is $Venue2",
    "$R = $Venue.fee if $If else $Venue2.fee",
    "$R = 0.0\nfor $v in ($Venue, $Venue2):\n    $R = 2 * $R + $v.fee",
    "$R = 0.0\nif $If:\n    $R = $Venue.fee\n$Q = $Venue.fee + $Venue2.fee",
)
forms(0.15, "$R = ($Venue if $If else $Venue2).fee", "$R = $Venue == $Venue2")  # These may be refused.
forms(
    3,
    "$R = $Point.total",
    "$R = $Point.moved(float($N))",
    "$R = $Point._replace(y=float($N))",
    "$R, $Q = $Point",
    "$R = $Point + $Point2",
    "$R = $Point * 2",
    "$R = $Point == $Point2",
    "$R = $Point < $Point2",
    "$R = $Point if $If else $Point2",
    "$R = Point(y=float($N), x=1.0)",
    "$R = $Vector + $Vector2",
    "$R = $Vector * 2",
    "$R = 2 * $Vector",
    "$R = $Vector\n$R += $Vector2",
    "$R = $Vector == $Vector2",
    "$R = $Vector != $Vector2",
    "$R = $Vector < $Vector2",
    "$R = $Vector in ($Vector2, $Vector3)",
    "$p = Point($W, $B)\n$p.x[...] += 1\n$R = $p.total",
)
forms(
    2,
    "$R = $Mode.apply($A)",
    "$R = $Mode.value",
    "$R = $Mode is Mode.PLUS",
    "$R = $Mode == $Mode2",
    "$R = $Mode == 1",
    "$R = $Mode in (Mode.SCALE, 1)",
    "$R = $Level == 1",
    "$R = $Level is Level.OFF",
    "$R = $Level + $N",
    "$R = $A * $Level",
    "$R = $A[$Level]",
    "$R = 1 if $Level else 2",
    "$R = $Level < $Level2",
)
