"""Makes the returned Python object from the result words."""

from surefold.runtime.native.allocator import holds
from surefold.runtime.native.guards import ARRAY, Step, find_bounds
from surefold.runtime.native.language import (
    Record,
    Word,
    address,
    c,
    double,
    inline,
    narrow,
    stack,
    unhurried,
)
from surefold.runtime.native.objects import OWNS_DATA, WRITABLE, host
from surefold.support.abi import WORD

NEW_ARRAY, INTEGER, FLOAT, COMPLEX, SCALAR, SINGLE, EITHER, INPUT, CONSTANT, TUPLE, CHOICE = range(11)
FROM_HEAP = CHOICE + 1


class Box(Record):
    form: Word
    first_word: Word
    length: Word  # An array's rank, a tuple's items, a scalar's words, or an input's slot.
    items: Word  # Consecutive boxes; for EITHER, the object for false; for an array, whether it is flagged.
    thing: Word  # A dtype, a scalar's class, a constant, the object for true, or what names a tuple.
    allocate: Word  # A scalar's `tp_alloc`.


class Outcome(Record):
    """What boxing looks at."""

    context: Word
    specialisation: Word
    objects: Word
    results: Word
    unpacker: Word  # What reads the heap, if the call takes or gives containers.


def box(node: Word, outcome: Word) -> Word:
    """A new reference, or zero with an exception set."""
    form = node.form
    words = address(outcome.results[node.first_word])
    if form == NEW_ARRAY:
        return box_array(node, words, outcome)
    if form == INTEGER:
        if words[1] == words[0] >> 63:
            return c.PyLong_FromLongLong(words[0])
        return c._PyLong_FromByteArray(words, 2 * WORD, 1, 1)
    if form == FLOAT:
        return c.PyFloat_FromDouble(double(words[0]))
    if form == COMPLEX:
        return c.PyComplex_FromDoubles(double(words[0]), double(words[1]))
    if form <= SINGLE:
        return box_numpy_scalar(node, words)
    if form == TUPLE:
        return box_tuple(node, outcome)
    if form == CHOICE:
        return box(node.items + words[0] * Box.SIZE, outcome)
    if form == FROM_HEAP:
        return call_with_address(node.thing, outcome.unpacker, words)
    if form == INPUT:
        made = outcome.objects[node.length]
    else:
        made = node.items if form == EITHER and not words[0] else node.thing
    c.Py_IncRef(made)
    return made


@unhurried
def call_with_address(function: Word, first: Word, pointer: Word) -> Word:
    """`function(first, pointer)`, or `function(pointer)` if `first` is zero."""
    arguments = stack(2 * WORD)
    arguments[0] = first
    arguments[1] = c.PyLong_FromLongLong(pointer)
    if not arguments[1]:
        return 0
    answer = c.PyObject_Vectorcall(function, address(arguments[not first]), 2 if first else 1, 0)
    c.Py_DecRef(arguments[1])
    return answer


@inline
def box_numpy_scalar(node: Word, words: Word) -> Word:
    made = node.allocate(node.thing, 0)
    if made and node.form == SINGLE:
        made.payload = narrow(words[0]) | (narrow(words[1]) << 32 if node.length == 2 else 0)
    elif made:
        made.payload = words[0]
        if node.length == 2:
            made.imaginary = words[1]
    return made


@inline
def box_tuple(node: Word, outcome: Word) -> Word:
    made = c.PyTuple_New(node.length)
    if not made:
        return 0
    for k in range(node.length):
        item = box(node.items + k * Box.SIZE, outcome)
        if not item:
            c.Py_DecRef(made)
            return 0
        address(made.ob_item)[k] = item
    if not node.thing:
        return made
    named = c.PyObject_CallOneArg(node.thing, made)
    c.Py_DecRef(made)
    return named


def make_array(dtype: Word, rank: Word, extents: Word, strides: Word, data: Word) -> Word:
    c.Py_IncRef(dtype)
    return host.new_array(host.ndarray, dtype, rank, extents, strides, data, WRITABLE if data else 0, 0)


def hand_over(block: Word, array: Word) -> None:
    """Makes the array the block's owner, which frees it through our allocator."""
    array.flags |= OWNS_DATA
    c.Py_IncRef(host.handler)
    array.mem_handler = host.handler
    c.Py_IncRef(array)
    block.holder = array


@unhurried
def holder_of(block: Word) -> Word:
    """A new reference to the array that owns the block."""
    if block.holder:
        c.Py_IncRef(block.holder)
        return block.holder
    made = make_array(host.byte_dtype, 1, address(block.capacity), 0, block)
    if made:
        hand_over(block, made)
    return made


@inline
def find_block(block: Word, data: Word) -> Word:
    while block and not holds(block, data):
        block = block.older
    return block


@inline
def box_array(node: Word, words: Word, outcome: Word) -> Word:
    data = words[0]
    extents = words + WORD
    block = find_block(outcome.context.blocks, data)
    block = block if block else find_block(outcome.context.retained, data)
    array = make_array(node.thing, node.length, extents, extents + node.length * WORD, data)
    if not array or not data:
        return array
    if node.items and words[1 + 2 * node.length]:
        array.flags &= -1 ^ WRITABLE
    if not block:
        lean_on_input(array, outcome)
    elif data == block and not block.holder:
        hand_over(block, array)
    else:
        array.base = holder_of(block)
        if not array.base:
            c.Py_DecRef(array)
            return 0
    return array


@unhurried
def lean_on_input(array: Word, outcome: Word) -> None:
    """Keeps the input that the array shows alive, and is read-only if that is. An empty array needs none."""
    bounds = stack(2 * WORD)
    specialisation = outcome.specialisation
    step: Word
    for step in range(specialisation.steps, specialisation.steps_end, Step.SIZE):
        source = outcome.objects[step.slot]
        if step.test == ARRAY and find_bounds(source, bounds) and bounds[0] <= array.data < bounds[1]:
            array.base = source
            if not source.flags & WRITABLE:
                array.flags &= -1 ^ WRITABLE
    c.Py_IncRef(array.base)
