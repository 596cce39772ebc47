"""The disk cache: for each key, a few checksummed entries. No failure here is ever an error."""

import contextlib
import functools
import hashlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from surefold.runtime import jit
from surefold.support.installation import is_replaced
from surefold.support.system import is_private

MAX_BYTES = 256 * 2**20
MAX_ENTRIES_PER_KEY = 64
_DIGEST_SIZE = 16
_OUR_NAME = re.compile(r"[0-9a-f]{32}(\.\d+\.tmp)?")


def digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=_DIGEST_SIZE).digest()


def directory() -> Path:
    if chosen := os.environ.get("SUREFOLD_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    import platformdirs

    return Path(platformdirs.user_cache_dir("surefold"))


def key_for(description: str) -> str:
    """The key of something compiled by this very compiler, for this interpreter and processor."""
    return digest(_environment() + ascii(description).encode()).hex()


def entries(key: str) -> Iterator[bytes]:
    """The undamaged entries that only this user can have written, newest first."""
    with contextlib.suppress(OSError):
        folder = directory() / key
        if all(is_private(each, each.stat()) for each in (folder.parent, folder)):
            for _, _, path in _files(folder):
                if (content := _read(path)) is not None:
                    yield content


def store(key: str, content: bytes) -> None:
    with contextlib.suppress(OSError):
        folder = directory() / key
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        if not is_private(folder.parent, folder.parent.stat()):
            return
        folder.mkdir(0o700, exist_ok=True)
        name = _name(key, content)
        partial = folder / f"{name}.{os.getpid()}.tmp"
        try:
            with open(partial, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(content)
            partial.replace(folder / name)
        finally:
            partial.unlink(missing_ok=True)
        for _, _, path in _files(folder)[MAX_ENTRIES_PER_KEY:]:
            path.unlink()
        if name.startswith("00"):  # One store in 256, whichever process makes it.
            trim()


def trim() -> None:
    """Removes the entries that were read or written longest ago, down to MAX_BYTES."""
    folders = [path for path in directory().iterdir() if _OUR_NAME.fullmatch(path.name)]
    total = 0
    for _, size, path in sorted((found for folder in folders for found in _files(folder)), reverse=True):
        total += size
        if total > MAX_BYTES:
            with contextlib.suppress(OSError):
                path.unlink()
                path.parent.rmdir()


def _name(key: str, content: bytes) -> str:
    """An entry's name is its checksum."""
    return digest(key.encode() + content).hex()


def _files(folder: Path) -> list[tuple[float, int, Path]]:
    """The last use, size and path of each entry, newest first."""
    found = []
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            if _OUR_NAME.fullmatch(path.name) and path.is_file():
                status = path.stat()
                found.append((max(status.st_atime, status.st_mtime), status.st_size, path))
    return sorted(found, reverse=True)


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError), path.open("rb") as file:
        if (
            is_private(path, os.fstat(file.fileno()))
            and _name(path.parent.name, content := file.read()) == path.name
        ):
            return content
    return None


@functools.cache
def _environment() -> bytes:
    import llvmlite

    sources = []
    for folder, subfolders, names in os.walk(Path(__file__).parent.parent):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        for name in names:
            with contextlib.suppress(OSError):
                status = os.stat(f"{folder}/{name}")
                # The running compiler may be older than a replaced file, so it shares no key with it.
                changed = os.urandom(8).hex() if is_replaced(status) else ""
                sources.append((folder, name, status.st_size, status.st_mtime_ns, changed))
    release = sys.modules["surefold"].__version__  # Some installers give every file the same time.
    versions = release, sys.version, sys.flags.optimize, np.__version__, llvmlite.__version__
    return digest(ascii((versions, jit.host_target(), sorted(sources))).encode())
