"""Random draws. Outside a `prange` they are NumPy's own; inside, the library's text runs on a stream."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefold.errors import CompileError
from surefold.library.draws import bits
from surefold.library.draws.names import FUNCTIONS, PICKING
from surefold.oracle.sums import running_pranges
from surefold.support import generators


@dataclass
class _Stream:
    key: int
    index: int
    count: int = 0
    kind = style = "stream"
    fuses = False


def is_draw(function: Any) -> bool:
    return bool(generators.module_of(function)) or generators.is_generator(
        getattr(function, "__self__", None)
    )


def on_lists(function: Any, version: Callable[..., Any]) -> Callable[..., Any]:
    """`version` works on copies of its arguments, so it is given a list's positions in place of the list."""
    module, name = generators.module_of(function), function.__name__

    def call(*args: Any, **keywords: Any) -> Any:
        items, *others = (*args, *keywords.values()) or (None,)
        if module == "random" and name in PICKING and args and isinstance(items, Sequence):
            return [items[k] for k in version(range(len(items)), *args[1:], **keywords)]
        if others or not isinstance(items, list):
            return version(*args, **keywords)
        if name == "shuffle":
            version(order := np.arange(len(items)))
            items[:] = [items[k] for k in order]
            return None
        return (
            items[version(range(len(items)))]
            if (module, name) == ("random", "choice")
            else version(*args, **keywords)
        )

    return call


def draw(function: Any, /, *args: Any, **keywords: Any) -> Any:
    module, name, loops = generators.module_of(function), function.__name__, running_pranges()
    if name == "default_rng":
        made = function(*args, **keywords)
        if loops and not any(made is given for given in (*args, *keywords.values())):
            loops[-1].streams[made.bit_generator] = None
        return made
    holder, whose = (None, module) if module else (function.__self__, "own")
    owner = generators.generator_of(holder, whose)
    family = "random" if module == "random" else type(owner).__name__
    identity, stream = owner._bit_generator, None
    made_in = max((k for k, loop in enumerate(loops, 1) if loop.streams.get(identity, 0) is None), default=0)
    for loop in loops[made_in:]:
        if identity not in loop.keys:
            loop.keys[identity] = bits.next_64(stream) if stream else _key(holder, whose)
        stream = loop.streams.setdefault(identity, _Stream(loop.keys[identity], loop.index))
    if stream is None:
        return function(*args, **keywords)
    if name == "seed" or name not in FUNCTIONS[family]:
        raise CompileError(f"a prange cannot call the random function `{name}`")
    drawn = FUNCTIONS[family][name](stream, *args, **keywords)
    return [args[0][k] for k in drawn] if family == "random" and name in PICKING else drawn


def _key(holder: Any, whose: str) -> int:
    source = generators.generator_of(holder, whose)._bit_generator
    if type(source) is np.random.PCG64:
        return int(source.random_raw())
    if type(source) is not np.random.MT19937:
        raise CompileError("a prange can draw only from a PCG64 or an MT19937")
    with generators.standing_in(whose == "random"):
        source.random_raw()
        state = source.state["state"]
    return int(state["key"][state["pos"] - 1]) << 32 | int(state["key"][state["pos"] - 2])
