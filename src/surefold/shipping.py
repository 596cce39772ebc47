"""Functions packed for a process that may lack their source file, or the module that they are in."""

import contextlib
import functools
import importlib
import importlib.metadata
import io
import linecache
import marshal
import os
import pickle
import site
import sys
import sysconfig
import threading
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from surefold import settings
from surefold.support.diagnostics import command_text, named, names_in, received_texts

_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (
        *map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")),
        site.getusersitepackages(),
        os.path.dirname(__file__),
        os.path.dirname(cloudpickle.__file__),  # It cannot pack itself.
    )
)
_FORMER_MODULES = {"surefold.annotations", "surefold.lib.intrinsics", "surefold.narrowing"}
_LARGE = 2**22  # Bytes: too many to keep several times over, or to send with each task just in case.
_PROCESS = uuid.uuid4().hex  # A fork shares it, as it does the definitions.
_codes: dict[tuple[CodeType, str, str], CodeType] = {}
_lock = threading.RLock()


class Parcel:
    """A value as it is now. The user's functions in it go with their source and the globals that they use."""

    def __init__(self, value: Any) -> None:
        self.payload = _dumps(value)

    def unpacked(self) -> Any:
        return pickle.loads(self.payload)

    def shared(self) -> Any:
        """As `unpacked`, but equal parcels may give one object, which then keeps its compiled code."""
        return _shared(self.payload)

    def __sizeof__(self) -> int:
        return len(self.payload)


def _shared(payload: bytes) -> Any:
    return (_small if len(payload) <= _LARGE else _large)(payload)


class _Unpacker(pickle.Unpickler):
    """Users store pickles of kernels, which name `prange` and the like by the module that had it."""

    def find_class(self, module: str, name: str) -> Any:
        if module in _FORMER_MODULES:
            module = "surefold"
        return super().find_class(module, name)


def _loads(payload: bytes) -> Any:
    return _Unpacker(io.BytesIO(payload)).load()


_small, _large = (functools.lru_cache(maxsize=count)(_loads) for count in (32, 1))


def as_task(device: str | None, function: Callable[..., Any], *args: Any) -> Any:
    """Calls a function for another scheduler, which has a thread for each core already."""
    with settings.options(workers=1, device=device):
        return function(*[value.shared() if isinstance(value, Parcel) else value for value in args])


def by_value(value: Any) -> tuple[Any, ...] | None:
    """How to pickle it as a `Parcel` would, or None if it cannot be packed."""
    try:
        return _shared, (_dumps(value),)
    except Exception:
        return None


def by_name_or_value(module: str, name: str, value: Any) -> tuple[Any, ...] | None:
    """How to pickle what `module` calls `name`, with a stand-in for where it cannot be imported.

    None for an installed module, which every process should have, and if the stand-in is large or unpackable.
    """
    if not (_is_users(sys.modules.get(module)) and (packed := by_value(value))):
        return None
    (payload,) = packed[1]
    if module != "__main__" and len(payload) > _LARGE:
        return None
    return _imported_or_unpacked, (module, name, _PROCESS, payload)


def _imported_or_unpacked(module: str, name: str, process: str, payload: bytes) -> Any:
    # Another process's main program is not the sender's, or has not run its guarded part.
    if module != "__main__" or process == _PROCESS:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
        if (found := named(module, name)) is not None:
            return found
    return _shared(payload)


def _is_users(module: ModuleType | None) -> bool:
    file, name = getattr(module, "__file__", None), getattr(module, "__name__", "")
    return name == "__main__" or (
        isinstance(file, str) and file.endswith(".py") and not _is_installed(file, name)
    )


def _is_installed(file: str, module: str) -> bool:
    """Also in a folder that a .pth file or PYTHONPATH adds. An editable project's files are the user's."""
    if file.startswith(_INSTALLED):
        return True
    path = Path(file)
    roots = path.parents[module.count(".") + (path.stem == "__init__") :]
    return bool(roots) and path.relative_to(roots[0]).as_posix() in _installed_in(roots[0])


@functools.cache
def _installed_in(folder: Path) -> frozenset[str]:
    """The Python files that an installer recorded there."""
    records = (
        each.read_text("RECORD") or "" for each in importlib.metadata.distributions(path=[str(folder)])
    )
    files = (line.partition(",")[0] for record in records for line in record.splitlines())
    return frozenset(file for file in files if file.endswith(".py"))


class _StandIn:
    """Is packed as a module that has only the named attributes of another."""

    def __init__(self, module: ModuleType, names: set[str]) -> None:
        self.module, self.names = module, names


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle alone would drop file names, and leave what can be imported here to be imported there."""

    def __init__(self, file: io.BytesIO, root: Any, names: set[str]) -> None:
        super().__init__(file)
        self._root = root
        self._texts: dict[str, str] = {}
        self._names = names  # That the code may read. A function's code is packed before its globals.
        self._left_out: set[str] = set()  # Of the modules packed so far.

    @property
    def is_complete(self) -> bool:
        """Not if code that came after a module reads more of it."""
        return self._names.isdisjoint(self._left_out)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self._names.update(names_in(value))
            file = value.co_filename
            text = self._texts[file] = self._texts.get(file) or _text_of(file)
            return _received_code, (marshal.dumps(_interned(value), 2), text)
        if type(value).__module__.startswith("surefold.") and hasattr(type(value), "as_made"):
            kernel: Any = value
            return type(kernel), kernel.as_made()
        if isinstance(value, ModuleType) and _is_users(value):
            self._left_out |= vars(value).keys() - self._names
            if isinstance(self._root, _StandIn):  # In one pickle, since modules may name each other.
                attributes = {name: item for name, item in vars(value).items() if name in self._names}
                return ModuleType, (value.__name__,), attributes
            return by_name_or_value(value.__name__, "", _StandIn(value, self._names)) or NotImplemented
        if isinstance(value, type) and not isinstance(self._root, type | _StandIn):
            is_named = named(value.__module__, value.__qualname__) is value
            if is_named and (found := by_name_or_value(value.__module__, value.__qualname__, value)):
                return found
        elif isinstance(value, FunctionType | type) and _is_users(
            module := sys.modules.get(value.__module__)
        ):
            with _registered(module):
                return super().reducer_override(value)
        return super().reducer_override(value)


def _dumps(value: Any) -> bytes:
    packed, names = (value.module, {*value.names}) if isinstance(value, _StandIn) else (value, set())
    while True:
        packer = _Packer(file := io.BytesIO(), value, names)
        packer.dump(packed)
        if packer.is_complete:
            return file.getvalue()


@contextlib.contextmanager
def _registered(module: Any) -> Iterator[None]:
    with _lock, contextlib.ExitStack() as undo:
        if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            undo.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _interned(code: CodeType) -> CodeType:
    """Compiled code is found by the identity of its code object, so each copy would have to load its own."""
    return _codes.setdefault((code, code.co_filename, code.co_qualname), code)


def _text_of(file: str) -> str:
    if file in received_texts:
        return received_texts[file][0]
    return command_text() if file == "<string>" else "".join(linecache.getlines(file))


def _received_code(marshalled: bytes, text: str) -> CodeType:
    code: CodeType = _interned(marshal.loads(marshalled))
    file = code.co_filename
    if text and text != _text_of(file):
        received_texts[file] = [text, *(other for other in received_texts.get(file, ()) if other != text)]
    return code
