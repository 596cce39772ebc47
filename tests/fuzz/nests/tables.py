"""Nests in which an element waits for its neighbours, as in dynamic programming."""

_NEIGHBOURS = ["i - 1, j", "i, j - 1", "i - 1, j - 1"] * 3 + ["i + 1, j", "i, j + 1", "i - 1, j + 1", "i, j"]
_FURTHER = ["i - 2, j", "i, j - 2", "i - 1, j + 2", "i + 1, j - 1", "j, i", "i - 1, 0", "i - 1, m - j"]


def _combined(w, terms, is_whole):
    cost = w.pick(w.at("a", "i", "j", strays=0), f"{w.at('a', 'i', strays=0)} - {w.at('b', 'j', strays=0)}")
    if is_whole:
        match = f"(2 if {w.at('a', 'i', strays=0)} < {w.at('b', 'j', strays=0)} else -1)"
        cost = w.pick(match, match, match, f"int({cost})", f"{match} * 90000000")
        return w.pick(f"max(0, {', '.join(terms)}) + {cost}", f"min({cost} + {', '.join(terms)}, 9) + 1")
    total = f"({' + '.join(terms)}) * 0.25 + {cost}"
    gathered = f"{w.array('b', 1)}[int(abs({cost})) // {w.pick(4, 9, 9)}]"
    costly = "(" * 30 + f"({total})" + " * 0.75 + 0.5)" * 30
    return w.pick(total, total, f"{cost} + min(9.0, {', '.join(terms)})", f"{total} + {gathered}", costly)


def _columns(w):
    return w.pick(*["1, m"] * 5, "2, m + 1", "1, i", "i, m", "max(1, i - 3), min(m, i + 4)", "m - 1, 0, -1")


def _table(w, rank):
    """It is an argument or a copy of one, and may hold integers."""
    name, is_whole = w.array("out", rank), w.chance(0.4)
    if is_whole:
        w.arrays[name] = rank, w.pick("int32", "int32", "int64", "int16")
    w.say(f"t = {name}{w.pick('', '.copy()')}", f"best = {w.pick('0', '0', '-1') if is_whole else '0.0'}")
    return is_whole


def _finish(w, target, value):
    w.say(f"v = {value}")
    if w.chance(0.3):
        with w.block(f"if {w.pick(w.at('a', 'i', 'j'), w.at('b', 'j'), 'j - i')} > 0:"):
            w.say(f"{target} = v")
        with w.block("else:"):
            other = target.replace("j", w.pick("j", "j - 1", "j - 1", "j + 3"))
            w.say(w.pick("pass", f"{target} = {other} + 1", f"{target} = max(v, {other})", f"v = {other}"))
    else:
        w.say(f"{target} = v")
    w.say(*w.pick((), (), (), ("best = max(best, v)",), ("best = min(best, abs(v))",), ("best += v",)))


def whole_table(w):
    is_whole, running = _table(w, 2), w.chance(0.25)
    with w.loop("sweep", w.pick("1", "1", "2")), w.loop("i", w.pick("1, n", "1, n", "2, n", "n - 1, 0, -1")):
        w.say(
            *w.pick(*[(), (), ("t[i, 0] = i",), ("t[i, 0] = t[i - 1, 0]",)] * 3, ("t[i, 0] = t[i - 1, m]",))
        )
        w.say(*[f"s = {w.pick('t[i - 1, 0]', '0' if is_whole else w.zero)}"] * running)
        with w.loop("j", _columns(w)):
            places = ["i, j - 1"] * (not running) + w.rng.sample(_NEIGHBOURS, w.pick(1, 2, 3))
            terms = [f"t[{place}]" for place in places + [w.pick(*_FURTHER)] * w.chance(0.15)]
            if w.chance(0.2):
                w.say(f"{w.at('c', 'i', 'j')} = {w.at('c', 'i', 'j - 1', strays=0.3)} / 2 + {terms[-1]}")
            _finish(w, "t[i, j]", _combined(w, terms + ["s"] * running, is_whole))
            w.say(*[f"s = {w.pick('v', terms[0], 's + ' + terms[0])}"] * running)
        w.say(*w.pick((), (), (), ("t[i, m] = t[i, m - 1]",), (f"{w.at('c', 'i')} = t[i, m - 1]",)))
    w.say("return t, best")


def one_row(w):
    """Each row of the table overwrites the one before."""
    is_whole = _table(w, 1)
    with w.loop("i", "1, n"):
        w.say("diagonal = t[0]", *w.pick(("t[0] = i",), ("t[0] = i",), (), ("t[1] += 1",)))
        with w.loop("j", _columns(w)):
            w.say("above = t[j]")
            terms = ["above", "t[j - 1]", w.pick("diagonal", "diagonal", "t[j + 1]", "t[j - 2]")]
            _finish(w, "t[j]", _combined(w, terms, is_whole))
            w.say("diagonal = above")
        w.say(*[f"{w.at('c', 'i')} = diagonal"] * w.chance(0.3))
    w.say("return t, best")


def two_rows(w):
    """They are swapped after each row of the table."""
    is_whole = _table(w, 1)
    w.say(f"u = {w.pick('t.copy()', 't.copy()', 'np.zeros_like(t)', 'np.ones(m + 2, t.dtype)', 't')}")
    with w.loop("i", "1, n"):
        w.say(*w.pick(("u[0] = i",), ("u[0] = t[0]",), ()))
        with w.loop("j", _columns(w)):
            terms = ["u[j - 1]", "t[j]", w.pick("t[j - 1]", "t[j - 1]", "t[j + 1]", "u[j]", "u[j + 1]")]
            _finish(w, "u[j]", _combined(w, terms, is_whole))
        w.say("t, u = u, t")
    w.say("return t, u, best")


def sliding_updates(w):
    """Each trip updates a window that starts one place further on, as a convolution may be written."""
    w.say(f"t = np.zeros({w.pick('n + m + 4', 'n + m + 4', 'm + 9')}, {w.array('a', 1)}.dtype)")
    with w.loop("i", w.span("n")):
        w.say(f"v = {w.pick(w.read('i'), w.read('i'), w.read('i'), 't[i]')}")
        with w.loop("j", w.pick(w.span("m"), "m", "m", "i")):
            other = w.pick(w.read("j"), w.read("j"), w.read("i", "j"), "t[i + j + 1]", "t[n + m + 3]")
            w.update(w.pick("t[i + j]", "t[i + j]", "t[i + j + 1]", "t[i - j + m]"), f"v * {other}")
    w.say("return t")


SHAPES = {sliding_updates: 2, whole_table: 5, one_row: 2, two_rows: 2}
