"""Small kernels behind nullable columns and `Array`'s operators."""

from typing import Any

import numpy as np


def with_filler(reduction: Any, values: Any, missing: Any, filler: Any) -> Any:
    return reduction(np.where(missing, filler, values))


def count_numbers(values: Any) -> Any:
    return np.sum(values == values)


def matrix_product(a: Any, b: Any) -> Any:
    return a @ b


def copy_of(x: Any) -> Any:
    return x.copy()


def call_method(x: Any, function: Any, *args: Any, **options: Any) -> Any:
    return function(x, *args, **options)
