"""NumPy's functions of times, which `library.primitives.times` gives their meaning."""

import functools

import numpy as np

from surefold.frontend.context import Context
from surefold.frontend.table import implements, library_rule
from surefold.frontend.values.model import Constant, Value


def _made(kind: type, cx: Context, /, *args: Value) -> Value:
    return cx.library("times.made", Constant(kind), *args)


implements(np.isnat)(library_rule("times.isnat"))
for _kind in (np.datetime64, np.timedelta64):
    implements(_kind)(functools.partial(_made, _kind))
