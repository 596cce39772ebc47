"""The results as Markdown and as JSON."""

import dataclasses
import importlib.metadata
import json
import os
import platform
import shutil
import statistics

from benchmarks.results import ARROW, COPY, DEFAULT, READ, SUREFOLD, grouped, mean_speedup

PACKAGES = ("surefold", "numpy", "numba", "polars", "jax", "pyarrow", "pandas", "dask")
SLOWEST_SHOWN = 10
HEADING, CHART = "## Results", "chart.png"


def machine():
    return {
        "processor": platform.machine(),
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "load": round(os.getloadavg()[1], 1),  # Above the cores, other work has disturbed the timings.
        "python": platform.python_version(),
        **{name: found.version for name in PACKAGES for found in importlib.metadata.distributions(name=name)},
    }


def duration(seconds):
    if seconds is None:
        return ""
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"))
    scale, unit = next(((scale, unit) for scale, unit in units if seconds >= 0.9995 * scale), (1e-9, "ns"))
    return f"{seconds / scale:.3g} {unit}"


def times(ratio):
    return "" if ratio is None else f"{ratio:.2f}×"


def table(headings, rows, text_columns=1):
    rule = ["---"] * text_columns + ["--:"] * (len(headings) - text_columns)
    return "\n".join("| " + " | ".join(cells) + " |" for cells in (headings, rule, *rows))


def timings(results):
    contenders = [
        name for name in dict.fromkeys(n for r in results for n in r.seconds) if name not in (READ, COPY)
    ]

    def cell(result, name):
        text = duration(result.seconds.get(name))
        return f"*{text}*" if name == result.fastest_peer else text

    rows = [
        [
            r.name + ("" if r.in_mean else " †"),
            r.dtype,
            r.size,
            *(cell(r, n) for n in contenders),
            times(r.speedup),
        ]
        for same_name in grouped(results, "name").values()
        for r in same_name
    ]
    return table(["Row", "Type", "Size", *contenders, "Speed-up"], rows, text_columns=3)


def summary(results):
    counted = sorted((r for r in results if r.in_mean and r.speedup), key=lambda r: r.speedup)
    if not counted:
        return
    slower = sum(r.speedup < 1 for r in counted)
    by_size = ", ".join(f"{size} {times(mean_speedup(rs))}" for size, rs in grouped(results, "size").items())
    yield (
        f"Geometric mean against the fastest peer: **{times(mean_speedup(counted))}** over {len(counted)}"
        f" rows ({by_size}). Slower than that peer: {slower}."
    )
    if by_default := [r.speedup / r.ratio(DEFAULT) for r in counted if r.ratio(DEFAULT)]:
        yield (
            f"Without `fastmath`: {times(statistics.geometric_mean(by_default))};"
            f" slower: {sum(ratio < 1 for ratio in by_default)}; least {times(min(by_default))}."
        )
    if failed := sum(bool(r.failure) for r in results):
        yield f"**Failed, and so missing from that mean: {failed}.**"
    if beside_arrow := [r for r in counted if r.ratio(ARROW)]:
        ratios = [r.ratio(ARROW) for r in beside_arrow]
        least = min(beside_arrow, key=lambda r: r.ratio(ARROW))
        yield (
            f"Against PyArrow: {times(statistics.geometric_mean(ratios))}; under 2× on"
            f" {sum(ratio < 2 for ratio in ratios)} of {len(ratios)} rows;"
            f" least {times(min(ratios))} ({least.label})."
        )
    if len(counted) > SLOWEST_SHOWN:
        slowest = [[r.label, r.fastest_peer, times(r.speedup)] for r in counted[:SLOWEST_SHOWN]]
        yield table(["Slowest rows", "Fastest peer", "Speed-up"], slowest, text_columns=2)


def bandwidths(results):
    rows = [
        [
            r.label,
            kind,
            *(f"{r.bytes_moved / r.seconds[n] / 1e9:.1f}" for n in (kind, SUREFOLD)),
            f"{r.ratio(kind):.0%}",
        ]
        for kind in (READ, COPY)
        for r in results
        if r.ratio(kind)
    ]
    if rows:
        yield table(["Row", "Bandwidth", "Machine, GB/s", "Surefold, GB/s", "Share"], rows, text_columns=2)


def remarks(results):
    lines = [f"- {r.label}: {note}" for r in results for note in r.notes]
    lines += [f"- **{r.label} failed.**\n\n```text\n{r.failure}\n```\n" for r in results if r.failure]
    if lines:
        yield "\n".join(lines)


def markdown(results, tables=()):
    parts = [
        HEADING,
        "Measured with " + ", ".join(f"{name} {value}" for name, value in machine().items()) + ".",
        "Each time is the best of its samples. The fastest peer is in italics; † rows are in no mean.",
    ]
    if any(result.speedup for result in results):
        parts.append(f"![Each row's speed-up over its fastest peer]({CHART})")
    for suite, found in grouped(results, "suite").items():
        parts += [
            f"### {suite.capitalize()}",
            *summary(found),
            *bandwidths(found),
            timings(found),
            *remarks(found),
        ]
    for suite in tables:
        module = importlib.import_module(f"benchmarks.{'on_dask' if suite == 'dask' else suite}")
        parts += [f"### {suite.capitalize()}", module.markdown()]
    return "\n\n".join(parts) + "\n"


def publish(folder, page):
    """Replaces the results that end a page of the manual with those in `folder`."""
    method = page.read_text(encoding="utf-8").partition(HEADING)[0]
    page.write_text(method + (folder / "results.md").read_text(encoding="utf-8"), encoding="utf-8")
    shutil.copy(folder / CHART, page.parent)


def as_json(results):
    means = {suite: mean_speedup(found) for suite, found in grouped(results, "suite").items()}
    rows = [dataclasses.asdict(r) | {"fastest_peer": r.fastest_peer, "speedup": r.speedup} for r in results]
    return json.dumps({"machine": machine(), "geometric_means": means, "rows": rows}, indent=1) + "\n"
