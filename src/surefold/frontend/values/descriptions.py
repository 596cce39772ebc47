"""What messages call a value."""

from types import ModuleType

from surefold.frontend.values.model import (
    Array,
    Choice,
    Complex,
    Constant,
    Container,
    Counted,
    Described,
    Iterator,
    Maybe,
    Object,
    Raised,
    Records,
    Reference,
    Scalar,
    Selection,
    Stream,
    Suspended,
    Text,
    Tuple,
    Value,
)


def kind_name(value: Value) -> str:
    match value:
        case Scalar() | Complex():
            name = value.dtype.rstrip("0123456789").lstrip("u") if value.weak else value.dtype
            return f"{'an' if name[0] == 'i' else 'a'} {name}"
        case Described():
            return value.description()
        case Array():
            return f"a {value.rank}-d {value.dtype} array"
        case Records():
            return f"a {value.anchor.rank}-d structured array" if value.anchor.rank else "a record"
        case Choice():
            return " or ".join(dict.fromkeys(map(kind_name, value.values)))
        case Maybe():
            return f"{kind_name(value.value)} or None"
        case Selection():
            return kind_name(value.values)
        case Container():
            return f"{value.tag.name} ({kind_name(value.array)})"
        case Tuple():
            return f"a {'list' if value.listed else 'tuple'} of {len(value.items)}"
        case Object():
            return f"a {value.named.value.__name__}"
        case Reference():
            return f"a {value.type.cls.__name__}"
        case Constant(value=None):
            return "None"
        case Constant(value=str()) | Text():
            return "a string"
        case Constant(value=found):
            label = getattr(found, "__name__", None) if callable(found) or type(found) is ModuleType else None
            return f"`{label}`" if isinstance(label, str) else f"a {type(found).__name__}"
        case Suspended() | Stream():
            return "a generator"
    return {Counted: "a range", Iterator: "an iterator", Raised: "an exception"}.get(
        type(value), f"a {type(value).__name__.lower()}"
    )
