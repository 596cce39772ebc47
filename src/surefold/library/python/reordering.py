"""What a random draw does to a list, once its positions are drawn."""

from typing import Any


def reorder(items: Any, order: Any) -> None:
    before = items.copy()
    for k in range(len(order)):
        items[k] = before[order[k]]


def picked(items: Any, positions: Any) -> Any:
    return [items[int(k)] for k in positions]
