"""MkDocs hooks that copy the examples into the site, so that links to them work there as in a checkout."""

from pathlib import Path

from mkdocs.structure.files import File

EXAMPLES = Path(__file__).parents[1] / "examples"


def on_files(files, config):
    for path in (*EXAMPLES.rglob("*.py"), *EXAMPLES.glob("*.ipynb")):
        files.append(File.generated(config, f"examples/{path.relative_to(EXAMPLES)}", abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, **_):
    return markdown.replace("](../examples/", "](examples/")
