"""Gives loaded code a file with its symbols and unwind tables, which is where perf and py-spy look for them.

Code is linked into anonymous memory. Its pages are copied into a shared library, which is mapped over them.
"""

import ctypes
import mmap
import os
import re
import struct
import tempfile

from surefold.runtime.profiling.objects import ObjectFile, Symbol, require_linux
from surefold.support.abi import ENTRY

_ROOM = "surefold_unwind_tables"  # An empty function. Unwinders read the tables from the memory before it.
_PAGE = mmap.PAGESIZE  # The file has a page of headers and then the code, so this is also the code's address.
_MAP_FIXED = 0x10
_HEADER, _SEGMENT, _SECTION, _SYMBOL = map(
    struct.Struct, ("<16sHHIQQQIHHHHHH", "<IIQQQQQQ", "<IIQQQQIIQQ", "<IBBHQQ")
)
_LOAD, _EH_FRAME = 1, 0x6474E550
_PROGBITS, _SYMTAB, _STRTAB = 1, 2, 3
_GLOBAL_FUNCTION = 0x12


def prepared(text: str, name: str) -> str:
    """LLVM text whose object can be given to `publish`."""
    require_linux()
    traits = 'uwtable "frame-pointer"="all" section ".text"'
    text, count = re.subn(r"^(define .*) \{$", rf"\1 {traits} {{", text, flags=re.MULTILINE)
    room = f"[{8 * (16 * count + len(text) // 256)} x i8] zeroinitializer"
    escaped = "\\" + name.encode().hex("\\")
    holder = f"define void @{_ROOM}() {traits} prefix {room} {{ ret void }}"
    return f'source_filename = "{escaped}"\n{text}\n{holder}\n'


def publish(code: bytes, function: str, address: int) -> None:
    """For an object that was loaded with `function` at `address`, and has not run."""
    found = ObjectFile(code)
    base = address - found.offset_of(function)
    first = base - base % _PAGE
    length = -((first - base - found.size) // _PAGE) * _PAGE
    image = bytearray(_PAGE) + ctypes.string_at(first, length)
    text = _PAGE + base - first

    index, frames = _unwind_tables(found, text, end=text + found.offset_of(_ROOM))
    for start, contents in (index, frames):
        image[start : start + len(contents)] = contents
    names = {ENTRY: found.source_name}
    symbols = [
        Symbol(text + offset, size, names.get(name) or f"{found.source_name}.{name}")
        for offset, size, name in found.functions
        if name != _ROOM
    ]
    _finish_library(image, code, symbols, index, frames)

    descriptor, path = tempfile.mkstemp(".so", f"surefold-{os.getpid()}-")
    with open(descriptor, "wb") as file:
        file.write(image)
        file.flush()
        word, number = ctypes.c_size_t, ctypes.c_int
        mapped = ctypes.CFUNCTYPE(word, word, word, number, number, number, word, use_errno=True)(
            ("mmap", ctypes.CDLL(None))
        )(first, length, mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE | _MAP_FIXED, descriptor, _PAGE)
    if mapped != first:
        raise OSError(ctypes.get_errno(), "SUREFOLD_PROFILE needs a TMPDIR from which code may run", path)


def _unwind_tables(found: ObjectFile, text: int, end: int) -> tuple[tuple[int, bytes], tuple[int, bytes]]:
    """The places and contents of `.eh_frame_hdr` and `.eh_frame`, which finish before `end`."""
    frames = bytearray(found.elf.get_section_by_name(".eh_frame").data() + bytes(4))
    relocations = list(found.elf.get_section_by_name(".rela.eh_frame").iter_relocations())
    frames_at = (end - len(frames)) & -8
    index_at = frames_at - 16 - 8 * len(relocations)
    rows = []
    for each in relocations:  # Each is a function's relative address, 8 bytes into that function's record.
        function = text + found.symbols[each["r_info_sym"]]["st_value"] + each["r_addend"]
        struct.pack_into("<i", frames, each["r_offset"], function - frames_at - each["r_offset"])
        rows.append((function - index_at, frames_at + each["r_offset"] - 8 - index_at))
    assert index_at >= text + max(f.offset + f.size for f in found.functions if f.name != _ROOM)
    # The version, and the usual encodings of the three fields that follow.
    index = struct.pack("<4BiI", 1, 0x1B, 0x03, 0x3B, frames_at - index_at - 4, len(rows))
    return (index_at, index + b"".join(struct.pack("<ii", *row) for row in sorted(rows))), (
        frames_at,
        bytes(frames),
    )


def _finish_library(
    image: bytearray, code: bytes, symbols: list[Symbol], index: tuple[int, bytes], frames: tuple[int, bytes]
) -> None:
    """Adds a symbol table and ELF's headers to the pages of code."""
    length, strings = len(image) - _PAGE, bytearray(1)

    def string(name: str) -> int:
        start = len(strings)
        strings.extend(name.encode() + b"\0")
        return start

    def section(name: str, kind: int, flags: int, start: int, size: int) -> bytes:
        link, info, entry = (5, 1, _SYMBOL.size) if kind == _SYMTAB else (0, 0, 0)
        size += (len(name) + 1) * (kind == _STRTAB)  # It holds its own name.
        return _SECTION.pack(
            string(name), kind, flags, start * bool(flags), start, size, link, info, 1, entry
        )

    table = bytes(_SYMBOL.size) + b"".join(
        _SYMBOL.pack(string(name), _GLOBAL_FUNCTION, 0, 1, start, size) for start, size, name in symbols
    )
    sections = [
        bytes(_SECTION.size),
        section(".text", _PROGBITS, 6, _PAGE, index[0] - _PAGE),
        section(".eh_frame_hdr", _PROGBITS, 2, index[0], len(index[1])),
        section(".eh_frame", _PROGBITS, 2, frames[0], len(frames[1])),
        section(".symtab", _SYMTAB, 0, len(image), len(table)),
        section(".strtab", _STRTAB, 0, len(image) + len(table), len(strings)),
    ]
    image += table + strings + bytes(-len(strings) % 8)
    identity, _, machine, *_ = _HEADER.unpack_from(code)
    sizes = _HEADER.size, _SEGMENT.size, 2, _SECTION.size, len(sections), len(sections) - 1
    headers = (
        _HEADER.pack(identity, 3, machine, 1, 0, _HEADER.size, len(image), 0, *sizes)  # A shared library.
        + _SEGMENT.pack(_LOAD, 5, _PAGE, _PAGE, _PAGE, length, length, _PAGE)  # Readable and executable.
        + _SEGMENT.pack(_EH_FRAME, 4, index[0], index[0], index[0], len(index[1]), len(index[1]), 4)
    )
    image[: len(headers)] = headers
    image += b"".join(sections)
