"""Programs on lists, dicts, sets, deques and heaps, judged against CPython and checked for leaks.

To add a feature, add its templates to `grammar.py`.
"""

from fuzz.containers.cases import generate, places, runs_for, smaller
from fuzz.containers.examination import ROTATION, examine, summary

__all__ = ["ROTATION", "examine", "generate", "places", "runs_for", "smaller", "summary"]
