"""Makes `import numba` give `surefold.numba`, here and in the processes that this one starts."""

import importlib.abc
import importlib.machinery
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from surefold import settings
from surefold.numba.modules import inner_module
from surefold.support.numba_types import WRAPPING

_PATTERNS = "SUREFOLD_NUMBA_WRAPPING"
_STAND_IN = str(Path(__file__).with_name("stand_in"))
_COMPILER = tuple(
    f"numba.{name}." for name in ("core", "cpython", "cuda", "experimental", "misc", "np", "parfors")
)


class _Internals(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Any module of Numba's compiler imports. Its thread pools do not, since libraries probe for those."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        is_internal = name.startswith(_COMPILER) and not name.endswith("pool")
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_internal else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return inner_module(spec.name, {})

    def exec_module(self, module: ModuleType) -> None:
        """It has no code."""


def install(wrapping: Iterable[str] = ()) -> None:
    """From now on `import numba` gives this package. Call it before importing what uses Numba.

    Integers wrap as Numba's do in the functions whose qualified names match a pattern, as `pkg.rng.*`.
    """
    patterns = [wrapping] if isinstance(wrapping, str) else list(wrapping)
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise TypeError(f"wrapping is a list of names such as 'pkg.rng.*', not {wrapping!r}")
    package = sys.modules["surefold.numba"]
    if sys.modules.get("numba") not in (None, package):
        raise RuntimeError(
            "Numba is imported already: call install() before importing it, or start with `surefold run`"
        )
    WRAPPING[:] = dict.fromkeys([*WRAPPING, *json.loads(os.environ.get(_PATTERNS, "[]")), *patterns])
    os.environ[_PATTERNS] = json.dumps(WRAPPING)
    if sys.modules.get("numba") is package:
        return
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith("surefold.numba."):
            sys.modules[name.removeprefix("surefold.")] = module
    sys.meta_path.insert(0, _Internals())
    if os.environ.get("NUMBA_NUM_THREADS") and not os.environ.get("SUREFOLD_WORKERS"):
        settings.set_workers(package.config.NUMBA_NUM_THREADS)
    # `multiprocessing` gives its workers this process's path, and other children read the variable.
    sys.path.insert(min(1, len(sys.path)), _STAND_IN)
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, dict.fromkeys([_STAND_IN, *inherited])))
