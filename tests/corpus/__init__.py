"""Realistic programs, written as a Numba user would write them. Import `PROGRAMS` from `corpus.programs`."""
