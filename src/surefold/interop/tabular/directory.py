"""How compiled code finds a row of a column that lies in several chunks.

A chunk's base is the address that its row 0 would have if it started the column; for bits it counts bits.
The directory starts with a record for each block of `2**shift` rows: that of the chunk in which the block
starts. A row at or past a record's end is found by following `NEXT`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.support.abi import WORD
from surefold.support.memory_layout import address_of

END, BASE, NEXT = range(3)
RECORD_WORDS = 4
_BLOCKS_PER_CHUNK = 32  # So that few blocks span two chunks.


def directory(ends: Sequence[int], bases: Sequence[int]) -> tuple[NDArray[Any], int]:
    """For chunks that are not empty. Also gives the shift."""
    count, rows = len(ends), ends[-1]
    shift = (rows // (_BLOCKS_PER_CHUNK * count)).bit_length()
    starts = np.arange(0, rows, 1 << shift)
    records = np.zeros((len(starts) + count, RECORD_WORDS), np.int64)
    chunks = records[len(starts) :]
    chunks[:, END], chunks[:, BASE] = ends, bases
    chunks[:, NEXT] = address_of(chunks) + WORD * RECORD_WORDS * np.arange(1, count + 1)
    records[: len(starts)] = chunks[chunks[:, END].searchsorted(starts, "right")]
    return records, shift
