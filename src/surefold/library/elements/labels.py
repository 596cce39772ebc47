"""The strings in a column, each as the number that the call has given it."""

from typing import Any

from surefold.library.elements.columnar import are_equal, rank


class Label:
    FIELDS = ("number", "nothing")

    def __init__(self, number: Any, nothing: None = None) -> None:
        self.number = number

    def __eq__(self, other: Any) -> Any:
        return are_equal(self, other)

    def __ne__(self, other: Any) -> Any:
        return not are_equal(self, other)

    def __lt__(self, other: Any) -> Any:
        return rank(self) < rank(other)

    def __le__(self, other: Any) -> Any:
        return rank(self) <= rank(other)

    def __gt__(self, other: Any) -> Any:
        return rank(self) > rank(other)

    def __ge__(self, other: Any) -> Any:
        return rank(self) >= rank(other)

    def __bool__(self) -> Any:
        return self != ""

    def __hash__(self) -> Any:
        return self.number
