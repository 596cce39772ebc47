"""Fields in variables, appends without branches, and prefetched slots."""

import numpy as np
import pytest

import surefold as sf
from surefold.support import compiler_options

KEYS = np.random.default_rng(0).integers(0, 3000, 5000)


def odd_ones(keys):
    kept = []
    for key in keys:
        if key % 2:
            kept.append(key)
    return kept


def through_two_names(keys):
    first, second = [0], [0]
    either, total = first, 0
    for key in keys:
        either.append(key)
        first.append(len(second))
        total += len(first)
        either = first if key % 3 else second
    return total, first, second


def churned(keys):
    seen, hits = set(), 0
    for key in keys:
        if key * 64 in seen:
            hits += 1
            seen.remove(key * 64)
        else:
            seen.add(key * 64)
    return hits, seen


def repeats(keys):
    seen, count = set(), 0
    for key in keys:
        count += key in seen
        seen.add(key)
    return count


@pytest.mark.parametrize("function", [odd_ones, through_two_names, churned])
def test_it_gives_what_python_does(function):
    with compiler_options.using(verify=True):
        assert sf.kernel(function)(KEYS) == function(KEYS)


def test_a_length_is_a_variable_and_a_filter_samples_its_branch():
    report = sf.kernel(odd_ones).explain(KEYS)
    assert "<field." in report.ir() and "ctpop" in report.llvm()


def test_one_prefetch_serves_all_the_searches_for_a_key():
    kernel = sf.kernel(repeats)
    assert kernel(KEYS) == repeats(KEYS) and kernel.explain(KEYS).ir().count("prefetch") == 1
