from fuzz import scripts
from fuzz.judge import Finding
from fuzz.sampling import sample
from fuzz.shrinking import shrink


def test_generated_scripts_do_what_numpy_does():
    tally = sample("scripts", 80)
    assert tally["refused"] < 0.15 * tally["programs"] and tally["shared"] > 0.2 * tally["calls"]


def test_a_seed_gives_one_script():
    assert scripts.generate(7).shown() == scripts.generate(7).shown() != scripts.generate(8).shown()


def test_shrinking_keeps_only_what_the_failure_needs():
    def is_long(case):
        return (
            len(case.body.parts) > 3 and ".ravel()" in str(case.body.parts[0]) and "laid_out" in case.shown()
        )

    case = next(filter(is_long, map(scripts.generate, range(2000))))
    finding, first = Finding("has its first statement", "scalar", 0), case.body.parts[0]
    shrink(
        scripts, case, finding, lambda smaller: finding if first in smaller.body.parts else None, seconds=600
    )
    assert case.body.parts == [first] and not case.results.parts and "laid_out" not in case.shown()
