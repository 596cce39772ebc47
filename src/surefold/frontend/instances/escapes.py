"""Escape analysis, by trial.

An `Object` has no memory: its attributes are values, like variables. One that changes must stay known by
name. One that never changes may be copied, through merges and into containers, until `is` could tell.
Anything else escapes: the kernel is translated again, with the objects of those sites on the heap.
"""

from collections.abc import Hashable, Iterator
from typing import NoReturn

from surefold.frontend.context import Context, Retranslate
from surefold.frontend.values.model import Choice, Maybe, Method, Object, Tuple, Value

# Lessons, each with a set of sites.
ON_HEAP, BEFORE_INIT = "these objects are on the heap", "and they are there while __init__ runs"


def has_learned(cx: Context, lesson: str, site: Hashable) -> bool:
    return any(type(each) is tuple and each[0] == lesson and site in each[1] for each in cx.lessons)


def escape(cx: Context, *objects: Object) -> NoReturn:
    move(cx, frozenset().union(*(each.sites for each in objects)))


def move(cx: Context, sites: frozenset[object]) -> NoReturn:
    is_being_made = all(has_learned(cx, ON_HEAP, site) for site in sites)
    raise Retranslate((BEFORE_INIT if is_being_made else ON_HEAP, sites))


def note_change(cx: Context, instance: Object) -> None:
    if instance.is_copy or instance.is_copied or instance.has_moved:
        escape(cx, instance)
    instance.is_changed = True


def note_copy(cx: Context, instance: Object) -> None:
    is_recursive = any(inner.sites & instance.sites for inner in _held(instance))
    if instance.is_changed or instance.has_moved or is_recursive:
        escape(cx, instance)
    instance.is_copied = True


def _held(instance: Object) -> list[Object]:
    found = [each for value in instance.owner.initial.values() for each in objects_in(value)]
    for inner in found:  # The list grows.
        more = (each for value in inner.owner.initial.values() for each in objects_in(value))
        found += [each for each in more if each not in found]
    return found


def objects_in(value: Value) -> Iterator[Object]:
    match value:
        case Object():
            yield value
        case Tuple(items=parts) | Choice(values=parts):
            for part in parts:
                yield from objects_in(part)
        case Maybe(value=inner) | Method(receiver=inner):
            yield from objects_in(inner)


def are_one(cx: Context, a: Value, b: Value) -> bool:
    """`a is b`, where one at least is an Object."""
    if moved := [each for each in (a, b) if isinstance(each, Object) and each.has_moved]:
        escape(cx, *moved)
    if a is b or not (isinstance(a, Object) and isinstance(b, Object)):
        return a is b
    if (a.is_copy or b.is_copy) and a.sites & b.sites:
        escape(cx, a, b)
    return False
