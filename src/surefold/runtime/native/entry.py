"""What Python calls: the dispatcher, and the two halves of it that the Python path uses."""

from surefold.runtime.native.allocator import take_block
from surefold.runtime.native.boxing import Outcome, box, call_with_address
from surefold.runtime.native.calls import NO_MEMORY, Call, Context, ask_python, keep_exception, open_context
from surefold.runtime.native.guards import ARGUMENT, FIT, FIXED, MISFIT, Step, check_memory, fetch, passes
from surefold.runtime.native.heap import close_context
from surefold.runtime.native.language import (
    Word,
    address,
    atomic_add,
    c,
    float_mode,
    inline,
    set_float_mode,
    stack,
    unhurried,
)
from surefold.runtime.native.objects import FREE_THREADED, host
from surefold.runtime.native.pool import sf_launch, sf_tasks
from surefold.support.abi import MAX_TASKS, WORD

MISS = 1  # Never the address of an object.
CLEARED_IN_PARALLEL = 256 * 1024
CLEARED_PER_NANOSECOND = 32


@unhurried
def sf_move_stack(context: Word, key: Word, size: Word, small: Word, used: Word) -> Word:
    """Its block goes last in the list, with a negative serial, where no release reaches it."""
    link = address(context.blocks)
    while link[0] and link[0].serial != -1 - key:
        link = address(link[0].older)
    block = link[0]
    if not block:
        block = sf_allocate(context, size, 0)
        if not block:
            return 0
        block.serial = -1 - key
        if block.older:
            context.blocks = block.older
            block.older = 0
            link[0] = block
    return c.memcpy(block, small, used)


def sf_allocate(context: Word, size: Word, zeroed: Word) -> Word:
    block = take_block(context, size, zeroed)
    if not block:
        context.site = NO_MEMORY
        context.first_value = size
    elif zeroed and not block.pristine:
        if size < CLEARED_IN_PARALLEL:
            c.memset(block, 0, size)
        elif clear(context, block, size):
            return 0
    return block


@unhurried
def clear(context: Word, block: Word, size: Word) -> Word:
    nanoseconds = size // CLEARED_PER_NANOSECOND
    tasks = max(sf_tasks(context, MAX_TASKS, nanoseconds), min(size >> 26, MAX_TASKS))
    job = stack(3 * WORD)
    job[0] = block
    job[1] = size
    job[2] = size // tasks + 1
    return sf_launch(context, clear_part, job, tasks, nanoseconds)


@unhurried
def clear_part(_: Word, job: Word, task: Word) -> None:
    start = min(task * job[2], job[1])
    c.memset(job[0] + start, 0, min(job[2], job[1] - start))


def dispatch(dispatcher: Word, arguments: Word, count: Word, names: Word) -> Word:
    """A METH_FASTCALL | METH_KEYWORDS function. The table ends with a zero, and outlives the call."""
    settings = current_settings()
    if not settings:
        return 0
    options = address(settings.ob_item.ob_sval)
    table = dispatcher.table.data
    result = MISS
    position = 0
    while result == MISS and table[position] and not options.elsewhere:
        candidate = table[position]
        if candidate.positional_count == count and same_names(candidate.keyword_names, names):
            result = attempt(candidate, arguments, options)
        position += 1
    c.Py_DecRef(settings)
    if result == MISS:
        return c.PyObject_Vectorcall(dispatcher, arguments, count, names)
    if position > 1 and not FREE_THREADED:
        move_to_front(table, position - 1)
    return result


@inline
def current_settings() -> Word:
    found = stack(WORD)
    found[0] = 0
    c.PyContextVar_Get(host.current_settings, 0, found)
    return found[0]


@inline
def same_names(expected: Word, names: Word) -> Word:
    if not expected:
        return not names or not names.payload
    if not names or names.payload != expected.payload:
        return 0
    for k in range(names.payload):
        name = address(names.ob_item)[k]
        wanted = address(expected.ob_item)[k]
        if name != wanted and c.PyUnicode_Compare(name, wanted) & 1:
            return 0
    return 1


