"""Writes nests of the shapes that the transformations look for, and some that only look like them.

To add a shape, write a function of a `Writer`, and give it a weight in `SHAPES`.
"""

from contextlib import contextmanager

from fuzz.nests import blocks


class Writer:
    def __init__(self, rng):
        self.rng, self.lines, self.arrays, self._depth = rng, [], {}, 0
        self.dtype = self.pick("float64", "float64", "float32")
        self.zero = "np.float32(0)" if self.dtype == "float32" else "0.0"

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def say(self, *lines):
        self.lines += ["    " * self._depth + line for line in lines]

    @contextmanager
    def block(self, header):
        self.say(header)
        self._depth += 1
        yield
        self._depth -= 1

    def loop(self, index, bounds, parallel=0.0):
        """`parallel` is the chance of a prange."""
        return self.block(f"for {index} in {'sf.prange' if self.chance(parallel) else 'range'}({bounds}):")

    def span(self, size):
        return self.pick(size, size, size, f"1, {size}", f"{size} - 1", f"2, {size} + 1")

    def array(self, name, rank):
        name = f"{name}{rank}"
        self.arrays.setdefault(
            name, (rank, self.dtype if self.chance(0.94) else self.pick("int32", "float32"))
        )
        return name

    def at(self, name, *indices, strays=0.1):
        """An element. A subscript may stray to a neighbour, which can count from the end."""
        places = (index + self.pick(" + 1", " + 1", " - 1") * self.chance(strays) for index in indices)
        return f"{self.array(name, len(indices))}[{', '.join(places)}]"

    def read(self, *indices):
        """Now and then from the array that the nest writes."""
        return self.at(self.pick("a", "b") if self.chance(0.93) else "out", *indices)

    def shuffled(self, *items):
        return self.rng.sample(items, len(items))

    def update(self, target, value):
        forms = ["{0} += {1}"] * 4 + ["{0} -= {1}", "{0} = {0} * 0.5 + {1}", "{0} = min({0}, {1})"]
        self.say(self.pick(*forms, "{0} = max({1}, {0})").format(target, value))


def _term(w):
    row, column = w.read(*w.shuffled("i", "k")), w.read(*w.shuffled("j", "k"))
    row = w.pick(row, row, f"1.5 * {row}", f"({row} - {w.read('i')})", f"{w.read('k')} * {row}")
    column = w.pick(column, column, column, f"({column} - {w.read('j')})", w.read("j"))
    forms = ["{0} * {1}"] * 3 + ["({0} - {1}) ** 2", "abs({0} - {1})", "({0} + {1})"]
    extra = w.pick(w.read("k"), w.read("i", "j"), f"{w.read('i', 'k')} * {w.read('k', 'j')}", "k")
    return w.pick(*forms).format(row, column) + f" * {extra}" * w.chance(0.2)


def _columns(w):
    return w.pick(w.span("m"), w.span("m"), "m", "i", "i + 1", "i, m", "i + 1, m", "m - i", "i, i + 2")


def product_in_variables(w):
    """Each pair of a row and a column sums in a variable."""
    with w.loop("i", w.span("n"), 0.3):
        if scales := w.chance(0.15):
            w.say(f"scale = {w.read('i')}")
        with w.loop("j", _columns(w)):
            w.say(f"s = {w.pick(w.zero, w.zero, w.at('out', 'i', 'j'), w.read('j'))}")
            if second := w.chance(0.35):
                w.say(f"t = {w.zero}")
            if w.chance(0.1):
                w.say(f"{w.at(w.pick('out', 'a', 'c'), 'i', 'j')} = 2")
            with w.loop("k", w.pick(w.span("p"), "p", "p", "p", "p", "j", "9")):
                w.update("s", _term(w))
                if second:
                    w.update("t", w.pick("s", _term(w), f"{w.read(w.pick('i', 'j'), 'k')} ** 2"))
            w.say(f"{w.at('out', 'i', 'j')} = s" + " - t" * second + " * scale" * scales)
            if w.chance(0.15):
                w.say(f"{w.at('out', 'j', 'i')} = {w.at('out', 'i', 'j')}")


