"""Attributes, methods, and the functions of NumPy, Python and Surefold."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from surefold.language.containers import operators
from surefold.language.containers.families import CONVERTING, DELEGATING, REDUCTIONS, VIEWING, NaN
from surefold.language.containers.host import Host, Tag
from surefold.support.container_kinds import PAIRING

Compute = Callable[..., Any]
Keywords = Mapping[str, Any]

PLAIN_MEMBERS = ("values", "to_numpy")  # Each gives the plain array.
_ALIASES = {"amin": "min", "amax": "max", "around": "round"}
FOLDS = (sum, min, max, any, all)
_CHECK_FIRST = (NaN.SKIPPED, NaN.NOT_TAKEN)
_OF_EACH_ARGUMENT = ("atleast_1d", "atleast_2d", "ix_")
_RUNNING = ("cumsum", "cumprod")
_ARGUMENTS = {"astype": ("dtype",), "round": ("decimals",), "clip": ("lower", "upper"), "item": ()}


def tags_in(host: Host, value: Any) -> Iterator[Tag]:
    plain, tag = host.opened(value)
    if tag:
        yield tag
    elif host.describe(plain).form in ("tuple", "list"):
        for item in host.items(plain):
            yield from tags_in(host, item)


def strip(host: Host, value: Any, function: str | None = None) -> Any:
    """The value with no tag in it. If NumPy's `function` is named, it must take each as an array."""
    plain, tag = host.opened(value)
    if tag and function:
        allowed = tag.family.functions
        has_hook = "__array_function__" in tag.kind.overridden or (
            tag.kind.defines("__array_function__") and not tag.family.is_subclass
        )
        if (has_hook and function not in ("asarray", "array")) or not (
            allowed is None or function in allowed
        ):
            raise host.refusal(tag, f"np.{function}")
    if tag is None and next(tags_in(host, plain), None):
        return host.regrouped(plain, [strip(host, item, function) for item in host.items(plain)])
    return plain


def _rule_for(host: Host, tag: Tag, name: str) -> NaN | None:
    """None if its type lacks the member."""
    if not tag.kind.defines(name):
        return None
    hooked = tag.family.is_subclass and any(hook.startswith("__array_") for hook in tag.kind.overridden)
    is_fact = name in ("shape", "size", "ndim", "dtype", "nbytes", "itemsize", "strides")
    if name not in tag.family.members or name in tag.kind.overridden or (hooked and not is_fact):
        raise host.refusal(tag, f".{name}")
    return tag.family.members[name]


def attribute(host: Host, container: Any, name: str, get: Compute) -> Any:
    """An attribute that is not a method. `get` reads it from a plain array."""
    array, tag = host.opened(container)
    assert tag
    if _rule_for(host, tag, name) is None:
        return get(array)
    if name == "iloc":  # An integer subscript of a Series is a position already.
        return container
    if name in PLAIN_MEMBERS:
        return array
    if name == "T":
        tag = tag._replace(labels=tag.labels and tag.labels[::-1])
    return host.tagged(get(array), tag, f".{name}")


def method(
    host: Host, container: Any, name: str, args: Sequence[Any], keywords: Keywords, compute: Compute
) -> Any:
    """`compute` is NumPy's method, which takes the plain array first."""
    if host.opened(container)[1] is None:
        return _numpy(host, "dot" if name == "dot" else "asarray", (container, *args), keywords, compute)
    return _member(host, container, name, args, keywords, compute, by_numpy=False)


