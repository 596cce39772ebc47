import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path


def sample(kind, count):
    """The tally of the first programs, which must give no finding. They are judged in a fresh process."""
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    with tempfile.NamedTemporaryFile() as tally:
        options = [
            "--kind",
            kind,
            "--count",
            str(count),
            "--findings",
            "3",
            "--shrink",
            "10",
            "--json",
            tally.name,
        ]
        done = subprocess.run(
            [sys.executable, "-m", "fuzz", *options],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return Counter(json.load(tally))
