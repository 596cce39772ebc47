"""What goes with a function to a process that lacks its modules."""

import importlib
import sys

import pytest

from surefold.shipping import Parcel

MODULES = {
    "ship_even": "import ship_odd\nZERO = True\ndef test(n): return ship_odd.test(n - 1) if n else ZERO\n",
    "ship_odd": "import ship_even\ndef test(n): return ship_even.test(n - 1) if n else not ship_even.ZERO\n",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, text in MODULES.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in MODULES:
        sys.modules.pop(name, None)


def unpacked_without(folder, parcel):
    sys.path.remove(str(folder))
    for name in MODULES:
        del sys.modules[name]
    return parcel.unpacked()


def test_modules_that_name_each_other_go_with_the_function(folder):
    even = importlib.import_module("ship_even")
    test = unpacked_without(folder, Parcel(lambda n: even.test(n)))
    assert [test(n) for n in range(4)] == [True, False, True, False]


def test_a_library_is_named_wherever_it_was_installed(folder):
    (folder / "ship-1.0.dist-info").mkdir()
    (folder / "ship-1.0.dist-info" / "RECORD").write_text("".join(f"{name}.py,,\n" for name in MODULES))
    even = importlib.import_module("ship_even")
    with pytest.raises(ImportError):
        unpacked_without(folder, Parcel(lambda n: even.test(n)))
