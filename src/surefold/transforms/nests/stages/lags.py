"""How many rows each stage must keep from those before it.

A stage's row `i` runs in wave `i + lag`. In a strip of rows from `a` to `b`, the stage runs only those from
`a + lead` to `b - lag`, which wait for nothing in other strips. The rest are seams, and run afterwards.
"""

from typing import NamedTuple

from surefold.analysis.aliases import may_ever_alias
from surefold.transforms.nests.stages.footprints import Rows, Stage


class Lags(NamedTuple):
    lag: int
    lead: int


def assign_lags(stages: list[Stage]) -> Lags:
    """Gives the greatest of each."""
    for position, stage in enumerate(stages):
        for earlier in stages[:position]:
            for gap in {a.shift - b.shift for a in earlier.touches for b in stage.touches if a.may_meet(b)}:
                stage.lag = max(stage.lag, earlier.lag - gap)
                stage.lead = max(stage.lead, earlier.lead + gap)
    return Lags(max(stage.lag for stage in stages), max(stage.lead for stage in stages))


def lags_of_a_step(stages: list[Stage], temporaries: list[Rows]) -> Lags:
    """What each repetition of the stages adds to the lag and the lead of the one before."""
    lag = lead = 0
    lasting = {
        (stage, touch.array, touch.shift, touch.writes)
        for stage in stages
        for touch in stage.touches
        if touch.array not in temporaries
    }
    for first, array, shift, writes in lasting:
        for second, other, other_shift, other_writes in lasting:
            if (writes or other_writes) and may_ever_alias(array.memory, other.memory):
                lag = max(lag, first.lag - shift - second.lag + other_shift)
                lead = max(lead, first.lead + shift - second.lead - other_shift)
    return Lags(lag, lead)
