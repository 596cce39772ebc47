"""`surefold run`: an unchanged program, for which `import numba` gives `surefold.numba`."""

import runpy
import sys
import tomllib
from pathlib import Path


def wrapping_near(folder: Path) -> list[str]:
    """From `[tool.surefold]` in the nearest `pyproject.toml`, here or above."""
    files = (each / "pyproject.toml" for each in (folder, *folder.parents))
    if not (file := next(filter(Path.is_file, files), None)):
        return []
    try:
        found = tomllib.loads(file.read_text("utf-8")).get("tool", {}).get("surefold", {}).get("wrapping", [])
    except tomllib.TOMLDecodeError as error:
        raise SystemExit(f"surefold: {file} is not valid TOML: {error}") from None
    if not (isinstance(found, list) and all(isinstance(pattern, str) for pattern in found)):
        raise SystemExit(f'surefold: in {file}, wrapping must be a list of names, such as ["pkg.rng.*"]')
    return found


def run_program(command: list[str], is_module: bool) -> None:
    """As `python` would run it, in this process."""
    sys.argv[:] = command
    sys.path[: not sys.flags.safe_path] = [
        str(Path.cwd() if is_module else Path(command[0]).resolve().parent)
    ]
    if is_module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(command[0], run_name="__main__")


def run_without_numba(command: list[str], is_module: bool) -> int:
    from surefold.numba import install

    install(wrapping_near(Path.cwd()))
    run_program(command, is_module)
    return 0
