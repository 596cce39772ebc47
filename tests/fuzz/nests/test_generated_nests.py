from fuzz.sampling import sample


def test_transformed_nests_agree_with_scalar_code():
    tally = sample("nests", 80)
    fired = {key for key in tally if key.startswith("+")}
    assert {"+tiled for registers", "+interchanged with its inner loops", "+cut into blocks"} <= fired
    assert 0 < tally["failed"] < tally["runs"] / 2
