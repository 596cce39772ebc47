"""Tests whether a specialisation suits a call, and unboxes its values. `guard_tables` writes the data."""

from surefold.runtime.native.language import Record, Word, address, c, inline, int32, stack, widen
from surefold.runtime.native.objects import (
    C_CONTIGUOUS,
    F_CONTIGUOUS,
    FREE_THREADED,
    LAST_NUMERIC_TYPE,
    WRITABLE,
    host,
)
from surefold.support.abi import MAX_EXTENT, SIZED_AXES, SMALL_EXTENT, WORD

ARGUMENT, FIXED, GLOBAL, CELL, DEFAULT, KEYWORD_DEFAULT, ITEM, ENTRY, ATTRIBUTE, GENERATOR, MEMBER_TYPE = (
    range(11)
)
ARRAY, IDENTICAL, TYPE, EQUAL, CODE, LENGTH, ENTRIES = range(7)
BOOL, INT, UINT, BITS, FLOAT32, COMPLEX64, COMPLEX128 = range(7, 14)
LAYOUTS = ("C", "F", "rows", "strided")
C_ORDER, F_ORDER, ROWS, STRIDED = range(4)
SAME_VIEW, OTHER_VIEW, APART, OVERLAPPING, WRITTEN, SAME_OBJECT, OTHER_OBJECT = range(7)
MISFIT, FIT, DOUBTFUL = range(3)  # Doubtful: the types fit, but Python must look at the memory.
BIG_ENDIAN, STRUCTURED = ord(">"), ord("V")


class Specialisation(Record):
    positional_count: Word
    keyword_names: Word  # A tuple, or zero.
    steps: Word
    steps_end: Word
    pairs: Word
    pairs_end: Word
    slot_count: Word
    frame_size: Word  # For two words per slot, the input words and the result words.
    result_offset: Word  # From the input words.
    entry: Word
    result: Word  # A `Box`.
    site_bits: Word
    python_object: Word
    finish: Word  # If it takes or gives containers, what Python does while the heap still stands.


class Step(Record):
    """Finds the object for one slot, and tests it."""

    how: Word
    key: Word
    parent: Word
    slot: Word
    test: Word
    expected_type: Word
    expected: Word  # An object, code, dtype or length; for BITS, the number of bits that are padding.
    word: Word
    mask: Word  # Of a number, the bits that are pinned. Of an array, the axes that were compared with one.
    masked: Word  # What those were.
    size_mask: Word  # Four bits for each axis whose small length the code relies on.
    masked_sizes: Word
    most: Word  # The greatest size of an array. Unless it is zero, the greatest magnitude of an integer.
    rank: Word
    layout: Word
    signed: Word


class Pair(Record):
    """What the code assumes about two objects' identity, two arrays' memory, or one that it writes."""

    relation: Word
    first: Word
    second: Word


def fetch(step: Word, parent: Word) -> Word:
    """A new reference to what the step finds in `parent`, or zero if looking raised."""
    how = step.how
    found = 0
    if how == GLOBAL:
        found = look_up(parent.func_globals, step.key)
        if not found:
            found = look_up(parent.func_builtins, step.key)
    elif how == CELL:
        cell = address(parent.func_closure.ob_item)[step.key]
        found = c.PyCell_Get(cell) if FREE_THREADED else hold(cell.payload)
    elif how == ITEM:
        found = hold(address(parent.ob_item)[step.key])
    elif how == DEFAULT:
        defaults = parent.func_defaults
        if defaults and defaults.payload + step.key >= 0:
            found = hold(address(defaults.ob_item)[defaults.payload + step.key])
    elif how == KEYWORD_DEFAULT:
        if parent.func_kwdefaults:
            found = look_up(parent.func_kwdefaults, step.key)
    elif how == MEMBER_TYPE:
        member = c._PyType_Lookup(parent.ob_type, step.key)
        if member:
            found = hold(member.ob_type)
    elif how == ENTRY:
        found = look_up(parent, step.key)
    elif how == GENERATOR:  # The key is a function of the parent.
        arguments = stack(WORD)
        arguments[0] = parent
        return c.PyObject_Vectorcall(step.key, arguments, 1, 0)
    else:
        found = c.PyObject_GetAttr(parent, step.key)
        if found or not int32(c.PyErr_ExceptionMatches(host.attribute_error)):
            return found
        c.PyErr_Clear()
    return found if found else hold(host.missing)


@inline
def hold(thing: Word) -> Word:
    c.Py_IncRef(thing)  # It allows zero.
    return thing


@inline
def look_up(dictionary: Word, key: Word) -> Word:
    """A new reference, or zero. With no GIL, another thread could free what was only borrowed."""
    if not FREE_THREADED:
        return hold(c.PyDict_GetItemWithError(dictionary, key))
    found = stack(WORD)
    c.PyDict_GetItemRef(dictionary, key, found)
    return found[0]


@inline
def passes(step: Word, value: Word, words: Word) -> Word:
    test = step.test
    if test == IDENTICAL:
        return value == step.expected
    if value.ob_type != step.expected_type:
        return 0
    if test == ARRAY:
        return unbox_array(step, value, address(words[step.word]))
    if test == CODE:
        return value.func_code == step.expected
    if test >= BOOL:
        return unbox_number(step, value, address(words[step.word]))
    if test == LENGTH:
        return value.payload == step.expected
    if test == ENTRIES:
        return c.PyDict_Size(value) == step.expected
    if test == EQUAL:
        return are_equal(value, step.expected)
    return 1


