"""Arrays that own their storage."""

from surefold.arrays.calling import adopted, call_on_host, map_arrays
from surefold.arrays.creation import array, asarray, full, zeros
from surefold.arrays.handle import Array, adopt, borrowed, check_owner, consumed, geometry, held, host
from surefold.arrays.homing import DEVICES, close_device
from surefold.arrays.storage import next_serial

__all__ = [
    "DEVICES",
    "Array",
    "adopt",
    "adopted",
    "array",
    "asarray",
    "borrowed",
    "call_on_host",
    "check_owner",
    "close_device",
    "consumed",
    "full",
    "geometry",
    "held",
    "host",
    "map_arrays",
    "next_serial",
    "zeros",
]
