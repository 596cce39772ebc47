"""`functools.lru_cache`."""

import collections
from typing import Any


def table_for(maxsize: Any) -> Any:
    return {} if maxsize is None else collections.OrderedDict()


def remembered(compute: Any, table: Any, maxsize: Any, key: Any) -> Any:
    found = table.find(key)
    if found >= 0:
        result = table.entries[found].value
        if maxsize is not None:
            table.move_to_end(key)
        return result
    result = compute()
    if maxsize is None:
        table[key] = result
    elif key not in table:
        table[key] = result
        if len(table) > maxsize:
            table.popitem(last=False)
    return result
