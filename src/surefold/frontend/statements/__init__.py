"""Statements, expressions and calls, and the values that meet where paths join."""
