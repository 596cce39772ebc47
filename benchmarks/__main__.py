"""Times Surefold beside its peers, and writes a table, JSON and a chart."""

import argparse
import importlib
import os
import re
import sys
from pathlib import Path

TIMED_SUITES = ("primitives", "programs", "nests", "libraries", "draws", "structures", "tables", "startup")
TABLE_SUITES = (
    "functions",
    "containers",
    "dask",
    "workflows",
)  # Each makes one table, which no filter applies to.
SUITES = (*TIMED_SUITES, *TABLE_SUITES)
DTYPES = ("uint8", "int32", "int64", "float32", "float64")
SIZES = ("tiny", "small", "medium", "large")
MANUAL_PAGE = Path("docs/performance.md")


def pattern(text):
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def parser():
    made = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="example: python -m benchmarks --row '^sum$' --dtype int32 --size small --peer numba",
    )
    add = made.add_argument
    add("--suite", nargs="+", choices=SUITES, help="default: all")
    add("--row", type=pattern, help="a regular expression to find in the row's name")
    add("--dtype", nargs="+", choices=DTYPES)
    add("--size", nargs="+", choices=SIZES, help="for primitives: 1e3, 1e5, 3e6 and 6e7 elements")
    add("--peer", type=pattern, default=pattern(""), help="a regular expression for the peers to time")
    add("--quick", action="store_true", help="one round of timing, and no large size unless --size names it")
    add("--list", action="store_true", help="name the chosen rows and stop")
    add("--out", type=Path, default=Path("build/bench"), help="default: %(default)s")
    add("--publish", action="store_true", help=f"put the results in {MANUAL_PAGE}")
    return made


def chosen_rows(options):
    sizes = options.size or (SIZES[:-1] if options.quick else SIZES)
    return [
        row
        for suite in TIMED_SUITES
        if suite in (options.suite or SUITES)
        for row in importlib.import_module(f"benchmarks.{suite}").rows()
        if row.size in sizes
        and (not options.dtype or row.dtype in options.dtype)
        and (not options.row or options.row.search(row.name))
    ]


def measured(rows, options):
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    from benchmarks.measure import Plan

    plan = Plan(rounds=1 if options.quick else 3, peers=options.peer)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    # Drawn only between rows: a refreshing thread would compete with the code being timed.
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True) as progress:
        task = progress.add_task("", total=len(rows))
        for done, row in enumerate(rows):
            progress.update(task, description=row.label.ljust(44), completed=done, refresh=True)
            yield row.run(plan)


def main(arguments=None):
    options = parser().parse_args(arguments)
    from benchmarks import report

    rows = chosen_rows(options)
    filtered = options.row or options.dtype or options.size or options.quick
    tables = [suite for suite in TABLE_SUITES if (suite in options.suite if options.suite else not filtered)]
    if not rows and not tables:
        parser().error("no row matches these filters; --list alone names them all")
    if options.publish and (filtered or options.suite or options.peer.pattern):
        parser().error("--publish takes a whole run, with no filter")
    if options.list:
        print(*(f"{row.suite}: {row.label}" for row in rows), sep="\n")
        return 0

    options.out.mkdir(parents=True, exist_ok=True)
    results = list(measured(rows, options))
    text = report.markdown(results, tables)
    print(text)
    (options.out / "results.md").write_text(text, encoding="utf-8")
    (options.out / "results.json").write_text(report.as_json(results), encoding="utf-8")
    if any(result.speedup for result in results):
        from benchmarks.chart import draw

        draw(results, options.out / report.CHART)
    if options.publish:
        report.publish(options.out, MANUAL_PAGE)
    print(f"Written to {options.out}", file=sys.stderr)
    return 1 if any(result.failure for result in results) else 0


if __name__ == "__main__":
    # Before NumPy loads: these hold OpenBLAS to an old, slow kernel.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    sys.exit(main())
