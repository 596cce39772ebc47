"""Runs the manual's Python blocks, and builds it.

The blocks of a page run in order, like the cells of a notebook, with `np` and `sf` already imported.
A `text` block straight after one is checked if its title is "Output" (what it prints) or "Error" (what it
raises); `...` there stands for anything. `<!-- not run: why -->` on the line before a block skips it.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest

import surefold as sf

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(
    r"^(?P<skipped><!-- not run: .+ -->\n)?```python\n(?P<code>(?s:.*?))^```\n"
    r'(?:\n```text title="(?P<title>Output|Error)"\n(?P<shown>(?s:.*?))^```\n)?',
    re.MULTILINE,
)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]


def assert_shows(actual, shown):
    actual = re.sub(r"\S*/block_\d+\.py", "example.py", actual)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, actual, flags), actual


@pytest.mark.filterwarnings("error::surefold.SerialWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path, monkeypatch, capsys):
    if ".profile() as" in page.read_text("utf-8") and (
        sys.platform != "linux" or os.getenv("SUREFOLD_LINKER")
    ):
        pytest.skip("profiling needs Linux and its own linker")
    if "\nimport numba\n" in page.read_text("utf-8"):
        pytest.importorskip("numba")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__", "np": np, "sf": sf}
    for number, block in enumerate(BLOCK.finditer(page.read_text("utf-8"))):
        file = tmp_path / f"block_{number}.py"
        file.write_text(block["code"])
        code = compile(block["code"], str(file), "exec")
        if block["title"] == "Error":
            with pytest.raises(Exception) as caught:
                exec(code, names)
            message = (f"{caught.typename}: {caught.value}", *getattr(caught.value, "__notes__", ()))
            assert_shows("\n".join(message), block["shown"])
        elif not block["skipped"]:
            capsys.readouterr()
            exec(code, names)
            if block["title"]:
                assert_shows(capsys.readouterr().out, block["shown"])


def test_the_manual_builds_without_a_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "examples/pipeline.py").exists()


def test_the_tour_runs():
    tour = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    nbclient.NotebookClient(tour, timeout=300).execute()
    for cell in tour.cells:
        raised = any(output.output_type == "error" for output in cell.get("outputs", ()))
        assert raised == ("raises-exception" in cell.metadata.get("tags", ())), cell.source
    formats = {name for cell in tour.cells for out in cell.get("outputs", ()) for name in out.get("data", ())}
    assert "--> Cell In[" in str(tour.cells) and "ipykernel_" not in str(tour.cells)
    assert {"text/html", "image/svg+xml"} <= formats
