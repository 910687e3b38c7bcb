"""Whether a service's memory climbs."""

import math
import statistics
from dataclasses import dataclass
from itertools import pairwise

_LEAST_MIB = 5
_STANDARD_ERRORS = 4


@dataclass(frozen=True)
class Trend:
    """In MiB.

    :param quarters: the median of each quarter of the run. The first is the warm-up.
    :param allowed: how far the last may lie above the second.
    """

    quarters: list
    allowed: float

    @property
    def rise(self):
        return self.quarters[3] - self.quarters[1]

    @property
    def climbs(self):
        return self.rise > self.allowed


def trend_of(samples):
    """Medians pass over spikes. Tasks come and go, so a rise must also be more than chance would give."""
    size = len(samples) // 4
    quarters = [samples[len(samples) - left * size :][:size] for left in (4, 3, 2, 1)]
    # The noise is read from the steps between neighbours, which a climb hardly changes.
    steps = [abs(after - before) for before, after in pairwise(samples[size:])]
    deviation = statistics.fmean(steps) * math.sqrt(math.pi) / 2
    # That of the difference between two medians.
    standard_error = deviation * math.sqrt(math.pi / size)
    return Trend(list(map(statistics.median, quarters)), max(_LEAST_MIB, _STANDARD_ERRORS * standard_error))
