"""What `import numba` finds under `surefold audit`. It gives the real Numba, once its calls are watched."""

import importlib.machinery
import importlib.util
import os
import sys

_elsewhere = [folder for folder in sys.path if os.path.abspath(folder) != os.path.dirname(__file__)]
_spec = importlib.machinery.PathFinder.find_spec("numba", _elsewhere)
if not (_spec and _spec.loader):
    raise ModuleNotFoundError("No module named 'numba'", name="numba")
sys.modules["numba"] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules["numba"])
importlib.import_module("surefold.cli.audit.sampling").start()
