"""95% intervals for shares.

Array code: no Spark.
"""

import math
from typing import NamedTuple

_Z = 1.959964
"""95% of a normal distribution lies within this many standard deviations of its mean."""


class Interval(NamedTuple):
    """The range in which a share lies."""

    low: float
    high: float

    def complement(self) -> "Interval":
        """The interval of 1 minus the share."""
        return Interval(1 - self.high, 1 - self.low)


def wilson_interval(share: float, rows: float) -> Interval:
    """The interval of a share of that many independent rows (Wilson, 1927). It holds up near 0 and 1 too."""
    if rows <= 0:
        return Interval(0.0, 1.0)
    shrinkage = _Z**2 / rows
    variance = max(0.0, share * (1 - share)) / rows  # negative amounts can put a share outside 0 to 1
    centre = share + shrinkage / 2
    margin = _Z * math.sqrt(variance + shrinkage / (4 * rows))
    low = (centre - margin) / (1 + shrinkage)
    high = (centre + margin) / (1 + shrinkage)
    return Interval(max(0.0, low), min(1.0, high))


def logit_interval(share: float, variance: float) -> Interval:
    """The normal interval of the share's log-odds, as shares again. `share` is above 0 and below 1."""
    log_odds = math.log(share / (1 - share))
    margin = _Z * math.sqrt(variance) / (share * (1 - share))
    return Interval(_logistic(log_odds - margin), _logistic(log_odds + margin))


def _logistic(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2  # this form cannot overflow
