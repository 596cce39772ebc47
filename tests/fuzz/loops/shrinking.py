"""The ways in which a program of loops can be made smaller."""

from fuzz.loops.drafts import COMPLEXES, FLOATS
from fuzz.shrinking import places_in
from fuzz.trees import Tree

_SIMPLEST = {"int": "1", "bool": "True", "index": "0", **{k: f"np.{k}(1)" for k in (*FLOATS, *COMPLEXES)}}


def runs_for(case, finding):
    return [finding.run]


def places(case):
    """Later statements come first, since nothing depends on them, and all before any expression."""
    yield from ((case.openings, position) for position in reversed(range(len(case.openings))))
    for kinds in (("block", "items"), None):
        for root in (case.body, *(h for h in case.helpers if str(h) in case.source)):
            yield from places_in(root, kinds)
    for position, parameter in enumerate(case.declared):
        if parameter in case.parameters:
            yield case.declared, position
    yield case.runs, 0


def smaller(items, position, case):
    """Lists to put in the item's place."""
    item = items[position]
    if items is case.openings:
        return [[]]
    if items is case.runs:
        sizes = [{"n": n} for n in (1, 4, 16, 64, item.n // 2) if n < item.n] + [{"m": 2}] * (item.m > 2)
        return [[item._replace(**size)] for size in sizes]
    if items is case.declared:
        return [[plain] for plain in [item._replace(layout="plain", overlaps="")] if plain != item]
    if item.kind == "statement":
        return [[], *(part.parts for part in item.parts if part.kind == "block")]
    inner = [[part] for part in list(item.walk())[1:] if part.kind == item.kind != "block"][:4]
    simplest = _SIMPLEST.get(item.kind)
    plain = [[Tree(item.kind, simplest)]] if simplest and len(str(item)) > len(simplest) else []
    is_listed = any(tree.kind == "items" and tree.parts is items for tree in case.body.walk())
    return [[]] * is_listed + plain + inner
