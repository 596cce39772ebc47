"""Operators, ufuncs, truth and `in`."""

import operator as _operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from surefold.language.containers.families import BITWISE, COMPARISONS, FAMILIES, NaN
from surefold.language.containers.host import Host, Operand, Tag

Compute = Callable[..., Any]

_SYMBOLS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
    "matmul": "@",
    "invert": "~",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "neg": "-",
    "pos": "+",
    "abs": "abs()",
}
# pandas hands these ufuncs to its operators.
_OPERATOR_OF = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "truediv",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "power": "pow",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "negative": "neg",
    "positive": "pos",
    "absolute": "abs",
    "matmul": "matmul",
}
_WITH_A_DOMAIN = frozenset(
    "sqrt log log2 log10 tan arcsin arccos arccosh arctanh divide floor_divide remainder fmod".split()  # noqa: SIM905
)
_UFUNC_HOOKS = ("__array_ufunc__", "__array_wrap__")
_ORDER = list(FAMILIES)


def operator(host: Host, name: str, operands: Sequence[Any], compute: Compute) -> Any:
    """`name` is as in the special method's, and `compute` applies NumPy's operator to plain values."""
    values, tags = zip(*map(host.opened, operands), strict=True)
    forms = [host.describe(value) for value in values]
    operation = f"`{_SYMBOLS[name]}`"
    if name in ("eq", "ne") and all(_is_bytes(*each) for each in zip(tags, forms, strict=True)):
        return _bytes_compared(host, name, values, tags)
    owners = []
    for position, tag in enumerate(tags):
        if tag is None:
            continue
        other = forms[-1 - position]
        is_numpy = tags[-1 - position] is None and other.dtype is not None and not other.weak
        special = f"__{name}__" if not position or name in COMPARISONS else f"__r{name}__"
        if special in tag.kind.overridden or (name in COMPARISONS and _redefines_comparisons(tag)):
            raise host.refusal(tag, operation)
        if tag.family.is_sequence:
            by_numpy = is_numpy or _computes(tags[-1 - position])
            if name in COMPARISONS and not position and tag.kind.family in ("bytearray", "memoryview"):
                by_numpy = False  # These compare themselves with any buffer.
            if _is_sequence_operator(name, tag, other, by_numpy):
                raise host.refusal(tag, operation)
        elif position and is_numpy and not (takes_ufuncs(tag) or tag.kind.defines("__array_priority__")):
            continue  # NumPy converts it.
        elif tag.kind.defines(special) or takes_ufuncs(tag) or name in ("eq", "ne"):
            if name in tag.family.operators and other.form in ("number", "array", "tuple", "list"):
                owners.append(position)
            elif tag.kind.defines(special) or is_numpy or name in ("eq", "ne"):
                raise host.refusal(tag, operation)
    return _combined(host, name, operation, values, tags, owners, compute) if owners else compute(*values)


def _redefines_comparisons(tag: Tag) -> bool:
    return any(f"__{name}__" in tag.kind.overridden for name in COMPARISONS)


def _computes(tag: Tag | None) -> bool:
    return tag is not None and not tag.family.is_sequence


def takes_ufuncs(tag: Tag) -> bool:
    """Whether it has a say in the result of a ufunc."""
    return any(map(tag.kind.defines, _UFUNC_HOOKS))


def _is_sequence_operator(name: str, tag: Tag, other: Operand, by_numpy: bool) -> bool:
    """Whether Python would join, repeat, format or compare whole sequences."""
    if name == "mul" and other.form == "number":
        return other.kind in "biu" and tag.kind.defines("__mul__")
    if tag.kind.family == "bytes" and by_numpy:  # NumPy takes it for one string.
        return name in COMPARISONS or name in ("add", "mul", "mod")
    if name == "mod":
        return tag.family.is_bytes
    if name == "add" and tag.family.is_bytes:
        return not other.weak
    if name in ("eq", "ne") or (name in COMPARISONS and tag.family.is_bytes):
        return not by_numpy and (name in ("eq", "ne") or not other.weak)
    return (name == "add" or name in COMPARISONS) and not (by_numpy or other.form == "number")


def _is_bytes(tag: Tag | None, form: Operand) -> bool:
    if tag is None:
        return form.form == "bytes"
    return tag.kind.family in ("bytes", "bytearray") and not _redefines_comparisons(tag)


def _bytes_compared(host: Host, name: str, values: Sequence[Any], tags: Sequence[Tag | None]) -> Any:
    for tag in filter(None, tags):
        host.depart(tag, "`==`")
    equal = host.call("equal", *(_byte_items(host, value) for value in values))
    return equal if name == "eq" else host.call(_operator.not_, equal)


def _byte_items(host: Host, value: Any) -> Any:
    return host.literal(tuple(host.constant(value))) if host.describe(value).form == "bytes" else value


