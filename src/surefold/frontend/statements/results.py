"""What the outermost function returns, as result words."""

from surefold.analysis.aliases import is_any_input, roots
from surefold.frontend.arrays.elements import evaluated, is_binding, placement, stored
from surefold.frontend.arrays.orders import returned
from surefold.frontend.columns.model import Column, Element, Table
from surefold.frontend.context import Context
from surefold.frontend.heap import boundary
from surefold.frontend.heap.objects import is_light_list, require_on_heap
from surefold.frontend.instances.results import on_the_heap
from surefold.frontend.statements.cases import present
from surefold.frontend.statements.merges import Edge
from surefold.frontend.strings.model import is_text
from surefold.frontend.values.conversions import INTEGER, as_kind, category, convert
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    FALSE,
    NONE,
    Choice,
    Computed,
    Constant,
    Container,
    Instance,
    Maybe,
    Number,
    Records,
    Reference,
    Tuple,
    Value,
    View,
    parts,
)
from surefold.ir.nodes import Kind, Memory, Op
from surefold.ir.operations import FLOATS, const, dtype_range, is_const
from surefold.support.abi import Result
from surefold.support.record_dtypes import dtype_text


def returned_number(cx: Context, number: Number, from_library: bool) -> tuple[str, Number]:
    """The name of the type that Python gets, and the number for it."""
    if number.weak or (category(number.dtype) == INTEGER and not from_library):
        return ("bool", "int", "float", "complex")[category(number.dtype)], number
    return f"numpy.{number.dtype}", convert(cx, number, number.dtype)