def product_in_place(w):
    """It updates an element, with its loops in any order."""
    order, target = w.shuffled("i", "j", "k"), w.at("out", "i", "j")
    bounds = {"i": w.span("n"), "j": _columns(w) if order[0] == "i" else w.span("m"), "k": w.span("p")}

    def scale(chance):
        if order[0] == "i" and w.chance(chance):
            with w.loop("j", w.pick(bounds["j"], "m")):
                w.say(w.pick(f"{target} *= 1.5", f"{target} = 0", f"{w.at('a', 'i', 'j')} += 1"))

    with w.loop(order[0], bounds[order[0]], 0.3 * (order[0] != "k")):
        scale(0.5)
        with w.loop(order[1], bounds[order[1]]):
            if hoists := order[2] == "j" and w.chance(0.3):
                w.say(f"v = {w.read('i', 'k')}")
            with w.loop(order[2], bounds[order[2]]):
                w.update(target, f"v * {w.read('k', 'j')}" if hoists else _term(w))
        scale(0.2)


def product_reduced_by_rows(w):
    """As a search for each point's nearest neighbour is."""
    with w.loop("i", w.span("n"), 0.3):
        w.say(f"best, where = {w.pick(w.zero, w.read('i'))}, -1")
        with w.loop("j", _columns(w)):
            w.say(f"s = {w.pick(w.zero, w.zero, w.zero, 'best')}")
            with w.loop("k", w.span("p")):
                w.update("s", _term(w))
            if w.chance(0.4):
                with w.block("if s < best:"):
                    w.say("best, where = s, j")
            else:
                w.update(w.pick("best", "best", w.at("c", "i", strays=0)), "s")
        w.say(f"{w.at('out', 'i')} = best + where")


def product_over_two_depths(w):
    """As a contraction of tensors, or a window over several channels."""
    with w.loop("i", w.span("n"), 0.3), w.loop("j", _columns(w)):
        target = w.pick("s", "s", w.at("out", "i", "j"))
        w.say(f"s = {w.zero}")
        with w.loop("k", w.span("p")):
            w.say(*["s = s / 2"] * w.chance(0.1))
            with w.loop("q", w.pick(w.span("m"), "p", "p", "k", "3")):
                row, column = (w.read(*w.shuffled(index, "k", "q")) for index in "ij")
                w.update(target, w.pick(f"{row} * {column}", f"{row} * {w.read('j', 'q')}", f"{row} * q"))
        w.say(f"{w.at('out', 'i', 'j')} += s")


def substitution(w):
    """Each element is updated from those before it, as in a triangular solver."""
    with w.loop("j", w.span("m")), w.loop("i", w.span("n")):
        with w.loop("k", w.pick("i", "i", "j", "i + 1", "i + 1, n", "p")):
            w.update(w.at("out", "i", "j"), f"{w.read('i', 'k')} * {w.at('out', *w.shuffled('k', 'j'))}")
        w.say(*[f"{w.at('out', 'i', 'j')} /= {w.read('i', 'i')}"] * w.chance(0.5))


def sums_in_turn(w):
    """A loop that keeps its order, around a sum that may read what earlier trips wrote."""
    w.say("cursor = 0")
    with w.loop("i", w.pick("1", "p")), w.loop("j", w.span("n")):
        target = w.pick("s", "s", w.at("out", "j"), w.at("out", "i", "j"))
        w.say(f"s = {w.pick(w.zero, w.read('j'), w.at('out', 'j - 1'))}")
        w.say(*[f"{target} = {w.read('j')}"] * w.chance(0.4))
        with w.loop("k", w.pick("j", "j", "j", "m", "m", "j + 1", "2, j", "n - j", "j, n")):
            other = w.pick(w.at("out", "k"), w.at("out", "i", "k"), w.read("k"))
            w.update(target, f"{w.read(*w.shuffled('j', 'k'))} * {other}")
        store = w.pick(w.at("out", "j"), w.at("out", "i", "j"), w.at("c", "cursor"), w.at("c", "0"))
        w.say(f"{store} = {target} / 30", *["cursor += s > 0"] * w.chance(0.5))


