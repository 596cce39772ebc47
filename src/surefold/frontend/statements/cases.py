"""Case splitting: code that uses a value of several possible types is translated once for each."""

import ast
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from surefold.errors import CompileError
from surefold.frontend.context import FIXED_FLAGS, Context, Retranslate, Unreachable
from surefold.frontend.source.liveness import assigned, liveness, reads
from surefold.frontend.statements.merges import Names, branch
from surefold.frontend.values.model import NONE, UNBOUND, Choice, Maybe, Poison, Tuple, Value
from surefold.frontend.values.text import joined, verbatim

Undecided = Choice | Maybe
Action = Callable[..., Value | None]
UNMERGED = "the paths of this statement do not meet"  # A lesson, with the statement.
_SHOWING = (ast.Expr, ast.Raise, ast.Assert)
_SIMPLE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Return, *_SHOWING)


def present(cx: Context, value: Value, subject: str, splits: bool = False) -> Value:
    """The value, which must not be None. Unless the caller `splits` cases, it must have one type."""
    if isinstance(value, Maybe):
        message = joined((verbatim(f"{subject} is None here"), *filter(None, [value.why])), ": ")
        cx.require(value.present, "raise", "TypeError", message.template, *message.values)
        value = value.value
    value = value.problem if isinstance(value, Choice) and not splits else value
    if isinstance(value, Poison):
        raise cx.error(f"{subject} {value.problem}", value.cure)
    return value


def keep_apart(cx: Context, node: ast.stmt, merged: Iterable[Value]) -> None:
    """Starts again, without the statement's merge, if some value did not pass it, as an iterator cannot."""
    if cx.trusted or cx.frame.declaration or (UNMERGED, node) in cx.lessons:
        return
    is_lost = any(isinstance(value, Poison) and value is not UNBOUND and not value.moved for value in merged)
    if is_lost and (cx.flags_are_fixed or not cx.has_flags):  # Fixing a flag is tried first.
        raise Retranslate((UNMERGED, node))


def _undecided(values: Iterable[Value], nones: bool) -> Undecided | None:
    for value in values:
        if isinstance(value, Choice) or (nones and isinstance(value, Maybe) and value.absent is NONE):
            return value
        inner = (
            value.items if isinstance(value, Tuple) else (value.value,) if isinstance(value, Maybe) else ()
        )
        if inner and (found := _undecided(inner, nones)):
            return found
    return None


def _decided(value: Value, old: Undecided, new: Value) -> Value:
    if isinstance(value, Tuple):
        items = tuple(_decided(item, old, new) for item in value.items)
        return value if items == value.items else replace(value, items=items)
    if isinstance(value, Maybe) and value is not old:
        inner = _decided(value.value, old, new)
        return value if inner is value.value else replace(value, value=inner)
    return new if value is old else value


def _split(cx: Context, value: Undecided, action: Action, live: Names) -> Value:
    """What is an error in only some cases, as `total[0]` is while `total` is 0, raises as the code runs."""
    if isinstance(value, Choice) and cx.has_flags and not cx.flags_are_fixed:
        raise Retranslate(FIXED_FLAGS)  # A flag may be what chooses, and then one case is enough.
    cases = value.values if isinstance(value, Choice) else (value.value, NONE)
    failures: list[list[CompileError]] = []

    def case(k: int) -> Value | None:
        with cx.deferring() as errors:
            failures.append(errors)
            with cx.path():
                return action(cases[k])
        raise Unreachable

    def among(k: int) -> Value | None:
        if k + 1 == len(cases):
            return case(k)
        test = cx.op("eq", value.tag, k) if isinstance(value, Choice) else value.present
        return branch(cx, test, lambda: case(k), lambda: among(k + 1), live)

    try:
        return among(0) or NONE
    finally:
        places = [{cx.places[error] for error in errors} for errors in failures]
        if len(failures) == len(cases):
            cx.confirm([e for e in failures[0] if all(cx.places[e] in each for each in places)])


def each_case(cx: Context, values: Sequence[Value], action: Action, live: Names = None) -> Value:
    """`action(*values)`, where each has one type."""
    if not cx.has_choices or (choice := _undecided(values, nones=False)) is None:
        return action(*values) or NONE
    return _split(
        cx, choice, lambda new: each_case(cx, [_decided(v, choice, new) for v in values], action, live), live
    )


def with_nones(cx: Context, values: Sequence[Value], action: Action, subjects: Callable[[int], str]) -> Value:
    """As `each_case`, for an action that may have a meaning for None. If not, None raises TypeError."""
    k = next((k for k, value in enumerate(values) if isinstance(value, Maybe)), None)
    if k is None:
        return each_case(cx, values, action)
    maybe = values[k]
    assert isinstance(maybe, Maybe)

    def given(new: Value) -> Value:
        return with_nones(cx, [_decided(v, maybe, new) for v in values], action, subjects)

    others = [v.value if isinstance(v, Maybe) else v for v in (_decided(v, maybe, NONE) for v in values)]
    if _compiles(cx, lambda: each_case(cx, others, action)):
        return _split(cx, maybe, given, None)
    return given(present(cx, maybe, subjects(k), splits=True))


def _compiles(cx: Context, action: Action) -> bool:
    frame, variables = cx.frame, dict(cx.frame.variables)
    try:
        with cx.trial(sketch=True), cx.deferring() as errors, suppress(Unreachable):
            action()
    except CompileError:
        return False
    finally:
        frame.variables = variables
    return not errors


def split_statement(cx: Context, node: ast.stmt, run: Callable[[], None]) -> bool:
    """Runs the statement once for each type of a variable that it reads. False if all have one type.

    Splitting a whole statement keeps its array expressions fused, and the test out of its loops.
    """
    frame = cx.frame
    if not cx.has_choices and not isinstance(node, _SHOWING):
        return False

    def held(names: Iterable[str]) -> list[Value]:
        return [frame.variables[name] for name in sorted(names) if name in frame.variables]

    found = _undecided(held(_decisive(node)), nones=False) or _undecided(held(_shown(node)), nones=True)
    if found is None:
        return False

    def case(new: Value) -> None:
        before = frame.variables
        narrowed = {name: _decided(value, found, new) for name, value in before.items()}
        frame.variables = dict(narrowed)
        if not split_statement(cx, node, run):
            run()
        frame.variables = {
            name: before[name] if value is narrowed.get(name) else value
            for name, value in frame.variables.items()
        }

    _split(cx, found, case, liveness(frame.function.node).after(node))
    return True


def _decisive(node: ast.stmt) -> frozenset[str]:
    """The variables that the statement reads before it can change them."""
    if isinstance(node, ast.If):
        return reads(node.test)
    if isinstance(node, ast.For | ast.While):
        return (reads(node) - assigned(node)) | reads(getattr(node, "iter", None))
    if isinstance(node, ast.AugAssign):
        return reads(node) | assigned(node)
    return reads(node) if isinstance(node, _SIMPLE) else frozenset()


def _shown(node: ast.stmt) -> frozenset[str]:
    """The variables in its messages, which show None as they show anything else."""
    if not isinstance(node, _SHOWING):
        return frozenset()
    texts = (part for part in ast.walk(node) if isinstance(part, ast.JoinedStr | ast.Raise))
    return frozenset().union(*map(reads, texts))
