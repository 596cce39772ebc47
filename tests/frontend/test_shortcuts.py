"""Where Python or NumPy treats one spelling specially, so does a kernel."""

import numpy as np
import pytest
from frontend.agreement import agree

import surefold as sf


def members(x, n):
    v = x[0]
    return v in {0.1, 2}, x[1] in {0.5}, (v, 1) in {(0.1, 1)}, 0.1 not in {v}, n[0] in {2.0**63, None}


def test_a_set_literal_finds_only_what_has_the_same_hash():
    agree(members, np.float32([0.1, 0.5]), np.uint64([2**63 + 1]))


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_an_array_is_in_no_set(device):
    with pytest.raises(TypeError, match="unhashable"):
        sf.kernel(lambda x: x[:1] in {1.0, 2.0}, device=device)(np.ones(2))


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_the_square_of_a_mask_is_int8(device):
    kernel = sf.kernel(lambda mask, k: (mask**2, mask**k), device=device)
    for k, dtype in ((2, np.int8), (3, np.int64)):
        assert [each.dtype for each in kernel(np.array([True, False]), k)] == [np.int8, dtype]


def test_a_histogram_with_edges_does_not_add_bools():
    with pytest.raises(TypeError, match="astype"):
        sf.kernel(lambda x: np.histogram(x, np.arange(3), weights=x > 0))(np.ones(2))


def test_a_flat_end_has_a_positive_zero_for_its_slope():
    assert not np.signbit(sf.kernel(lambda x: np.gradient(x, edge_order=2))(np.ones(4))).any()


def test_a_format_takes_an_item_of_a_list():
    agree(lambda words: f"{words[0]}!", ["ab", "cd"])
    agree(lambda words: ("%s!" % words[0], "{}?".format(words[1])), ["ab", "cd"])  # noqa: UP031, UP032


def test_times_convert_to_months_and_years():
    times = np.arange(-(10**9), 10**9, 40_009).astype("M8[m]")
    times[0] = "NaT"
    agree(lambda t: (t.astype("M8[M]"), t.astype("M8[3Y]"), abs(t - t[1000])), times)
