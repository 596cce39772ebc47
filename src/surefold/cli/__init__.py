"""The `surefold` command."""

import argparse
import platform
import sys
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="surefold", description="Prove kernels, audit or run Numba's programs, or describe this machine."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    check = commands.add_parser(
        "check",
        help="prove every annotated kernel, as strict=True would",
        description="Imports each file and proves its annotated kernels without calling them. "
        "The exit status is 1 if any fails.",
    )
    check.add_argument(
        "paths", metavar="PATH", nargs="+", type=Path, help="a Python file, or a folder of them"
    )
    run = commands.add_parser(
        "run",
        help="run a program that is written for Numba, unchanged",
        description="`import numba` gives surefold.numba, in the program and its workers. Integers wrap in"
        " the functions that `wrapping` names, under [tool.surefold] in pyproject.toml.",
    )
    audit = commands.add_parser(
        "audit",
        help="find overflows, accesses out of bounds and races in a program that uses Numba",
        description="Runs the program on Numba, repeats a sample of its compiled calls on Surefold, and"
        " reports on standard error. The exit status is 1 if it found a fault, or else the program's.",
    )
    audit.add_argument("--json", metavar="FILE", type=Path, help="save the report as well")
    audit.add_argument(
        "--kinds",
        metavar="N",
        type=int,
        default=12,
        help="repeat calls with at most N combinations of types for each function (default 12)",
    )
    for each in (run, audit):
        each.add_argument(
            "-m", dest="is_module", action="store_true", help="the program is a module, as for python -m"
        )
        each.add_argument(
            "program", metavar="PROGRAM ...", nargs=argparse.REMAINDER, help="with its arguments"
        )
    commands.add_parser("info", help="show the cores, vector width, devices and cache")
    options = parser.parse_args(arguments)
    if options.command == "info":
        return _info()
    if options.command == "run":
        from surefold.cli.run import run_without_numba

        return run_without_numba(*_program(run, options))
    if options.command == "audit":
        from surefold.cli.audit.command import run_audited

        if options.kinds < 1:
            audit.error(f"--kinds must be at least 1, not {options.kinds}")
        if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
            audit.error(f"--json needs the name of a file in a folder that exists, not {options.json}")
        return run_audited(*_program(audit, options), options.json, options.kinds)
    for path in options.paths:
        if not path.exists():
            check.error(f"no such file or folder: {path}")
    return _check(options.paths)


def _program(parser: argparse.ArgumentParser, options: argparse.Namespace) -> tuple[list[str], bool]:
    if not options.program:
        parser.error("name a script, or -m a module")
    if not (options.is_module or Path(options.program[0]).exists()):
        parser.error(f"no such file: {options.program[0]}")
    return options.program, options.is_module


def _check(paths: list[Path]) -> int:
    from surefold.cli.check import check_file, python_files

    counts: Counter[str] = Counter()
    for file in dict.fromkeys(file for path in paths for file in python_files(path)):
        for status, subject, detail in check_file(file):
            counts[status] += 1
            detail = "\n" + textwrap.indent(detail, "    ") if status == "failed" else f": {detail}"
            print(f"{status:<8}{subject}{detail}", flush=True)
    summary = ", ".join(f"{counts[status]} {status}" for status in ("proved", "failed", "skipped"))
    print(summary if counts else "no kernels found: check looks for @sf.kernel at the top level of each file")
    return 1 if counts["failed"] else 0


def _info() -> int:
    from importlib.metadata import PackageNotFoundError, version

    from surefold.backend.llvm.cpu import processor
    from surefold.runtime import cache, jit
    from surefold.settings import CURRENT
    from surefold.support.system import usable_cores

    def installed(package: str) -> str:
        try:
            return f"{package} {version(package)}"
        except PackageNotFoundError:
            return f"{package} (not installed)"

    target, settings = jit.host_target(), CURRENT.get()
    cpu = processor(target.triple, target.features)
    sizes = [entry.stat().st_size for entry in cache.directory().glob("*/*") if entry.is_file()]
    used = f"{sum(sizes) / 2**20:.1f} of {cache.MAX_BYTES >> 20} MiB"
    rows = {
        "versions": ", ".join(map(installed, ("surefold", "numpy", "llvmlite", "z3-solver"))),
        "python": f"{platform.python_version()} on {sys.platform}",
        "processor": f"{target.cpu} ({target.triple})",
        "cores": f"{usable_cores()} usable, {settings.workers} workers",
        "vectors": f"{cpu.vectors.bits} bits wide ({cpu.family})",
        "devices": f"cpu, python, emulator (the default is {settings.device or 'cpu'})",
        **_gpus(),
        "cache": f"{cache.directory()} ({len(sizes)} entries, {used})",
    }
    for name, value in rows.items():
        print(f"{name:<11}{value}")
    return 0


def _gpus() -> dict[str, str]:
    from surefold.errors import DeviceError
    from surefold.runtime.cuda import driver

    cuda, rows = driver.bindings(), {}
    if isinstance(cuda, str):
        return {"cuda": f"not available: {cuda}"}
    for ordinal in range(cuda.count()):
        try:
            gpu = driver.open_gpu(ordinal)
        except DeviceError as error:
            rows[f"cuda:{ordinal}"] = str(error)
            continue
        name, memory, multiprocessors, _ = gpu.properties
        rows[f"cuda:{ordinal}"] = f"{name}, {memory / 2**30:.1f} GiB, {multiprocessors} multiprocessors"
        gpu.close()
    return rows or {"cuda": "not available: the NVIDIA driver has no GPU to offer"}
