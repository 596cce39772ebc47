"""Small kernels behind nullable columns and `Array`'s operators."""

from typing import Any

import numpy as np


def with_filler(reduction: Any, values: Any, missing: Any, filler: Any) -> Any:
    return reduction(np.where(missing, filler, values))


def count_numbers(values: Any) -> Any:
    return np.sum(values == values)


def _exact(result: Any) -> Any:
    """An integer is returned as a kernel returns it, and so need not fit its dtype."""
    return int(result) if isinstance(result, np.integer) else result


def matrix_product(a: Any, b: Any) -> Any:
    return _exact(a @ b)


def copy_of(x: Any) -> Any:
    return x.copy()


def call_method(x: Any, function: Any, *args: Any, **options: Any) -> Any:
    return _exact(function(x, *args, **options))
