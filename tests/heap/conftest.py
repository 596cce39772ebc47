import pytest

from surefold.support import compiler_options


@pytest.fixture(autouse=True)
def quick_compiles():
    with compiler_options.using(optimise=False):
        yield