def _member(
    host: Host,
    container: Any,
    name: str,
    args: Sequence[Any],
    keywords: Keywords,
    compute: Compute,
    by_numpy: bool,
) -> Any:
    array, tag = host.opened(container)
    assert tag
    rule, operation = _rule_for(host, tag, name), f"np.{name}" if by_numpy else f".{name}()"
    if rule is not None and name == "dot" and tag.family.labels and len(args) == 1 and not keywords:
        return operators.operator(host, "matmul", (container, *args), compute)
    has_tags = any(next(tags_in(host, value), None) for value in (*args, *keywords.values()))
    args = [strip(host, value, "asarray") for value in args]
    keywords = {key: strip(host, value, "asarray") for key, value in keywords.items()}
    if rule is None:
        return compute(array, *args, **keywords)
    new = tag._replace(is_new=True)
    if tag.family.is_subclass:
        if has_tags and name != "dot":
            raise host.refusal(tag, f"{operation} with another container")
        result = compute(array, *args, **keywords)
        if name in ("nonzero", "searchsorted"):
            return result
        return host.tagged(host.checked(result, rule) if rule is NaN.MASKED else result, new, operation)
    if name in REDUCTIONS or name in _RUNNING:
        return _reduction(host, array, new, name, rule, args, keywords, compute, by_numpy)
    if name == "searchsorted" or (name in ("reshape", "ravel", "flatten") and not keywords):
        result = compute(array, *args, **keywords)
        return result if name == "searchsorted" else host.tagged(result, tag, operation)
    expected = _ARGUMENTS.get(name, ())
    if len(args) > len(expected) or not set(keywords) <= {*expected} - {"lower", "upper"} or has_tags:
        raise host.refusal(tag, f"{operation} with these arguments")
    if name in PLAIN_MEMBERS:
        return array
    if name == "clip":
        if any(host.describe(bound).form not in ("number", "none") for bound in args):
            raise host.refusal(tag, f"{operation} with these arguments")
        args = [host.checked(bound, NaN.NOT_TAKEN) for bound in args]
    if name == "copy" and tag.family.is_sequence and host.describe(array).rank > 1:
        raise host.refusal(tag, f"{operation}, which shares the rows,")
    if name == "transpose":
        new = tag._replace(labels=tag.labels and tag.labels[::-1])
    result = compute(array, *args, **keywords)
    if name == "clip" and host.describe(result).dtype != host.describe(array).dtype:
        raise host.refusal(tag, f"{operation} with these arguments")  # Its dtype would depend on the data.
    return host.tagged(result, new, operation)


def _reduction(
    host: Host,
    array: Any,
    tag: Tag,
    name: str,
    rule: NaN,
    args: Sequence[Any],
    keywords: Keywords,
    compute: Compute,
    by_numpy: bool,
) -> Any:
    family, operation = tag.family, f"np.{name}" if by_numpy else f".{name}()"
    options = {**dict(zip(("axis",), args, strict=False)), **keywords}
    takes_axis = bool(family.labels) or (
        family.promotes == "unmixed" and name in ("sum", "mean", "any", "all")
    )
    if len(args) > 1 or not set(options) <= {"ddof", *(("axis",) if takes_axis else ())}:
        raise host.refusal(tag, f"{operation} with these arguments")
    given = host.describe(array)
    if family.promotes == "unmixed" and name in ("mean", "var", "std") and given.kind not in "fc":
        raise host.refusal(tag, f"{operation} of integers")
    axis = host.constant(options["axis"]) if "axis" in options else None
    if given.rank > 1 and axis is None:
        is_by_column = tag.kind.family == "frame" and not (by_numpy or "axis" in options)
        if is_by_column or name in _RUNNING or (family.labels and name.startswith("arg")):
            raise host.refusal(tag, f"{operation} with no axis")
    if name in ("var", "std") and family.ddof and not by_numpy and "ddof" not in options:
        host.depart(tag, operation)
        options["ddof"] = host.literal(family.ddof)
    if name in ("min", "max") and rule is not NaN.AS_NUMPY and not isinstance(axis, tuple):
        host.call("require_items", array, host.literal(axis))  # Its own type gives a NaN or a null.
    if given.kind in "fc" and rule is NaN.SKIPPED and not tag.kind.or_array:
        result = host.call(getattr(np, f"nan{name}"), array, **options)
        if name.startswith("arg") and given.rank == 1:
            result = host.call("place_of_number", array, result)
    else:
        result = compute(host.checked(array, NaN.NOT_TAKEN) if rule in _CHECK_FIRST else array, **options)
    if rule is NaN.NOT_GIVEN or (rule is NaN.NOT_TAKEN and name in ("mean", "var", "std")):
        result = host.checked(result, NaN.NOT_GIVEN)  # Too few elements give a null.
    if host.describe(result).form == "number":
        return host.python_item(result, tag, "reduce")
    if name not in _RUNNING:
        dropped = {each % given.rank for each in (axis if isinstance(axis, tuple) else (axis,))}
        labels = tag.labels and tuple(each for k, each in enumerate(tag.labels) if k not in dropped)
        kind = tag.kind.part._replace(or_array=tag.kind.or_array) if tag.kind.part else tag.kind
        tag = Tag(kind, labels, is_new=True)
    return host.tagged(result, tag, operation)


