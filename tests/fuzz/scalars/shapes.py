"""Each is a function of a `fuzz.nests.shapes.Writer`."""


def short_loops(w):
    """An argument or an axis sets the trips of the inner loops, as a radius or a dimension does."""
    length = w.pick("p", "p", f"{w.array('a', 2)}.shape[1]", "2 * p - 3")
    with w.loop("i", w.span("n"), parallel=0.2):
        w.say(f"v = {w.zero}")
        with w.loop("j", w.pick(length, f"i - ({length}), i + 1", f"-1, {length}")):
            w.say(*w.pick((), (), (f"if {w.read('j', 'i')} < 0: continue",), ("if v > 30: break",)))
            w.update(
                "v",
                w.pick(
                    w.read("i", "j"),
                    w.read("(i * m + j) % 4"),
                    w.read("j - i + p"),
                    w.read("(j - 1) % m"),
                    w.read("(i + 1) % n", "j"),
                ),
            )
            if w.chance(0.4):
                with w.loop("k", "p"):
                    w.update(w.at("c", "i", "k"), w.read("j", "k"))
        w.update(w.at("out", "i"), "v")


def _test(w):
    simple = f"{w.read('i')} {w.pick('<', '>=')} {w.pick(0, 5, 'v', 'state', w.read('i'))}"
    joined = f"{simple} {w.pick('and', 'or')} {w.pick('', 'not ')}{w.read(w.pick('k', 'at', 'i + 2'))} > 0"
    return w.pick(simple, simple, joined, "0 <= k < m", f"np.isnan({w.read('i')})")


def _arm(w, depth):
    for _ in range(w.pick(1, 1, 2)):
        if depth and w.chance(0.3):
            _branch(w, depth - 1)
        elif w.chance(0.4):
            w.update(w.pick("v", "total", w.at("out", w.pick("i", "k", "at"))), w.read(w.pick("i", "k")))
        else:
            steps = ("at += 1", "count += 1", "count -= 1", "state = -state", "state = k // 3", "count += k")
            w.say(w.pick(*steps, f"{w.at('c', 'at')} = i", "assert k != 11", "last = k"))


def _branch(w, depth):
    with w.block(f"if {_test(w)}:"):
        _arm(w, depth)
    if w.chance(0.4):
        with w.block(w.pick("else:", f"elif {_test(w)}:")):
            _arm(w, depth)


def data_branches(w):
    """Their arms may index or overflow in ways that only the test makes safe."""
    start = w.pick(0, 0, "p", 2**63 - 3, -(2**63) + 2)
    w.say(f"v = total = {w.zero}", f"at, state, last, count = 0, 1, 0, {start}")
    with w.loop("i", w.span("n")):
        w.say(f"k = int(np.nan_to_num({w.read('i')}, posinf=9))")
        for _ in range(w.pick(1, 1, 2)):
            _branch(w, 2)
        w.say(*w.pick((), (f"{w.at('d', 'i')} = v + state",)))
    w.say("return v, total, at, state, last, count")


def windows(w):
    """Reductions of slices, whose ends may pass the array's or count back."""
    image, radius = w.array("a", 2), w.pick("p", "p", "p - 1", "1")
    ends = (f"{radius}, {image}.shape[{axis}] - ({radius})" for axis in (0, 1))
    rows, columns = (w.pick(end, end, end, "n", f"1, len({image}) - 1") for end in ends)
    with w.loop("i", rows, parallel=0.2), w.loop("j", columns):
        window = f"{image}[i - ({radius}) : i + {radius} + 1, j - ({radius}) : j + {w.pick(radius, 2)}]"
        found = w.pick(
            "{}.sum()", "{}.mean()", "{}.max()", "np.abs({}).min()", "({} > 0).sum()", "np.all({} < 9)"
        )
        w.say(f"{w.at('out', 'i', 'j')} = {found.format(window)}")


def acceptances(w):
    """As a Metropolis step. Some tests are close calls, and some have no logarithm."""
    w.say("x, count = 0.0, 0")
    with w.loop("i", w.span("n")):
        w.say(f"y = x + float({w.read('i')}) * {w.pick(0.01, 0.1, 90)}")
        near = f"np.exp(x - y) * (1 + float({w.read('i')}) * {w.pick(0, 1e-17, 0.004)})"
        sides = w.shuffled(
            w.pick(near, near, f"float({w.read('i')}) * {w.pick(0.1, 1e-310)}"), "np.exp(x - y + 0.0 * i)"
        )
        with w.block(f"if {sides[0]} {w.pick('<', '<=')} {sides[1]}:"):
            w.say("x, count = y, 2 * count + 1")
    w.say("return x, count")


def weights(w):
    """A function of a window's offsets, which a test may keep from overflowing."""
    radius = w.pick("4", "5", "p")
    terms = ("j * j + k * k", "j * m - k", "k + i", f"k * {2**61} * (j + 1)", "abs(k) / (m + 0.5)")
    with w.loop("i", w.span("n"), parallel=0.2):
        w.say(f"v = {w.zero}")
        with w.loop("j", f"-{radius}, 2"), w.loop("k", f"-{radius}, {radius} + 1"):
            w.say(*w.pick((), ("if abs(k) > 1 or j < -1: continue",)))
            w.update("v", f"np.{w.pick('exp', 'cos')}(-0.1 * ({w.pick(*terms)})) * {w.read('i', 'k')}")
        w.update(w.at("out", "i", w.pick("0", "1", "m")), "v")


SHAPES = {short_loops: 2, data_branches: 3, windows: 1.5, acceptances: 1, weights: 1}
