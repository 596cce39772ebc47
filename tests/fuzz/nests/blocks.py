"""Nests that are cut into blocks of trips, or whose counters are replaced; and near misses of each."""

_ORDERS = "<", "<=", ">", ">="


def counted(w):
    """A counter numbers the trips of up to three loops."""
    step, rank = w.pick(1, 1, 1, 2, 3), w.pick(1, 1, 2)
    room = w.pick(*[f"{step} * len(a2) ** 3 + 9"] * 4, f"{step} * (abs(n * m) + 1)")
    w.array("a", 2)
    w.say(f"made = np.zeros(({room},{' 2' * (rank - 1)}))", f"q = {w.pick(0, 0, 0, -1, 3, 'p - 5')}")
    columns = w.pick("m", w.span("m"), "i", "i + 1", "i + 1, m", "i + 2, n", "m - i", "i, i + 2", "2 * i")

    def element():
        return f"made[q + {w.pick(0, 0, 0, step - 1, step, -1)}{w.pick(', 0', ', 1') * (rank - 1)}]"

    def trip():
        early = w.chance(0.2)
        w.say(*[f"q += {step}"] * early, f"s = {w.read('i', 'j')}")
        if w.chance(0.6):
            with w.loop("k", w.span("p")):
                w.update("s", f"({w.read('i', 'k')} - {w.read('j', 'k')}) ** 2")
        w.say(f"{element()} = s", *[f"{element()} += q"] * w.chance(0.3))
        w.say(*[w.pick(f"{w.at('out', 'j')} += s", f"{w.at('out', 'i', 'j')} = q")] * w.chance(0.25))
        w.say(*[f"q += {w.pick(*[step] * 9, 's > 0')}"] * (not early))

    with w.loop("i", w.span("n")):
        with w.loop("j", columns):
            if w.chance(0.25):
                with w.loop("r", w.pick("2", "p", "j")):
                    trip()
            else:
                trip()
        w.say(*[w.pick("q += 1", f"{w.at('c', 'i')} = q")] * w.chance(0.1))
    w.say("return made, q")


def layers(w):
    """Each trip passes a scratch row from one nest to the next."""
    w.array("a", 2)
    making = f"line = np.{w.pick('zeros', 'empty')}(len(a2), np.{w.dtype})"
    w.say("total = 0.0", *[making] * (shared := w.chance(0.4)))
    with w.loop("i", w.span("n"), 0.3 * (not shared)):
        w.say(*[making] * (not shared), f"z = {w.read('i')}")
        with w.loop("j", w.pick("len(a2)", "len(a2)", "m")):
            w.say(*["line[j] = 0"] * w.chance(0.7))
            with w.loop("k", w.span("p")):
                w.update("line[j]", f"{w.read('i', 'k')} * {w.read(*w.shuffled('k', 'j'))}")
        if w.chance(0.5):
            with w.loop("j", "m"):
                w.update(w.pick("z", "z", "z", "total"), "line[j]")
        with w.loop("j", w.span("m")):
            if w.chance(0.3):
                w.say(f"{w.at(w.pick('out', 'a'), 'i', 'j')} = line[j] + z")
            else:
                with w.loop("k", w.span("p")):
                    w.update(w.at("out", w.pick("i", "i", "j"), "k"), f"line[j] / z * {w.read('j', 'k')}")
    w.say("return total")


def sums_then_updates(w):
    """As a gradient is: each trip sums a row, and then adds it to totals that all share."""
    w.say("loss, count, last = 0.0, 0, 1.0")
    with w.loop("i", w.span("n")):
        target = w.pick("s", "s", w.at("c", "i"))
        w.say(f"s = {w.pick(w.zero, w.zero, w.zero, w.read('i'))}")
        with w.loop("k", w.span("p")):
            w.update(target, f"{w.read('i', 'k')} * {w.read('k')}")
        w.say(f"e = {target} / 9 - {w.pick(w.read('i'), w.read('i'), 'last', 'count')}")
        extras = "loss += e * e", "count += int(e > 0)", "last = e", "last = max(last, e)"
        w.say(*w.rng.sample(extras, w.pick(0, 1, 2)))
        for _ in range(w.pick(0, 1, 1, 1, 2)):
            with w.loop("j", w.span("m")):
                if w.chance(0.3):
                    with w.loop("k", w.span("p")):
                        w.update(w.at("out", "j", "k"), f"e * {w.read('i', 'j')} * {w.read('i', 'k')}")
                else:
                    w.update(w.at("out", "j"), f"e * {w.read('i', 'j')}")
        w.say(*w.rng.sample(extras, w.pick(0, 0, 1)))
    w.say("return loss, count, last")


