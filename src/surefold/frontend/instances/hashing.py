"""Instances as keys. Only a table sees a hash, and its order does not depend on one."""

from surefold.frontend.context import Context
from surefold.frontend.instances import outside
from surefold.frontend.instances.escapes import escape
from surefold.frontend.table import implements
from surefold.frontend.values.classes import class_of, special_method
from surefold.frontend.values.conversions import integer_of
from surefold.frontend.values.model import Object, Reference, Value, integer
from surefold.ir.operations import dtype_range

_SPARE_BITS = 22  # So that a `__hash__` has room to combine several.


def hash_of(cx: Context, instance: Value) -> Value:
    if own := special_method(cx, "__hash__", instance):
        return integer(
            cx.op("wrap", integer_of(cx, own, "the result of __hash__"), attr=dtype_range("uint64"))
        )
    if isinstance(instance, Object):
        escape(cx, instance)
    if not isinstance(instance, Reference):
        outside.hold(class_of(cx, instance))
    return integer(cx.op("address_bits", instance.op, attr=dtype_range("uint64")))


@implements(hash)
def _hash(cx: Context, value: Value, /) -> Value:
    if cx.frame.function.name != "__hash__" or not cx.frames[-2:][0].trusted:
        problem = "a kernel can use hash() only in a __hash__ that a dict or a set calls"
        raise cx.error(problem, "compute a hash of your own, in `with sf.wrapping():`")
    return integer(cx.op("shr", integer_of(cx, cx.library("tables.code_of", value)), _SPARE_BITS))
