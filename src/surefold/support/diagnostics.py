"""Shows a place in the user's source."""

import itertools
import linecache
import re
import string
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType
from typing import Any

import numpy as np

from surefold.support.abi import Span
from surefold.support.heap_layout import IS_FLOAT, IS_NUMPYS, NOT_BOOL

# The library starts a message with this where Python might give an answer, so that no handler catches it.
OWN_LIMIT = "in a kernel, "
NO_TEXT = -1  # The column of a span whose function has no source.
# In a message, these start the arguments of an exception that was given more than one string.
NUMBER_ARGUMENT, TEXT_ARGUMENT = "\x1e", "\x1f"

LETTER_WORDS, WORD_LETTERS, LETTER_BITS = 6, 3, 21  # How an exception carries the start of a string.
MIXED_FIELD = "mixed_"  # Starts the name of a field whose second value has the bits of its class.
_FORMATTER = string.Formatter()
_CONTEXT_LINES = 6  # A listing leaves out longer runs of lines that have no note.

received_texts: dict[str, list[str]] = {}  # By file, latest first: source that came from another process.


def command_text() -> str:
    """The program of `python -c`, or nothing."""
    if sys.argv[:1] != ["-c"] or len(sys.orig_argv) <= len(sys.argv):
        return ""
    word = sys.orig_argv[-len(sys.argv)]
    return word.partition("c")[2] if word.startswith("-") else word


def named(module: str, name: str) -> object:
    """What a module that is loaded calls by that dotted name, or None. An empty name is the module."""
    found: object = sys.modules.get(module)
    for part in filter(None, name.split(".")):
        found = getattr(found, part, None)
    return found


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code, or code nested in it, may read."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def source_line(span: Span) -> str:
    """The text of the span's line, or nothing if it cannot be found."""
    if span.column == NO_TEXT:
        return ""
    if span.file == "<string>" or span.file in received_texts:
        text = received_texts[span.file][0] if span.file in received_texts else command_text()
        return "".join(text.split("\n")[span.line - 1 : span.line]).rstrip()
    return linecache.getline(span.file, span.line).rstrip()


def file_name(file: str) -> str:
    """A notebook's cell is named as IPython's own tracebacks name it."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    name_of = getattr(getattr(shell, "compile", None), "format_code_name", None)
    return " ".join(name_of and name_of(file) or (file,))


def place(span: Span) -> str:
    return f"{file_name(span.file)}:{span.line}, in {span.function}"


def listing(spans: Iterable[Span], first_file: str) -> Iterator[tuple[Span | None, str]]:
    """Numbered source for these places and those between near ones. A heading has no span."""
    places = sorted({span[:2]: span for span in spans}.values(), key=lambda s: (s.file != first_file, s[:2]))
    width = len(str(max((span.line for span in places), default=0)))
    last: Span | None = None
    for span in places:
        near = last and last.file == span.file and span.line - last.line <= _CONTEXT_LINES
        if not near:
            yield None, "..." if last and last.file == span.file else f"--> {file_name(span.file)}"
        for line in range(last.line + 1 if last and near else span.line, span.line + 1):
            shown = span._replace(line=line)
            yield shown, f"{line:>{width}} | {source_line(shown)}".rstrip()
        last = span


def preformatted(markup: str) -> str:
    """Notebooks give a plain <pre> the font of their prose, and break its words."""
    return f'<pre style="font-family:monospace;white-space:pre-wrap;word-break:normal">{markup}</pre>'


def excerpt(span: Span | None) -> str:
    """The place, its line with carets under the span, and the calls that led there."""
    if span is None:
        return ""
    lines = [f"  --> {place(span)}"]
    if text := source_line(span):
        number = str(span.line)
        # Columns count UTF-8 bytes; an end at or before the start means the rest of the line.
        encoded = text.encode()
        end = span.end_column if span.end_column > span.column else len(encoded)
        before, through = (
            len(encoded[:column].decode(errors="ignore").expandtabs()) for column in (span.column, end)
        )
        carets = " " * before + "^" * max(through - before, 1)
        lines += [f"  {number} | {text.expandtabs()}", f"  {' ' * len(number)} | {carets}"]
    while span := span.caller:
        text = source_line(span).strip()
        lines.append(f"  called from {place(span)}" + (f": {text}" if text else ""))
    return "\n".join(lines)


def formatted(template: str, values: Sequence[Any]) -> str:
    """As `str.format`, but a field may be named for its number's dtype. A complex one takes two values."""
    pieces, rest = [], iter(values)
    for literal, field, spec, conversion in _FORMATTER.parse(template):
        pieces.append(literal)
        if field is not None:
            value = values[int(field)] if field.isdigit() else _number(field, rest)
            pieces.append(format(_FORMATTER.convert_field(value, conversion), spec or ""))
    return "".join(pieces)


