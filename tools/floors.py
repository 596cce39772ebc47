"""Prints pip constraints that hold each dependency at the oldest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path(__file__).parent.with_name("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["cuda"], *extras["dask"]]:
    name, floor, marker = re.fullmatch(r"([\w-]+)(?:\[.*\])?>=([\d.]+)[^;]*(;.*)?", requirement).groups("")
    print(f"{name}=={floor}{marker}")
