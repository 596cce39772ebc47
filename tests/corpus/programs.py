"""Every program of the corpus, for any device or lane width to run."""

from corpus import (
    algebra,
    clustering,
    estimation,
    hashing,
    images,
    sampling,
    sequences,
    simulation,
    statistics,
    stencils,
)
from corpus.registry import REGISTERED

FAMILIES = (
    algebra,
    clustering,
    estimation,
    hashing,
    images,
    sampling,
    sequences,
    simulation,
    statistics,
    stencils,
)
PROGRAMS = tuple(REGISTERED)
