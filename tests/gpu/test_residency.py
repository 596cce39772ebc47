"""Random work on the host and two GPUs, with faults, beside a NumPy model: nothing stale or leaked."""

import contextlib
import gc
import random
from collections import Counter

import numpy as np
import pytest

import surefold as sf
from surefold.runtime.cuda import device as devices
from surefold.runtime.cuda.driver import ILLEGAL_ADDRESS, INVALID_VALUE, OUT_OF_MEMORY
from surefold.runtime.cuda.emulator import Emulator

_SIZE, _LIMIT = 24, 2**31 - 1
_PLACES = ("cpu", "cuda:0", "cuda:0", "cuda:1")


@sf.kernel
def add(x, amount):
    for i in sf.prange(len(x)):
        x[i] += amount


class Tracked:
    """`known` marks the elements of the model that no failed call may have changed."""

    def __init__(self, array, model):
        self.array, self.model, self.export = array, model, None
        self.known = np.ones(_SIZE, bool)


class World:
    def __init__(self, seed):
        self.rng, self.tracked, self.drivers, self.seen = random.Random(seed), [], [], Counter()

    def open(self, name):
        self.drivers.append(Emulator(seed=len(self.drivers)))
        return self.drivers[-1]

    def step(self):
        rng = self.rng
        if len(self.tracked) < 3:
            value, values = rng.randrange(300), np.arange(_SIZE, dtype=np.int32) * rng.randrange(9)
            is_full = rng.random() < 0.5
            array = sf.full(_SIZE, value, np.int32) if is_full else sf.array(values)
            self.tracked.append(Tracked(array, np.full(_SIZE, value, np.int32) if is_full else values))
        if rng.random() < 0.06 and (opened := devices.open_devices()):
            code = rng.choice([OUT_OF_MEMORY, INVALID_VALUE, ILLEGAL_ADDRESS])
            rng.choice(opened).driver.inject(code, after=rng.randrange(6))
        actions = [self.fill, self.add, self.derive, self.total, self.overflow, self.read, self.write]
        action = rng.choice([*actions * 2, self.export, self.hand_over, self.drop, self.close])
        each = rng.choice(self.tracked)
        start = rng.randrange(_SIZE - 2)
        part = rng.choice([slice(None), slice(start, rng.randint(start + 2, _SIZE))])
        try:
            with sf.options(device=rng.choice(_PLACES)):
                action(each, part)
            self.seen["succeeded"] += 1
        except (sf.DeviceError, MemoryError) as error:
            self.seen[type(error)] += 1
            self.recover()

    def recover(self):
        """Only an array whose one current copy was on a lost device may be lost."""
        for device in devices.open_devices():
            device.driver.inject(None)
        for each in self.tracked:
            copy = each.array._lease.storage.copy
            try:
                self.read(each, slice(None))
            except sf.DeviceError:
                assert copy.device.lost
                self.seen["lost"] += 1
                with pytest.raises(sf.DeviceError), sf.options(device="cuda:0"):
                    sf.sum(each.array)
                each.array[:] = each.model[:] = 5
                each.known[:] = True
        for device in devices.open_devices():
            if device.lost:
                sf.close_device(device.name)

    @contextlib.contextmanager
    def changing(self, each, part, new):
        """If it fails, each element is the old one or the new."""
        old, each.known[part] = each.known[part].copy(), False
        each.either = each.model.copy()
        each.either[part] = new
        yield
        each.model[part], each.known[part] = new, old

    def fill(self, each, part):
        value = self.rng.randrange(300)
        with self.changing(each, part, value):
            sf.fill(each.array[part], value)

    def add(self, each, part):
        with self.changing(each, part, each.model[part] + 3):
            add(each.array[part], 3)

    def write(self, each, part):
        value = self.rng.randrange(300)
        with self.changing(each, part, value):
            if each.export is not None:
                each.export[part] = value
            else:
                self.rng.choice([sf.asarray, np.asarray])(each.array)[part] = value

    def overflow(self, each, part):
        with pytest.raises(OverflowError):
            sf.map(lambda v: v + _LIMIT, np.ones_like(each.model[part]), out=each.array[part])

    def derive(self, each, part):
        made = Tracked(sf.map(lambda v: v // 2, each.array), each.model // 2)
        self.tracked[self.rng.randrange(len(self.tracked))] = made

    def total(self, each, part):
        assert sf.sum(each.array[part]) == each.model[part].sum()

    def read(self, each, part):
        found = np.array(each.array.tolist())
        if not each.known.all():
            assert ((found == each.model) | (found == each.either)).all()
            each.model[:], each.known[:] = found, True
        assert (found == each.model).all() and (each.export is None or (each.export == each.model).all())

    def export(self, each, part):
        each.export = np.asarray(each.array) if each.export is None else None

    def hand_over(self, each, part):
        each.export = None
        each.array = each.array.move().reshape(4, 6).ravel()

    def drop(self, each, part):
        each.export = None
        self.tracked.remove(each)
        if self.rng.random() < 0.5:
            each.array.discard()

    def close(self, each, part):
        sf.close_device(self.rng.choice([None, "cuda:1"]))

    def check_for_leaks(self):
        copies = [each.array._lease.storage.copy for each in self.tracked]
        for device in devices.open_devices():
            assert device.blocks_in_use == sum(bool(copy) and copy.device is device for copy in copies)


@pytest.mark.parametrize("seed", range(8))
def test_no_value_is_stale_and_no_buffer_leaks(seed, monkeypatch):
    world = World(seed)
    monkeypatch.setattr(devices, "_open", {})
    monkeypatch.setattr(devices, "_driver_for", world.open)
    gc.disable()  # Release must not wait for the cycle collector.
    try:
        for _ in range(1200):
            compiles = sf.stats().compiles
            world.step()
            if sf.stats().compiles > compiles:  # The compiler's own garbage refers to the arguments.
                gc.collect()
            world.check_for_leaks()
    finally:
        gc.enable()
    world.recover()
    sf.close_device()
    assert not any(driver.allocations for driver in world.drivers)
    assert all(world.seen[kind] for kind in (sf.DeviceError, MemoryError, "lost")), world.seen
    assert world.seen["succeeded"] > 1000


def test_a_full_device_empties_its_pool_and_tries_again(monkeypatch):
    monkeypatch.setattr(devices, "_open", {"emulator": devices.Device("emulator", Emulator(memory=2**23))})
    with sf.options(device="emulator"):
        sf.fill(sf.zeros(2**18, np.int32), 1).discard()
        large = sf.fill(sf.zeros(6 * 2**18, np.int32), 1)
        with pytest.raises(MemoryError, match="emulator"):
            sf.fill(sf.zeros(2**18, np.int32), 1)
    assert large[-1] == 1
