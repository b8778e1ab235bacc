"""From how hard a row is to how likely it is to be drawn: local case-control sampling (Fithian and Hastie, 2014).

A row's *hardness* is any score that is high where the row looks like another class. Its *size* is what its probability
of being drawn is in proportion to, until that reaches 1. The size depends only on the row's rank by hardness within its
class, so a score needs neither calibration nor any particular scale.

Array code: no Spark.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from imbal_spark._utils.arrays import Floats

MEAN_SIZE = 10
"""The least size is 1, so a tenth of the draw is spread evenly. That bounds the weights however wrong the score is."""

_RANK_POWER = 1.5
"""The size falls with this power of the share of rows that are harder. At 1, too many easy rows are drawn."""

_FLAT_SHARE_OF_DRAW = 0.1
"""Sizes level off among the hardest rows, up to this share of a draw. Most of those are drawn in any case."""

_MIN_FLAT_SAMPLE_ROWS = 20
"""The level part must cover this many rows of the sample too, which cannot rank anything rarer."""

_MAX_KNOTS = 256
"""Sizes are interpolated between this many hardnesses, which lie closest where the size changes most."""


@dataclass(frozen=True, eq=False)
class SizeCurve:
    """The size of a row of one class, by its hardness."""

    hardness: Floats
    """In ascending order."""
    sizes: Floats
    sample_sizes: Floats
    """The sizes of a uniform sample of the class."""

    @classmethod
    def fit(cls, sample_hardness: Floats, share: float) -> "SizeCurve":
        """The curve for drawing this share of a class, given the hardness of a uniform sample of it."""
        known = sample_hardness[~np.isnan(sample_hardness)]
        if not len(known):
            return cls(np.zeros(1), np.array([float(MEAN_SIZE)]), np.array([float(MEAN_SIZE)]))
        values, counts = np.unique(known, return_counts=True)
        harder_shares = (len(known) - np.cumsum(counts) + counts / 2) / len(known)
        flat_share = max(_FLAT_SHARE_OF_DRAW * share, _MIN_FLAT_SAMPLE_ROWS / len(known))
        relative_sizes = (harder_shares + flat_share) ** -_RANK_POWER
        sizes = 1 + (MEAN_SIZE - 1) * relative_sizes / np.average(relative_sizes, weights=counts)

        knots = np.unique(len(values) - np.rint(np.geomspace(1, len(values), _MAX_KNOTS)).astype(np.int64))
        return cls(values[knots], sizes[knots], _interpolate(sample_hardness, values[knots], sizes[knots]))

    def sizes_of(self, hardness: Floats) -> Floats:
        return _interpolate(hardness, self.hardness, self.sizes)

    def scale_for(self, share: float) -> float:
        """The factor on the sizes at which `min(1, factor * size)` draws this share of the rows, on average."""
        if share >= 1:
            return 1.0
        return brentq(lambda scale: np.minimum(1, scale * self.sample_sizes).mean() - share, 0, 1)


def _interpolate(hardness: Floats, knots: Floats, sizes: Floats) -> Floats:
    """A row without a score gets the mean size."""
    return np.where(np.isnan(hardness), MEAN_SIZE, np.interp(hardness, knots, sizes))