def are_equal(first: Word, second: Word) -> Word:
    equal = int32(c.PyObject_RichCompareBool(first, second, 2))
    if equal < 0:
        c.PyErr_Clear()
    return equal > 0


def unbox_number(step: Word, value: Word, words: Word) -> Word:
    test = step.test
    overflow = stack(WORD)
    if test == BOOL:
        word = value == host.true
    elif test <= UINT:
        word = c.PyLong_AsLongLongAndOverflow(value, overflow)
        if int32(overflow[0]) != test - INT:
            return 0
        if test == UINT:
            word = c.PyLong_AsUnsignedLongLong(value)
            if c.PyErr_Occurred():
                c.PyErr_Clear()
                return 0
    elif test == BITS:
        word = (value.payload << step.expected) >> step.expected
        if not step.signed and step.expected:
            word &= (1 << (64 - step.expected)) - 1
    elif test == COMPLEX128:
        word = value.payload
        words[1] = value.imaginary
    else:
        word = widen(value.payload)
        if test == COMPLEX64:
            words[1] = widen(value.payload >> 32)
    words[0] = word
    if step.most and (word > step.most or word < -step.most * step.signed):
        return 0
    return word & step.mask == step.masked


@inline
def same_dtype(found: Word, expected: Word) -> Word:
    if found != expected and expected.kind == STRUCTURED:
        return found.typeobj == expected.typeobj and are_equal(found, expected)
    return found == expected or (
        found.kind == expected.kind
        and found.elsize == expected.elsize
        and found.byteorder != BIG_ENDIAN
        and 0 <= found.type_num <= LAST_NUMERIC_TYPE
    )


@inline
def layout_of(array: Word) -> Word:
    if array.flags & C_CONTIGUOUS:
        return C_ORDER
    if array.flags & F_CONTIGUOUS:
        return F_ORDER
    return ROWS if array.strides[array.nd - 1] == array.descr.elsize else STRIDED


@inline
def unbox_array(step: Word, array: Word, words: Word) -> Word:
    rank = step.rank
    if array.nd != rank or not same_dtype(array.descr, step.expected) or layout_of(array) != step.layout:
        return 0
    words[0] = array.data
    ones = 0
    sizes = 0
    size = 1
    for axis in range(rank):
        extent = words[1 + axis] = array.dimensions[axis]
        stride = array.strides[axis]
        words[1 + rank + axis] = stride if abs(stride) <= MAX_EXTENT else 0  # Such an axis has one element.
        ones |= (extent == 1) << axis
        sizes |= min(extent, SMALL_EXTENT + 1) << 4 * min(axis, SIZED_AXES)
        size *= max(extent, 1)
    return (
        ones & step.mask == step.masked and sizes & step.size_mask == step.masked_sizes and size <= step.most
    )


def find_bounds(array: Word, bounds: Word) -> Word:
    """Stores the array's first byte and the one after its last. Zero if it has none."""
    low = array.data
    high = low + array.descr.elsize
    for axis in range(array.nd):
        if not array.dimensions[axis]:
            return 0
        reach = (array.dimensions[axis] - 1) * array.strides[axis]
        low += min(reach, 0)
        high += max(reach, 0)
    bounds[0] = low
    bounds[1] = high
    return 1


@inline
def may_overlap(first: Word, second: Word) -> Word:
    a = stack(2 * WORD)
    b = stack(2 * WORD)
    return find_bounds(first, a) and find_bounds(second, b) and a[0] < b[1] and b[0] < a[1]


@inline
def is_same_view(first: Word, second: Word) -> Word:
    """For arrays of one dtype and rank."""
    for axis in range(first.nd):
        if first.dimensions[axis] != second.dimensions[axis] or first.strides[axis] != second.strides[axis]:
            return 0
    return first.data == second.data and not (first.flags ^ second.flags) & WRITABLE


@inline
def may_overlap_itself(array: Word) -> Word:
    if array.flags & (C_CONTIGUOUS | F_CONTIGUOUS):
        return 0
    for axis in range(array.nd):
        stride = abs(array.strides[axis])
        span = array.descr.elsize
        for other in range(array.nd):
            if other != axis and abs(array.strides[other]) <= stride:
                span += abs(array.strides[other]) * (array.dimensions[other] - 1)
        if array.dimensions[axis] > 1 and stride < span:
            return 1
    return 0


def check_memory(specialisation: Word, objects: Word) -> Word:
    verdict = FIT
    pair: Word
    for pair in range(specialisation.pairs, specialisation.pairs_end, Pair.SIZE):
        first = objects[pair.first]
        second = objects[pair.second]
        if pair.relation <= OTHER_VIEW:
            if is_same_view(first, second) != (pair.relation == SAME_VIEW):
                return MISFIT
        elif pair.relation == WRITTEN:
            if not first.flags & WRITABLE or may_overlap_itself(first):
                verdict = DOUBTFUL
        elif pair.relation >= SAME_OBJECT:
            if (first == second) != (pair.relation == SAME_OBJECT):
                return MISFIT
        elif pair.relation == OVERLAPPING or may_overlap(first, second):
            verdict = DOUBTFUL
    return verdict
