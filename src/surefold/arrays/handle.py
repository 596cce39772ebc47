"""`Array`: a handle on storage that has one owner."""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from surefold.arrays.assigning import assign
from surefold.arrays.claims import Claim
from surefold.arrays.methods import PrimitiveMethods
from surefold.arrays.storage import Lease, Storage
from surefold.arrays.swaps import RowWatch
from surefold.errors import OwnershipError
from surefold.interop.calling import compiled
from surefold.interop.casts import checked_cast, numbers_in
from surefold.interop.dtypes import require_supported
from surefold.library.primitives.hosted import copy_of

_PAST = {"move": "moved", "freeze": "frozen", "discard": "discarded"}
_CURES = {
    "moved": "use the array that move() returned",
    "frozen": "use the array that freeze() returned",
    "discarded": "discard it after its last use",
}
_WRITABLE_BUFFER, _ANY_BUFFER = 0x1, 0x11C  # PyBUF_WRITABLE and PyBUF_FULL_RO.
_BASIC_INDICES = (int, np.integer, slice, type(None), type(...))


class Array(PrimitiveMethods, NDArrayOperatorsMixin):
    """An array whose arithmetic is exact, and whose storage can be moved, frozen or discarded.

    Make one with `sf.array`, `sf.full`, `sf.zeros` or `sf.asarray`.
    """

    __slots__ = ("__weakref__", "_is_added_mask", "_lease", "_lent", "_loan", "_rows", "_window")
    __module__ = "surefold"
    __hash__ = None  # type: ignore[assignment]

    _is_added_mask: bool  # NumPy has bools where this has integers, as for a sum of two masks.
    _lease: Lease
    _lent: bool  # Made by `readonly`, or from such a handle: it owns nothing.
    _loan: object  # Once `__cuda_array_interface__` is read, whose user holds nothing but this handle.
    _rows: RowWatch | None
    _window: NDArray[Any] | None

    def __init__(self, *_: object, **__: object) -> None:
        raise TypeError("make an Array with sf.array, sf.full, sf.zeros or sf.asarray")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._live().shape

    @property
    def size(self) -> int:
        return self._live().size

    @property
    def ndim(self) -> int:
        return self._live().ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._live().dtype

    @property
    def nbytes(self) -> int:
        return self._live().nbytes

    @property
    def writeable(self) -> bool:
        return self._live().flags.writeable

    @property
    def device(self) -> str:
        """The device that has its current contents, such as "cuda:0", or else "cpu"."""
        copy = self._lease.storage.copy
        return copy.device.name if copy and not copy.device.lost else "cpu"

    @property
    def serial(self) -> int:
        """Identifies the storage. Later storage has a higher serial."""
        return self._lease.storage.serial

    def __len__(self) -> int:
        return len(self._live())

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if (view := self._sliced(parts)) is not None:
            taken = self._view(view)
            if isinstance(key, int | np.integer):
                self._rows = RowWatch(key, taken)
            return taken
        with borrowed([self, *arrays_among(parts)], []):
            found = host(self)[_on_host(parts)]
            return adopt(found, [self]) if isinstance(found, np.ndarray) else found

    def __setitem__(self, key: Any, value: Any) -> None:
        parts = key if isinstance(key, tuple) else (key,)
        if isinstance(value, list | tuple):
            value = numbers_in(value, self.dtype)  # It may hold views of this array.
        view = self._sliced(parts) if self._lease.storage.copy else None
        overwritten = [] if view is None else [self._view(view)]
        with borrowed(arrays_among((*parts, value)), [self], overwritten):
            if not self.writeable:
                raise ValueError("this Array is read-only: write to x.copy() instead")
            values = numbers_in(value, self.dtype)
            if self._rows and isinstance(value, Array) and isinstance(key, int | np.integer):
                self._rows.note_store(host(self), key, value, values)
            assign(host(self), _on_host(parts), values)

    @property
    def T(self) -> "Array":
        return self._view(self._live().T)

    def transpose(self, *axes: Any) -> "Array":
        """A view with the axes reversed, or in the order given."""
        return self._view(self._live().transpose(*axes))

    def reshape(self, *shape: Any, order: Any = "C") -> "Array":
        """A view with that shape where the layout allows one, and otherwise a copy."""
        return self._derived(lambda values: values.reshape(*shape, order=order), order)

    def ravel(self, order: Any = "C") -> "Array":
        """The elements in that order: a view if they are contiguous in it, and otherwise a copy."""
        return self._derived(lambda values: values.ravel(order), order)

    def swapaxes(self, axis1: int, axis2: int) -> "Array":
        """A view with two axes exchanged."""
        return self._view(self._live().swapaxes(axis1, axis2))

    def squeeze(self, axis: Any = None) -> "Array":
        """A view without the given axes of length one, or without any."""
        return self._view(self._live().squeeze(axis))

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> "Array":
        """A read-only view of a diagonal."""
        return self._view(self._live().diagonal(offset, axis1, axis2))

    def readonly(self) -> "Array":
        """A view that can neither write the storage nor give it away."""
        view = self._view(_unwriteable(self._live()))
        view._lent = True
        return view

    def copy(self, order: Any = "C") -> "Array":
        """A new, writeable owner of the same numbers."""
        if self.device != "cpu" and (order == "C" or (order == "K" and self._live().flags.c_contiguous)):
            return cast(Array, compiled(copy_of, self.device)(self))
        return adopt(self._read(lambda values: values.copy(order)))

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> "Array":
        """A copy in that dtype, laid out alike. An element that does not fit raises OverflowError."""
        target = require_supported(np.dtype(dtype))
        if target == self.dtype:
            return self.copy("K") if copy else self
        return adopt(self._read(lambda values: checked_cast(values, target)))

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return self._read(np.ndarray.tolist)

    def item(self, *index: Any) -> Any:
        """One element, as a Python number."""
        return self._read(lambda values: values.item(*index))

    def move(self) -> "Array":
        """A new sole owner of the storage. This handle and its views die."""
        return cast(Array, self._give_away("move"))

    def freeze(self) -> "Array":
        """Moves into a read-only handle."""
        return cast(Array, self._give_away("freeze"))

    def discard(self) -> None:
        """Frees the storage now. This handle and its views die."""
        self._give_away("discard")

    def __bool__(self) -> bool:
        return bool(self._read(bool))

    def __int__(self) -> int:
        return int(self._read(int))

    def __float__(self) -> float:
        return float(self._read(float))

    def __complex__(self) -> complex:
        return complex(self._read(complex))

    def __index__(self) -> int:
        return int(self._read(operator.index))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        with borrowed([self], []):
            if copy is not False and (copy or (dtype is not None and dtype != self.dtype)):
                fits = dtype is not None and np.dtype(dtype).kind in "iu"
                return np.array(checked_cast(host(self), np.dtype(dtype)) if fits else host(self), dtype)
            if self._lease.storage.is_lent:  # Only the device's copy follows the other library's writes.
                if copy is False:
                    raise ValueError(
                        "this Array is shared with a GPU library, so the host can only have a copy"
                    )
                return _unwriteable(np.array(host(self)))
            return np.asarray(self._lease.storage.export(self._live()), dtype, copy=False)

    def __surefold_host__(self) -> NDArray[Any]:
        """For `interop.as_numpy`, whose use of the elements is not an export."""
        return host(self)

    def __dlpack__(self, **options: Any) -> Any:
        if self.device.startswith("cuda"):
            return _exchange().to_dlpack(self, **options)
        return self.__array__().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        on_host = self._live().__dlpack_device__()
        return _exchange().dlpack_device(self) if self.device.startswith("cuda") else on_host

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self.device.startswith("cuda"):
            raise AttributeError("this Array is not on a GPU, so it has no __cuda_array_interface__")
        self._loan, interface = _exchange().to_interface(self)
        return cast(dict[str, Any], interface)

    def __buffer__(self, flags: int) -> memoryview:
        """NumPy asks as `memoryview` does, and would cast unchecked. If refused, it calls `__array__`."""
        if flags == _ANY_BUFFER:
            raise BufferError("an Array gives no memoryview of itself: use memoryview(np.asarray(x))")
        if not self._lease.storage.copy or flags & _WRITABLE_BUFFER:
            return self.__array__().data
        return self.readonly().__array__().data

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        from surefold.arrays.ufuncs import apply

        return apply(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        from surefold.arrays.functions import apply

        return apply(function, types, args, kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._read(np.ndarray.copy), self.writeable)

    def __deepcopy__(self, memo: object) -> "Array":
        return self.__copy__()

    def __copy__(self) -> "Array":
        return self.copy("K") if self.writeable else self.copy("K").freeze()

    def __repr__(self) -> str:
        if self._lease.ending:
            return f"<Array, {self._lease.ending}>"
        text = self._read(lambda values: np.array2string(values, separator=", ", prefix="Array("))
        shape = f", shape={self.shape}" if "..." in text or (not self.size and self.ndim > 1) else ""
        return f"Array({text}{shape}, dtype={self.dtype}{'' if self.writeable else ', read-only'})"

    def __str__(self) -> str:
        return repr(self) if self._lease.ending else str(self._read(str))

    def _live(self) -> NDArray[Any]:
        """The view's geometry. Its elements are reached through `host`."""
        window, ending = self._window, self._lease.ending
        if ending is not None:
            raise OwnershipError(f"this Array was {ending}: {_CURES[ending.split()[0]]}")
        assert window is not None
        return window

    def _read(self, reader: Callable[[Any], Any]) -> Any:
        with borrowed([self], []):
            return reader(host(self))

    def _view(self, window: NDArray[Any]) -> "Array":
        return _handle(self._lease, window, self._lent)

    def _sliced(self, parts: tuple[Any, ...]) -> NDArray[Any] | None:
        """The view that an index selects, if it is one. No element is read."""
        window = self._live()
        if not all(isinstance(part, _BASIC_INDICES) and type(part) is not bool for part in parts):
            return None
        found = window[parts]
        return found if isinstance(found, np.ndarray) else None

    def _derived(self, make: Callable[[Any], NDArray[Any]], order: Any) -> "Array":
        if self.device != "cpu":
            if self._lease.storage.holds(made := make(self._live())):
                return self._view(made)
            if order == "C":
                return self.copy().reshape(made.shape)
        with borrowed([self], []):
            made = make(host(self))
            return adopt(made, [self]) if made.size else self._view(made)

    def _give_away(self, how: str) -> "Array | None":
        caller = sys._getframe(2)
        with held([], [self]):
            return consumed(self, how, f"{caller.f_code.co_filename}:{caller.f_lineno}")


class _Holding(Claim):
    __slots__ = ("arrays",)
    arrays: list[Array]

    def __enter__(self) -> None:
        super().__enter__()
        try:
            for array in self.arrays:
                array._live()  # Another thread may have moved it while this one waited.
        except BaseException:
            self.__exit__()
            raise


class _OnHost(_Holding):
    __slots__ = ("_begun", "overwritten", "written")
    overwritten: Sequence[Array]
    written: list[Array]

    def __enter__(self) -> None:
        self._begun: list[tuple[Storage, bool, bool]] = []
        super().__enter__()
        for array in self.written:
            if array.writeable:
                array._lease.storage.uniform = None
        try:
            for storage in {array._lease.storage for array in self.arrays if array._lease.storage.copy}:
                writes = any(a._lease.storage is storage and a.writeable for a in self.written)
                overwrites = writes and is_overwritten(storage, self.overwritten, self.arrays)
                storage.begin_on_host(writes, overwrites)
                self._begun.append((storage, writes, overwrites))
        except BaseException as error:
            self.__exit__(type(error))
            raise

    def __exit__(self, *failure: object) -> None:
        try:
            if self._begun:
                with ExitStack() as ends:
                    for storage, writes, overwrites in self._begun:
                        ends.callback(storage.end_on_host, writes and not (overwrites and any(failure)))
        finally:
            super().__exit__()


def is_overwritten(storage: Storage, overwritten: Sequence[Array], used: Sequence[Array]) -> bool:
    """Whether the one use of this storage is to replace all that it holds."""
    alone = sum(array._lease.storage is storage for array in used) == 1
    return alone and any(a._lease.storage is storage and storage.is_filled_by(a._live()) for a in overwritten)


def held(read: Iterable[Array], written: Iterable[Array], *also_read: object) -> AbstractContextManager[None]:
    """A writer waits for readers, and readers for it. The elements stay where they are."""
    read, written = list(read), list(written)
    claim = _Holding({*(a._lease.storage for a in read), *also_read}, {a._lease.storage for a in written})
    claim.arrays = read + written
    return claim


def borrowed(
    read: Iterable[Array], written: Iterable[Array], overwritten: Sequence[Array] = ()
) -> AbstractContextManager[None]:
    """As `held`, around any use of the elements by the host.

    `overwritten` are those of the written, or views of them, that will be written in full and not read.
    """
    read, written = list(read), list(written)
    claim = _OnHost({a._lease.storage for a in read}, {a._lease.storage for a in written})
    claim.arrays, claim.written, claim.overwritten = read + written, written, overwritten
    return claim


def storage_of(array: Array) -> Storage:
    return array._lease.storage


def geometry(array: Array) -> NDArray[Any]:
    """The host's view, whose elements are current only while the array is `borrowed`."""
    return array._live()


def host(array: Array) -> NDArray[Any]:
    """The elements, for use while the array is `borrowed`. This does not count as an export."""
    return array._lease.storage.on_host(array._live())


def adopt(values: NDArray[Any], among: Iterable[Any] = ()) -> Array:
    """A call's result as an Array: a view if it lies in one of the arrays `among`, or else a new owner."""
    others = list(among)
    for other in arrays_among(others):
        if other._lease.storage.holds(values):
            return other._view(values if other.writeable else _unwriteable(values))
    foreign = any(isinstance(other, np.ndarray) and np.may_share_memory(other, values) for other in others)
    return new_handle(values, foreign)


def new_handle(values: NDArray[Any], is_borrowed: bool) -> Array:
    return _handle(Lease(Storage(values, is_borrowed)), values, lent=False)


def check_owner(array: Array, how: str) -> None:
    """Raises unless the array may be given away by "move", "freeze" or "discard"."""
    size, storage = array.size, array._lease.storage
    if storage.borrowed:
        cause = "it borrows its storage (sf.asarray): copy it with sf.array to own it"
    elif array._lent:
        cause = "it is a read-only view of an array that is owned elsewhere: use x.copy()"
    elif size != storage.size:
        cause = f"it is a view of {size} of its storage's {storage.size} elements: use the whole array"
    elif storage.exported:
        cause = "an export of it (np.asarray, DLPack, CuPy) is alive: delete that first, or export a copy"
    else:
        return
    raise OwnershipError(f"cannot {how} this Array, because {cause}")


def consumed(array: Array, how: str, where: str | None = None) -> Array | None:
    """Ends the array's lease, and gives the new owner, if any. The array must be `held` for writing."""
    check_owner(array, how)
    window, lease = array._live(), array._lease
    lease.ending = f"{_PAST[how]} at {where}" if where else f"{_PAST[how]} by a kernel"
    for reference in lease.handles.copy().values():
        if (handle := reference()) is not None:
            handle._window = None  # Dead handles must not keep the memory.
    if how == "discard":
        lease.storage.free()
        return None
    return _handle(Lease(lease.storage), _unwriteable(window) if how == "freeze" else window, lent=False)


def arrays_among(values: Iterable[Any]) -> list[Array]:
    return [value for value in values if isinstance(value, Array)]


def _handle(lease: Lease, window: NDArray[Any], lent: bool) -> Array:
    made = object.__new__(Array)
    made._lease, made._window, made._lent, made._rows = lease, window, lent, None
    made._is_added_mask = False
    lease.add(made)
    return made


def _exchange() -> Any:
    from surefold.arrays import exchange

    return exchange


def _on_host(parts: tuple[Any, ...]) -> tuple[Any, ...]:
    if any(part._is_added_mask for part in arrays_among(parts)):
        raise TypeError("this index is a mask to NumPy, but adding bools gave integers: join masks with |")
    return tuple(host(part) if isinstance(part, Array) else part for part in parts)


def _unwriteable(window: NDArray[Any]) -> NDArray[Any]:
    view = window.view()
    view.flags.writeable = False
    return view


def _restored(values: NDArray[Any], writeable: bool) -> Array:
    # Unpickled memory may be a buffer that the caller still has, or in another machine's byte order.
    own = values if values.flags.owndata and values.dtype.isnative else numbers_in(values).copy()
    return adopt(own if writeable else _unwriteable(own))
