"""Debug information that says which line of Python each instruction came from.

The emitter leaves a comment wherever the line changes, and these become LLVM's `!dbg` notes at the end.
"""

import os
import re

from surefold.support.abi import Span

_MARK = "; line "


def mark(span: Span) -> str:
    return f"{_MARK}{span.line} \\" + os.fsencode(span.file).hex("\\")


def with_line_tables(text: str) -> str:
    first, notes = len(re.findall(r"^!\d", text, re.MULTILINE)), dict[str, int]()

    def note(contents: str) -> str:
        return f"!{notes.setdefault(contents, first + len(notes))}"

    def file_note(name: str) -> str:
        return note(f'!DIFile(filename: "{name}", directory: "")')

    unit = note(
        f"distinct !DICompileUnit(language: DW_LANG_Python, file: {file_note('kernel')},"
        " emissionKind: LineTablesOnly)"
    )

    def located(function: re.Match[str]) -> str:
        header, body = function.groups()
        if _MARK not in body:
            return function[0]
        scope = note(
            f'distinct !DISubprogram(name: "{function.start()}", unit: {unit}, spFlags: DISPFlagDefinition,'
            f" type: !DISubroutineType(types: !{{}}), file: {file_note('kernel')})"
        )
        place, lines = note(f"!DILocation(line: 0, scope: {scope})"), []
        for line in body.splitlines():
            if line.startswith(_MARK):
                number, file = line.removeprefix(_MARK).split()
                within = note(
                    f"!DILexicalBlockFile(scope: {scope}, file: {file_note(file)}, discriminator: 0)"
                )
                place = note(f"!DILocation(line: {number}, scope: {within})")
            else:
                lines.append(line if line.endswith(":") else f"{line}, !dbg {place}")
        return "\n".join([f"{header} !dbg {scope} {{", *lines, "}"])

    text = re.sub(r"^(define [^\n]*) \{\n(.*?)^\}$", located, text, flags=re.MULTILINE | re.DOTALL)
    flags = note('!{i32 2, !"Debug Info Version", i32 3}'), note('!{i32 2, !"Dwarf Version", i32 4}')
    named = f"!llvm.dbg.cu = !{{{unit}}}", f"!llvm.module.flags = !{{{', '.join(flags)}}}"
    return "\n".join([text, *named, *(f"!{number} = {contents}" for contents, number in notes.items()), ""])
