"""Strings that are known only as the code runs."""
