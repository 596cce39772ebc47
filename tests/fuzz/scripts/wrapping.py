"""Rules for `sf.wrapping`. What has wrapped is cut down, so that later statements can use it."""

from fuzz.scripts.holes import forms, hole

_KINDS = [f"np.{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_WORDS = "$a = $Whole(($V.real > 0).sum() + 101)\n"

hole("Whole")(lambda d, first: d.pick(*_KINDS))
hole("Mixing")(lambda d, first: d.pick("+", "-", "*", "*", "^", "|"))

forms(
    1,
    _WORDS + "with wrapping():\n    for $i in range(12):\n        $a = ($a * 113) $Mixing ($a >> 3)\n"
    "$R = int($a >> 1) % 1000",
    _WORDS + "with wrapping():\n    $b = $Whole2(-$a ** 11 $Mixing ($a << 6))\n$R = int($b // 3) % 1000",
    "$x = (np.arange($A.size) % 30 + 90).astype($Whole)\nwith wrapping():\n    $x *= $x ** 9\n"
    "    $y = ($x $Mixing $x[::-1] * 77) // 5\n$R = ($y % 100).astype(np.int64)",
)
