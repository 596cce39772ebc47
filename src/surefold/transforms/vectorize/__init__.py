"""Builds a loop's vector form: a second copy of its body, for the usual case."""