class _NumpyInteger(int):
    """Unlike NumPy's own, it may be a temporary that does not fit its dtype."""

    dtype: str

    def __str__(self) -> str:
        return str(int(self))

    def __repr__(self) -> str:
        return f"np.{self.dtype}({self})"


def _as_it_was(dtype: str, value: Any, was: int) -> Any:
    """A number that has been promoted to that dtype, in the class that these bits describe."""
    if not was & NOT_BOOL:
        return np.bool_(value) if was & IS_NUMPYS else bool(value)
    if not was & IS_FLOAT:
        dtype, value = dtype if "int" in dtype else "int64", int(value)
    number = _number(dtype, iter([value]))
    return number if was & IS_NUMPYS else type(value)(str(number))


def _number(dtype: str, values: Iterator[Any]) -> Any:
    if dtype.startswith(MIXED_FIELD):
        return _as_it_was(dtype.removeprefix(MIXED_FIELD), next(values), next(values))
    if dtype == "letters":
        length, *words = itertools.islice(values, 1 + LETTER_WORDS)
        points = [word >> LETTER_BITS * k & 2**LETTER_BITS - 1 for word in words for k in range(WORD_LETTERS)]
        return "".join(map(chr, points[:length])) + "..." * (length > len(points))
    value: Any = complex(next(values), next(values)) if dtype.startswith("complex") else next(values)
    if dtype == "letter":
        return chr(value)
    if "int" in dtype:
        value = _NumpyInteger(value)
        value.dtype = dtype
        return value
    return value if dtype in ("", "complex") else np.dtype(dtype).type(value)


def filled(template: str, values: Sequence[Any]) -> str:
    """A site's message, with the values that reached it."""
    text = formatted(template, values).replace("is outside 0..-1", "is outside an empty range")
    return ", ".join(filter(None, re.split(f"[{NUMBER_ARGUMENT}{TEXT_ARGUMENT}]", text)))


def _values_in(field: str) -> int:
    return 1 + field.startswith(("complex", MIXED_FIELD)) + LETTER_WORDS * (field == "letters")


def arguments_of(template: str, values: Sequence[Any]) -> list[Any]:
    """What the user's `raise` gave its exception."""
    if not template.startswith((NUMBER_ARGUMENT, TEXT_ARGUMENT)):
        return [formatted(template, values)] if template else []
    found, rest = [], list(values)
    for mark, piece in re.findall(f"(.)([^{NUMBER_ARGUMENT}{TEXT_ARGUMENT}]*)", template):
        fields = [field for _, field, *_ in _FORMATTER.parse(piece) if field is not None]
        if mark == TEXT_ARGUMENT:
            found.append(formatted(piece, rest))
        else:
            found.append(_as_it_was("", rest[0], rest[1] & ~IS_NUMPYS) if MIXED_FIELD in piece else rest[0])
        del rest[: sum(map(_values_in, fields))]
    return found


def iteration(loop: str, index: int) -> str:
    """`loop` is the variable that holds the index, "element", or a template."""
    return (
        loop.format(index) if "{" in loop else f"{loop} {index}" if loop == "element" else f"{loop} = {index}"
    )


def describe(problem: str, span: Span | None, cure: str = "") -> str:
    """A whole message: what is wrong, where, and what to do about it."""
    return "\n".join(filter(None, (problem, excerpt(span), cure and f"  help: {cure}")))
