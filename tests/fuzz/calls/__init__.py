"""Functions that recurse, yield, raise and catch, judged against CPython."""

from fuzz.calls.cases import generate, places, runs_for, smaller
from fuzz.calls.examination import ROTATION, examine, summary

__all__ = ["ROTATION", "examine", "generate", "places", "runs_for", "smaller", "summary"]
