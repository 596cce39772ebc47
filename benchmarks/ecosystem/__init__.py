"""Whole Numba libraries, unchanged, on Numba and under `surefold run`: `make ecosystem`."""
