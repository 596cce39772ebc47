"""Instances of the user's classes that a kernel makes or changes."""
