"""One increasing sigmoid from margin to probability (Platt, 1999).

Array code: no Spark.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from imbal_spark._utils.arrays import Bools, Floats

_LEAST_SLOPE = 0.01
"""In standard deviations of the margin. Even a useless margin keeps its order."""
_MOST_SLOPE = 1000.0


def coarse(margins: Floats) -> Floats:
    """Margins to 10 significant bits, so that any number of rows has a bounded number of values."""
    fraction, exponent = np.frexp(margins)
    return np.ldexp(np.rint(fraction * 1024) / 1024, exponent)


def fit_sigmoid(margins: Floats, positive: Bools, rows: Floats, weights: Floats) -> tuple[float, float]:
    """The slope and intercept of greatest likelihood. A margin stands for `rows` rows of that total weight."""
    # Platt's targets fall short of 0 and 1, which keeps the slope finite when the classes do not overlap.
    target = np.where(positive, 1 - 1 / (rows[positive].sum() + 2), 1 / (rows[~positive].sum() + 2))
    weights = weights / weights.sum()
    mean = weights @ margins
    spread = float(np.sqrt(weights @ np.square(margins - mean)))
    if spread <= 1e-9 * abs(mean):
        spread = 1.0
    z = (margins - mean) / spread

    def intercept(slope: float) -> float:
        reach = slope * np.abs(z).max() + 50
        return brentq(lambda value: weights @ (expit(slope * z + value) - target), -reach, reach, maxiter=500)

    def gradient(slope: float) -> float:
        return (weights * z) @ (expit(slope * z + intercept(slope)) - target)

    if gradient(_LEAST_SLOPE) >= -1e-15:
        slope = _LEAST_SLOPE
    else:
        slope = brentq(gradient, _LEAST_SLOPE, _MOST_SLOPE) if gradient(_MOST_SLOPE) > 0 else _MOST_SLOPE
    return slope / spread, float(intercept(slope) - slope * mean / spread)