def pivots(w):
    """Each trip updates the rows, or the elements, beyond its own."""

    def at(*indices):
        return w.at("out", *indices, strays=0.04)

    beyond = "k + 1", "k + 1", "k + 1", "k", "k + 2", "0"
    w.say("carry = 1.0")
    with w.loop("k", w.span("p")):
        w.say(f"d = {w.pick(at('k', 'k'), at('k', 'k'), w.read('k'), 'carry')} / 3")
        w.say(*[w.pick(f"{at('k')} /= d", f"{at('k', 'k')} = 1", "carry = d + 1")] * w.chance(0.4))
        with w.loop("i", f"{w.pick(*beyond)}, n", 0.2):
            if w.chance(0.35):
                w.update(at("i"), f"{w.read('i', 'k')} * {w.pick('d', at('k'))}")
            else:
                w.say(f"f = {at('i', 'k')} / d", *[f"{at('i', 'k')} = f"] * w.chance(0.4))
                with w.loop("j", f"{w.pick(*beyond)}, {w.pick('m', 'm', 'i + 1')}"):
                    other = w.pick(at("k", "j"), at("k", "j"), at("k", "j"), at("j", "k"))
                    w.update(at("i", "j"), f"{w.pick('f', 'f', at('i', 'k'))} * {other}")
                w.say(*[w.pick(f"{at('i')} -= f * {at('k')}", f"{at('i', 'k')} = 0")] * w.chance(0.4))
        w.say(*[w.pick(f"{at('k')} += d", f"carry = {at('k + 1')}", f"{at('n')} += 1")] * w.chance(0.3))
    w.say("return carry")


def rows_meet_earlier_rows(w):
    """As in a factorisation by rows."""

    def at(*indices):
        return w.at("out", *indices, strays=0.04)

    with w.loop("i", w.span("n")):
        w.say(f"t = {w.pick(w.zero, w.read('i'), at('i - 1', 'i'))}")
        with w.loop("j", w.pick("i", "i", "i + 1", "i + 1", "2, i", "i + 2")):
            w.say(f"s = {at('i', 'j')}")
            with w.loop("k", w.pick("j", "j", "j + 1, m", "p")):
                if w.chance(0.6):
                    w.update("s", f"{at('i', 'k')} * {at(*w.shuffled('j', 'k'))}")
                else:
                    w.update(at("i", "k"), f"s * {at('j', 'k')}")
            w.say(f"{w.pick(*[at('i', 'j')] * 5, at('j', 'i'))} = s / {at('j', 'j')}")
            w.say(*[w.pick("t += s * s", "t = max(t, s)")] * w.chance(0.4))
        if w.chance(0.4):
            with w.loop("k", w.pick("i", "m")):
                w.update(w.pick("t", at("i", "k")), at(*w.shuffled("i", "k")))
        w.say(*[f"{at('i', 'i')} -= t"] * w.chance(0.6))


def shared_row(w):
    """As in Floyd and Warshall's algorithm, every row reads one that is among them."""
    row = w.pick("k", "k", "k", "k + 1", "p", "0", "j")
    with w.loop("k", w.span("p")), w.loop("i", w.span("n")), w.loop("j", w.span("m")):
        target = w.at("out", "i", "j")
        value = f"{w.at('out', 'i', 'k', strays=0.03)} + {w.at('out', row, 'j', strays=0.03)}"
        if w.chance(0.5):
            with w.block(f"if {value} < {target}:"):
                w.say(f"{target} = {value}", *[f"{w.at('c', *w.shuffled('i', 'j'))} = k"] * w.chance(0.4))
        else:
            w.update(target, value)


