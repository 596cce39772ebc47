"""`surefold audit`: runs a program on Numba, and repeats a sample of its compiled calls on Surefold."""
