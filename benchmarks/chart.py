"""The speed-up of each row that is in a mean, as one dot on a logarithmic axis."""

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.results import grouped, mean_speedup

COLOURS = {"tiny": "#E69F00", "small": "#009E73", "medium": "#56B4E9", "large": "#0B3C8C"}
MARKERS = {"tiny": "v", "small": "s", "medium": "D", "large": "o"}


def draw_suite(axes, suite, results):
    names = list(grouped(results, "name"))
    for size, found in grouped(results, "size").items():
        heights = [names.index(r.name) + 0.14 * (list(COLOURS).index(size) - 1.5) for r in found]
        speedups = [r.speedup for r in found]
        axes.scatter(speedups, heights, s=20, color=COLOURS[size], marker=MARKERS[size], label=size, zorder=3)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.axvline(1, color="black", linewidth=1)
    title = suite.capitalize()
    if mean := mean_speedup(results):
        axes.axvline(mean, color="grey", linestyle="--", linewidth=1)
        title += f": geometric mean {mean:.2f}×"
    axes.set_title(title, loc="left")
    axes.grid(color="#E8E8E8")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def draw(results, path):
    suites = grouped([result for result in results if result.speedup and result.in_mean], "suite")
    heights = [len(grouped(found, "name")) + 3 for found in suites.values()]
    figure = Figure(figsize=(9, 0.6 + 0.26 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(suites), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (suite, found) in zip(panels, suites.items(), strict=True):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.tick_params(labelbottom=True)
        draw_suite(axes, suite, found)
    panels[-1].set_xlabel("Surefold's speed over the fastest peer on each row")
    figure.savefig(path, dpi=130)
