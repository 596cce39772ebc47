"""The "python" device: CPython runs the user's own lines, on values that have Surefold's meaning.

It shares no arithmetic with the compiler, so that each can be tested against the other.
"""

from surefold.oracle.running import run

__all__ = ["run"]
