"""Reads the functions and source lines of an object file, as offsets into its code."""

import io
import os
import platform
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from surefold.errors import DeviceError
from surefold.runtime import jit


class Symbol(NamedTuple):
    offset: int
    size: int
    name: str


def require_linux() -> None:
    if sys.platform != "linux" or platform.machine() not in ("aarch64", "x86_64"):
        raise DeviceError("profiling compiled code needs Linux, on x86-64 or Arm64")
    if jit.host_target().linker != "jitlink":
        raise DeviceError("profiling compiled code needs the usual linker: unset SUREFOLD_LINKER")


class ObjectFile:
    """One whose functions all lie in the section `.text`."""

    def __init__(self, code: bytes) -> None:
        elf: Any = ELFFile(io.BytesIO(code))
        self.elf = elf
        self.symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
        self.size: int = elf.get_section_by_name(".text")["sh_size"]
        self.functions = sorted(Symbol(s["st_value"], s["st_size"], s.name) for s in self._of_type("FUNC"))

    @property
    def source_name(self) -> str:
        """A function's name, which LLVM calls the module's `source_filename`."""
        return str(next(self._of_type("FILE")).name)

    def offset_of(self, function: str) -> int:
        return next(symbol.offset for symbol in self.functions if symbol.name == function)

    def lines(self) -> Iterator[tuple[int, str, int]]:
        """Each offset at which the code of a file's line starts."""
        if not self.elf.get_section_by_name(".debug_info"):  # It computes nothing.
            return
        dwarf = self.elf.get_dwarf_info()
        table = dwarf.line_program_for_CU(next(dwarf.iter_CUs()))
        folders = [b"", *table["include_directory"]]
        files = [os.fsdecode(os.path.join(folders[f.dir_index], f.name)) for f in table["file_entry"]]
        for entry in table.get_entries():
            if entry.state and entry.state.line and not entry.state.end_sequence:
                yield entry.state.address, files[entry.state.file - 1], entry.state.line

    def _of_type(self, kind: str) -> Iterator[Any]:
        return (symbol for symbol in self.symbols if symbol["st_info"]["type"] == f"STT_{kind}")
