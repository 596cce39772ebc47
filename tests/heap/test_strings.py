"""Strings that are known only as the code runs, against CPython."""

import itertools
from collections import Counter

import pytest
from heap.comparing import agree, agree_on_all, thorough

import surefold as sf

TEXTS = ["", "a", "abab", " a b\tc  ", "-42", "aaa", "é\ud800😀\u2003", "Ab1"]
PAIRS = list(itertools.product(TEXTS, ["", "a", "ab", "aa", " "]))
COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A"}


def searches(s, t, k):
    return s.find(t, k), s.rfind(t, None, k), s.count(t, k), s.count(t), t in s, s.startswith(t, k)


def parts(s, t, k):
    return s[k:], s[::-2], s[:k] + t, s.strip(t), s.rstrip(), s.removeprefix(t), s.removesuffix(t), t * k


def splits(s, t, k):
    return s.split(None, k), s.replace(t, "<>", k), t.join(s), s.endswith((t, "c"), 0, k), s.zfill(k)


def failing(s, t, k):
    return s.split(t, k), s.partition(t), s[k], s.index(t), s.rjust(4, t), ord(t)


def orders(s, t, k):
    return s < t, s >= t, s == t, s != "abab", max(s, t), sorted([s, t, "b"]), s[k:] == 3, bool(s[k:])


@pytest.mark.parametrize("function", [searches, *thorough(parts, splits, failing, orders)])
def test_methods(function):
    agree_on_all(function, [(s, t, k) for s, t in PAIRS for k in (-2, -1, 0, 1, 5)])


@pytest.mark.parametrize("text", ["Ab1", "é"])
def test_case_is_known_only_in_ascii(text):
    def classes(s):
        return [(c.upper(), c.isalpha(), c.isdigit(), c.islower()) for c in s]

    if text.isascii():
        agree(classes, "".join(map(chr, range(128))))
    else:
        with pytest.raises(ValueError, match="only ASCII"):
            sf.kernel(classes)(text)


@pytest.mark.parametrize("base", thorough(10))
def test_integers_to_and_from_strings(base):
    texts = ["12", " -0x_1f\n", "+1_0", "_1", "1_", "1__0", "", "-", "0b11", "0b", "z", "1 2", "\x1c1"]
    agree_on_all(lambda s, base: int(s, base), list(itertools.product(texts, (2, base, 16, 36, 1))))
    agree_on_all(
        lambda n: (str(n), bin(n), hex(n), f"{n:08b}|{n:5d}|{n:X}", "%d," % n + chr(n % 999)),  # noqa: UP031
        [(n,) for n in (0, 7, -255, 2**63 - 1, -(2**63))],
    )


def k_mers(sequence, k):
    reverse = "".join(COMPLEMENTS[base] for base in reversed(sequence))
    return Counter(reverse[i : i + k] for i in range(len(reverse) - k + 1))


def test_another_string_compiles_nothing():
    kernel = sf.kernel(k_mers)
    assert kernel("GATTACA", 2) == k_mers("GATTACA", 2)
    before = sf.stats().compiles
    assert kernel("ACGT" * 9, 3) == k_mers("ACGT" * 9, 3)
    with pytest.raises(KeyError, match="N"):
        kernel("GANT", 2)
    assert sf.stats().compiles == before


def run_lengths(lines):
    found = {}
    for line in lines:
        out, last, count = "", "", 0
        for letter in line + "$":
            if letter != last and count:
                out, count = out + f"{count}{last}", 0
            last, count = letter, count + 1
        found[line] = out
    lines.append("seen")
    return found


@pytest.mark.parametrize("function", thorough(run_lengths))
def test_strings_in_containers(function):
    agree_on_all(function, [(["aab", "", "é😀😀"],), ([f"{n}" * n for n in range(12)],)])


def bracketings(n):
    def extended(text, opened, closed):
        if closed == n:
            return [text]
        more = extended(text + "(", opened + 1, closed) if opened < n else []
        return more + (extended(text + ")", opened, closed + 1) if closed < opened else [])

    return extended("", 0, 0)


@pytest.mark.parametrize("function", thorough(bracketings))
def test_a_string_may_grow_in_a_recursion(function):
    agree(function, 3)


def test_an_exception_shows_the_start_of_a_string():
    def fail(s, k):
        raise ValueError(f"{s[k:]!r} at {k / 2}")

    kernel = sf.kernel(fail)
    for text, shown in (("hé😀", "'é😀' at 0.5"), ("x" * 30, f"'{'x' * 18}...' at 0.5")):
        with pytest.raises(ValueError) as caught:
            kernel(text, 1)
        assert caught.value.args == (shown,)


def test_a_generator_reads_a_string_and_yields_to_python():
    def points(text):
        for letter in text:
            yield ord(letter)

    assert list(sf.kernel(points)("abc")) == [97, 98, 99]


def test_printing(capsys):
    sf.kernel(lambda s: print(s[1:], len(s), repr(s[0])))("abc")
    assert capsys.readouterr().out == "bc 3 'a'\n"


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (lambda s: s[len(s) // 2 :].title(), "cannot use .title"),
        (lambda s: [c for c in f"{len(s) / 2}"], "only strings and integers"),
        (lambda s: s[len(s) // 2 :] is s, "`is` cannot"),
    ],
)
def test_refusals(function, problem):
    with pytest.raises(sf.CompileError, match=problem):
        sf.kernel(function)("a" * 40)
