"""From a Python function and its arguments to the IR."""

from surefold.frontend.entry import translate

__all__ = ["translate"]
