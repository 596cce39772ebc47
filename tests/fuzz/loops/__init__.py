"""Loop nests over extreme values, which test the prover, the planner and the back ends."""

from fuzz.loops.cases import generate
from fuzz.loops.examination import ROTATION, examine, summary
from fuzz.loops.shrinking import places, runs_for, smaller

__all__ = ["ROTATION", "examine", "generate", "places", "runs_for", "smaller", "summary"]
