"""Calls of a generator's methods, and of the functions of `np.random` and `random`."""

import operator
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from surefold.frontend.arrays.elements import evaluated, writable
from surefold.frontend.context import Context, Retranslate
from surefold.frontend.draws.sources import SEEDED, Source, described, from_outside, in_this_iteration, part
from surefold.frontend.statements.cases import present
from surefold.frontend.values.model import NONE, Array, Constant, Local, Number, Reference, Tuple, Value, View
from surefold.frontend.values.objects import constant_of, literal, read
from surefold.library.draws import bits, seeding
from surefold.library.draws.names import FUNCTIONS, PICKING
from surefold.support.generators import is_generator, module_of

_CURES = {"multivariate_normal": "for the same distribution, use mean + np.linalg.cholesky(cov) @ normals"}
_UNLIKE_NUMBA = (
    "standard_t",
    "pareto",
    "logistic",
    "gumbel",
    "triangular",
)  # Numba rounds these in other ways.


@dataclass(eq=False, repr=False)
class _Draw(Local):
    """A generator's method."""

    generator: Value
    name: str


def _is_generator(value: Value) -> bool:
    return isinstance(value, Source) or (isinstance(value, Constant) and is_generator(value.value))


def attribute(cx: Context, value: Value, name: str) -> Value | None:
    if not _is_generator(value):
        return None
    if isinstance(value, Source) and cx.trusted:
        return value.parts[name]
    _function(cx, "Generator" if isinstance(value, Source) else type(value.value).__name__, name)  # type: ignore[attr-defined]
    return _Draw(value, name)


def _function(cx: Context, family: str, name: str) -> Value:
    if name not in FUNCTIONS[family]:
        cure = _CURES.get(name, "call it outside, and pass the result in")
        raise cx.error(f"a kernel cannot use the random function `{name}`", cure)
    return literal(FUNCTIONS[family][name])