def assigned_to_the_nearest(w):
    """As in k-means: a search, and then stores that depend on its result and so may fail."""
    with w.loop("i", w.span("n")):
        w.say("best, where = np.inf, 0")
        with w.loop("j", w.span("m")):
            w.say(f"s = {w.zero}")
            with w.loop("k", w.span("p")):
                w.update("s", f"({w.read('i', 'k')} - {w.read('j', 'k')}) ** 2")
            with w.block("if s < best:"):
                w.say("best, where = s, j")
        w.say(*[f"{w.at('out', 'i')} = best"] * w.chance(0.4))
        place = w.pick("where", "where", "where + i // 3", "int(best) // 90")
        w.say(*[f"{w.at('c', place)} += 1"] * w.chance(0.6))
        if w.chance(0.5):
            w.say(f"{w.array('out', 2)}[{place}] += {w.array('b', 2)}[i]")
        else:
            with w.loop("k", "p"):
                w.update(w.at("out", place, "k"), w.read("i", "k"))


def best_in_an_element(w):
    """As in dynamic programming over all earlier elements."""
    w.dtype = w.pick(w.dtype, "int8", "int64")
    with w.loop("i", w.span("n")), w.loop("j", w.pick("i", "i", "i + 1", "m", "i + 1, n")):
        target = w.at("out", "i")
        earlier = w.pick(w.at("out", "j"), w.at("out", "i - j - 1"), w.read("i", "j"))
        w.say(f"v = {earlier} + {w.pick(1, 20, w.read('j'))}")
        guard = f"{w.read('j')} < {w.read('i')} and " * w.chance(0.5)
        if w.chance(0.5):
            with w.block(f"if {guard}{f' {w.pick(*_ORDERS)} '.join(w.shuffled('v', target))}:"):
                w.say(f"{target} = v")
        else:
            with w.block(f"if {guard}True:"):
                w.say(f"{target} = {w.pick('min', 'max')}({', '.join(w.shuffled('v', target))})")


def inside_margins(w):
    """It writes all of a new array but its edges, in memory that has held something else."""
    w.say(f"rows, columns = abs(n), abs(m) + {w.pick(0, 1)}", "total = 0.0")
    with w.loop("t", "abs(p) % 3 + 1"):
        w.say(f"made = np.zeros((rows, columns), np.{w.pick(w.dtype, 'int32')})")
        w.say(*[f"total += made[{w.pick(0, 1)}, 1]"] * w.chance(0.15))
        spans = (f"{w.pick(0, 1, 1, 2)}, {size} - {w.pick(0, 1, 1, 3)}" for size in ("rows", "columns"))
        with w.loop("i", next(spans), 0.3), w.loop("j", next(spans)):
            value = w.pick(*[f"int({w.read('i', 'j')})"] * 5, "made[i, j - 1] + 1")
            with w.block(f"if {w.pick(*['True'] * 5, 'i != j')}:"):
                w.say(f"made[i, j] = {value}")
        w.say("total += made.sum()", "made += 7", "total += made.sum()")
    w.say("return total")


def shifted_in_place(w):
    """As in a knapsack or a binomial tree, it reads the array that it writes, some way off."""
    w.dtype = w.pick(w.dtype, w.dtype, "int32", "int64")
    w.say(f"line = np.concatenate(({w.array('out', 1)}, {w.array('a', 1)}, a1, a1))", "count = 0")
    with w.loop("i", "abs(n) % 5"):
        w.say(f"d = {w.pick('i', 'i * p', 'p', 'p - 9', 'm', '17')}", "top = len(line) - abs(d) - 1")
        with w.loop("j", w.pick("abs(d), top", "top - 1, abs(d), -1", "top", "abs(d), top + 3")):
            other = f"line[j {w.pick('+ 1', '- 1', '+ d', '- d', '- d', '- 17')}]"
            form = w.pick("line[j] = {0}", "line[j] += {0}", "line[j] = max(line[j], {0} + 3)")
            with w.block(f"if {w.pick(*['True'] * 4, f'{other} > 0')}:"):
                w.say(form.format(w.pick(other, f"({other} + line[j + 1]) // 2")))
            w.say(*[w.pick(f"count += {other} > 2", "if line[j] > 30: break")] * w.chance(0.25))
    w.say("return line, count")


