"""Calls on containers and Arrays that skip the Python path: each is viewed, and native code does the rest.

Whatever is unusual (nulls, another device, a first call, an error to explain) misses, and takes that path.
"""

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from surefold.arrays import call_on_host
from surefold.interop.kinds import kind_of
from surefold.interop.labels import mismatch
from surefold.interop.views import viewer_for
from surefold.support.lookups import MISSING

if TYPE_CHECKING:
    from surefold.driver.calls.specialisation import Specialisation

_MOST_ROUTES = 1024


class Table(ModuleType):
    """Specialisations for the native dispatcher, which calls the table itself if none suits."""

    __slots__ = ("_table",)  # Addresses of specialisations, then zeros. Native code reads and reorders it.

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._table = np.zeros(1, np.int64)
        self._retired: list[Any] = []  # Smaller tables, which running calls may still hold.

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return MISSING

    def enter(self, address: int) -> None:
        used = np.count_nonzero(self._table)
        if used + 1 == len(self._table):
            self._retired.append(self._table)
            self._table = np.concatenate([self._table, np.zeros_like(self._table)])
        self._table[used] = address


class Shortcut(NamedTuple):
    """For the specialisations that write the same arguments, and may return one or not."""

    written: tuple[int, ...]
    returns_argument: bool
    paired: tuple[tuple[int, ...], ...]  # As the specialisations have it.
    table: Table
    call: Callable[..., Any]


# By the positions of the Arrays among the arguments, and then the position and kind of each other container.
Shortcuts = dict[tuple[Any, ...], list[Shortcut]]


def publish(shortcuts: Shortcuts, made: "Specialisation", count: int, bind: Callable[[Table], Any]) -> None:
    """`count` is that of the positional arguments, which are the slots from 1 on."""
    matter = made.arrays if made.owned else made.returned
    kinds = {number: kind for number, kind in made.kinds.items() if kind}
    if made.consumed or not all(1 <= number <= count for number in (*matter, *kinds)):
        return
    kind = tuple(number - 1 for number in made.written if number <= count), bool(made.returned), made.paired
    alike = shortcuts.setdefault((*(n - 1 for n in made.owned), *((n - 1, kinds[n]) for n in kinds)), [])
    if not any(each[:3] == kind for each in alike):
        table = Table("shortcut")
        alike.append(Shortcut(*kind, table, bind(table)))
    next(each for each in alike if each[:3] == kind).table.enter(made.address)


class _Route(NamedTuple):
    viewers: tuple[tuple[int, Callable[[Any], Any]], ...]
    owned: tuple[int, ...]


_routes: dict[tuple[type, ...], _Route | None] = {}


def _route_for(kinds: tuple[type, ...]) -> _Route | None:
    viewers = tuple((at, viewer) for at, kind in enumerate(kinds) if (viewer := viewer_for(kind)))
    owned = tuple(at for at, kind in enumerate(kinds) if hasattr(kind, "__surefold_host__"))
    if len(_routes) >= _MOST_ROUTES:
        _routes.clear()
    route = _routes[kinds] = _Route(viewers, owned) if viewers or owned else None
    return route


def attempt(shortcuts: Shortcuts, args: tuple[Any, ...], kwargs: dict[str, Any], is_primitive: bool) -> Any:
    """The call's result, or MISSING. A primitive takes every kind of container alike."""
    kinds = tuple(map(type, args))
    route = _routes[kinds] if kinds in _routes else _route_for(kinds)
    if route is None:
        return MISSING
    key: tuple[Any, ...] = route.owned
    for at, _ in () if is_primitive else route.viewers:
        if kind := kind_of(args[at]):
            key = (*key, (at, kind))
    if not (candidates := shortcuts.get(key)):
        return MISSING
    views = list(args)
    for at, viewer in route.viewers:
        views[at] = view = viewer(args[at])
        if view is None:
            return MISSING
    for written, returns_argument, paired, _, call in candidates:
        if paired and any(mismatch(args[n - 1], a, args[m - 1] if m else None, b) for n, a, m, b in paired):
            continue
        if route.owned:
            result = call_on_host(call, args, views, kwargs, route.owned, written, returns_argument)
        else:
            result = call(*views, **kwargs)
            if returns_argument and result is not MISSING:
                from surefold.driver.calls.running import as_given

                return as_given(result, args, views, range(len(args)), written)
        if result is not MISSING:
            return result
    return MISSING
