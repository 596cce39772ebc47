"""Programs on strings, each from one source that Surefold and Numba both compile."""

import functools

import numpy as np


def edit_distance(text):
    a, b = text[: int(len(text) ** 0.5) * 3], text[-int(len(text) ** 0.5) * 3 :]
    row = np.arange(len(b) + 1)
    for i in range(len(a)):
        corner, row[0] = row[0], i + 1
        for j in range(len(b)):
            corner, row[j + 1] = row[j + 1], min(row[j + 1] + 1, row[j] + 1, corner + (a[i] != b[j]))
    return row[-1]


def gc_content(text):
    return (text.count("G") + text.count("C")) / len(text)


def count_k_mers(text):
    counts = {}
    for i in range(len(text) - 6):
        k_mer = text[i : i + 7]
        if k_mer in counts:
            counts[k_mer] += 1
        else:
            counts[k_mer] = 1
    return len(counts)


def count_words(text):
    counts = {"": 0}
    for word in text.lower().split():
        counts[word] = counts.get(word, 0) + 1
    return len(counts)


def find_motif(text):
    found, at = 0, text.find("GATT")
    while at >= 0:
        found, at = found + 1, text.find("GATT", at + 1)
    return found


def reverse_complement(text):
    pairs = {"A": "T", "C": "G", "G": "C", "T": "A", " ": " "}
    return "".join([pairs[base] for base in text[::-1]]).count("TATA")


def palindromic_numbers(text):
    found = 0
    for n in range(len(text) // 4):
        digits = str(n)
        found += digits == digits[::-1]
    return found


KERNELS = (
    edit_distance,
    gc_content,
    count_k_mers,
    count_words,
    find_motif,
    reverse_complement,
    palindromic_numbers,
)


@functools.cache
def text_of(n):
    return "".join(np.random.default_rng(0).choice(list("ACGT "), n))
