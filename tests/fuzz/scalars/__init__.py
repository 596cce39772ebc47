"""Scalar loops with short inner loops and branches on their data, judged as the nests are."""

from fuzz.nests import cases
from fuzz.nests.cases import places, runs_for, smaller
from fuzz.nests.examination import examine, summary
from fuzz.scalars.shapes import SHAPES

ROTATION = ("tiled", "specialised", "specialised", "eager", "tiled")

__all__ = ["ROTATION", "examine", "generate", "places", "runs_for", "smaller", "summary"]


def generate(seed):
    """Its first run has a small `p`, so that code is specialised on it, and one more run has the same."""
    case = cases.generate(seed, SHAPES)
    case.fastmath = False  # The "python" device would judge it, and has other last bits for `np.exp`.
    for position in (0, -1):
        run = case.runs[position]
        case.runs[position] = run._replace(sizes=(*run.sizes[:2], 1 + seed % 7))
    return case