def down_the_columns(w):
    with w.loop("j", w.span("m"), 0.4):
        w.say(f"s = {w.pick(w.zero, w.read('j'))}", f"first = {w.at('out', '0', 'j', strays=0)}")
        for _ in range(w.pick(1, 1, 2)):
            with w.loop("i", w.pick(w.span("n"), "n", "n - 1, -1, -1", "j")):
                if w.chance(0.2):
                    with w.loop("k", w.pick("p", "i")):
                        w.update("s", w.read("k", "j"))
                elif w.chance(0.2):
                    with w.block(f"if {w.read('i', 'j')} > first:"):
                        w.update("s", w.read("i", "j"))
                else:
                    w.update("s", w.read("i", "j"))
                if w.chance(0.5):
                    w.say(f"{w.at('out', 'i', 'j')} = s + {w.pick('first', 'j', w.at('out', 'i + 1', 'j'))}")
            w.say(*["s = s / 3"] * w.chance(0.3))
        w.say(f"{w.at('c', 'j')} = s - first")


def rows_after_rows(w):
    """A loop, often with a recurrence, around parallel ones."""
    bounds, indices = w.span("m"), w.shuffled("k", "j")
    with w.loop("k", w.span("p")):
        for _ in range(w.pick(1, 1, 2)):
            with w.loop("j", w.pick(bounds, bounds, bounds, "m"), 0.2):
                earlier = w.at("out", *(index.replace("k", "k + 1") for index in indices))
                target = w.pick(w.at("out", *indices), w.at("out", *indices), w.at("c", "j"))
                w.update(target, w.pick(earlier, w.read("j", "k"), w.read("k", "j")))


def planes(w):
    """Array statements inside a loop over one axis."""
    rank = w.pick(2, 3)
    axis = w.pick(rank - 1, rank - 1, rank - 1, 0)

    def plane(name, k, part=":"):
        return f"{w.array(name, rank)}[{', '.join(k if n == axis else part for n in range(rank))}]"

    part = w.pick(":", ":", "1:", ":-1")
    with w.loop("k", w.pick("1, p", "p - 1, 0, -1")):
        other = w.pick(part, part, part, {"1:": ":-1", ":-1": "1:", ":": "::-1"}[part])
        w.say(f"t = {plane('a', 'k', part)} - {plane('out', 'k - 1', other)}")
        w.say(f"{plane('out', 'k', part)} = t * {plane('b', 'k', part)}")
        if w.chance(0.6):
            w.say(f"{plane('c', 'k', part)} {w.pick('=', '+=')} t + {plane('c', 'k - 1', part)}")


def independent_ranges(w):
    """Loops that may get threads, though they are no prange."""
    w.say("count, best = 0, 0.0", f"made = np.zeros(len({w.array('a', 1)}))")
    with w.loop("t", w.pick("1", "p")), w.loop("i", w.span("n")):
        value = w.pick(w.read("i"), f"a1[int({w.read('i')}) // 3]", w.read("n - i"), w.read("i // 2", "t"))
        w.say(f"v = {value}")
        if w.chance(0.4):
            with w.loop("j", w.pick("m", "i")):
                w.update("v", w.read("i", "j"))
        w.update(w.pick("made[i]", w.at("out", "i"), w.at("out", "i")), "v")
        w.say(*w.pick((), ("count += v > 0",), ("best = max(best, v)",), ("best += v",)))
    w.say("return made, count, best")


SHAPES = {
    product_in_variables: 4,
    product_in_place: 4,
    product_reduced_by_rows: 2,
    product_over_two_depths: 2,
    substitution: 2,
    sums_in_turn: 4,
    down_the_columns: 3,
    rows_after_rows: 3,
    planes: 2,
    independent_ranges: 2,
    **blocks.SHAPES,
}
