"""Arrays going into a call on the host, and its results coming out."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from surefold.arrays.claims import Claim
from surefold.arrays.handle import Array, adopt, new_handle
from surefold.arrays.storage import Storage
from surefold.support.lookups import MISSING


def call_on_host(
    call: Callable[..., Any],
    args: Sequence[Any],
    views: list[Any],
    kwargs: dict[str, Any],
    owned: tuple[int, ...],
    written: tuple[int, ...],
    returns_argument: bool,
) -> Any:
    """Calls with the Arrays at the `owned` positions viewed. MISSING unless all live on the host alone."""
    reading: set[Storage] = set()
    writing: set[Storage] = set()
    for at in owned:
        (writing if at in written else reading).add(args[at]._lease.storage)
    with Claim(reading, writing):
        for at in owned:
            views[at] = window = args[at]._window
            if window is None or args[at]._lease.storage.copy:
                return MISSING
        result = None
        try:
            result = call(*views, **kwargs)
        finally:
            for storage in writing if result is not MISSING else ():
                storage.uniform = None
        if not isinstance(result, (np.ndarray, tuple)):
            return result
        if type(result) is np.ndarray and result.base is None and not returns_argument:
            return new_handle(result, False)
        return adopted(result, {id(view): given for view, given in zip(views, args, strict=True)})


def adopted(result: Any, handles: dict[int, Any]) -> Any:
    """The result with Arrays for its arrays. `handles` has what was given for each input, by its identity."""
    among = [handle for handle in handles.values() if handle is not None]

    def handle_for(array: Any) -> Any:
        if not isinstance(handles.get(id(array)), Array | np.ndarray):
            handles[id(array)] = adopt(array, among)
            among.append(handles[id(array)])  # Another result may be a view of this one.
        return handles[id(array)]

    return map_arrays(result, handle_for)


def map_arrays(result: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(result, tuple):
        items = [map_arrays(item, change) for item in result]
        return result if all(map(operator.is_, items, result)) else tuple.__new__(type(result), items)
    return change(result) if isinstance(result, np.ndarray) else result