@inline
def move_to_front(table: Word, position: Word) -> None:
    hit = table[position]
    while position:
        table[position] = table[position - 1]
        position -= 1
    table[0] = hit


def attempt(specialisation: Word, arguments: Word, options: Word) -> Word:
    """Runs the call if the specialisation suits it, and otherwise gives MISS."""
    objects = stack(specialisation.frame_size)
    held = first_held = address(objects[specialisation.slot_count])
    words = address(held[specialisation.slot_count])
    result = MISS
    step = specialisation.steps
    while step < specialisation.steps_end:
        if step.how == ARGUMENT:
            value = arguments[step.key]
        elif step.how == FIXED:
            value = step.key
        else:
            value = held[0] = fetch(step, objects[step.parent])
            if not value:
                result = 0
                break
            held += WORD
        objects[step.slot] = value
        if not passes(step, value, words):
            break
        step += Step.SIZE
    unshared = specialisation.pairs == specialisation.pairs_end
    if step == specialisation.steps_end and (unshared or check_memory(specialisation, objects) == FIT):
        result = execute(specialisation, objects, words, options)
    while held > first_held:
        held -= WORD
        c.Py_DecRef(held[0])
    return result


def execute(specialisation: Word, objects: Word, words: Word, options: Word) -> Word:
    call = stack(Call.SIZE)
    context = stack(Context.SIZE)
    outcome = stack(Outcome.SIZE)
    call.options = options
    call.owner = specialisation.python_object
    call.warning_bits = specialisation.site_bits
    call.warned = call.thread_state = call.exception = 0
    open_context(context, call, 1)
    outcome.context = context
    outcome.specialisation = specialisation
    outcome.objects = objects
    outcome.results = words + specialisation.result_offset
    if FREE_THREADED:
        atomic_add(host.launches[0], 1)
    else:
        host.launches[0] += 1
    mode = float_mode()
    if mode:
        set_float_mode(0)
    status = specialisation.entry(context, words, outcome.results)
    if call.thread_state:
        c.PyEval_RestoreThread(call.thread_state)
    outcome.unpacker = call_with_address(specialisation.finish, 0, outcome) if specialisation.finish else 0
    if specialisation.finish and not outcome.unpacker:
        keep_exception(call)
    result = fail(context) if status or call.exception else box(specialisation.result, outcome)
    if mode:
        set_float_mode(mode)
    if outcome.unpacker:
        c.Py_DecRef(outcome.unpacker)
    close_context(context)
    return result


@unhurried
def fail(context: Word) -> Word:
    parts = address(context.call.exception)
    if parts[0]:
        c.PyErr_Restore(parts[0], parts[1], parts[2])
        return 0
    error = ask_python(host.describe_failure, context)
    if error:
        c.PyErr_SetObject(error.ob_type, error)
        c.Py_DecRef(error)
    return 0


@unhurried
def unbox_all(specialisation: Word, objects: Word, words: Word) -> Word:
    step: Word
    for step in range(specialisation.steps, specialisation.steps_end, Step.SIZE):
        if not passes(step, objects[step.slot], words):
            return MISFIT
    return check_memory(specialisation, objects)


@unhurried
def suits(record: Word, objects: Word) -> Word:
    """A METH_O method of a specialisation's record: the verdict on a tuple of an object for each slot."""
    words = stack(record.data.frame_size)
    return c.PyLong_FromLongLong(unbox_all(record.data, address(objects.ob_item), words))


@unhurried
def run(record: Word, objects: Word) -> Word:
    """Likewise, but runs the call, even if it is doubtful. Gives the object for "missing" on a misfit."""
    words = stack(record.data.frame_size)
    if not unbox_all(record.data, address(objects.ob_item), words):
        c.Py_IncRef(host.missing)
        return host.missing
    settings = current_settings()
    if not settings:
        return 0
    result = execute(record.data, address(objects.ob_item), words, address(settings.ob_item.ob_sval))
    c.Py_DecRef(settings)
    return result
