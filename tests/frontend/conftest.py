import importlib.util
import itertools

import pytest

_numbers = itertools.count()


@pytest.fixture
def module_from(tmp_path):
    """Imports text as a file of its own."""

    def load(text):
        path = tmp_path / f"written{next(_numbers)}.py"
        path.write_text(text, encoding="utf-8")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        exec(compile(text, path, "exec"), module.__dict__)
        return module

    return load
