"""`scan`, with the user's own function."""

import contextlib
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from surefold.interop.calling import Function, public
from surefold.interop.dask import layouts, regrouping, sums
from surefold.interop.dask.failures import Outcome, attempt, counting_from
from surefold.interop.dask.graphs import Graph, on_host
from surefold.interop.times import has_times
from surefold.library.primitives import continuations


class _Carry(NamedTuple):
    start: int = 0
    state: Any = None  # None before the first element.


def scan(fn: Function, x: Any, dtype: Any = None, out: Any = None, associative: Any = False) -> da.Array:
    layouts.require_lazy_out(out)
    x = layouts.flattened(layouts.as_lazy(x))
    model = layouts.example(x)
    found = public.scan(fn, model, dtype, None if out is None else np.empty(0, out.dtype), associative)
    if not has_times(x) and on_host(continuations.adds)(fn, model):
        return sums.cumsum(x, None, dtype, out)
    dtype, graph = found.dtype if dtype is None else np.dtype(dtype), Graph("scan")
    function, blocks = graph.function(fn), list(graph.blocks(x))
    if has_times(x) or not associative:
        step = _next_times if has_times(x) else _next
        calls = graph.chain_with_results(step, _Carry(), [(function, block, dtype) for block in blocks])
        return sums.converted_into(graph.array(calls, x.chunks, dtype), out)

    count = graph.starts(blocks, x.chunks[0], (0,))[-1]
    blocks = regrouping.realigned(graph, blocks, count)
    links = [
        (function, block, dtype, graph.add(regrouping.folds_of, function, block, count, True))
        for block in blocks
    ]
    plans = graph.chain(_plan, (_Carry(), None, _Carry()), links)[1:]
    calls = [(_regrouped, *pair, function, dtype, count) for pair in zip(plans, blocks, strict=True)]
    calls = graph.in_order(calls, (len(calls),), numbered=False)
    return sums.converted_into(graph.array(calls, (regrouping.realigned_sizes(x.chunks[0]),), dtype), out)


def _into(target: NDArray[Any], before: _Carry, fn: Function, values: NDArray[Any]) -> _Carry:
    if not len(values):
        return before
    is_first = before.state is None
    with counting_from(before.start):
        state = on_host(continuations.scan_from)(
            fn, values, target, values[0] if is_first else before.state, is_first
        )
    return _Carry(before.start + len(values), state)


def _next(before: _Carry, fn: Function, block: Any, dtype: Any) -> tuple[NDArray[Any], _Carry]:
    target = np.empty(len(block), dtype)
    return target, _into(target, before, fn, layouts.elements(block))


def _next_times(before: _Carry, fn: Function, block: Any, dtype: Any) -> tuple[NDArray[Any], _Carry]:
    """The state is the last result, so the scan can start again from that."""
    last = np.empty(0, dtype) if before.state is None else before.state
    with counting_from(before.start - len(last)):
        found = public.scan(fn, np.concatenate([last, layouts.elements(block)]))
    return found[len(last) :], _Carry(before.start + len(block), found[-1:].copy())


Plan = tuple[_Carry, NDArray[Any] | None, _Carry]  # Before a chunk, after each block of it, and after it.


def _plan(earlier: Plan, fn: Function, block: Any, dtype: Any, folds: NDArray[Any] | None) -> Plan:
    """Where regrouping raises, the chunk goes in order. If that does too, no later state is of any use."""
    before = after = earlier[2]
    if folds is not None:
        with contextlib.suppress(Exception):
            states, after = _next(before, fn, folds, folds.dtype)
            return before, states, after._replace(start=before.start + len(block))
    with contextlib.suppress(Exception):
        after = _next(before, fn, block, dtype)[1]
    return before, None, after


def _regrouped(plan: Plan, block: Any, fn: Function, dtype: Any, count: int) -> Outcome:
    before, states, _ = plan
    size = max(len(block), 1) if states is None else regrouping.size_for(count)

    def run() -> NDArray[Any]:
        target = np.empty(len(block), dtype)
        for number, start in enumerate(range(0, len(block), size)):
            carry = (
                before if states is None or not number else _Carry(before.start + start, states[number - 1])
            )
            _into(target[start : start + size], carry, fn, block[start : start + size])
        return target

    return attempt(block.shape, run)
