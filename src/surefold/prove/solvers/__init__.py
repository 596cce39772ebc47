"""Terms and formulas over the integers, and the solvers that decide them."""
