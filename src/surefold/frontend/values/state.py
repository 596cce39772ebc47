"""What outlives a frame and can change: variables that inner functions assign, and objects' attributes.

All of it is one `State`, which each call hands on under the name `STATE`. So it merges, and loops carry it,
as any variable does, and it needs no memory.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from surefold.frontend.arrays.elements import evaluated
from surefold.frontend.arrays.holding import release
from surefold.frontend.context import STATEFUL, Context, Retranslate
from surefold.frontend.source.liveness import is_local, shared
from surefold.frontend.values.model import STATE, UNBOUND, Frame, Owner, State, Value

_NOTHING = State({}, born=0)


def current(cx: Context) -> State:
    found = cx.frame.variables.get(STATE) if cx.frames else None
    return found if isinstance(found, State) else _NOTHING


def require(cx: Context) -> None:
    """Only code that needs a state pays for passing it on."""
    if not cx.has_state:
        raise Retranslate(STATEFUL)


def _require_attached(cx: Context, owner: Owner, name: str) -> None:
    if cx.detached and owner.born < cx.detached.since:
        raise cx.error(
            f"a generator that is advanced one item at a time cannot use `{name}`, which other code changes",
            "loop over the generator directly, or pass the value as an argument",
        )


def load(cx: Context, owner: Owner, name: str) -> Value:
    _require_attached(cx, owner, name)
    return current(cx).get(owner, name)


def save(cx: Context, owner: Owner, name: str, value: Value) -> None:
    require(cx)
    _require_attached(cx, owner, name)
    if owner.born < cx.unordered_since:
        raise cx.error(
            f"a primitive's function may not change `{name}`, which it captures",
            "return the value, or write a kernel with a loop",
        )
    value = evaluated(cx, release(cx, value))
    cx.frame.variables[STATE] = State(current(cx).entries | {(owner, name): value})


def settle(cx: Context, owner: Owner) -> None:
    """Takes the parts of a new owner out of the state. No other path has seen it."""
    entries = current(cx).entries
    own = {name: value for (whose, name), value in entries.items() if whose is owner}
    if own:
        owner.initial |= own
        others = {key: value for key, value in entries.items() if key[0] is not owner}
        cx.frame.variables[STATE] = State(others)


@contextmanager
def as_it_was(cx: Context, state: State) -> Iterator[None]:
    """For a function that Python would have called earlier, and that changes nothing."""
    if not cx.has_state:
        yield
        return
    now, cx.frame.variables[STATE] = current(cx), state
    try:
        yield
    finally:
        cx.frame.variables[STATE] = now


def holder(cx: Context, name: str) -> Frame | None:
    """The frame whose variable this is, if some inner function declares it `nonlocal`."""
    frame: Frame | None = cx.frame if cx.has_state else None
    while frame and not (
        name in frame.variables if frame.is_generator else is_local(name, frame.function.node)
    ):
        frame = frame.enclosing
    return frame if frame and not frame.is_generator and name in shared(frame.function.node) else None


def assign(cx: Context, name: str, value: Value) -> None:
    """Binds a variable of the function being translated."""
    if not cx.frame.is_generator and (frame := holder(cx, name)):
        save(cx, frame.owner, name, value)
    else:
        cx.frame.variables[name] = value


def share_variables(cx: Context) -> None:
    """On entering a function, moves those that it shares into the state."""
    frame = cx.frame
    for name in sorted(shared(frame.function.node)):
        save(cx, frame.owner, name, frame.variables.pop(name, UNBOUND))
