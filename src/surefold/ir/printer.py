"""The IR as text, for debugging and tests."""

from collections.abc import Iterator
from enum import Enum

from surefold.ir.attributes import Access
from surefold.ir.nodes import (
    Attempt,
    Block,
    Cell,
    Exit,
    Fault,
    Fold,
    For,
    Function,
    If,
    Kind,
    Memory,
    Op,
    Region,
)
from surefold.ir.verifier import lanes_of
from surefold.ir.walk import regions


def show(region: Region) -> str:
    names: dict[object, int] = {}
    called: list[Function] = []

    def name(thing: object) -> int:
        return names.setdefault(thing, len(names))

    def value(op: Op) -> str:
        return repr(op.attr) if op.code == "const" else f"%{name(op)}"

    def attribute(attr: object) -> str:
        if isinstance(attr, Cell):
            return f"{attr.name}.{name(attr)}"
        if isinstance(attr, Fold):
            return f"{attr.operator}.{name(attr)}"
        if isinstance(attr, Memory):
            return f"{attr.name}:{attr.dtype}"
        if isinstance(attr, Function):
            return attr.name
        if isinstance(attr, Fault):
            return attr.obligation
        if isinstance(attr, Access):
            return attr.atomic or f"idle lanes {attr.idle.value}"
        if isinstance(attr, Enum):
            return attr.name.lower()
        if isinstance(attr, tuple):
            attr = tuple(part for part in attr if part is not None)
        return " ".join(map(attribute, attr)) if isinstance(attr, tuple) else str(attr)

    def operation(op: Op) -> str:
        if op.code == "call" and op.attr not in called:
            called.append(op.attr)
        text = f"{op.code} {', '.join(map(value, op.args))}"
        text += "" if op.attr in (None, Access()) else f" <{attribute(op.attr)}>"
        text += "" if op.lo is None else f" [{op.lo}, {op.hi}]" + "!" * (op.limit is not None)
        return text if op.kind is Kind.VOID else f"{value(op)}: {op.kind.value} = {text}"

    def lines(nodes: Region, indent: str, in_lanes: bool = False) -> Iterator[str]:
        for node in nodes:
            if isinstance(node, Op):
                heads = [operation(node)]
            elif isinstance(node, If):
                heads = [f"if {value(node.condition)}:", "else:"]
            elif isinstance(node, For):
                trips = f"{node.order.value}({value(node.start)}, {value(node.stop)})"
                heads = [f"for {value(node.index)} in {trips}{', on threads' * node.schedule.threaded}:"]
            elif isinstance(node, Block | Exit):
                heads = [f"block {name(node)}:" if isinstance(node, Block) else f"exit {name(node.block)}"]
            else:
                heads = ["attempt:", "fallback:"] if isinstance(node, Attempt) else ["loop:"]
            for head, inner in zip(heads, regions(node) or ([],), strict=True):
                yield indent + head
                yield from lines(inner, indent + "  ", in_lanes)
            if isinstance(node, For) and (lanes := lanes_of(node, in_lanes)):
                yield f"{indent}vector form, with {lanes.width} lanes of {value(lanes.index)}:"
                if lanes.prologue:
                    yield f"{indent}  once:"
                    yield from lines(lanes.prologue, indent + "    ", True)
                yield from lines(lanes.body, indent + "  ", True)

    shown = list(lines(region, ""))
    for callee in called:  # The list grows, if they make calls of their own.
        parameters = ", ".join(f"{value(op)}: {op.kind.value}" for op in callee.parameters)
        shown += [f"function {callee.name}({parameters}):", *lines(callee.body, "  ")]
        shown += [f"  return {value(callee.result)}"] if callee.result else []
    return "\n".join(shown)
