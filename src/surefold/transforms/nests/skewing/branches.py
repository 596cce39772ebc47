"""If-conversion: a branch on the data, which no processor can predict, becomes a choice between values."""

from surefold.analysis.affine import AffineForms
from surefold.analysis.variance import forward_slice, from_index
from surefold.ir.nodes import Cell, For, If, Op, Region
from surefold.ir.operations import indices
from surefold.ir.walk import ops, replace_operands
from surefold.transforms.nests.building import NestBuilder

_MOST_SPECULATED = 32  # Operations.


def flatten_branches(loop: For) -> list[Op]:
    """Gives the loads that now run whatever the condition. A `fit` may too, and so fail needlessly."""
    data = forward_slice(ops(loop.body, "load"), loop.body)
    speculated: list[Op] = []

    def visit(region: Region) -> None:
        build = NestBuilder(span=loop.span)
        for node in region:
            if isinstance(node, If) and node.condition in data and node.condition not in positional:
                visit(node.then)
                visit(node.otherwise)
                if _may_flatten(node, AffineForms([loop])):
                    speculated.extend(ops([node], "load"))
                    _flatten(build, node)
                    continue
            build.add(node)
        region[:] = build.region

    positional = from_index(loop)
    visit(loop.body)
    return speculated


def _may_flatten(branch: If, forms: AffineForms) -> bool:
    """Both arms must assign the same variables, and end by storing to the same elements."""
    outcomes = []
    for arm in (branch.then, branch.otherwise):
        found = [node for node in arm if isinstance(node, Op)]
        codes = [op.code for op in found if not op.effects.speculatable]
        if len(found) < len(arm) or len(arm) > _MOST_SPECULATED or set(codes) - _MOVABLE:
            return False
        if "store" in codes and "load" in codes[codes.index("store") :]:
            return False
        places = [(op.args[0], *map(forms.of, indices(op))) for op in ops(arm, "store")]
        outcomes.append((places, {op.attr for op in ops(arm, "set")}))
    return outcomes[0] == outcomes[1]


def _flatten(build: NestBuilder, branch: If) -> None:
    assigned: tuple[dict[Cell, Op], dict[Cell, Op]] = {}, {}
    for arm, cells in zip((branch.then, branch.otherwise), assigned, strict=True):
        read: dict[Op, Op] = {}
        for op in ops(arm):
            replace_operands(op, read)
            if op.code == "set":
                cells[op.attr] = op.args[0]
            elif op.code == "get" and op.attr in cells:
                read[op] = cells[op.attr]
            elif op.code != "store":
                build.add(op)
    for cell, value in assigned[0].items():
        build.set(cell, build.op("select", branch.condition, value, assigned[1][cell]))
    for first, second in zip(ops(branch.then, "store"), ops(branch.otherwise, "store"), strict=True):
        build.op(
            "store", *first.args[:-1], build.op("select", branch.condition, first.args[-1], second.args[-1])
        )


_MOVABLE = {"load", "store", "get", "set", "fit"}
