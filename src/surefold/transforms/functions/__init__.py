"""Decides which calls stay calls, and prepares the functions that they reach."""
