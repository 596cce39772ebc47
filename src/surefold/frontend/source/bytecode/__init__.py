"""Rebuilds the syntax tree of a function that has no source, such as one typed at Python's prompt."""

from surefold.frontend.source.bytecode.statements import rebuild

__all__ = ["rebuild"]
