"""Conversions that are loops: between lists and structured arrays, and from `__next__` to a generator."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def records_from(rows: Any, dtype: Any) -> Any:
    made = np.zeros(len(rows), dtype)
    for k, row in enumerate(rows):
        made[k] = row
    return made


def tuples_from(records: Any) -> Any:
    return [record.item() for record in records]


def stepped(iterator: Any) -> Iterator[Any]:
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            return
        yield item