class Results:
    def __init__(self, cx: Context) -> None:
        self._cx = cx
        self._choices: list[Result] = []
        self._from_library = False
        self._next = 0
        self._delivered: set[Memory] = set()
        self._lists: dict[Value, Value] = {}
        self.words = 0

    def at_returns(self, edges: list[Edge]) -> list[Edge]:
        """Delivers at each `return`, unless all are of numbers, which merge as a helper's would."""
        cx = self._cx
        self._from_library = cx.trusted
        if len(edges) > 1 and all(isinstance(edge.value, Number) for edge in edges):
            return edges
        for edge in edges:
            with cx.into(edge.code), cx.at(edge.span):
                cx.frame.variables = edge.variables
                result = self._deliver(self._stored(on_the_heap(cx, edge.value)), len(edges) > 1)
                if result not in self._choices:
                    self._choices.append(result)
                if len(edges) > 1:
                    self._put(0, const(self._choices.index(result)))
        return [edge._replace(value=NONE) for edge in edges]

    def _stored(self, value: Value) -> Value:
        cx = self._cx
        self._lists.clear()
        value = self._with_real_list(value)
        value = value.array if isinstance(value, Container) else value
        return (
            returned(cx, value)
            if isinstance(value, Computed) and not is_binding(value)
            else evaluated(cx, value)
        )

    def _with_real_list(self, value: Value) -> Value:
        """One that no display made, such as the result of `np.split`, goes onto the heap only now."""
        cx = self._cx
        if not is_light_list(value) or self._from_library:
            return value
        if not isinstance(value, Tuple) or value.site:
            require_on_heap(cx, value)
        elif value not in self._lists:
            with cx.heap.copy(len(self._lists)):
                self._lists[value] = cx.library("lists.displayed", *value.items)
        return self._lists[value]

    def finish(self, value: Value) -> Result:
        if len(self._choices) > 1:
            return Result("choice", 0, items=tuple(self._choices))
        return self._choices[0] if self._choices else self._deliver(value, 0)

    def _put(self, word: int, op: Op, wide: bool = False) -> None:
        self._cx.op("result", op, attr=(word, wide))
        self.words = max(self.words, word + 1 + wide)
        self._next = word + 1 + wide

    def _deliver(self, value: Value, word: int) -> Result:
        self._next = int(word)
        self._delivered.clear()
        return self._result(value)

    def _result(self, value: Value) -> Result:
        cx, word = self._cx, self._next
        if value is NONE:
            return Result("none")
        value = self._with_real_list(value)
        if isinstance(value, Maybe):
            self._put(word, as_kind(cx, value.present, Kind.INT))
            return Result("choice", word, items=(Result("none"), self._result(value.value)))
        if isinstance(value, Choice):
            self._put(word, value.tag)
            return Result("choice", word, items=tuple(map(self._result, value.values)))
        value = present(cx, value.array if isinstance(value, Container) else value, "the result")
        if isinstance(value, Table | Column) and value.slot:
            return Result("input", detail=value.slot.number)
        if isinstance(value, Column) and value.dtype is not None:
            return self._array(stored(cx, value.keys), str(value.dtype))
        is_made_text = is_text(value) and not (isinstance(value, Constant) and value.slot)
        if (
            isinstance(value, Reference | Element)
            or is_made_text
            or (isinstance(value, View) and any(map(is_any_input, roots(value.storage.memory))))
        ):
            number, words = boundary.result_words(cx, value)
            for k, op in enumerate(words):
                self._put(word + k, as_kind(cx, op, Kind.INT) if op.kind is Kind.BOOL else op)
            return Result("heap", word, number)
        if isinstance(value, Instance | Tuple) and value.slot and type(value.slot.value) is not tuple:
            return Result("input", detail=value.slot.number)  # A copy would lack its attributes.
        if isinstance(value, Number):
            return self._number(value, word)
        if isinstance(value, Tuple):
            return Result("tuple", detail=_class_of(value), items=tuple(map(self._result, value.items)))
        if value in cx.slots:
            return Result("input", detail=cx.slots[value].number)
        if isinstance(value, Constant) and value.slot:
            return Result("input", detail=value.slot.number)
        if isinstance(value, View):
            return self._array(value, value.dtype)
        if isinstance(value, Records):
            plain = self._array(value.anchor, dtype_text(value.dtype), value.offset)
            return Result("records", items=(plain,)) if value.is_recarray or not plain.rank else plain
        raise cx.error(
            f"a kernel cannot return {kind_name(value)}",
            "return numbers, arrays, containers, None or tuples of them",
        )

    def _array(self, view: View, dtype: str, offset: int = 0) -> Result:
        cx, word = self._cx, self._next
        self._require_known_sharing(view)
        address, steps = placement(cx, view)
        for k, op in enumerate((cx.op("offset", address, offset), *view.shape, *steps)):
            self._put(word + k, op)
        if flagged := not is_const(view.read_only, False):
            self._put(self._next, as_kind(cx, view.read_only, Kind.INT))
        return Result("array", word, dtype, view.rank, flagged=flagged)

    def _require_known_sharing(self, view: View) -> None:
        storage = roots(view.storage.memory)
        if any(map(self._cx.unordered.get, storage & self._delivered)):
            raise self._cx.error(
                "cannot return both this array and a reshape of it: NumPy does not say in what order it lies,"
                " so they may or may not share memory",
                "take a .copy() of it before the reshape",
            )
        self._delivered |= storage

    def _number(self, number: Number, word: int) -> Result:
        cx = self._cx
        detail, number = returned_number(cx, number, self._from_library)
        for k, op in enumerate(parts(number)):
            if op.kind is Kind.INT and op.code == "const" and not cx.lies_in(op, dtype_range("int128")):
                cx.require(FALSE, "overflow", "OverflowError", "the result does not fit in 64 bits")
                op = const(0)
            self._put(word + k, as_kind(cx, op, Kind.F64) if op.kind in FLOATS else op, wide=True)
        return Result("scalar", word, detail)


def _class_of(value: Tuple) -> int | str | None:
    """The slot of a named tuple's class, or the name of one of NumPy's."""
    if not value.named:
        return None
    if value.named.slot:
        return value.named.slot.number
    cls = value.named.value
    return f"{cls.__module__}:{cls.__name__}" if cls.__module__.startswith(("numpy.", "surefold.")) else None
