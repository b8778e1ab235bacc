"""Robust bounds for the inputs of a member that extrapolates, such as a linear model.

One sentinel, such as -99999, would otherwise decide a linear model's coefficients. A column's *core* is those of its
distinct values that are nearest to its median, and values far outside the core are clipped. Distinct values are used so
that a sentinel counts once however often it stands, and so does the 0 of a sparse column.

Array code: no Spark.
"""

import numpy as np
from scipy import sparse

from imbal_spark._utils.arrays import Floats, Ints, Matrix

_CORE_SHARE = 0.75
"""The share of the distinct values that makes the core. The other quarter may be outliers without widening it."""

_CORE_WIDTHS = 8
"""How far outside the core the bounds lie. For a normal distribution that is about 20 standard deviations from the
mean, so real values are rarely touched."""

_MIDDLE_QUANTILES = (0.05, 0.95)
"""The range of the middle nine tenths of the rows, against which the core is checked."""

_IMPLAUSIBLE_RATIO = 1000
"""In a column of few values, several sentinels can make up the core. If it is this many times as wide as the range of
the middle rows, that range takes its place."""


def robust_bounds(x: Matrix) -> Floats:
    """The least and the greatest value to allow in each column, as two rows. Every column must have a value.

    In a sparse matrix, only the columns that are mostly filled get bounds.
    """
    if not sparse.issparse(x):
        return np.array([_column_bounds(column) for column in x.T]).T
    bounds = np.array([[-np.inf], [np.inf]]).repeat(x.shape[1], axis=1)
    filled = _mostly_filled_columns(x)
    if len(filled):
        bounds[:, filled] = robust_bounds(x[:, filled].toarray())
    return bounds


def column_medians(x: Matrix) -> Floats:
    """The median of each column's known values. In a sparse matrix, it is 0 unless the column is mostly filled."""
    if not sparse.issparse(x):
        return np.nanmedian(x, axis=0)
    medians = np.zeros(x.shape[1])
    filled = _mostly_filled_columns(x)
    medians[filled] = np.nanmedian(x[:, filled].toarray(), axis=0)
    return medians


def _mostly_filled_columns(x: Matrix) -> Ints:
    known_values = np.bincount(x.indices[~np.isnan(x.data)], minlength=x.shape[1])
    return np.flatnonzero(known_values > x.shape[0] / 2)


def _column_bounds(column: Floats) -> tuple[float, float]:
    values = column[~np.isnan(column)]
    distinct = np.unique(values)
    distances = np.abs(distinct - np.median(values))
    nearest_first = distinct[np.argsort(distances, kind="stable")]
    core_size = max(2, int(_CORE_SHARE * len(distinct)))  # One value alone would have no width.
    core = nearest_first[:core_size]

    middle = np.quantile(values, _MIDDLE_QUANTILES)
    if 0 < _IMPLAUSIBLE_RATIO * np.ptp(middle) < np.ptp(core):
        core = middle
    allowance = _CORE_WIDTHS * np.ptp(core)
    return core.min() - allowance, core.max() + allowance
