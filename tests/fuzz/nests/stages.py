"""Sequences of stencils, as array statements or as loops: pipelines, and sweeps that repeat."""

_INNER = {-1: ":-2", 0: "1:-1", 1: "2:"}


def _offsets(w, rank):
    return [[w.pick(-1, 0, 0, 1) for _ in range(rank)] for _ in range(w.pick(1, 2, 3))]


def _sum(w, terms):
    total = f"({w.pick(' + ', ' - ').join(terms)})"
    return w.pick(f"{total} * 0.5", f"{total} * 0.25", f"abs{total}", f"{total} / 3", f"np.sqrt(abs{total})")


def _sliced(w, names, rank):
    parts = (", ".join(_INNER[step] for step in offset) for offset in _offsets(w, rank))
    return _sum(w, [f"{w.pick(*names)}[{part}]" for part in parts])


def _stencil(w, target, names, rank):
    """It writes the inside of the target. A subscript may count from the end, or pass it."""
    if w.chance(0.5):
        w.say(f"{target}[{', '.join(['1:-1'] * rank)}] {w.pick('=', '=', '+=')} {_sliced(w, names, rank)}")
        return
    indices, others = "ijk"[:rank], [name for name in names if name != target] or [w.array("b", rank)]
    subscripts = (
        ", ".join(f"{index} + {step}" for index, step in zip(indices, offset, strict=True))
        for offset in _offsets(w, rank)
    )
    value = _sum(w, [f"{w.pick(*others)}[{place}]" for place in subscripts])

    def nest(axis):
        if axis == rank:
            w.say(f"{target}[{', '.join(indices)}] {w.pick('=', '=', '-=')} {value}")
            return
        whole = f"1, {target}.shape[{axis}] - 1"
        bounds = w.pick(*[whole] * 6, f"1, {'nmp'[axis]}", f"2, {'nmp'[axis]} + 1", "nmp"[axis])
        with w.loop(indices[axis], bounds, 0.3 * (axis == 0)):
            nest(axis + 1)

    nest(0)


def array_pipeline(w):
    """Each stage is a new array, which may be smaller than those that it reads."""
    rank = w.pick(1, 2, 2, 2, 3)
    level, made = [w.array("a", rank), w.array("b", rank)], []
    for name in (f"t{k}" for k in range(w.pick(2, 3, 4, 5))):
        if w.chance(0.6):
            w.say(f"{name} = {_sliced(w, level[-2:], rank)}")
            level = [f"{old}[{', '.join(['1:-1'] * rank)}]" for old in level[-1:]] + [name]
        else:
            w.say(f"{name} = {level[-1]} * {w.pick(*level, level[-1] + '[:1]', level[-1] + '[::-1]', '3')}")
            level = [*level[-1:], name]
        made.append(name)
    w.say(f"return {_sliced(w, level[-1:], rank)}{w.pick('', '', '', ', ' + w.pick(*made))}")


def filled_pipeline(w):
    """Its arrays are made first, and each stage fills the inside of one."""
    rank = w.pick(1, 2, 2, 2, 3)
    source = w.array("a", rank)
    names = [f"t{k}" for k in range(w.pick(1, 2, 3))]
    w.say(
        *(
            f"{name} = {w.pick('np.zeros_like({})', 'np.ones_like({})', '{}.copy()').format(source)}"
            for name in names
        )
    )
    last = w.pick("made", "made", w.array("out", rank), source)
    w.say(f"made = np.zeros_like({source})")
    known = [source]
    for name in [*names, last]:
        _stencil(w, name, known[-w.pick(1, 1, 2) :], rank)
        known.append(name)
    w.say(f"return made{w.pick('', '', '', ', t0')}")


def repeated_sweep(w):
    rank = w.pick(1, 2, 2, 2, 3)
    for name, given in (("u", "out"), ("v", "c")):
        w.say(f"{name} = {w.array(given, rank)}{w.pick('', '.copy()')}")
    names = ["u", "v", "u", "v", w.array("a", rank)]
    rest = ", :" * (rank - 1)
    with w.loop("step", w.pick("p", "p", "1, p", "7")):
        for _ in range(w.pick(1, 1, 2, 3)):
            _stencil(w, w.pick("u", "v"), names, rank)
            edges = [f"u[0{rest}] = step", f"u[0{rest}] = u[1{rest}]", f"v[-1{rest}] = v[-2{rest}]"]
            edges += [f"u[0{rest}] = u[-2{rest}]", "u[..., 0] = u[..., 1]", "v[:] = u", "v *= 0.5"]
            w.say(*[w.pick(*edges)] * w.chance(0.3))
        w.say(*["u, v = v, u"] * w.chance(0.4))
    w.say("return u, v")


SHAPES = {array_pipeline: 3, filled_pipeline: 3, repeated_sweep: 5}
