"""Recognises array reductions, such as `bins[k] += v`, and stores that all write one invariant value."""

from itertools import combinations as pairs
from typing import NamedTuple

from surefold.analysis.dependences.subscripts import always_differ
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, If, Kind, Node, Op, Scatter
from surefold.ir.operations import FLOATS, dtype_range, in_other_columns
from surefold.ir.walk import users
from surefold.prove.symbolic.paths import Access
from surefold.prove.symbolic.slicing import ProofSlice


class Update(NamedTuple):
    """A store that combines values into the element that it replaces.

    Operators: "constant", "add", "and", "or", "xor", "min" and "max".

    Floats chosen by a comparison have "min" or "max" with "_first" (take the new value if it is better),
    "_ties" (or as good) or "_last" (unless the old one is better, so that a NaN is forgotten).
    """

    store: Op
    load: Op | None
    operator: str
    parts: tuple[tuple[Op, bool], ...]  # The values combined in, and whether each is subtracted.


class UpdateMatcher:
    def __init__(self, info: ProofSlice, loop: For, accesses: list[Access]) -> None:
        self._info, self._loop = info, loop
        self._users = users(loop.body)
        self._accesses = {access.op: access for access in accesses}

    def of_all(self, accesses: list[Access]) -> list[Update] | None:
        """For all the accesses to one array, if each element is only combined into, by one operator."""
        stores = [access.op for access in accesses if access.writes]
        if len(stores) == len(accesses) and self._is_one_constant([store.args[-1] for store in stores]):
            return [Update(store, None, "constant", ((store.args[-1], False),)) for store in stores]
        found = [update for store in stores if (update := self.of_store(store))]
        covered = {op for update in found for op in (update.store, update.load)}
        apart = (a.operator == b.operator or in_other_columns(a.store, b.store) for a, b in pairs(found, 2))
        return found if found and covered == {a.op for a in accesses} and all(apart) else None

    def of_store(self, store: Op) -> Update | None:
        value = store.args[-1]
        combined = _unconverted(value)
        narrowed = value.code == "fit" and tuple(value.attr.range) != dtype_range(store.args[0].attr.dtype)
        if not narrowed and self._is_used_once(value, combined):
            found = (
                self._sum(store, combined)
                or self._selection(store, combined)
                or self._by_operator(store, combined)
            )
            if found:
                return found
        return self._branch(store, combined)

    def _is_one_constant(self, values: list[Op]) -> bool:
        values = [value.args[0] if value.code == "fit" else value for value in values]
        distinct = {repr(value.attr) if value.code == "const" else value for value in values}
        return len(distinct) == 1 and self._loop not in self._info.scope(values[0])

    def _is_used_once(self, value: Op, inner: Op) -> bool:
        """Whether each value from `value` down to `inner`, through conversions, has a single user."""
        while len(self._users[value]) == 1:
            if value is inner:
                return True
            value = value.args[0]
        return False

    def _old_value(self, store: Op, value: Op, *users: Node) -> Op | None:
        """The load behind `value`, if it is the element that the store replaces and has no other users."""
        load = value.args[0] if value.code == "to_float" and value.args[0].kind is Kind.F32 else value
        if load.code != "load" or load not in self._accesses or load.args[0].attr is not store.args[0].attr:
            return None
        read, write = self._accesses[load], self._accesses[store]
        alone = set(self._users[value]) == set(users) and (load is value or len(self._users[load]) == 1)
        together = self._info.enclosing[load] == self._info.enclosing[store]
        order = list(self._accesses)
        between = map(self._accesses.__getitem__, order[order.index(load) : order.index(store)])
        fresh = not any(self._may_change(other, read) for other in between)
        return load if alone and together and fresh and read.indices == write.indices else None

    def _may_change(self, access: Access, read: Access) -> bool:
        memory, other = read.op.args[0].attr, access.op.args[0].attr
        if not access.writes or memory is not other:
            return access.writes and self._info.may_alias(memory, other)
        return not any(map(always_differ, access.indices, read.indices))

    def _sum(self, store: Op, total: Op) -> Update | None:
        if total.code == "to_float" and total.args[0].kind in FLOATS and len(self._users[total.args[0]]) == 1:
            return self._sum(store, total.args[0])
        if (total.kind in FLOATS) != (store.args[-1].kind in FLOATS):
            return None
        for old, part in _summands(total):
            if load := self._old_value(store, old, total):
                return Update(store, load, "add", (part,))
            if len(self._users[old]) == 1 and (inner := self._sum(store, old)):
                return inner._replace(parts=(*inner.parts, part))
        return None

    def _by_operator(self, store: Op, result: Op) -> Update | None:
        if result.code not in ("min", "max", "and", "or", "xor"):
            return None
        for old, new in (result.args, result.args[::-1]):
            if load := self._old_value(store, old, result):
                if load.kind is Kind.INT and result.code in ("and", "or"):
                    # Bits that the old value would have hidden must not overflow a private copy.
                    lo, hi = dtype_range(store.args[0].attr.dtype)
                    if lo < 0 and not (new.lo is not None and lo <= new.lo and new.hi <= hi):
                        return None
                return Update(store, load, result.code, ((new, False),))
        return None

    def _selection(self, store: Op, result: Op) -> Update | None:
        if result.code != "select" or self._users[result.args[0]] != [result]:
            return None
        condition, then, otherwise = result.args
        return self._compared(store, condition, then, True, otherwise, result) or self._compared(
            store, condition, otherwise, False, then, result
        )

    def _branch(self, store: Op, new: Op) -> Update | None:
        """`if new > m[k]: m[k] = new`, with nothing else under the `if`."""
        branch = self._info.parent[store]
        if not isinstance(branch, If) or self._users[branch.condition] != [branch]:
            return None
        for node in (*branch.then, *branch.otherwise):
            if not isinstance(node, Op) or (node.effects.has_effect and node not in (store, store.args[-1])):
                return None
        old = next((arg for arg in branch.condition.args if _unconverted(arg) is not new), new)
        compared = next((arg for arg in branch.condition.args if _unconverted(arg) is new), new)
        return self._compared(store, branch.condition, compared, store in branch.then, old)

    def _compared(self, store: Op, condition: Op, new: Op, when: bool, old: Op, *users: Op) -> Update | None:
        """The element becomes `new` when the condition has the value `when`, and otherwise stays `old`."""
        if condition.code not in ("lt", "le") or set(condition.args) != {old, new}:
            return None
        load = self._old_value(store, old, condition, *users)
        operator = "min" if (condition.args[0] is new) == when else "max"
        if load and load.kind in FLOATS:
            rule = {("lt", True): "_first", ("le", True): "_ties", ("lt", False): "_last"}.get(
                (condition.code, when)
            )
            return Update(store, load, operator + rule, ((new, False),)) if rule else None
        return Update(store, load, operator, ((new, False),)) if load else None


