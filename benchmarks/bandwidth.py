"""How fast all cores can read or copy an array's bytes, with nothing else to do."""

import numpy as np

from benchmarks.measure import call
from benchmarks.peers import with_numba
from surefold import prange


def read_words(words):
    total = 0
    for i in prange(len(words)):
        total += words[i]
    return total


def copy_words(words, target):
    for i in prange(len(words)):
        target[i] = words[i]


def reading(array):
    return call(with_numba(read_words, True), array.view(np.int64))


def copying(array):
    """Into memory that is already mapped."""
    words = array.view(np.int64)
    return call(with_numba(copy_words, True), words, np.ones_like(words))