def both_of_a_pair(w):
    """As forces and counts of neighbours are, a term is added to the elements of both indices."""
    dtype = w.pick(w.dtype, w.dtype, "int32", "int64", "uint32")
    is_integer, rank = "int" in dtype, w.pick(1, 1, 2)
    w.say(f"line = np.concatenate(({w.array('a', 1)}, {w.array('b', 1)}, a1, b1))", "count = 0")
    w.say(f"made = np.ones((len(line) - {w.pick(0, 0, 0, 'p // 16')},{' 2' * (rank - 1)}), np.{dtype})")
    if is_integer:
        large = f"np.iinfo(np.{dtype}).max {w.pick('// 9', '// 9', '// 2', '- 40')}"
        w.say(f"made[abs(m) % 4] = {large} - 9 * abs(p)")
    else:
        w.say(f"made[abs(m) % 4] = {w.pick('-0.0', '1e9', 'np.inf')}")
    terms = (
        ("1", "1", "j % 3", "int(d > 2)", "j - 9", "j * 40000") if is_integer else ("d", "d * line[j]", "0.0")
    )

    def update(index):
        target = f"made[{index}{w.pick(', 0', ', 1') * (rank - 1)}]"
        w.say(w.pick(*["{0} += {1}"] * 5, "{0} -= {1}", "{0} = {1} + {0}").format(target, w.pick(*terms)))

    with w.loop("i", "len(line) - 1", 0.15):
        with w.loop("j", w.pick("i", "i + 1", "i + 1, len(line)", "len(line)")):
            w.say("d = line[i] - line[j]", *["if d < -30: break"] * w.chance(0.1))
            indices = w.shuffled("i", "j", *w.pick((), (), (), ("i",), ("i + 1",), ("j",), ("j - 1",)))
            with w.block(f"if {w.pick('True', 'True', 'd > 0', 'abs(d) < 3', 'i != j')}:"):
                for index in indices[(split := w.chance(0.3)) :]:
                    update(index)
            if split:
                with w.block("else:"):
                    update(indices[0])
            w.say(*[w.pick("count += d > 0", "count += made.flat[0] > 3")] * w.chance(0.15))
    w.say("return made, count")


def rows_meet_one_row(w):
    """Sums in the fixed tree, whose lengths lie on both sides of what lanes across the rows take."""
    w.say(f"wide = np.concatenate(({w.array('a', 2)}, {w.array('b', 2)}, a2), axis=1)")
    w.say(f"rows = np.concatenate((wide, wide))[:, : {w.pick('m + 14', '2 * p', '31', '32')}].copy()")
    w.say("made = np.zeros((3, len(rows)), rows.dtype)")
    forms = "np.dot({}, {})", "np.sqrt(np.sum(({} - {}) ** 2))", "np.abs({} * {}).mean()"
    with w.loop("i", "min(3, len(rows))", 0.3), w.loop("j", "len(rows)"):
        w.say(f"made[i, j] = {w.pick(*forms).format(*w.shuffled('rows[i]', 'rows[j]'))}")
    w.say("return made")


SHAPES = {
    rows_meet_one_row: 1,
    both_of_a_pair: 3,
    shifted_in_place: 3,
    inside_margins: 2,
    assigned_to_the_nearest: 2,
    best_in_an_element: 3,
    shared_row: 2,
    counted: 3,
    layers: 3,
    sums_then_updates: 3,
    pivots: 4,
    rows_meet_earlier_rows: 3,
}
