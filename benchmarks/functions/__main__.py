"""Times the registry's functions inside a kernel beside NumPy, and prints each row and a summary."""

import argparse
import time

from benchmarks.functions import LAYOUTS, cells, markdown, measured
from surefold.library import registry


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.functions", description=__doc__)
    add = parser.add_argument
    add("--family", nargs="+", choices=registry.FAMILIES, default=registry.FAMILIES)
    add("--row", default="", help="a regular expression to find in the function's name")
    add("--dtype", default="float64", help="default: %(default)s")
    add("--layout", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    add("--cpu", action="store_true", help="count CPU time: for a busy machine, with SUREFOLD_WORKERS=1")
    options = parser.parse_args(arguments)
    clock = time.process_time if options.cpu else time.perf_counter
    rows = []
    for row in measured(options.family, options.row, options.dtype, options.layout, clock):
        print(*cells(row), sep="\t", flush=True)
        rows.append(row)
    if not rows:
        parser.error("no function matches these filters")
    print(f"\n{markdown(rows)}")


if __name__ == "__main__":
    main()
