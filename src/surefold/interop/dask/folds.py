"""`reduce` and `prod`, whose state goes from each block to the next."""

import contextlib
import math
from typing import Any

import dask.array as da
import numpy as np

from surefold.interop.calling import Function, public
from surefold.interop.dask import layouts, reductions, regrouping
from surefold.interop.dask.failures import Outcome, attempt, counting_from
from surefold.interop.dask.graphs import PYTHON_INTEGER, Call, Graph, on_host, tuple_of
from surefold.interop.dask.layouts import example
from surefold.interop.times import has_times
from surefold.library.primitives import continuations


def reduce(fn: Function, x: Any, initial: Any, associative: Any = False) -> Any:
    arrays = [layouts.as_lazy(part) for part in (x if isinstance(x, tuple) else (x,))]
    if not all(layouts.may_equal(other.shape, arrays[0].shape) for other in arrays):
        raise ValueError("the arrays of a tuple must have one shape")
    models = tuple(np.empty(0, part.dtype) for part in arrays)
    first = example(initial)
    empty = models if isinstance(x, tuple) else models[0]
    model = public.reduce(fn, empty, first, associative)
    graph = Graph(PYTHON_INTEGER if type(model) is int else "reduce")
    function, initial = graph.function(fn), graph.value(initial)
    is_timed = has_times((models, first))
    if not (is_timed or isinstance(x, tuple) or isinstance(model, tuple)):
        is_inexact = models[0].dtype.kind in "fc"
        if on_host(continuations.adds)(fn, models[0]) and (is_inexact or type(model) is int):
            total = graph.value(reductions.reduce_with("sum", arrays[0]))
            return graph.array([(_added, function, total, initial)], (), np.asarray(model).dtype)
    associative = associative and not is_timed and not on_host(continuations.folds_plainly)(fn, empty, first)

    arrays = [layouts.flattened(part) for part in layouts.aligned(arrays)]
    columns = [list(graph.blocks(part)) for part in arrays]
    count = graph.starts(columns[0], arrays[0].chunks[0], (0,))[-1] if associative else 0
    if associative:
        columns = [regrouping.realigned(graph, blocks, count) for blocks in columns]
    blocks = columns[0]
    if isinstance(x, tuple):
        blocks = [graph.add(_zipped, *parts) for parts in zip(*columns, strict=True)]
    links = [
        (function, block, initial, graph.add(_block_folds, function, block, count) if associative else None)
        for block in blocks
    ]
    last = graph.chain(_fold, None, links)[-1]
    if isinstance(model, tuple):
        return graph.delayed(graph.add(_state, last), len(model))
    return graph.array([(_state, last)], (), np.asarray(model).dtype)


def _added(fn: Function, total: Any, initial: Any) -> Any:
    if isinstance(total, int):
        return int(initial) + total
    return public.reduce(fn, np.array([total]), initial)


def _zipped(*blocks: Any) -> tuple[Any, ...]:
    layouts.require_same_lengths([len(block) for block in blocks])
    return blocks


def _block_folds(fn: Function, block: Any, count: int) -> Any:
    return regrouping.folds_of(fn, block, count, whole_only=False) if regrouping.regroups(count) else None


def _fold(
    before: tuple[int, Any] | None, fn: Function, block: Any, initial: Any, folds: Any
) -> tuple[int, Any]:
    """Gives the number of elements so far, and their fold."""
    start, state = before or (0, initial)
    stop = start + len(block[0] if isinstance(block, tuple) else block)
    if folds is not None:
        with contextlib.suppress(Exception):  # Only the fold in order can say what to raise, if anything.
            return stop, _resumed(fn, folds, initial, state, before is None)
    with counting_from(start):
        return stop, _resumed(fn, block, initial, state, before is None)


def _resumed(fn: Function, x: Any, initial: Any, state: Any, is_first: bool) -> Any:
    """Only a sum that the fold never reads can leave 64 bits, so it may wait here and be added afterwards."""
    if has_times((x, initial)):
        return public.reduce(fn, x, tuple_of(type(initial), *state) if isinstance(state, tuple) else state)

    def waiting(part: Any) -> int:
        return part if isinstance(part, int) and not -(2**63) <= part < 2**64 else 0

    parts = state if isinstance(state, tuple) else (state,)
    given = [0 if waiting(part) else part for part in parts]
    carried = tuple_of(type(initial), *given) if isinstance(state, tuple) else given[0]
    found = on_host(continuations.fold_from)(fn, x, initial, carried, is_first)
    if not any(map(waiting, parts)):
        return found
    if not isinstance(found, tuple):
        return found + state
    return tuple(new + old if waiting(old) else new for new, old in zip(found, parts, strict=True))


def _state(last: tuple[int, Any]) -> Any:
    return last[1]


class _Product(reductions.Reduction):
    may_overflow = True

    def step(self, before: tuple[int, Outcome] | None, block: Any) -> tuple[int, Outcome]:
        """Gives the length so far, and the products. Only a zero can mend a whole array's overflow."""
        values = layouts.down_columns(layouts.elements(block), self.axes)
        shape = values.shape[1:]
        start, products = before or (0, Outcome(shape, np.ones(shape, self.dtype)))
        if products.error is None:
            products = attempt(shape, self._multiplied, products.value, values, start)
        if products.error is not None and not shape and not public.all(values):
            products = Outcome(shape, np.zeros(shape, self.dtype))
        return start + len(values), products

    def _multiplied(self, products: Any, values: Any, start: int) -> Any:
        with counting_from(start, inner=values.ndim > 1):
            if values.ndim == 1:
                return on_host(continuations.product_from)(values, products[()])
            lines = values.reshape(len(values), math.prod(products.shape)).T
            return on_host(continuations.products_from)(lines, products.ravel()).reshape(products.shape)

    def outcome(self, last: tuple[int, Outcome]) -> Outcome:
        products = last[1]
        return (
            products if products.error is not None else products._replace(value=self.shaped(products.value))
        )


def prod(x: Any, axis: Any = None, keepdims: Any = False) -> da.Array:
    x, graph = layouts.as_lazy(x), Graph("prod")
    product = reductions.described(_Product, "prod", x, axis, keepdims)
    x = layouts.in_runs(x, product.axes)
    calls: list[Call] = [
        (product.outcome, graph.chain(product.step, None, [(block,) for block in blocks])[-1])
        for blocks, _ in layouts.strips(graph, x, product.axes)
    ]
    return reductions.result_of(graph, product, x, calls)
