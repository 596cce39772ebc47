"""Chains of views and copies, each followed by a write, judged by the undecorated function on NumPy.

Run `python -m fuzz.sharing FIRST LAST [DEVICE]` from `tests/` for a longer search.
"""

import linecache
import random
import re
import sys

import numpy as np

import surefold as sf

# `v` is the array so far. Steps that NumPy refuses for its rank are drawn again.
STEPS = """
v.T; v[::-1]; v[1:]; v[:1]; v[::2]; v[..., 1:]; v[..., ::2]; v[..., :1]; v[0, ...]; v[..., 0]; v[None]
v[:, None]; v.swapaxes(0, -1); np.moveaxis(v, 0, -1); np.flip(v); np.rot90(v); np.rot90(v, 0)
np.expand_dims(v, -1); v[:1].squeeze(0); np.atleast_2d(v); np.diff(v, 0); v.real; v.imag; v.conj()
np.conj(v); np.real(v); v.reshape(-1); v.reshape(-1); v.reshape(2, -1); v.reshape(-1, 2)
v.reshape(-1, v.shape[-1]); v.reshape(len(v), -1); v.reshape(2, -1, 2); v.reshape(v.shape)
v.reshape(-1, order="F"); v.reshape(2, -1, order="F"); v.reshape(v.shape[::-1]); v.ravel(); v.ravel()
v.ravel("F"); np.ravel(v); v.flatten(); v.flatten("F"); v.flat[1:]; v.flat[::2]; v.diagonal()
np.diagonal(v, 1); np.diagonal(v, -1, -1, 0); np.diag(v); windows(v, 2, -1); windows(v, (2, 2), (0, -1))
windows(v, 1, 0, writeable=True); np.broadcast_to(v, (2, *v.shape))
np.broadcast_to(v[:1], (3, *v.shape[1:])); v.copy(); v.copy("F"); v.copy("K"); np.copy(v); np.array(v)
np.array(v, order="C"); np.array(v, ndmin=2); np.array(v, copy=None); np.asarray(v); np.asarray(v, v.dtype)
np.asarray(v, order="F"); np.asarray(v, np.complex128); np.ascontiguousarray(v); np.asfortranarray(v)
v.astype(v.dtype); v.astype(v.dtype, copy=False); v.astype(np.complex128)
v.astype(v.dtype, order="C", copy=False); np.zeros_like(v); np.full_like(v, 7); (+v); (v + 1); (v + v)
(v + v[0]); (v + v.copy()); (v * v[..., :1]); np.negative(v); np.take(v, 1, axis=0); np.take(v, [0, 1], -1)
v[[1, 0]].copy(); v[v.real > 3];
np.repeat(v, 2, -1); np.meshgrid(v[..., 0], v[..., 0])[0]
""".replace("\n", ";").split(";")
STEPS = [step.strip() for step in STEPS if step.strip()]
WRITES = (
    "{0}[...] = -1",
    "{0}[(0,) * {0}.ndim] = -2",
    "{0} += 100",
    "{0}.flat[1] = -3",
    "{0}.flat[::2] = (-4, -5)",
    "{0}.ravel()[-1] = -6",
    "{0}.reshape(-1)[1:] += 50",
    "{0}.T.reshape(-1).fill(-7)",
    "np.add({0}, 1, out={0})",
)
LAYOUTS = {
    "C": lambda base: base[:2, :4, :6].copy(),
    "F": lambda base: base[:2, :4, :6].copy("F"),
    "permuted": lambda base: base[:4, :2, :6].copy().transpose(1, 0, 2),
    "rows": lambda base: base[1:3, :4, 1:7],
    "stepped": lambda base: base[:2, :, ::2],
    "matrix": lambda base: base[0, :4, :6].copy(),
    "F matrix": lambda base: base[0, :4, :6].copy("F"),
    "reversed matrix": lambda base: base[0, ::-1, :4].T,
    "row": lambda base: base[0, :1],
    "column": lambda base: base[0, :, :1],
    "line": lambda base: base[0, 0],
    "stepped line": lambda base: base[0, 0, ::2],
}
NAMES = {"np": np, "windows": np.lib.stride_tricks.sliding_window_view}
_MOST_ELEMENTS = 400


def argument(layout, dtype):
    return LAYOUTS[layout](np.arange(4 * 4 * 8).reshape(4, 4, 8).astype(dtype))


def draw(seed):
    """The text of a function, and the layout and dtype of its argument."""
    rng = random.Random(seed)
    layout, dtype = rng.choice(list(LAYOUTS)), rng.choice(("float64", "float64", "int32", "complex128"))
    value, names, lines, text = argument(layout, dtype), ["x"], [], "x"
    for remaining in reversed(range(rng.randint(2, 5))):
        step, value = _step(rng, value)
        text = re.sub(r"\bv\b", text, step)
        if not remaining or len(text) > 80 or rng.random() < 0.6:  # Otherwise it stays a temporary.
            names.append(f"a{len(names)}")
            lines.append(f"{names[-1]} = {text}")
            text = names[-1]
    lines += [rng.choice(WRITES).format(rng.choice(names))] * (rng.random() < 0.9)
    body = "".join(f"    {line}\n" for line in (*lines, f"return {', '.join(names)}"))
    return f"def chain(x):\n{body}", layout, dtype


def _step(rng, value):
    while True:
        step = rng.choice(STEPS)
        try:
            result = eval(step, {**NAMES, "v": value})
        except (IndexError, ValueError, TypeError):
            continue
        if isinstance(result, np.ndarray) and 0 < result.size <= _MOST_ELEMENTS and result.ndim < 5:
            return step, result


def defined(text, name):
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    space = dict(NAMES)
    exec(compile(text, name, "exec"), space)
    return space["chain"]


def observed(function, x):
    """All that a caller can tell about the arrays' values and memory."""
    try:
        arrays = function(x)
    except (IndexError, ValueError) as error:
        return {"raised": IndexError if isinstance(error, IndexError) else ValueError, "x": x.tolist()}
    return {
        "types": [(type(a), a.dtype, a.shape) for a in arrays],
        "values": [a.tolist() for a in arrays],
        "writeable": [a.flags.writeable for a in arrays],
        "sharing": [[np.shares_memory(a, b) for b in arrays] for a in arrays],
    }


def disagreement(seed, device="cpu"):
    text, layout, dtype = draw(seed)
    function = defined(text, f"<chain {seed}>")
    expected = observed(function, argument(layout, dtype))
    try:
        with sf.options(device=device):
            found = observed(sf.kernel(function), argument(layout, dtype))
    except Exception as error:
        found = {"raised": repr(error)}
    for key in found | expected:
        if found.get(key) != expected.get(key):
            return (
                f"seed {seed}, {layout} {dtype}\n{text}{key}: {found.get(key)}\nexpected: {expected.get(key)}"
            )
    return None


if __name__ == "__main__":
    for number in range(int(sys.argv[1]), int(sys.argv[2])):
        if problem := disagreement(number, *sys.argv[3:]):
            print(*(line[:200] for line in problem.splitlines()), "", sep="\n", flush=True)
