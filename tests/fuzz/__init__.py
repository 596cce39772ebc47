"""Generates programs, runs each in several ways that must agree, and shrinks those that do not."""
