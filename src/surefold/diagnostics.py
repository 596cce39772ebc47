"""Shows a place in the user's source."""

import linecache
import sys

from surefold.abi import Span

NO_TEXT = -1  # The column of a span whose function has no source.

received_texts: dict[str, list[str]] = {}  # By file, latest first: source that came from another process.


def command_text() -> str:
    """The program of `python -c`, or nothing."""
    if sys.argv[:1] != ["-c"] or len(sys.orig_argv) <= len(sys.argv):
        return ""
    word = sys.orig_argv[-len(sys.argv)]
    return word.partition("c")[2] if word.startswith("-") else word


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


def describe(problem: str, span: Span | None, cure: str = "") -> str:
    """A whole message: what is wrong, where, and what to do about it."""
    return "\n".join(filter(None, (problem, excerpt(span), cure and f"  help: {cure}")))
