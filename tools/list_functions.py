"""Writes the last section of docs/math.md from the registry: `python tools/list_functions.py`."""

from pathlib import Path

from surefold.library import registry
from surefold.library.registry.entry import Entry

PAGE = Path(__file__).parents[1] / "docs" / "math.md"
HEAD = """\
## NumPy's functions

<!-- tools/list_functions.py writes the rest of this page from the registry. -->

A [kernel](language.md) may call these. Each takes all of NumPy's parameters but those that it lacks, which
raise `CompileError`. A name with a dot before it is a method of arrays. One with `*` after it is a method
too, though only of an `sf.Array` for the `nan` forms.

`np.mgrid`, `np.ogrid`, `np.r_` and `np.c_` take subscripts, but no string among them.
`split` and its variants take a count, which is compiled in, or the places in a tuple.
With the places in an array, they give [a list](collections.md).
"""


def _name(entry: Entry) -> str:
    owner, _, name = entry.name.rpartition(".")
    shown = {"ndarray": f".{name}", "": name}.get(owner, entry.name)
    return " ".join((shown + "*" * entry.method, *entry.aliases.split()))


def _notes(entry: Entry) -> str:
    notes = ["May give a view."] * entry.view + [f"Changes `{entry.writes}`."] * bool(entry.writes)
    return " ".join(notes)


def page() -> str:
    lines = [PAGE.read_text(encoding="utf-8").partition(HEAD.splitlines()[0])[0] + HEAD]
    for family, title in registry.FAMILIES.items():
        rows: dict[tuple[str, str], list[str]] = {}
        for entry in registry.family(family):
            lacking = f"`{' '.join(entry.lacking)}`" if entry.lacking else ""
            rows.setdefault((lacking, _notes(entry)), []).append(_name(entry))
        lines += [f"### {title}", "", "| Functions | Lacks | Notes |", "|---|---|---|"]
        lines += [
            f"| `{' '.join(names)}` | {lacking} | {notes} |" for (lacking, notes), names in rows.items()
        ]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
