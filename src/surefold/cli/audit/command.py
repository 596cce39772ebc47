"""The auditing process. The program runs in another, so that even a crash leaves a report."""

import importlib.util
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from surefold.cli.audit import report
from surefold.cli.audit.findings import PLAN, Plan, read_log, summarised
from surefold.cli.run import wrapping_near


def run_audited(command: list[str], is_module: bool, json_file: Path | None, kinds: int) -> int:
    """1 if it found a fault, and otherwise the program's own exit status."""
    if not importlib.util.find_spec("numba"):
        raise SystemExit("surefold: an audit compares with Numba, which is not installed: pip install numba")
    wrapping = wrapping_near(Path.cwd())
    # Not a NamedTemporaryFile, which no other process can open on Windows.
    with tempfile.TemporaryDirectory(prefix="surefold-audit-", ignore_cleanup_errors=True) as folder:
        (log := Path(folder, "log")).touch()
        status = _run([*["-m"] * is_module, *command], Plan(str(log), kinds, wrapping))
        summary = summarised(read_log(log.read_text("utf-8").splitlines(keepends=True)), wrapping, status)
    print(report.text(summary), file=sys.stderr)
    if json_file:
        json_file.write_text(json.dumps(summary, indent=2) + "\n", "utf-8")
    return 1 if summary["faults"] else status


def _run(arguments: list[str], plan: Plan) -> int:
    """Its status, as a shell would give it."""
    path = filter(None, [str(Path(__file__).with_name("stand_in")), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(path), PLAN: json.dumps(plan)}
    program = subprocess.Popen([sys.executable, *arguments], env=environment, close_fds=False)
    # The terminal sends Ctrl-C to the program as well.
    handlers = {signal.SIGINT: lambda *_: None, signal.SIGTERM: lambda *_: program.terminate()}
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        status = program.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status
