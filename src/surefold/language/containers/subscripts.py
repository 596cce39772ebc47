"""Reading, writing and iterating over a container's items."""

import operator as _operator
from collections.abc import Callable, Sequence
from typing import Any

from surefold.language.containers.functions import strip
from surefold.language.containers.host import Host, Labels, Operand, Tag
from surefold.support.container_kinds import ContainerKind

_INDEXING = "this subscript"


def subscript(host: Host, base: Any, index: Any, get: Callable[[Any, Any], Any]) -> Any:
    """`base[index]`, where either has a tag. `get` is NumPy's indexing of plain values."""
    array, tag = host.opened(base)
    key = strip(host, index, "asarray")
    if tag is None or not host.has(tag, "getitem", "a subscript"):
        return get(array, key)
    part = _selected(host, array, tag, index)
    found = get(array, key)
    if part is None:
        return found
    if host.describe(found).form == "number":
        return host.python_item(found, tag, "getitem")
    is_slice = host.describe(key).form == "slice"
    if is_slice and _slices_are_copies(tag, host.describe(array).rank):
        host.depart(tag, "a slice")
        found, part = host.copied(found), part._replace(is_new=True)
    return host.tagged(found, part, _INDEXING) if is_slice else _row(host, found, part)


def _slices_are_copies(tag: Tag, rank: int) -> bool:
    """An argument that cannot be written may be viewed where its own type would copy."""
    if tag.family.slices == "copied on write":  # A nested list's slice shares its rows.
        return tag.is_new or (tag.family.is_sequence and rank == 1 and not tag.kind.or_array)
    return tag.family.slices == "copies"


def _row(host: Host, found: Any, tag: Tag) -> Any:
    if tag.family.rows == "arrays":
        return found
    if tag.family.rows == "unknown":
        raise host.refusal(tag, "an item that may be a container of any kind")
    return host.tagged(found, tag, _INDEXING)


def _selected(host: Host, array: Any, tag: Tag, index: Any) -> Tag | None:
    """The tag of the part that an index picks, or None if the container's own type takes no such index."""
    is_tuple = host.describe(host.opened(index)[0]).form == "tuple"
    parts = host.items(index) if is_tuple else [index]
    forms = [host.describe(host.opened(part)[0]) for part in parts]
    family = tag.family
    if family.is_sequence:
        if is_tuple and tag.kind.family == "memoryview" and all(form.form == "number" for form in forms):
            return tag
        if is_tuple or forms[0].form not in ("number", "slice"):
            return None
        if tag.kind.family == "mmap":
            return tag._replace(kind=ContainerKind("bytes", bytes))
        return tag
    if family.labels == "pandas":
        if is_tuple or forms[0].form in ("none", "..."):
            return None
        if tag.kind.family == "frame" and not (forms[0].form == "slice" or _is_mask(forms[0])):
            raise host.refusal(tag, "a subscript, which names a column,")
    if not family.labels:
        return tag
    rank = host.describe(array).rank
    if family.labels == "xarray" and any(
        form.form not in ("number", "slice", "...") and not (rank == 1 == form.rank) for form in forms
    ):
        raise host.refusal(tag, _INDEXING)  # It indexes each dimension separately.
    if tag.labels is None:
        if any(form.form not in ("number", "slice", "...") for form in forms):
            raise host.refusal(tag, _INDEXING)
        return tag
    return tag._replace(labels=_labels_after(host, tag, tag.labels, parts, forms))


def _is_mask(form: Operand) -> bool:
    return form.form == "array" and form.kind == "b" and form.rank == 1


def _labels_after(
    host: Host, tag: Tag, labels: Sequence[Labels], parts: Sequence[Any], forms: Sequence[Operand]
) -> tuple[Labels, ...]:
    kept: list[Labels] = []
    rest = list(labels)
    for position, (part, form) in enumerate(zip(parts, forms, strict=True)):
        if form.form == "...":
            skipped = max(len(rest) - (len(parts) - position - 1), 0)
            kept, rest = kept + rest[:skipped], rest[skipped:]
            continue
        if not rest:
            break  # The indexing itself will say that there are too many.
        axis = rest.pop(0)
        if form.form == "number":
            continue
        plain, index_tag = host.opened(part)
        if _is_mask(form) and index_tag:
            host.aligned([tag._replace(labels=(axis,)), index_tag])
        elif form.form != "slice" and not _is_mask(form):
            if (index_tag and index_tag.family.labels == "xarray") or form.rank > 1:
                raise host.refusal(tag, _INDEXING)
            if tag.family.labels == "pandas":
                _require_positions(host, tag, axis)
        step = host.selection(plain) if form.form == "slice" or _is_mask(form) else object()
        kept.append(axis if step is None else axis._replace(selections=(*axis.selections, step)))
    return (*kept, *rest)


def _require_positions(host: Host, tag: Tag, axis: Labels) -> None:
    """pandas looks an array of integers up among the labels."""
    if axis.selections:
        raise host.refusal(tag, _INDEXING)
    for source in axis.sources:
        host.require_paired(source, None)


def stored(host: Host, base: Any, index: Any, value: Any) -> tuple[Any, Any, Any]:
    """The plain values for which NumPy's `base[index] = value` means the same."""
    (array, tag), value_tag = host.opened(base), host.opened(value)[1]
    key, plain = strip(host, index, "asarray"), host.opened(value)[0]
    if tag is None or not host.has(tag, "setitem", "an assignment to items"):
        return array, key, strip(host, value, "asarray")
    part, given = _selected(host, array, tag, index), host.describe(plain)
    if part is None and tag.family.is_sequence:
        return array, key, strip(host, value, "asarray")
    if part is None or (not tag.family.casts_stores and _widens(host, host.describe(array), plain)):
        raise host.refusal(tag, "this assignment")
    if value_tag:
        host.aligned([part, value_tag])
    if tag.family.is_sequence and given.form != "number" and host.describe(key).form == "slice":
        host.call("require_same_length", host.call(_operator.getitem, array, key), plain)
    return array, key, plain if tag.family.is_bytes else strip(host, value, "asarray")


def _widens(host: Host, target: Operand, value: Any) -> bool:
    """Whether NumPy would truncate the value, where other containers change their type or raise."""
    form = host.describe(value)
    if form.form in ("tuple", "list"):
        return any(_widens(host, target, host.opened(item)[0]) for item in host.items(value))
    return form.dtype is not None and form.category > target.category


def item_rule(host: Host, container: Any) -> Callable[[Any], Any]:
    """What turns each item of the plain array into the item that a loop over the container gets."""
    _, tag = host.opened(container)
    assert tag
    if not host.iterates(tag):
        return lambda item: item
    row = tag._replace(labels=tag.labels and tag.labels[1:])

    def item(value: Any) -> Any:
        is_number = host.describe(value).form == "number"
        return host.python_item(value, tag, "iter") if is_number else _row(host, value, row)

    return item
