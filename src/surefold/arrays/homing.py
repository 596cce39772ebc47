"""Closing devices."""

import sys

from surefold.arrays.claims import Claim
from surefold.settings import checked_device

DEVICES = object()  # Each call on a device claims this for reading.


def close_device(device: str | None = None) -> None:
    """Bring every live array home from a device, or from all, and free the device. It reopens on demand.

    Arrays that another library shares stay where they are, and keep their device open.
    """
    name = None if device in (None, "auto") else checked_device(device)
    devices = sys.modules.get("surefold.runtime.cuda.device")
    if devices is None or name in ("cpu", "python"):
        return
    with Claim(set(), {DEVICES}):
        for each in devices.open_devices():
            if name and each.name != devices.full_name(name):
                continue
            known = (reference() for reference in each.residents.copy())
            residents = [s for s in known if s and s.copy and s.copy.device is each]
            is_sound = each.driver.is_usable() and not each.lost
            for storage in residents if is_sound else ():
                with Claim({storage}, set()):
                    storage.leave_device()
            with each.lock:
                if is_sound and (each.blocks_in_use or any(storage.is_lent for storage in residents)):
                    each.trim(0)
                else:
                    each.close()
