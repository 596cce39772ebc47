"""Other libraries' containers, by their public protocols. None of those libraries is imported here."""

from surefold.interop.containers import as_numpy, is_on_gpu
from surefold.interop.kinds import kind_of
from surefold.interop.routing import route

__all__ = ["as_numpy", "is_on_gpu", "kind_of", "route"]
