"""Objects that leave the kernel."""

from dataclasses import replace

from surefold.frontend.context import Context
from surefold.frontend.instances import escapes, making, members, outside
from surefold.frontend.statements.merge_forms import Copied
from surefold.frontend.values.model import Choice, Constant, Maybe, Object, Tuple, Value
from surefold.inputs.instances import is_plain_class
from surefold.support.abi import Span


def on_the_heap(cx: Context, result: Value) -> Value:
    """The result, with each Object in it copied there. Until now they have cost nothing."""
    made: dict[Object, Value | None] = {}

    def moved(value: Value) -> Value:
        if not any(escapes.objects_in(value)):
            return value
        match value:
            case Tuple():
                return replace(value, items=tuple(map(moved, value.items)))
            case Choice():
                return replace(value, values=tuple(map(moved, value.values)))
            case Maybe():
                return replace(value, value=moved(value.value))
            case Object() if value not in made:
                for other in made:
                    escapes.are_one(cx, value, other)  # It escapes if a copy could be the same object.
                made[value], place = None, len(made)
                attributes = {name: moved(part) for name, part in members.contents(cx, value).items()}
                with cx.at(Span("", place, 0, 0, "", cx.span)):
                    made[value] = making.allocated(cx, value.named, attributes)
        if isinstance(value, Object):
            return made[value] or escapes.escape(cx, value)  # It holds itself.
        return value

    return moved(result)


def learn_from(cx: Context, kept: object) -> None:
    """Starts again, if this is an instance that the heap would have to hand back, but does not hold."""
    if isinstance(kept, Copied):
        escapes.move(cx, kept.sites)
    if isinstance(kept, Constant) and kept.slot and is_plain_class(type(kept.value)):
        outside.hold(type(kept.value))
