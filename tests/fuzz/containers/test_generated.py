from fuzz import containers
from fuzz.sampling import sample


def test_generated_programs_do_what_cpython_does():
    tally = sample("containers", 1)
    assert tally["calls"] == 2 and not tally["refused"]


def test_a_seed_gives_one_program():
    assert containers.generate(7).shown() == containers.generate(7).shown() != containers.generate(8).shown()