def called(host: Host, function: Any, args: Sequence[Any], keywords: Keywords, compute: Compute) -> Any:
    """A call with a container among its arguments. NotImplemented if the callee may be given it as it is."""
    package = str(getattr(function, "__module__", None)).partition(".")[0]
    name = str(getattr(function, "__name__", ""))
    owner = getattr(function, "__self__", None)
    if isinstance(function, np.ufunc):
        return _ufunc(host, function, args, keywords, compute)
    if isinstance(owner, np.ufunc):
        return _ufunc_method(host, f"np.{owner.__name__}.{name}", args, keywords, compute)
    if package == "numpy":
        name = "asarray" if isinstance(function, type) else name  # A cast.
        return _numpy(host, _ALIASES.get(name, name), args, keywords, compute)
    if package == "surefold":
        if name in (*PAIRING, "elementwise"):
            host.aligned([tag for value in (*args, *keywords.values()) for tag in tags_in(host, value)])
        return _with_arrays(host, None, args, keywords, compute)
    return _builtin(host, function, args, keywords, compute) if package == "builtins" else NotImplemented


def _with_arrays(
    host: Host, name: str | None, args: Sequence[Any], keywords: Keywords, compute: Compute
) -> Any:
    plain = {key: strip(host, value, name) for key, value in keywords.items()}
    return compute(*(strip(host, value, name) for value in args), **plain)


def _ufunc(host: Host, function: Any, args: Sequence[Any], keywords: Keywords, compute: Compute) -> Any:
    operands, outputs = args[: function.nin], args[function.nin :]
    if outputs or keywords:
        for tag in (tag for value in (*outputs, *keywords.values()) for tag in tags_in(host, value)):
            if operators.takes_ufuncs(tag) and (not tag.family.is_subclass or tag.kind.overridden):
                raise host.refusal(tag, f"an option of np.{function.__name__}")

    def applied(*values: Any) -> Any:
        return _with_arrays(host, None, (*values, *outputs), keywords, compute)

    operands = [value if host.opened(value)[1] else strip(host, value, "asarray") for value in operands]
    return operators.ufunc(host, function.__name__, operands, applied)


def _ufunc_method(
    host: Host, operation: str, args: Sequence[Any], keywords: Keywords, compute: Compute
) -> Any:
    name, first = operation.rpartition(".")[2], host.opened(args[0])[1] if args else None
    tags = [tag for value in (*args, *keywords.values()) for tag in tags_in(host, value)]
    owners = [tag for tag in tags if operators.takes_ufuncs(tag)]
    for tag in tags:
        is_unknown = tag.kind.overridden or tag.family.ufuncs is None or "nullable" in tag.kind.family
        if tag.kind.family == "bytes" or (is_unknown and operators.takes_ufuncs(tag)):
            raise host.refusal(tag, operation)
    result = _with_arrays(host, None, args, keywords, compute)
    if not owners or host.describe(result).form != "array":
        return host.python_item(result, owners[0], "reduce") if owners else result
    if name == "accumulate" and first and len(owners) == 1 and first.family.ufuncs is NaN.AS_NUMPY:
        return host.tagged(result, first._replace(is_new=True), operation)
    if name == "outer" and all(tag.family.labels for tag in owners):
        return result  # Their own types lack it.
    raise host.refusal(owners[0], operation)


