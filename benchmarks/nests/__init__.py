"""Loop nests, stencils and pipelines as people first write them: with no tiles, and loops in any order.

To add one, write it in any module here, and call `nest` as one would `programs.program`.
"""

import functools

from benchmarks.programs import program, rows_of

nest = functools.partial(program, suite="nests", jax=False)


def rows():
    return rows_of("nests")
