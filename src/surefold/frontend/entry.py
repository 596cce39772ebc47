"""Translates one call."""

import importlib

from surefold.errors import CompileError
from surefold.frontend.arrays.orders import ORDER_MATTERS, store_in_order
from surefold.frontend.columns.inputs import could_be_arrays
from surefold.frontend.context import (
    FIXED_FLAGS,
    HELD_CLASS,
    HELD_LISTS,
    STATEFUL,
    Associative,
    Context,
    PlainFold,
    Retranslate,
    Unreachable,
)
from surefold.frontend.heap import boundary, fields
from surefold.frontend.heap.types import HeapTypes
from surefold.frontend.source.liveness import parameters
from surefold.frontend.statements.calls import call, inline, unwrapped
from surefold.frontend.statements.results import Results
from surefold.frontend.unsupported import refuse_call
from surefold.frontend.values.mixed import noticed_lessons, start_again_if_noticed
from surefold.frontend.values.model import Constant, Function
from surefold.frontend.values.objects import FROZEN, value_of
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import Program
from surefold.support.abi import Result

for _module in (
    "python_functions",
    "iterators",
    "reflection",
    "printing",
    "ufuncs",
    "array_functions",
    "copies",
    "views",
    "intrinsics",
    "ownership",
    "registered",
):
    importlib.import_module(f"surefold.frontend.functions.{_module}")  # Each fills the table.
importlib.import_module("surefold.frontend.heap.builtins")
importlib.import_module("surefold.frontend.columns.intrinsics")
importlib.import_module("surefold.frontend.declared.containers")
_MOST_WIDENINGS = 40


def translate(inputs: Inputs, associative: Associative, plain_fold: PlainFold) -> Program:
    """`associative(region, a, b, results)` says whether a fold by the function in the region may regroup;
    `plain_fold(region)` says whether the planner would regroup the region's loop by itself."""
    lessons: frozenset[object] = frozenset()
    heap, widenings = HeapTypes(), 0
    refusal: CompileError | None = None  # From before the lists from outside were put on the heap.
    while True:
        cx = Context(inputs, associative, plain_fold, call)
        cx.flags_are_fixed, cx.has_state, cx.lessons = FIXED_FLAGS in lessons, STATEFUL in lessons, lessons
        cx.store_in_order = store_in_order if ORDER_MATTERS in lessons else None
        cx.heap = heap
        try:
            if widenings > _MOST_WIDENINGS:
                break
            fields.begin(cx)
            program = _program(cx)
            if not heap.is_stale:
                return program
        except Retranslate as retry:
            assert retry.lesson not in lessons
            lessons |= {retry.lesson}
            if isinstance(retry.lesson, tuple) and retry.lesson[0] == HELD_CLASS:
                inputs.start_again(holding=retry.lesson[1])
                lessons, refusal = frozenset({retry.lesson}), None  # Others may name slots that are gone.
        except CompileError as error:
            # A flag may be what chooses between the types, as in `(x, steps) if full_output else x`.
            if heap.is_stale:
                pass
            elif as_arrays := could_be_arrays(cx):
                lessons |= as_arrays
            elif cx.has_conflict and cx.has_flags and not cx.flags_are_fixed:
                lessons |= {FIXED_FLAGS}
            elif more := (cx.fallbacks | noticed_lessons(cx)) - lessons:
                lessons, refusal = lessons | more, refusal or error
            elif cx.untyped_empty:
                lessons |= {cx.untyped_empty}
            elif (again := (HELD_LISTS, len(inputs.slots))) not in lessons and boundary.could_hold(cx):
                lessons, refusal = lessons | {HELD_LISTS, again}, refusal or error
            elif FROZEN not in lessons and any(slot.declaration for slot in inputs.slots):
                lessons |= {FROZEN}  # Numba does not compile a branch that a global rules out.
            else:
                raise refusal or error from error.__cause__
        except TypeError as error:  # The heap cannot hold them either.
            raise refusal or error from error.__cause__
        finally:
            cx.places.clear()  # An error's traceback leads to the caller's frame, and so to the arguments.
        # Another lesson may give the containers other types.
        heap, widenings = (heap, widenings + 1) if lessons == cx.lessons else (HeapTypes(), 0)
        for slot in inputs.slots:
            slot.consumed = None
    raise cx.error("the types of the items in this kernel's containers never settle", "give each one type")


def _program(cx: Context) -> Program:
    inputs = cx.inputs
    boundary.take_arguments(cx)
    function = value_of(cx, inputs.function, "")
    while isinstance(function, Constant) and (inner := unwrapped(cx, function)):
        function = inner
    if not isinstance(function, Function):
        refuse_call(cx, function)
    spec = function.node.args
    names = parameters(function.node)[: len(spec.posonlyargs) + len(spec.args)]
    rest = spec.vararg.arg if spec.vararg else ""
    args = [
        value_of(cx, slot, names[k] if k < len(names) else f"{rest}[{k - len(names)}]")
        for k, slot in enumerate(inputs.positional)
    ]
    keywords = {name: value_of(cx, slot, name) for name, slot in inputs.keywords.items()}
    results = Results(cx)
    try:
        result = results.finish(inline(cx, function, args, keywords, results.at_returns))
    except Unreachable:
        result = Result("none")
    except RecursionError:
        raise cx.error(
            f"the expressions, branches and calls of {function.name}() nest too deeply",
            "name some of the inner values, and turn long chains of elif into a table",
        ) from None
    boundary.hold_written_lists(cx)
    types = boundary.table_of_types(cx)
    start_again_if_noticed(cx)
    return Program(
        function.name,
        cx.prologue.region + cx.region,
        result,
        results.words,
        types=types,
        assigned=cx.assigned,
    )
