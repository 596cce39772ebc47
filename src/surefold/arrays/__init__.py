"""Arrays that own their storage."""

from surefold.arrays.creation import array, asarray, full, zeros
from surefold.arrays.handle import Array, adopt, borrowed, check_owner, consumed, host
from surefold.arrays.storage import next_serial

__all__ = [
    "Array",
    "adopt",
    "array",
    "asarray",
    "borrowed",
    "check_owner",
    "consumed",
    "full",
    "host",
    "next_serial",
    "zeros",
]
