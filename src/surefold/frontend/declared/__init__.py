"""Functions that are declared for Numba, which give Numba's result or an exception."""
