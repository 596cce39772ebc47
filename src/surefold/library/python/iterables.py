"""Python's `sum`, `min`, `max`, `any` and `all`, over anything that a `for` can take."""

from typing import Any

from surefold.library.intrinsics import elements


def folded(combine: Any, values: Any, result: Any) -> Any:
    for value in values:
        result = combine(result, value)
    return result


def extreme(better: Any, values: Any, key: Any, *default: Any) -> Any:
    best: Any = None
    for value in values:
        score = value if key is None else key(value)
        if best is None or better(score, best[0]):
            best = score, value
    if best is not None:
        return best[1]
    if not default:
        raise ValueError("min() and max() need at least one value")
    return default[0]


def extreme_element(choose: Any, x: Any) -> Any:
    if len(x) == 0:
        raise ValueError("min() and max() need at least one value")
    best = x[0]
    for i in elements(1, len(x), "exact"):
        best = choose(best, x[i])
    return best


def any_of(values: Any) -> bool:
    for value in values:  # noqa: SIM110 (this is what `any` means)
        if value:
            return True
    return False


def all_of(values: Any) -> bool:
    for value in values:  # noqa: SIM110
        if not value:
            return False
    return True


def contains(values: Any, wanted: Any) -> bool:
    return any_of(value == wanted for value in values)


def member_with(members: Any, value: Any) -> Any:
    """What calling an enumeration gives."""
    for member in members:
        if value == member or member.value == value:
            return member
    raise ValueError(f"{value} is not a valid member of this enumeration")


def first(values: Any, *default: Any) -> Any:
    for value in values:
        return value
    if not default:
        raise StopIteration
    return default[0]


def folded_from_first(combine: Any, values: Any, *initial: Any) -> Any:
    held: Any = None  # In a tuple, since the result itself may be None.
    for value in values:
        if held is not None:
            held = (combine(held[0], value),)
        else:
            held = (combine(initial[0], value),) if initial else (value,)
    if held is not None:
        return held[0]
    if not initial:
        raise TypeError("reduce() of no values needs an initial value")
    return initial[0]
