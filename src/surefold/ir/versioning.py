"""Edits around a loop that keep each of its folds opened just before it and totalled just after."""

import dataclasses

from surefold.ir.builder import Builder
from surefold.ir.nodes import Attempt, Cell, Fold, For, If, Kind, Op, Region
from surefold.ir.operations import const
from surefold.ir.walk import clone, ops, private_state


def own_folds(home: Region, loop: For) -> list[Op]:
    """The ops in the loop's region that open a fold which it alone feeds, in order."""
    others = [node for node in home if node is not loop]  # Unrolling leaves several loops that feed one fold.
    fed = {op.attr for op in ops(loop.body, "fold")} - {op.attr for op in ops(others, "fold")}
    return [
        op for op in home[: home.index(loop)] if isinstance(op, Op) and op.code == "open" and op.attr in fed
    ]


def insert_before(home: Region, loop: For, nodes: Region) -> None:
    """Puts the nodes in front of the loop, and the openings of its folds after them."""
    opened = own_folds(home, loop)
    position = home.index(loop)
    home[:position] = [node for node in home[:position] if node not in opened] + nodes + list(opened)


def hoisted(build: Builder, op: Op, inside: set[Op]) -> Op:
    """A buffer, or one of its arguments, that is the same in every iteration but is computed in the loop."""
    if op not in inside:
        return op
    return build.op(op.code, *(hoisted(build, arg, inside) for arg in op.args), kind=op.kind, attr=op.attr)


def fork(home: Region, loop: For, condition: Op) -> tuple[If, For]:
    """Replaces the loop by a branch: a copy of it if the condition holds, and otherwise the loop itself."""
    opened = own_folds(home, loop)
    folds: dict[Fold, Cell] = {op.attr: Cell(op.attr.kind, holds_total=True) for op in opened}
    original = Builder([*opened, loop], loop.span)
    for fold, cell in folds.items():
        original.set(cell, original.op("total", attr=fold))
    copies = private_state(loop.body) | {fold: dataclasses.replace(fold) for fold in folds}
    branch = If(condition, clone(original.region, {}, copies), original.region)
    home[:] = [branch if node is loop else node for node in home if node not in opened]
    for total in ops(home[home.index(branch) + 1 :], "total"):
        if total.attr in folds:
            total.become("get", (), folds[total.attr])
    return branch, next(node for node in branch.then if isinstance(node, For))


def can_retry(home: Region, loop: For) -> bool:
    """Whether running the loop a second time would feed no fold twice."""
    opened = {op.attr for op in (*own_folds(home, loop), *ops(loop.body, "open"))}
    return all(op.attr in opened for op in ops(loop.body, "fold"))


def try_first(home: Region, loop: For) -> tuple[Region, For, Region]:
    """Runs a copy of the loop, and the loop itself only if that raises.

    Gives the copy's region, the copy, and the loop's new region.
    """
    branch, copy = fork(home, loop, const(True))
    failed, position = Cell(Kind.BOOL), home.index(branch)
    build, trial = Builder(span=loop.span), Builder(branch.then, loop.span)
    build.set(failed, True)
    trial.set(failed, False)
    build.add(Attempt(branch.then, []))
    build.add(If(build.get(failed), branch.otherwise, []))
    home[position : position + 1] = build.region
    return branch.then, copy, branch.otherwise
