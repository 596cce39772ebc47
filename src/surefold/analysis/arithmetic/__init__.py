"""Polynomials and formulas over the integers, and a linear solver for them."""