def _summands(total: Op) -> list[tuple[Op, tuple[Op, bool]]]:
    """Each way to see it as an old value and a part. A fused sum's product stands in no region yet."""
    if total.code == "fma" and total.attr and total.args[2] not in total.args[:2]:
        return [(total.args[2], (Op("mul", total.kind, total.args[:2], span=total.span), False))]
    if total.code not in ("add", "sub") or total.args[0] is total.args[1]:
        return []
    sides = (0, 1) if total.code == "add" else (0,)
    return [(total.args[side], (total.args[1 - side], total.code == "sub")) for side in sides]


def _unconverted(value: Op) -> Op:
    return value.args[0] if value.code in ("fit", "to_float") else value


def as_scatter(info: ProofSlice, update: Update) -> Scatter:
    """Adds the parts up, just before the store, if there are several."""
    store, _, operator, parts = update
    home = info.home[store]
    products = [part for part, _ in parts if part.code == "mul" and part not in info.home]
    home[home.index(store) : home.index(store)] = products
    if len(parts) == 1:
        return Scatter(store, operator, *parts[0])
    build = Builder(span=store.span)
    total = None
    for part, negated in parts:
        term = build.op("to_float", part, kind=Kind.F64) if part.kind in FLOATS else part
        term = build.op("neg", term) if negated else term
        total = build.op("add", total, term) if total else term
    assert total
    home[home.index(store) : home.index(store)] = build.region
    return Scatter(store, operator, total)
