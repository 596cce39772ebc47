"""The elements that are not plain numbers: times, decimals and labels. `frontend.columns` applies these.

Each is one integer and a constant, which are its two attributes.
"""

# The class of each kind, and the one that Python knows it by.
CLASSES = {"time": "times.Time", "decimal": "decimals.Fixed", "label": "labels.Label"}
