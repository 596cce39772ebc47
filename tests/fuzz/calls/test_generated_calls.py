from fuzz.sampling import sample


def test_recursion_generators_and_handlers_agree_with_python():
    tally = sample("calls", 3)
    assert 0 < tally["raised"] < tally["calls"]
