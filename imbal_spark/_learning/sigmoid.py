"""Platt scaling (Platt, 1999): one increasing sigmoid from margin to probability.

The likelihood is concave, so two nested root searches find its maximum. The inner one finds the best intercept for a
slope, and the outer one the slope at which the gradient vanishes. Both work on standardised margins.

Array code: no Spark.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from imbal_spark._utils.arrays import Bools, Floats

_MIN_SLOPE = 0.01
"""Per standard deviation of the margin. It is above 0 so that even a useless margin keeps its order."""

_MAX_SLOPE = 1000.0
"""The other end of the search. A sigmoid this steep is already a step."""

_MARGIN_STEPS = 1024
"""Margins are rounded to 10 significant bits: an error below 0.1%, and at most 512 values for each power of two."""

_NEGLIGIBLE_SPREAD = 1e-9
"""A standard deviation below this share of the mean is rounding error, which must not be scaled up into a signal."""

_NEGLIGIBLE_GRADIENT = 1e-15
"""A gradient this close to 0 is rounding error too, and its sign cannot be trusted to bracket a root."""

_SATURATED_LOG_ODDS = 50
"""Beyond this the sigmoid is nearer to 0 or 1 than any target is, so the intercept's root lies within it."""

_MAX_ITERATIONS = 500
"""More than SciPy's default of 100, because a steep slope makes the intercept's bracket very wide."""


class Sigmoid(NamedTuple):
    """The probability is `expit(slope * margin + intercept)`."""

    slope: float
    intercept: float


class MarginHistogram(NamedTuple):
    """The arguments of `fit_sigmoid`: the rows and the weight of each class at each rounded margin."""

    margins: Floats
    positive: Bools
    row_counts: Floats
    weights: Floats

    @classmethod
    def of(cls, margins: Floats, positive: Bools, rows_stood_for: Floats, weights: Floats) -> "MarginHistogram":
        cells, cell_of_row = np.unique(round_margins(margins) + 1j * positive, return_inverse=True)
        row_counts, total_weights = (np.bincount(cell_of_row, each).astype(float) for each in (rows_stood_for, weights))
        return cls(cells.real, cells.imag > 0, row_counts, total_weights)

    @classmethod
    def concatenate(cls, histograms: Sequence["MarginHistogram"]) -> "MarginHistogram":
        return cls(*map(np.concatenate, zip(*histograms, strict=True)))


def round_margins(margins: Floats) -> Floats:
    """Round margins, so that any number of rows has a bounded number of different values."""
    fraction, exponent = np.frexp(margins)
    return np.ldexp(np.rint(fraction * _MARGIN_STEPS) / _MARGIN_STEPS, exponent)


def fit_sigmoid(margins: Floats, positive: Bools, row_counts: Floats, weights: Floats) -> Sigmoid:
    """Find the sigmoid of greatest likelihood. Each margin stands for `row_counts` rows of that total weight."""
    # Platt's targets fall short of 0 and 1, which keeps the slope finite when the classes do not overlap.
    positive_target = 1 - 1 / (row_counts[positive].sum() + 2)
    negative_target = 1 / (row_counts[~positive].sum() + 2)
    targets = np.where(positive, positive_target, negative_target)

    weights = weights / weights.sum()
    mean = weights @ margins
    spread = float(np.sqrt(weights @ np.square(margins - mean)))
    if spread <= _NEGLIGIBLE_SPREAD * abs(mean):
        spread = 1.0
    standardised = (margins - mean) / spread

    def residuals(slope: float, intercept: float) -> Floats:
        return expit(slope * standardised + intercept) - targets

    def best_intercept(slope: float) -> float:
        bound = slope * np.abs(standardised).max() + _SATURATED_LOG_ODDS
        return brentq(lambda value: weights @ residuals(slope, value), -bound, bound, maxiter=_MAX_ITERATIONS)

    def loss_gradient(slope: float) -> float:
        return (weights * standardised) @ residuals(slope, best_intercept(slope))

    if loss_gradient(_MIN_SLOPE) >= -_NEGLIGIBLE_GRADIENT:
        slope = _MIN_SLOPE
    elif loss_gradient(_MAX_SLOPE) > 0:
        slope = brentq(loss_gradient, _MIN_SLOPE, _MAX_SLOPE)
    else:
        slope = _MAX_SLOPE
    return Sigmoid(slope / spread, float(best_intercept(slope) - slope * mean / spread))
