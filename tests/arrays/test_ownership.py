import copy
import inspect
import pickle
import threading
import weakref

import numpy as np
import pytest

import surefold as sf
from surefold import arrays


def address(x):
    return np.asarray(x).ctypes.data


def test_array_copies_and_asarray_borrows():
    source = np.arange(6)
    owned, borrowed = sf.array(source), sf.asarray(source)
    source[0] = 9
    assert (owned[0], borrowed[0]) == (0, 9)
    assert address(borrowed) == address(source)
    assert sf.asarray(owned) is owned


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: sf.array([300], np.uint8), OverflowError),
        (lambda: sf.array(np.array([-1]), np.uint64), OverflowError),
        (lambda: sf.array([2.0**63], np.int64), OverflowError),
        (lambda: sf.array([np.nan], np.int64), ValueError),
        (lambda: sf.array([1j], float), TypeError),
        (lambda: sf.array(["a"]), TypeError),
        (lambda: sf.array({}), TypeError),
        (lambda: sf.full(3, 128, np.int8), OverflowError),
        (lambda: sf.full(3, 2**64), OverflowError),
        (lambda: sf.zeros(3, np.float16), TypeError),
        (lambda: sf.zeros(-1), ValueError),
        (lambda: sf.array([300]).astype(np.int8), OverflowError),
        (lambda: sf.Array([1]), TypeError),
    ],
)
def test_construction_never_changes_a_number_silently(make, error):
    with pytest.raises(error):
        make()


def test_construction_converts_as_numpy_where_that_is_safe():
    assert sf.array([-0.9, 255.9], np.uint8).tolist() == [0, 255]
    assert sf.array([2**70, 0.5], float).tolist() == [2.0**70, 0.5]
    assert sf.full((2, 1), 2**64 - 1).tolist() == [[2**64 - 1]] * 2
    assert sf.full(2, np.float32(1)).dtype == np.float32
    assert sf.array(np.array([1, 256], ">i4")).tolist() == [1, 256]


@pytest.mark.parametrize(
    "key",
    [
        1,
        -1,
        np.s_[::-1],
        np.s_[:, 1:3],
        np.s_[..., None],
        [2, 0],
        np.s_[:, [1, 1]],
        np.array([True, False, True]),
    ],
)
def test_indexing_makes_a_view_exactly_where_numpy_does(key):
    model = np.arange(12).reshape(3, 4)
    x = sf.array(model)
    part = x[key]
    assert part.tolist() == model[key].tolist()
    assert (part.serial == x.serial) == np.shares_memory(model[key], model)
    x[key], model[key] = -5, -5
    assert x.tolist() == model.tolist()


def test_a_failed_store_changes_nothing():
    x = sf.zeros(3, np.uint8)
    with pytest.raises(OverflowError, match="256 does not fit uint8"):
        x[:] = np.array([1, 256, 2])
    with pytest.raises(IndexError):
        x[3] = 1
    assert list(x) == [0, 0, 0]


def test_reshape_and_ravel_copy_only_when_they_must():
    x = sf.array(np.arange(6).reshape(2, 3))
    assert x.reshape(3, 2).serial == x.ravel().serial == x.T.serial == x.serial
    assert x.T.ravel().serial > x.serial
    assert x.T.ravel().tolist() == [0, 3, 1, 4, 2, 5]


@pytest.mark.parametrize(
    "use", [len, list, np.asarray, pickle.dumps, sf.sum, lambda x: x[0], lambda x: x.move()]
)
@pytest.mark.parametrize("how", ["move", "freeze", "discard"])
def test_a_dead_handle_and_its_views_name_the_line(how, use):
    x = sf.array([1, 2, 3])
    view = x[1:]
    getattr(x, how)()
    line = inspect.currentframe().f_lineno - 1
    for dead in (x, view):
        with pytest.raises(sf.OwnershipError, match=f"test_ownership.py:{line}"):
            use(dead)
    assert f":{line}" in repr(x)


