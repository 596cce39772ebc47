"""Short sequences of library calls, views, writes and objects, judged against CPython and NumPy.

To add a feature, list its statements with `forms`, as `views.py` does. `holes.py` says what `$A` and the
like stand for, and `props.py` holds the classes that programs may name.
"""

from fuzz.scripts import containers, draws, functions, instances, library, objects, records, views, wrapping
from fuzz.scripts.cases import generate, places, runs_for, smaller
from fuzz.scripts.examination import ROTATION, examine, summary

# Importing one adds rules.
RULE_MODULES = containers, draws, functions, instances, library, objects, records, views, wrapping
__all__ = ["ROTATION", "examine", "generate", "places", "runs_for", "smaller", "summary"]
