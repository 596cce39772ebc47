"""Rules for arguments that are not plain arrays, and whose own types give operations another meaning."""

from fuzz.scripts.holes import forms, hole


@hole("C")
def _container(d, first):
    earlier = [each.name for each in d.inputs if each.name.startswith("s")]
    if earlier and d.chance(0.5):
        return d.pick(*earlier)
    seed, dtype = f"{d.rng.randrange(1000)} + call", d.pick("int64", "float64")
    made = d.pick(
        *["@.tolist()"] * 4,
        *["pd.Series(@)"] * 3,
        "pd.Series(@, [3, 2, 1, 0]) if call else pd.Series(@)",
        "(@.tolist(), @)[call]",
        "tuple(@.tolist())",
        "range(1, 9 - call, 2)",
        f"array.array('{'q' if dtype == 'int64' else 'd'}', @)",
        "memoryview(@)",
        "pd.Index(@)",
    )
    return d.new_input(made.replace("@", f"data({seed}, (4,), '{dtype}')"), "s")


@hole("Bytes")
def _bytes(d, first):
    text = "".join(d.pick(*"ACG") for _ in range(6))
    return d.new_input(f"{d.pick('bytes', 'bytes', 'bytearray')}(b'{text}'[call:])", "b")


@hole("Table")
def _table(d, first):
    made = d.pick("@.tolist()", "@.tolist()", "pd.DataFrame(@)", "@.view(np.matrix)")
    return d.new_input(made.replace("@", f"data({d.rng.randrange(1000)} + call, (3, 3), 'float64')"), "m")


forms(  # The same in every container that has the operation.
    3,
    "$R = len($C)",
    "$R = np.asarray($C)",
    "$R = np.array($C)",
    "$R = np.sum($C)",
    "$R = float(sum($C))",
    "$R = float(max($C))",
    "$R = np.dot($C, $B)",
    "$R = np.array($B * $C)",
    "$R = 0.0\nfor $v in $C:\n    $R = 2 * $R + $v",
    "$B[:] = $C",
    "$R = int($Bytes[$I]) + len($Bytes)",
    "$R = sum(1 for $v in $Bytes if $v == 65)",
    "$R = np.asarray($Table)",
)
forms(  # These have the container's own meaning, or are refused.
    0.8,
    "$R = $C * 2",
    "$R = $C + $C2",
    "$R = $C == $C2",
    "$R = $C[$S]",
    "$R = $C.sum()",
    "$R = $C.std()",
    "$R = $N in $C",
    "$R = 1 if $C else 0",
    "$t = $C[1:]\n$t[1] = 7\n$R = np.sum($C)",
    "$R = $Bytes[1:3] == b'AC'",
    "$R = $Bytes[0] * 100",
    "$R = $Table[0]",
    "$R = $Table * $Table2",
    "$R = $Table.sum()",
)
