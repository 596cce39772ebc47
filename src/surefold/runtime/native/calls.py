"""The state of a running call, and its dealings with the interpreter: the GIL, signals and reports."""

from surefold.runtime.native.language import Record, Word, address, c, field, inline, int32, stack, unhurried
from surefold.runtime.native.objects import host
from surefold.runtime.native.system import is_main_thread
from surefold.support.abi import (
    CONTEXT_HELD,
    CONTEXT_OBJECTS,
    CONTEXT_RESERVED,
    CONTEXT_SITE,
    CONTEXT_VALUES,
    WORD,
)

# Sites of the runtime's own failures.
NO_MEMORY, STOPPED, RAISED, ABANDONED = -1, -2, -3, -4
SIGNAL_PERIOD = 50_000_000  # Nanoseconds. Taking the GIL from a busy thread costs a tenth of this.


class Options(Record):
    """`Settings.packed`."""

    workers: Word
    chunk_size: Word
    elsewhere: Word
    stop_flag: Word


class Call(Record):
    """Shared by the threads that work on one call."""

    options: Word
    owner: Word  # The Python object of the specialisation.
    warning_bits: Word  # For each site, its bit in `warned`, or zero if it is not a warning.
    warned: Word
    thread_state: Word  # Non-zero once the caller has released the GIL.
    signals_due: Word
    exception: Word = field(size=3 * WORD)  # What Python raised during the call. It ends every task.


class Context(Record):
    """One thread's part in a call."""

    site: Word = field(at=CONTEXT_SITE)
    first_value: Word = field(at=CONTEXT_VALUES)
    held: Word = field(at=CONTEXT_HELD)
    object_count: Word = field(at=CONTEXT_OBJECTS)
    heap: Word
    retained: Word  # Blocks.
    call: Word
    is_caller: Word
    task: Word  # The pool's task that it is running, or -1.
    blocks: Word
    spares: Word
    allocations: Word


@inline
def open_context(context: Word, call: Word, is_caller: Word) -> None:
    context.call = call
    context.is_caller = is_caller
    context.task = -1
    context.blocks = context.spares = context.allocations = 0
    context.held = context.object_count = context.heap = context.retained = 0


def release_gil(call: Word) -> None:
    if not call.thread_state:
        call.signals_due = 0
        call.thread_state = c.PyEval_SaveThread()


@unhurried
def keep_exception(call: Word) -> None:
    if call.exception:
        c.PyErr_Clear()
    else:
        parts = address(call.exception)
        c.PyErr_Fetch(parts, parts + WORD, parts + 2 * WORD)


def check_signals(call: Word, time: Word) -> None:
    """Runs Python's signal handlers now and then. For the caller, once it has released the GIL."""
    if time < call.signals_due:
        return
    if call.signals_due and is_main_thread():
        c.PyEval_RestoreThread(call.thread_state)
        if int32(c.PyErr_CheckSignals()):
            keep_exception(call)
        c.PyEval_SaveThread()
    call.signals_due = time + SIGNAL_PERIOD


@unhurried
def ask_python(function: Word, context: Word) -> Word:
    arguments = stack(16)
    arguments[0] = context.call.owner
    arguments[1] = c.PyBytes_FromStringAndSize(context, CONTEXT_RESERVED)
    if not arguments[1]:
        return 0
    answer = c.PyObject_Vectorcall(function, arguments, 2, 0)
    c.Py_DecRef(arguments[1])
    return answer


@unhurried
def sf_report(context: Word) -> Word:
    call = context.call
    bit = call.warning_bits[context.site]
    if call.warned & bit:
        return 0
    gil = c.PyGILState_Ensure()
    if not call.warned & bit and not call.exception:
        call.warned |= bit
        answer = ask_python(host.report, context)
        if answer:
            c.Py_DecRef(answer)
        else:
            keep_exception(call)
    c.PyGILState_Release(gil)
    context.site = RAISED
    return call.exception != 0
