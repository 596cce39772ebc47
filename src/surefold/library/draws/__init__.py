"""Random draws with state: NumPy's generators, and Python's `random`.

Each function takes a *source* first. These of its attributes are constants:

- `kind`: "PCG64" and "MT19937" are stepped in place, and "other" by NumPy's C functions. A "stream" belongs
  to one iteration of a `prange`, and has a `key` and an `index`.
- `style`: whose algorithms make numbers of the bits: "Generator", "RandomState", "Numba" or "stream".
- `fuses`: whether those round `a * b + c` once.

The others are the arrays of `support.generators`. On a stream, all of this also runs as plain Python.
"""
