"""The source keeps the shape that docs/internals.md describes. `lint-imports` checks its layers."""

from pathlib import Path

import grimp

import surefold

SOURCE = Path(surefold.__file__).parent


def test_no_folder_is_crowded():
    counts = {folder: len(list(folder.glob("*.py"))) for folder in (SOURCE, *SOURCE.rglob("*/"))}
    assert counts[SOURCE] <= 10
    assert not [folder for folder, count in counts.items() if count > 20]


def test_no_cycle_of_imports_is_long():
    graph = grimp.build_graph("surefold", cache_dir=None)
    for module in graph.modules:
        cycle = graph.find_upstream_modules(module) & graph.find_downstream_modules(module) | {module}
        assert len(cycle) <= 8, sorted(cycle)