def test_move_keeps_the_storage():
    x = sf.array(range(6))
    before = address(x)
    y = x.move().reshape(2, 3).move()
    assert (address(y), y.shape, y.serial) == (before, (2, 3), x.serial)


def test_frozen_arrays_cannot_be_written_by_any_route():
    x = sf.array([1, 2]).freeze()
    for write in (
        lambda: x.__setitem__(0, 5),
        lambda: x[1:].__setitem__(0, 5),
        lambda: np.asarray(x).__setitem__(0, 5),
        lambda: np.asarray(x).setflags(write=True),
        lambda: x.fill(5),
        lambda: x.__iadd__(1),
    ):
        with pytest.raises(ValueError):
            write()
    assert x.move().tolist() == [1, 2]


def test_discard_frees_the_memory_while_dead_views_remain():
    memory = np.zeros(100)
    alive = weakref.ref(memory)
    x = arrays.adopt(memory)
    view = x[5:]
    del memory
    x.discard()
    assert alive() is None and "discarded" in repr(view)


@pytest.mark.parametrize("how", ["move", "freeze", "discard"])
def test_only_a_sole_owner_of_the_whole_can_give_it_away(how):
    x = sf.zeros(4)
    for handle, cause in ((sf.asarray(np.zeros(4)), "borrows"), (x[1:], "3 of"), (x.readonly(), "read-only")):
        with pytest.raises(sf.OwnershipError, match=cause):
            getattr(handle, how)()
    assert x.tolist() == [0] * 4


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, lambda x: memoryview(np.asarray(x[1:])[::2])])
def test_an_export_blocks_moves_while_it_lives(export):
    x = sf.zeros(4)
    exported = export(x)
    (x if memoryview(exported).readonly else exported)[0] = 7  # Early NumPy 2 only reads by DLPack.
    assert exported[0] == 7
    with pytest.raises(sf.OwnershipError, match="export"):
        x.move()
    del exported
    copied = np.array(x)
    assert 7 in x.move().tolist() and 7 in copied


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x, 5))])
def test_copies_own_new_storage_and_stay_frozen(duplicate):
    x = sf.array(np.arange(6, dtype=np.int8).reshape(2, 3))
    twin = duplicate(x[:, ::-1]).move()
    twin[0, 0] = 9
    assert (twin.tolist(), twin.dtype, x[0, 2]) == ([[9, 1, 0], [5, 4, 3]], np.int8, 2)
    assert not duplicate(x.freeze()).writeable


def test_repr():
    assert repr(sf.array([[1, 2], [3, 4]], np.int8)) == "Array([[1, 2],\n       [3, 4]], dtype=int8)"
    assert repr(sf.zeros((0, 3)).freeze()) == "Array([], shape=(0, 3), dtype=float64, read-only)"


def test_serials_increase():
    before = sf.zeros(1)
    mark = arrays.next_serial()
    assert before.serial < mark < sf.zeros(1).serial


def test_a_writer_waits_for_a_reader_but_another_reader_does_not():
    x = sf.zeros(1)
    seen = []
    reader = threading.Thread(target=lambda: seen.append(x[0]))
    writer = threading.Thread(target=x.__setitem__, args=(0, 1))
    with arrays.borrowed([x], []):
        reader.start()
        reader.join()
        writer.start()
        writer.join(0.05)
        seen.append(x[0])
    writer.join()
    assert seen == [0, 0] and x[0] == 1


def test_threads_taking_two_arrays_in_opposite_orders_lose_no_update():
    a, b = sf.zeros(1000, np.int64), sf.zeros(1000, np.int64)

    @sf.kernel
    def bump(written, read):
        written += 1
        return read.min() == read.max()

    whole = []

    def work(first, second):
        whole.extend([bump(first, second) for _ in range(100)])

    threads = [threading.Thread(target=work, args=pair) for pair in [(a, b), (b, a)] * 2]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert a.tolist() == b.tolist() == [200] * 1000
    assert whole == [True] * 400
