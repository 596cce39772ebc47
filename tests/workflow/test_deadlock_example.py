from examples import deadlock


def test_the_example_finds_shows_and_mends_its_deadlock(tmp_path, capsys):
    deadlock.main(tmp_path / "picture.svg")
    printed = capsys.readouterr().out
    for words in ("ends: completed", "is unsafe", "waits for mutex 'bob'", "is safe", "'ada': 75"):
        assert words in printed
    assert (tmp_path / "picture.svg").read_text().startswith("<svg")
