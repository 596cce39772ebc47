"""Surefold: the right answer or an exception, fast."""
