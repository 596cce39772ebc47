"""Python's builtins."""

from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any

_EXAMPLE: dict[Any, Any] = {}
KEYS, VALUES, ITEMS = type(_EXAMPLE.keys()), type(_EXAMPLE.values()), type(_EXAMPLE.items())


class Storage:
    """Records on the heap, of a fixed number. `storage[i].name` is a field, and no index is checked."""


# The class that has each container's methods.
CONTAINERS: dict[type, str] = {
    list: "lists.List",
    deque: "deques.Deque",
    dict: "dicts.Dict",
    defaultdict: "dicts.DefaultDict",
    Counter: "counters.Counter",
    KEYS: "dicts.Keys",
    VALUES: "dicts.Values",
    ITEMS: "dicts.Items",
    set: "sets.Set",
    frozenset: "sets.FrozenSet",
    tuple: "tuples.Tuple",
    OrderedDict: "dicts.OrderedDict",
}
