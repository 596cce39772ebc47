"""A function over core dimensions as a generalised ufunc. `text` is that of its `Spec`."""

from typing import Any

import numpy as np

from surefold.library.axes import refuse
from surefold.library.intrinsics import clashes, converted, dtype_of, is_array, may_share, result_of
from surefold.library.ufuncs.operands import cast, for_each, loop_of, separated, unboxed
from surefold.library.ufuncs.plans import check_output, inverse, plan_for, result_dtype, role, spec_of


def call(
    fn: Any,
    text: str,
    /,
    *args: Any,
    out: Any = None,
    axis: Any = None,
    axes: Any = None,
    keepdims: Any = False,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Any:
    spec = spec_of(text)
    given, outs = separated(spec, args, out)
    operands, count = (*given, *outs), len(given)
    loop = loop_of(spec, given, outs, dtype, casting)
    plan = plan_for(spec, tuple(None if x is None else np.ndim(x) for x in operands), axis, axes, keepdims)
    cores = tuple(tuple(_size(operands, source) for source in sizes) for sizes in plan.sizes)
    shape = _loop_shape(spec, plan, operands, cores)
    inputs = tuple(_input(spec, k, x, loop[k], outs) for k, x in enumerate(given))
    sources = tuple(
        np.broadcast_to(np.transpose(x, plan.orders[k]), (*shape, *cores[k])) if is_array(x) else x
        for k, x in enumerate(inputs)
    )

    def parts(index: Any) -> Any:
        return tuple(_part(x, index, plan.ranks[k], k in spec.boxed) for k, x in enumerate(sources))

    def results(index: Any) -> Any:
        found = fn(*parts(index))
        values = found if isinstance(found, tuple) and len(outs) > 1 else (found,)
        refuse(
            "a gufunc's function must return a value for each output, or have a parameter for each",
            unless=len(values) == len(outs) and found is not None,
        )
        return tuple(np.asarray(value) if isinstance(value, (tuple, list)) else value for value in values)

    kinds = loop[count:]
    if not spec.fills:
        zeros = result_of(lambda: tuple(converted(0, dtype_of(v)) for v in results((0,) * plan.rank)))
        kinds = tuple(result_dtype(spec, dtype_of(v), kinds[k], casting) for k, v in enumerate(zeros))
    made = tuple(
        _output(spec, x, (*shape, *cores[k], *(1,) * plan.kept), plan.orders[k], kinds[k - count], casting)
        for k, x in enumerate(outs, count)
    )
    targets = tuple(
        np.transpose(x, plan.orders[k])[(..., *(0,) * plan.kept)] for k, x in enumerate(made, count)
    )

    def run(index: Any) -> None:
        if spec.fills:
            fn(*parts(index), *(_part(x, index, plan.ranks[k], True) for k, x in enumerate(targets, count)))
        else:
            for k, value in enumerate(results(index)):
                if np.shape(value) != cores[count + k]:
                    raise ValueError(f"a result has shape {np.shape(value)}, not {cores[count + k]}")
                targets[k][index] = value

    for_each(shape, "prange" if spec.is_parallel else "range", run)
    for k in spec.written:
        if is_array(given[k]) and inputs[k].dtype != given[k].dtype:
            given[k][...] = inputs[k]
    for k, x in enumerate(outs):
        if x is not None and x.dtype != kinds[k]:
            x[...] = made[k]
    answers = tuple(unboxed(made[k]) if x is None else x for k, x in enumerate(outs))
    return answers[0] if len(answers) == 1 else answers


def _size(operands: Any, source: Any) -> Any:
    return operands[source[0]].shape[source[1]] if isinstance(source, tuple) else source


def _loop_shape(spec: Any, plan: Any, operands: Any, cores: Any) -> Any:
    """It also checks the core dimensions, which never broadcast."""
    shape = ()
    for k, x in enumerate(operands):
        if is_array(x):
            lengths = tuple(x.shape[a] for a in plan.orders[k])
            lead = x.ndim - plan.ranks[k] - (plan.kept if k >= len(spec.inputs) else 0)
            core = lengths[lead : lead + plan.ranks[k]]
            if core != cores[k]:
                raise ValueError(f"{spec.name}: {role(spec, k)} has core dimensions {core}, not {cores[k]}")
            shape = lengths[:lead] if len(shape) == 0 else _joined(shape, lengths[:lead])
    return shape


def _joined(first: Any, second: Any) -> Any:
    return (np.broadcast_to(np.False_, first) | np.broadcast_to(np.False_, second)).shape


def _input(spec: Any, k: Any, x: Any, dtype: Any, outs: Any) -> Any:
    """In the loop's dtype, and out of the way of the outputs."""
    if not is_array(x):
        return cast(x, dtype)
    wanted, overlaps = x.dtype if dtype is None else dtype, clashes if spec.works_in_place else may_share
    if k in spec.written:
        is_copied = x.dtype != wanted
    else:
        is_copied = any(y is not None and overlaps(y, x) for y in outs)
    if not is_copied:
        return converted(x, wanted)
    made = np.empty(x.shape, wanted)
    made[...] = x
    return made


def _output(spec: Any, out: Any, lengths: Any, order: Any, dtype: Any, casting: Any) -> Any:
    """What the function's results go to."""
    shape = tuple(lengths[a] for a in inverse(order))
    if out is not None:
        check_output(spec, dtype, out.dtype, casting)
        if out.shape != shape:
            raise ValueError(f"{spec.name}: an output has shape {out.shape}, not {shape}")
        if out.dtype == dtype:
            return out
    return np.empty(shape, dtype)


def _part(x: Any, index: Any, rank: Any, is_boxed: Any) -> Any:
    if rank > 0:
        return x[(*index, ...)]
    if not is_array(x):
        return np.full(1, x) if is_boxed else x
    return x[(*index, None)] if is_boxed else x[index]
