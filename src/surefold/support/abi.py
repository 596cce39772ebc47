"""What the compiler hands to the runtime: plain data, which the disk cache stores as JSON."""

from typing import NamedTuple

WORD = 8
MAX_EXTENT = 2**48  # No dimension, element count or stride is larger.
SMALL_EXTENT = 8  # Code may be specialised on the exact length of an axis that is no longer.
MODEST = 2**30  # Code may assume that an integer, or the size of an array, is no greater in magnitude.
SIZED_AXES = 15  # How many axes of an array its guard can test for that, with four bits for each.
MAX_TASKS = 1024  # Per launch, so that partial results fit on the stack.
MAX_DEPTH = 100_000  # Of recursive calls.
TOO_DEEP = f"recursive calls nest more than {MAX_DEPTH:,} deep"
MAX_REPORTED = 24  # Values that one site may report.

# Byte offsets at the start of a thread's context; the runtime owns the rest.
# A failing function stores the site's number and its values (two words each), and returns non-zero.
CONTEXT_SITE = 0
CONTEXT_VALUES = 16
CONTEXT_RESERVED = CONTEXT_VALUES + 2 * WORD * MAX_REPORTED
CONTEXT_HELD = CONTEXT_RESERVED  # The bytes in its heap, which generated code only reads,
CONTEXT_OBJECTS = CONTEXT_HELD + WORD  # and the number of objects there.
# The runtime's own failures (memory, signals, stop flags) store a negative site, which nothing catches.

ENTRY = "surefold_entry"  # i64 (ptr context, ptr input words, ptr result words): zero on success.

# What generated code may call. Every parameter and result is one word.
RUNTIME_FUNCTIONS = {
    # Called about every 30 us of work. Releases the GIL; non-zero means return that at once.
    "sf_poll": ("context",),
    # 64-byte aligned memory, freed when the call or task ends unless it is returned. Zero on failure.
    "sf_allocate": ("context", "bytes", "zeroed"),
    "sf_mark": ("context",),
    # Frees what was allocated since `mark`, except blocks that hold one of the `count` kept addresses.
    "sf_release": ("context", "mark", "kept", "count"),
    # A recursion's large stack, which starts with `used` bytes of the small one. It is the same for each use
    # of `key`, and lasts as long as the context. Zero on failure.
    "sf_move_stack": ("context", "key", "bytes", "small", "used"),
    # An object on the heap, which starts with `copied` bytes of `source`. Zero on failure.
    "sf_new": ("context", "bytes", "shape", "source", "copied", "zeroed"),
    # The array that holds this address, if this context allocated it, now lives as the heap's objects do.
    "sf_retain": ("context", "address"),
    # Counts the objects of an argument among the heap's. Non-zero on failure.
    "sf_adopt": ("context", "image"),
    # Frees the objects from `first` on, and the arrays retained since `mark`, that are out of reach.
    "sf_collect": ("context", "first", "mark", "kept", "count"),
    # Rebuilds a hash table, as `runtime.native.tables` describes.
    "sf_rehash": ("old", "count", "entries", "size", "place", "slots", "whole", "mask", "new"),
    # How many threads a launch from here could use.
    "sf_workers": ("context",),
    # How many tasks, 1 to min(count, MAX_TASKS), the options ask for, given the estimated total time.
    "sf_tasks": ("context", "count", "nanoseconds"),
    # Runs `i64 task(context, environment, k)` for each k below `tasks`, on the pool or inline. If any
    # fails, returns non-zero with the lowest one's site in `context`; higher ones are abandoned.
    "sf_launch": ("context", "task", "environment", "tasks", "nanoseconds"),
    # Prints, or warns once per call, with the site in `context`. Non-zero if that raised.
    "sf_report": ("context",),
}


class Span(NamedTuple):
    """A place in the user's source. Library code takes the span of the user's call to it."""

    file: str
    line: int
    column: int
    end_column: int
    function: str
    caller: "Span | None" = None


class UnrolledSpan(Span):
    """Equal to the plain span. It stands in for the loops that an error would have named."""

    trips: tuple[tuple[str, int], ...] = ()  # Each loop's name and index, outermost first.


class Site(NamedTuple):
    """Something that generated code can raise, print or warn."""

    action: str | int  # "print" and its kin, the name of an exception or warning, or its input slot.
    message: str  # For `str.format`, with the first values.
    span: Span | None  # None when a primitive is called from Python and fails outside the user's function.
    kinds: tuple[str, ...]  # Of each value: "int" (128 bits), "bool", "float32" or "float64" (as a double).
    loops: tuple[str, ...]  # Names of the last values: enclosing loop variables, or "element".


class Result(NamedTuple):
    """How to make the returned object from the result words, starting at `word`.

    "none"; "input" (the object in slot `detail`); "tuple" (of `items`; `detail` is the slot of a named
    tuple's class, or "module:name" for one of NumPy's);
    "choice" (the item whose position is in the word);
    "scalar" (`detail` is "bool", "int", "float" or "complex" for Python's, or "numpy." and a dtype's name;
    two words: a 128-bit integer, or one or two doubles);
    "array" (`detail` is the dtype's name; the words are its address, `rank` extents and `rank` strides;
    its memory belongs to an input or to an allocation of this call; if `flagged`, one more word says
    whether it is read-only); "records" (its one item, a structured array, as a record or a record array);
    "heap" (a container, or an array that may be from one; `detail` is its position among the results in
    `Compiled.types`, and its words are as in a record).
    """

    form: str
    word: int = 0
    detail: str | int | None = None
    rank: int = 0
    flagged: bool = False
    items: "tuple[Result, ...]" = ()


class Compiled(NamedTuple):
    """One specialisation of a function."""

    code: bytes  # An object file that defines ENTRY.
    sites: tuple[Site, ...]
    result: Result
    result_words: int
    written: tuple[int, ...]  # Input slots whose arrays it may write.
    types: str = ""  # Of the containers that it takes and gives. See `frontend.heap.boundary`.
