"""Smooth a folder of .npy chunks in bounded memory: python examples/pipeline.py [SOURCE TARGET]

Reading, computing and writing overlap. The channels hold two chunks each, so memory does not grow with
the number of files. With no arguments, it makes some data in a temporary folder.
"""

import operator
import sys
import tempfile
from pathlib import Path

import numpy as np
from rich.progress import Progress

import surefold as sf


@sf.kernel
def smooth(x, out):
    assert len(out) == len(x)
    for i in sf.prange(len(x)):
        out[i] = (x[max(i - 1, 0)] + x[i] + x[min(i + 1, len(x) - 1)]) / 3


def smoothed(chunk):
    out = np.empty(len(chunk))
    smooth(chunk, out)
    return out


def pipeline(paths, target, on_saved):
    """The workflow, and its node for the total of all that is written."""
    wf = sf.Workflow()
    raw, done = wf.channel(2, name="raw"), wf.channel(2, name="done")
    disk = wf.mutex(name="disk")  # One transfer at a time, as a spinning disk prefers.
    total = wf.cell(0.0, name="total")
    for path in paths:
        with wf.lane("read"):
            wf.send(raw, wf.task(np.load, path, holding=[disk]))
        with wf.lane("compute"):
            wf.send(done, wf.task(smoothed, wf.recv(raw)))
        with wf.lane("write"):
            chunk = wf.recv(done)
            wf.update(total, operator.add, wf.task(sf.sum, chunk))
            wf.task(np.save, target / path.name, chunk, holding=[disk])
            wf.task(on_saved)
    with wf.lane("write"):
        return wf, wf.read(total)


def process(source, target):
    paths = sorted(source.glob("*.npy"))
    if not paths:
        sys.exit(f"there are no .npy files in {source}")
    if source.resolve() == target.resolve():
        sys.exit("the results would overwrite the chunks: give another folder as the target")
    target.mkdir(parents=True, exist_ok=True)
    with Progress() as progress:
        bar = progress.add_task("Smoothing", total=len(paths))
        wf, total = pipeline(paths, target, lambda: progress.advance(bar))
        report = wf.check()
        result = wf.run(workers=3)
    print(
        f"The workflow is {report.verdict}. It wrote {len(paths)} chunks, which sum to {result[total]:.6f}."
    )


def main(arguments):
    if len(arguments) == 2:
        process(*map(Path, arguments))
    elif arguments:
        sys.exit(__doc__)
    else:
        with tempfile.TemporaryDirectory() as folder:
            rng = np.random.default_rng(0)
            for number in range(40):
                np.save(Path(folder, f"{number:03}.npy"), rng.random(250_000))
            process(Path(folder), Path(folder, "smoothed"))


if __name__ == "__main__":
    main(sys.argv[1:])
