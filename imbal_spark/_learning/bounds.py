"""Robust bounds for the inputs of a member that extrapolates, such as a linear model.

Array code: no Spark.
"""

import numpy as np

from imbal_spark._utils.arrays import Floats

# The share of a column's distinct values, nearest to its median, that counts as its core. Distinct values are used
# so that a sentinel such as -99999 is one value however often it stands, and so is the 0 of a sparse column.
_CORE_SHARE = 0.75
# How many widths of the core a value may lie outside it. For a normal distribution the bounds are 20 standard
# deviations from the mean, so real values are rarely touched.
_CORE_WIDTHS = 8
# In a column of few values, several sentinels can make up the core. It is then this many times as wide as the range
# of the middle nine tenths of the rows, which takes its place.
_IMPLAUSIBLE_RATIO = 1000


def robust_bounds(x: Floats) -> Floats:
    """The least and the greatest value to allow in each column, as two rows. Every column must have a value."""
    return np.array([_column_bounds(column) for column in x.T]).T


def _column_bounds(column: Floats) -> tuple[float, float]:
    values = column[~np.isnan(column)]
    distinct = np.unique(values)
    nearest_first = distinct[np.argsort(np.abs(distinct - np.median(values)), kind="stable")]
    core = nearest_first[: max(2, int(_CORE_SHARE * len(distinct)))]
    middle = np.quantile(values, [0.05, 0.95])
    if 0 < _IMPLAUSIBLE_RATIO * np.ptp(middle) < np.ptp(core):
        core = middle
    margin = _CORE_WIDTHS * np.ptp(core)
    return core.min() - margin, core.max() + margin