def _copy_of_list(host: Host, value: Any) -> Any:
    """A list or a range has no memory to lend, so NumPy makes a new array of it each time."""
    array, tag = host.opened(value)
    is_listed = tag and issubclass(tag.kind.cls, list | range) and not tag.kind.or_array
    return host.with_tag(host.copied(array), tag) if tag and is_listed else value


def _numpy(host: Host, name: str, args: Sequence[Any], keywords: Keywords, compute: Compute) -> Any:
    if not args and "a" in keywords:
        args, keywords = [keywords["a"]], {key: value for key, value in keywords.items() if key != "a"}
    if name in VIEWING:
        count = len(args) if name in _OF_EACH_ARGUMENT else 1
        args = [*(_copy_of_list(host, value) for value in args[:count]), *args[count:]]
    tag = host.opened(args[0])[1] if args else None
    if tag and name in DELEGATING and tag.kind.family != "bytes":
        if tag.kind.defines("__array_function__") and not tag.family.is_subclass:
            raise host.refusal(tag, f"np.{name}")
        if "__array_function__" in tag.kind.overridden:
            raise host.refusal(tag, f"np.{name}")
        if tag.kind.defines(name) and tag.family.delegates:
            if name in ("real", "imag"):
                return attribute(host, args[0], name, compute)
            return _member(host, args[0], name, args[1:], keywords, compute, by_numpy=True)
        result = _with_arrays(host, "asarray", args, keywords, compute)
        is_own = tag.kind.defines(name) and name not in REDUCTIONS
        if is_own or (tag.kind.defines("__array_wrap__") and host.describe(result).form != "number"):
            raise host.refusal(tag, f"np.{name}")  # The result may be a container of any kind.
        return result
    result = _with_arrays(host, name, args, keywords, compute)
    tags = [tag for value in (*args, *keywords.values()) for tag in tags_in(host, value)]
    subclasses = [tag for tag in tags if tag.family.is_subclass]
    if name in CONVERTING or not subclasses:
        return result
    lead = subclasses[0]
    if any(tag.kind.cls is not lead.kind.cls for tag in subclasses):
        raise host.refusal(lead, f"np.{name}")
    is_sure = name.endswith("_like")
    return host.tagged(
        result, Tag(lead.kind._replace(or_array=lead.kind.or_array or not is_sure)), f"np.{name}"
    )


def _builtin(host: Host, function: Any, args: Sequence[Any], keywords: Keywords, compute: Compute) -> Any:
    array, tag = host.opened(args[0]) if args else (None, None)
    if tag is None:
        return NotImplemented
    if function is len:
        host.has(tag, "len", "len()")
        return compute(array)
    if function is abs:
        return operators.operator(host, "abs", args, compute)
    if function is isinstance and len(args) == 2:
        classes = host.constant(args[1])
        answer = issubclass(tag.kind.cls, classes)
        if answer != issubclass(np.ndarray, classes):
            host.depart(tag, "isinstance()")
        if tag.kind.family == "list of tuples" and answer != issubclass(tuple, classes):
            raise host.refusal(tag, "isinstance()")  # This may be one of its rows.
        return host.literal(answer)
    if function is type:
        raise host.refusal(tag, "type()")
    given = host.describe(array)
    if function in FOLDS and len(args) == 1 and not keywords and given.rank == 1:
        if not host.iterates(tag):
            return compute(array)
        if function is sum and "iter" in tag.family.python_items and given.dtype == np.float32:
            host.depart(tag, "sum()")
            array = host.call(np.float64, array)
        return host.python_item(compute(array), tag, "iter")
    return NotImplemented