def _combined(
    host: Host,
    name: str,
    operation: str,
    values: Sequence[Any],
    tags: Sequence[Any],
    owners: Sequence[int],
    compute: Compute,
) -> Any:
    """An operator of the containers at the positions `owners`."""
    lead = _leader(host, operation, values, tags, owners)
    family = lead.family
    given = [host.describe(value) for value in values]
    if name not in family.operators or any(_redefines_ufuncs(tags[k]) for k in owners):
        raise host.refusal(lead, operation)
    if lead.kind.family == "matrix" and name == "mul" and all(form.form != "number" for form in given):
        raise host.refusal(lead, operation)
    values = [_scalar_operand(host, lead, name, operation, value, given[owners[0]]) for value in values]
    forms = [host.describe(value) for value in values]
    rule = family.operators[name]
    if rule is NaN.NOT_TAKEN:
        values = [host.checked(value, rule) for value in values]
    result = compute(*values)
    if not _agrees_on_dtypes(lead, name, forms, host.describe(result)):
        raise host.refusal(lead, f"{operation} on these dtypes")
    if rule is NaN.MASKED:
        result = host.checked(result, rule)
    labels = host.aligned([tags[k] for k in owners])
    if name == "matmul" and not (family.is_subclass or family.promotes == "unmixed"):
        if any(given[k].rank != 1 for k in owners):
            raise host.refusal(lead, operation)
        return host.python_item(result, lead, "reduce")
    if name in COMPARISONS and lead.kind.family == "index":
        return result
    return host.tagged(result, Tag(lead.kind, labels, is_new=True), operation)


def _redefines_ufuncs(tag: Tag) -> bool:
    return not tag.kind.overridden.isdisjoint(_UFUNC_HOOKS)


def _leader(
    host: Host, operation: str, values: Sequence[Any], tags: Sequence[Any], owners: Sequence[int]
) -> Tag:
    """The container whose type the result has."""
    ranks = {k: host.describe(values[k]).rank for k in owners}
    lead: Tag = tags[max(owners, key=lambda k: (ranks[k], _ORDER.index(tags[k].kind.family)))]
    for k in owners:
        is_pandas = all("pandas" in tag.kind.cls.__module__ for tag in (tags[k], lead))
        if tags[k].kind.cls is not lead.kind.cls and not is_pandas:
            raise host.refusal(tags[k], f"{operation} with {lead.name}")
    if lead.family.labels == "xarray" and ranks[owners[0]] < max(ranks.values()):
        raise host.refusal(lead, f"{operation} with fewer dimensions on the left")  # It orders them as met.
    if all(tags[k].kind.or_array for k in owners):
        return lead
    return lead._replace(kind=lead.kind._replace(or_array=False))


def _scalar_operand(host: Host, lead: Tag, name: str, operation: str, value: Any, array: Operand) -> Any:
    """As the container's library would take a number."""
    form, rule = host.describe(value), lead.family.scalars
    if lead.kind.family == "matrix" and name == "mul":  # It calls `np.dot`.
        rule = "numpy"
    if form.form != "number" or not rule or name in BITWISE:
        return value
    if rule == "python" and name in COMPARISONS:
        return value
    if (rule == "numpy" and name in ("mod", "lshift", "rshift")) or (
        rule == "numpy unless narrower" and form.category < array.category
    ):
        return value
    changed = host.retyped(value, rule == "python")
    if _promoted(array, form) != _promoted(array, host.describe(changed)):
        host.depart(lead, operation)
    return changed


def _promoted(array: Operand, number: Operand) -> np.dtype[Any]:
    weakest = (False, 0, 0.0, 0j)[number.category]
    return np.result_type(np.dtype(array.dtype), weakest if number.weak else np.dtype(number.dtype))


def _agrees_on_dtypes(lead: Tag, name: str, forms: Sequence[Operand], result: Operand) -> bool:
    family = lead.family
    if name in BITWISE and not family.is_subclass and len({form.category for form in forms}) > 1:
        return False
    if name in family.operand_kinds and any(
        form.kind not in family.operand_kinds[name] for form in (*forms, result) if not form.weak
    ):
        return False
    if family.promotes == "always":
        return True
    if any(form.dtype is None for form in forms):
        return False
    dtypes = {form.dtype for form in forms if not form.weak}
    strong = [form for form in forms if not form.weak]
    is_logical = name in COMPARISONS or name in BITWISE or name == "invert"
    if not is_logical and any(form.kind == "b" for form in strong):
        return False
    is_unmixed = len(dtypes) == 1 and all(form.category <= strong[0].category for form in forms)
    if is_unmixed and (name in COMPARISONS or result.dtype in dtypes):
        return True
    if family.promotes == "unmixed":
        return False
    if (
        not family.scalars
        and result.kind in "iu"
        and all(f.dtype != result.dtype for f in forms if f.form != "number")
    ):
        return False  # Polars widens for a number's value, not for its dtype.
    if family.scalars and dtypes == {np.dtype(np.float32), np.dtype(np.float64)}:
        return True
    return dtypes.isdisjoint(map(np.dtype, (np.float32, np.uint64, np.complex64)))


