"""The layouts of CPython's and NumPy's objects, and the objects that native code needs to know."""

import sys
from types import ModuleType

from surefold.runtime.native.language import Record, Word, field, static
from surefold.support.abi import WORD

FREE_THREADED = int("t" in getattr(sys, "abiflags", ""))
HEADER = object.__basicsize__
C_CONTIGUOUS, F_CONTIGUOUS, OWNS_DATA, WRITABLE = 0x1, 0x2, 0x4, 0x400
LAST_NUMERIC_TYPE = 15  # NPY_CDOUBLE.


class Object(Record):
    ob_type: Word = field(at=HEADER - WORD)
    payload: Word  # A float's or a NumPy scalar's value, a cell's contents, or a tuple's length.
    imaginary: Word
    ob_item: Word = field(at=tuple.__basicsize__)
    ob_sval: Word = field(at=bytes.__basicsize__ - 1)
    table: Word = field(at=ModuleType.__basicsize__)  # A dispatcher's only slot.


class Function(Record, start=HEADER):
    func_globals: Word
    func_builtins: Word
    func_name: Word
    func_qualname: Word
    func_code: Word
    func_defaults: Word
    func_kwdefaults: Word
    func_closure: Word


class Array(Record, start=HEADER):
    data: Word
    nd: Word = field(size=4)
    dimensions: Word = field(aligned=WORD)
    strides: Word
    base: Word
    descr: Word
    flags: Word = field(size=4)
    weakreflist: Word = field(aligned=WORD)
    buffer_info: Word
    mem_handler: Word


class Dtype(Record, start=HEADER):
    typeobj: Word
    kind: Word = field(size=1)
    type_code: Word = field(size=1)
    byteorder: Word = field(size=1)
    type_num: Word = field(size=4, aligned=4)
    descr_flags: Word
    elsize: Word


class Host(Record):
    """Filled in when the runtime is loaded."""

    true: Word
    missing: Word
    attribute_error: Word
    ndarray: Word
    byte_dtype: Word
    new_array: Word  # PyArray_NewFromDescr.
    handler: Word  # The capsule through which NumPy frees our blocks.
    current_settings: Word
    describe_failure: Word  # (specialisation, the start of a context) -> the exception to raise.
    report: Word  # Likewise, but prints or warns.
    main_thread: Word
    cores: Word
    busy_threads: Word  # The address of the count.
    current_core: Word  # sched_getcpu, and the two pthread_*affinity_np; zero where there are none.
    get_affinity: Word
    set_affinity: Word
    advise: Word  # `madvise`.
    huge_pages: Word  # The advice for it, or zero.
    cache_limit: Word
    launches: Word  # Likewise.


host = static("surefold_host", Host.SIZE)
