"""Recursion and exceptions on the "python" device."""
