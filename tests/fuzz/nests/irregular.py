"""Nests whose subscripts or trips come from the data, and nests that share a scratch array."""


def gathering_rows(w):
    """Each iteration writes its own elements, and may fail at a place that no test can foresee."""
    w.say("count = 0", f"made = np.ones(len({w.array('a', 1)}))")
    with w.loop("i", w.pick(w.span("n"), "-2, n - 2", "n - 1, -1, -1")):
        w.say(f"v = {w.zero}")
        with w.loop("j", w.pick("m", f"abs(int({w.read('i')})) % 5")):
            gathered = f"a1[int({w.read('i', 'j')}) // {w.pick(1, 2, 4)}]"
            target = w.pick("v", w.at("out", "i", "j", strays=0.03), w.at("out", "j", "i", strays=0.03))
            w.update(target, w.pick(gathered, gathered, f"{gathered} * made[i]"))
        w.update(w.pick("made[i]", w.at("out", "i"), w.at("c", "i", "1")), "v")
        w.say(*w.pick((), ("count += v > 0",), ("assert made[i] < 40",)))
    w.say("return made, count")


def shared_scratch(w):
    """Made before the loop, and filled in each iteration: wholly and first, or not quite."""
    size = w.pick("3", "m + 2")
    w.say(f"row = np.{w.pick('zeros', 'ones', 'empty')}({size})")
    with w.loop("i", w.span("n")):
        fills = ["row[:] = 0"] * 3 + ["row[1:] = 0", "row[0] = 1", "if i % 3: row[:] = i"]
        fills += ["if i == 2: continue", f"for k in range({size}): row[k] = {w.read('i', 'k')}"]
        w.say(*w.rng.sample(fills, w.pick(1, 2)))
        with w.loop("j", "m"):
            place = w.pick("j % 3", "0", f"int({w.read('i', 'j')} > 0)")
            w.update(f"row[{place}]", w.read("i", "j"))
        w.say(f"{w.at('out', 'i')} = {w.pick('row.max()', 'row[0] - row[-1]')}")
    w.say(*w.pick((), (), (), ("return row[0]",)))


SHAPES = {gathering_rows: 2, shared_scratch: 1}
