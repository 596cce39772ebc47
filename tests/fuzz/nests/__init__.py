"""Small nests on which the nest optimiser's transformations fire, judged bit for bit against scalar code."""

from fuzz.nests.cases import generate, places, runs_for, smaller
from fuzz.nests.examination import ROTATION, examine, summary

__all__ = ["ROTATION", "examine", "generate", "places", "runs_for", "smaller", "summary"]
