from fuzz.sampling import sample


def test_transformed_scalar_loops_agree_with_plain_ones():
    tally = sample("scalars", 4)
    assert tally["+branches sampled"] and tally["+specialised"]
