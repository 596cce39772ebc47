"""Replaces a loop that counts the set bits of an integer with a population count.

A negative integer has no such count, so the loop stays for those. For any other it now starts from zero, and
ends at once.
"""

from surefold.ir.builder import Builder
from surefold.ir.nodes import Exit, If, Kind, Loop, Node, Op, Region
from surefold.ir.walk import all_regions


def recognise_popcounts(body: Region) -> None:
    for region in all_regions(body):
        made: list[Node] = []
        for node in region:
            if isinstance(node, Loop) and (found := _counting(node)):
                _count(Builder(made, node.span), *found)
            made.append(node)
        region[:] = made


def _count(build: Builder, number: Op, counter: Op) -> None:
    value = build.get(number.attr)
    ones = build.op("popcount", build.op("max", value, 0))
    build.set(number.attr, build.op("min", value, 0))
    if counter.code == "fold":
        build.op("fold", ones, attr=counter.attr)
    else:
        build.set(counter.attr, build.op("add", build.get(counter.attr), ones))


def _counting(loop: Loop) -> tuple[Op, Op] | None:
    """The `get` of the integer and the `set` or `fold` that counts, if the loop does nothing else."""
    effects = [node for node in loop.body if not (isinstance(node, Op) and _only_computes(node))]
    if len(effects) != 3 or not (number := _tested(effects[0])):
        return None
    before_test = loop.body[: loop.body.index(effects[0])]
    for step, counter in (effects[1:], effects[:0:-1]):
        if not (isinstance(step, Op) and isinstance(counter, Op) and (added := _added(counter))):
            continue
        if number not in before_test or (counter.code == "set" and counter.args[0].args[0] not in loop.body):
            continue  # It was read before the loop.
        if step.code == "set" and step.attr is number.attr and counter.attr is not number.attr:
            rest = step.args[0]
            clears = rest.code == "and" and number in rest.args and _is_constant(added, 1)
            if clears and any(_is(part, "sub", number, 1) for part in rest.args):
                return number, counter
            if _is(rest, "shr", number, 1) and _is(added, "and", number, 1):
                return number, counter
    return None


def _only_computes(op: Op) -> bool:
    return op.code in ("get", "ne", "lt", "add", "sub", "and", "shr") and not op.limit


def _tested(test: Node) -> Op | None:
    """The variable, if this leaves the loop just when it is zero, or not positive."""
    if not (isinstance(test, If) and not test.then and test.otherwise):
        return None
    condition = test.condition
    if not isinstance(test.otherwise[-1], Exit) or condition.code not in ("ne", "lt"):
        return None
    number, zero = condition.args if condition.code == "ne" else condition.args[::-1]
    return number if number.code == "get" and _is_constant(zero, 0) else None


def _added(counter: Op) -> Op | None:
    if counter.code == "fold":
        return counter.args[0] if counter.attr.operator == "add" else None
    if counter.code != "set" or counter.args[0].code != "add":
        return None
    before, added = counter.args[0].args
    return added if before.code == "get" and before.attr is counter.attr else None


def _is_constant(op: Op, value: int) -> bool:
    return op.code == "const" and op.kind is Kind.INT and op.attr == value


def _is(op: Op, code: str, number: Op, constant: int) -> bool:
    return op.code == code and op.args[0] is number and _is_constant(op.args[1], constant)