def ufunc(host: Host, name: str, operands: Sequence[Any], compute: Compute) -> Any:
    """A ufunc's call, whose `operands` all take part in its broadcasting."""
    values, tags = zip(*map(host.opened, operands), strict=True)
    operation = f"np.{name}"
    owners = [k for k, tag in enumerate(tags) if tag and takes_ufuncs(tag)]
    for tag in filter(None, tags):
        if tag.kind.family == "bytes" and name not in (tag.family.functions or ()):
            raise host.refusal(tag, operation)
        if takes_ufuncs(tag) and (tag.family.ufuncs is None or _redefines_ufuncs(tag)):
            raise host.refusal(tag, operation)
    if not owners:
        return compute(*values)
    lead = _leader(host, operation, values, tags, owners)
    if name in _OPERATOR_OF and ("pandas" in lead.kind.cls.__module__ or lead.family.labels == "pandas"):
        return _combined(host, _OPERATOR_OF[name], operation, values, tags, owners, compute)
    if name == "matmul" and not lead.family.is_subclass:
        raise host.refusal(lead, operation)
    result, rule = compute(*values), lead.family.ufuncs
    if rule is NaN.NOT_GIVEN or (rule is NaN.MASKED and name in _WITH_A_DOMAIN):
        result = host.checked(result, rule)
    return host.tagged(result, Tag(lead.kind, host.aligned([tags[k] for k in owners]), True), operation)


def updates_in_place(host: Host, name: str, target: Any, operand: Any, result: Any) -> bool:
    """Whether `target += operand` stores its result in the target, or else rebinds the name."""
    (array, tag), (value, other) = host.opened(target), host.opened(operand)
    assert tag
    family, operation = tag.family, f"`{_SYMBOLS[name]}=`"
    before, after = host.describe(array), host.describe(host.opened(result)[0])
    if f"__i{name}__" in tag.kind.overridden:
        raise host.refusal(tag, operation)
    if tag.kind.defines(f"__i{name}__"):
        keeps_dtype = family.casts_stores or before.dtype == after.dtype
        if "in place" not in family.protocols or not keeps_dtype:
            raise host.refusal(tag, operation)
        if family.is_sequence and not host.describe(value).weak:
            raise host.refusal(tag, operation)
        return True
    is_python = host.describe(value).weak or (other is not None and other.family.is_sequence)
    if is_python and (family.is_sequence or not tag.kind.defines(f"__{name}__")):
        return True  # Python would raise.
    host.depart(tag, operation)
    return False


def updated_array(host: Host, array: Any, operand: Any) -> Any:
    """What `array += operand` leaves in the name: pandas and xarray wrap the array that NumPy has updated."""
    plain, tag = host.opened(operand)
    is_wrapped = tag and tag.family.labels and host.describe(plain).rank == host.describe(array).rank
    return host.with_tag(array, tag._replace(is_new=False)) if tag and is_wrapped else array


def truth(host: Host, value: Any, compute: Compute) -> Any:
    array, tag = host.opened(value)
    assert tag
    operation = "a test of truth"
    has_own = host.has(tag, "bool", operation)
    if (has_own and not tag.family.is_sequence) or not host.has(tag, "len", operation):
        if not has_own:  # Such an object is always true.
            raise host.refusal(tag, operation)
        return compute(array)
    host.depart(tag, operation)
    return compute(host.call(len, array))


def contains(host: Host, container: Any, item: Any) -> Any:
    """`item in container`, one of which has a tag."""
    (array, tag), (value, item_tag) = host.opened(container), host.opened(item)
    whole, part = host.describe(array), host.describe(value)
    if _is_bytes(tag, whole) and _is_bytes(item_tag, part):
        for each in filter(None, (tag, item_tag)):
            host.depart(each, "`in`")
        return host.call("contains_run", _byte_items(host, array), _byte_items(host, value))
    if tag is None or item_tag is not None:
        raise host.refusal(item_tag or tag, "`in`")  # type: ignore[arg-type]
    has_own = host.has(tag, "contains", "`in`")
    is_searched = has_own or host.has(tag, "iter", "`in`") or host.has(tag, "getitem", "`in`")
    is_known = tag.family.is_subclass or ("contains" in tag.family.protocols and part.form == "number")
    if is_searched and not is_known:
        raise host.refusal(tag, "`in`")
    if tag.family.is_sequence:
        if whole.rank != 1:
            raise host.refusal(tag, "`in`")
        if whole.kind in "fc" or part.kind in "fc":  # Python numbers compare at the precision of the item.
            return host.call("contains", container, item)
    elif not tag.family.is_subclass:
        value = host.checked(value, NaN.NOT_TAKEN)
    return host.call(np.any, host.call(np.equal, array, value))
