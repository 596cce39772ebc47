"""`numba.typed`."""

from surefold.support.typed_containers import Dict, List

__all__ = ["Dict", "List"]