def called(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    """None if the function has nothing to do with draws."""
    if isinstance(function, _Draw):
        return _method(cx, function.generator, function.name, args, keywords)
    if not isinstance(function, Constant):
        return None
    thing = function.value
    if module := module_of(thing):
        if thing.__name__ == "default_rng":
            return _default_rng(cx, args, keywords)
        return _of_module(cx, module, thing.__name__, args, keywords)
    if type(thing) in (types.MethodType, types.BuiltinMethodType) and is_generator(thing.__self__):
        name = read(cx, thing, function.slot, "attribute", "__name__")
        owner = read(cx, thing, function.slot, "attribute", "__self__")
        assert isinstance(name, Constant)
        return _method(cx, owner, name.value, args, keywords)
    return None


def _method(cx: Context, generator: Value, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
    if isinstance(generator, Source):
        return _draw(cx, generator, "Generator", name, args, keywords)
    if not (isinstance(generator, Constant) and generator.slot):
        raise cx.error("a kernel cannot reach this generator", "pass it as an argument")
    family = type(generator.value).__name__
    return _draw(cx, from_outside(cx, generator.slot, "own", family), family, name, args, keywords)


def _of_module(cx: Context, module: str, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
    family = "random" if module == "random" else "RandomState"
    if not cx.frame.declaration:
        source = from_outside(cx, cx.inputs.function, module, "RandomState")
        return _draw(cx, source, family, name, args, keywords)
    if name in _UNLIKE_NUMBA and not cx.pranges:
        raise cx.error(
            f"{module}.{name} would not give Numba's numbers, and this function is declared for Numba",
            "pass a np.random.Generator and call its method, or remove the decorator to get NumPy's numbers",
        )
    return _draw(
        cx, from_outside(cx, cx.inputs.function, f"Numba's {module}", "Numba"), family, name, args, keywords
    )


def _draw(
    cx: Context, source: Source, family: str, name: str, args: list[Value], keywords: dict[str, Value]
) -> Value:
    function = _function(cx, family, name)
    if source.born < cx.unordered_since:
        raise cx.error(
            "a primitive's function may not draw from a generator, since it is called in any order",
            "draw an array first with size=, or write a kernel with a loop",
        )
    if name == "seed" and cx.pranges and cx.frame.declaration:
        lesson = SEEDED, cx.pranges[0].index.span
        if lesson not in cx.lessons:  # Numba's draws then follow from the seed, whichever thread makes them.
            raise Retranslate(lesson)
    source = in_this_iteration(cx, source)
    if name == "seed" and source.kind != "MT19937":
        raise cx.error(
            "a kernel can seed only an MT19937, and not in a prange, whose iterations have their own streams",
            "seed it before the loop, or make a generator with np.random.default_rng(seed)",
        )
    if name == "seed" and all(value is NONE for value in (*args, *keywords.values())):
        args, keywords = [_entropy(cx, bits.next_32)], {}
    if family == "random" and name in PICKING:
        return _picked(cx, function, source, name, args, keywords)
    given = [*args, *keywords.values()]
    if (
        len(given) == 1
        and _is_list(given[0])
        and (name == "shuffle" or (family, name) == ("random", "choice"))
    ):
        count = cx.call(Constant(len), given[0])
        positions = evaluated(cx, cx.call(Constant(np.arange if name == "shuffle" else range), count))
        drawn = cx.call(function, source, positions)
        if name == "shuffle":
            return cx.library("reordering.reorder", given[0], positions)
        return cx.call(Constant(operator.getitem), given[0], drawn)
    keeps_lists = family == "random" or name == "shuffle"
    args = [_operand(cx, value, keeps_lists) for value in args]
    keywords = {key: _operand(cx, value, keeps_lists) for key, value in keywords.items()}
    for target in (*args, *keywords.values()) if name == "shuffle" else ():
        if isinstance(target, View):
            writable(cx, target)
    return evaluated(cx, cx.call(function, source, *args, **keywords))


def _picked(
    cx: Context, function: Value, source: Source, name: str, args: list[Value], keywords: dict[str, Value]
) -> Value:
    if not args:
        raise cx.error(f"in a kernel, {name}() takes its population by position")
    population = evaluated(cx, present(cx, args[0], "the population"))
    is_sequence = cx.call(Constant(isinstance), population, Constant(Sequence))
    if name == "sample" and not constant_of(cx, is_sequence):
        raise cx.type_error("sample() takes a sequence", "convert it with list() or sorted()")
    positions = cx.call(Constant(range), cx.call(Constant(len), population))
    options = {key: _operand(cx, value, False) for key, value in keywords.items()}
    drawn = cx.call(
        function, source, positions, *(_operand(cx, value, False) for value in args[1:]), **options
    )
    return cx.library("reordering.picked", population, drawn)


def _is_list(value: Value) -> bool:
    return isinstance(value, Reference) and issubclass(value.type.cls, list)


def _operand(cx: Context, value: Value, keeps_lists: bool) -> Value:
    """Computed now, so that what it raises comes before any draw."""
    value = evaluated(cx, present(cx, value, "an argument"))
    if keeps_lists or isinstance(value, Number | Constant | Array | Tuple):
        return value
    return evaluated(cx, cx.call(Constant(np.asarray), value))


def _entropy(cx: Context, word: Callable[..., int]) -> Value:
    """A seed from a generator that the system has seeded."""
    source = from_outside(cx, cx.inputs.function, "entropy", "Generator")
    return cx.call(literal(word), in_this_iteration(cx, source))


def _default_rng(cx: Context, args: list[Value], keywords: dict[str, Value]) -> Value:
    seed = args[0] if args else keywords.get("seed", NONE)
    if len(args) + len(keywords) > 1 or keywords.keys() - {"seed"}:
        raise cx.type_error("default_rng() takes one argument, the seed")
    if isinstance(seed, Source) or (isinstance(seed, Constant) and type(seed.value) is np.random.Generator):
        return seed
    holder = cx.inputs.function
    seed = _entropy(cx, bits.next_64) if seed is NONE else seed
    made = cx.call(
        literal(seeding.new_pcg), present(cx, seed, "the seed"), part(cx, holder, "entropy", "handle")
    )
    assert isinstance(made, Tuple)
    parts = dict(zip(("handle", "words", "rest"), made.items, strict=True))
    return Source(
        described("PCG64", "Generator", True) | parts | {"layers": part(cx, holder, "entropy", "layers")}
    )
