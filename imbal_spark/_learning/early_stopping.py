"""Early stopping of scikit-learn's boosting, on rows that the caller holds out.

Its own early stopping would draw rows from the training rows, which are resampled and cannot calibrate. Only from
release 1.7 on can it be given others.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier

from imbal_spark._utils.arrays import Bools, Floats, Matrix

PATIENCE = 40
"""Rounds without a gain after which boosting stops. With few positives, the held-out loss wavers over shorter runs."""

MAX_ROUNDS = 1000
"""Boosting that still gains after so many rounds gains very little."""

_MIN_ROUNDS = 10
"""A handful of held-out positives can make the very first round look best."""

_MIN_RELATIVE_GAIN = 0.002
"""Boosting goes on only if the last `PATIENCE` rounds have taken this share off the loss."""

_NEGLIGIBLE_LOSS = 1e-3
"""As a share of the loss after one round. Where classes do not overlap, the loss would otherwise shrink for ever."""

_GROWTH = 1.5
"""Each further fit adds half as many rounds again. It bins and scores all rows anew, so there should be few."""


@dataclass(frozen=True)
class HeldOutRows:
    x: Matrix
    positive: Bools
    weight: Floats


def has_rounds(estimator: Any) -> bool:
    """Whether its margin after each round is the sum of the trees so far."""
    return isinstance(estimator, HistGradientBoostingClassifier | GradientBoostingClassifier)


def best_round(estimator: Any, x: Matrix, held_out: HeldOutRows) -> int:
    """The number of a fitted estimator's trees that gives the least log-loss. `x` is `held_out.x`, preprocessed."""
    return _best_of(_losses_by_round(estimator, x, held_out))


def boost_while_gaining(
    estimator: Any, x: Floats, y: np.ndarray, fit_params: dict[str, Any], held_out: HeldOutRows
) -> int:
    """Add rounds to a fitted HistGradientBoostingClassifier until they gain nothing, and return the best number."""
    while True:
        losses = _losses_by_round(estimator, held_out.x, held_out)
        earlier_best = losses[:-PATIENCE].min(initial=np.inf)
        is_gaining = _NEGLIGIBLE_LOSS * losses[0] < losses.min() < (1 - _MIN_RELATIVE_GAIN) * earlier_best
        if not is_gaining or len(losses) >= MAX_ROUNDS:
            return _best_of(losses)
        estimator.set_params(warm_start=True, max_iter=min(MAX_ROUNDS, round(_GROWTH * len(losses))))
        estimator.fit(x, y, **fit_params)


def _losses_by_round(estimator: Any, x: Matrix, held_out: HeldOutRows) -> Floats:
    signs = np.where(held_out.positive, -1.0, 1.0)
    stages = estimator.staged_decision_function(x)
    return np.array([(held_out.weight * np.logaddexp(0, signs * np.ravel(margins))).sum() for margins in stages])


def _best_of(losses: Floats) -> int:
    return max(int(losses.argmin()) + 1, min(_MIN_ROUNDS, len(losses)))
