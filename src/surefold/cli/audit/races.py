"""Whether a call's parallel loops, which Surefold runs safely, would race as Numba runs them."""

from collections.abc import Sequence
from types import FunctionType
from typing import Any

from surefold.driver import pipeline
from surefold.driver.headroom import with_room
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import For
from surefold.prove.races.tracing import concurrent_loops, is_traced_in_full
from surefold.runtime.jit import COMPILE_LOCK
from surefold.support.abi import Span


def doubtful_loops(function: FunctionType, args: Sequence[Any], keywords: dict[str, Any]) -> dict[Span, bool]:
    """The loops that are not proved independent as written, and for each whether it sums into an array."""
    with COMPILE_LOCK, Inputs(function, args, keywords) as inputs:
        loops: list[For] = list(concurrent_loops(pipeline.proved(inputs).body))
    return {loop.span: bool(loop.verdict.scatters) for loop in loops if loop.span and _is_doubtful(loop)}


def _is_doubtful(loop: For) -> bool:
    return bool(loop.verdict.scatters or loop.verdict.guard) or not loop.verdict.independent


def trace(function: FunctionType, args: Sequence[Any], keywords: dict[str, Any]) -> bool:
    """Raises Race at a collision. False if the call could not be followed to its end."""
    with COMPILE_LOCK, Inputs(function, args, keywords) as inputs:
        return is_traced_in_full(with_room(pipeline.translated)(inputs).body, inputs.slots)
