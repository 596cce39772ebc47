"""Symbolic execution of the IR."""
