"""A pytest plugin for the libraries' own suites: it expects the known failures, and can sample the cases."""

import random
from collections import defaultdict

import pytest

# Part of a test's name, part of its error, and whose fault it is.
KNOWN = [
    *(
        (name, "cannot convert float NaN to integer", "numbagg stores NaN in an integer array")
        for name in ("nanmin", "nanmax", "nanlast")
    ),
    ("test_coo_numba.py", "", "sparse adds its type to Numba's compiler"),
    (
        "test_support_enumeration.py",
        "_numba_linalg_solve",
        "quantecon calls Numba's internal LAPACK wrappers",
    ),
]


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, default=0, help="run at most this many cases of each test")


def pytest_collection_modifyitems(config, items):
    if most := config.getoption("cases"):
        tests, rng = defaultdict(list), random.Random(0)
        for item in items:
            tests[item.path, item.nodeid.partition("[")[0]].append(item)
        items[:] = [item for cases in tests.values() for item in rng.sample(cases, min(most, len(cases)))]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report, title = (yield), f"{item.path.name}::{item.name}"
    for name, error, reason in KNOWN:
        if report.failed and name in title and error in str(call.excinfo and call.excinfo.value):
            report.outcome, report.wasxfail = "skipped", reason
    return report
