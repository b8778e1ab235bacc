"""The confusion matrix of two classes, and its metrics.

Array code: no Spark.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imbal_spark._utils.public_api import public_api


def ratio(numerator: Any, denominator: Any) -> Any:
    """The quotient of numbers or arrays. It is 0 where the denominator is 0, as in scikit-learn."""
    numerator = np.asarray(numerator, float)
    denominator = np.asarray(denominator, float)
    zeros = np.zeros(np.broadcast(numerator, denominator).shape)
    quotient = np.divide(numerator, denominator, out=zeros, where=denominator != 0)
    return quotient if quotient.ndim else float(quotient)


@dataclass(frozen=True)
class Confusion:
    """True and false positives and negatives, as sums of row weights. An *alert* is a row that is predicted positive.

    The four cells are numbers for one matrix, or arrays for many. Each metric then has the same shape.
    """

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    @property
    def alerts(self) -> Any:
        """The rows that are predicted positive: `tp + fp`."""
        return self.tp + self.fp

    @property
    def rows(self) -> Any:
        """All labelled rows: `tp + fp + fn + tn`."""
        return self.alerts + self.fn + self.tn

    @property
    def alert_rate(self) -> Any:
        """The share of the rows that raise an alert."""
        return ratio(self.alerts, self.rows)

    @property
    def accuracy(self) -> Any:
        """The share of the rows that are predicted rightly. Where positives are rare, it is high without any alert."""
        return ratio(self.tp + self.tn, self.rows)

    @property
    def precision(self) -> Any:
        """The share of the alerts that are right: `tp / (tp + fp)`."""
        return ratio(self.tp, self.alerts)

    @property
    def recall(self) -> Any:
        """The share of the positives that raise an alert: `tp / (tp + fn)`."""
        return ratio(self.tp, self.tp + self.fn)

    @property
    def specificity(self) -> Any:
        """The share of the negatives that raise no alert: `tn / (tn + fp)`."""
        return ratio(self.tn, self.tn + self.fp)

    @property
    def false_positive_rate(self) -> Any:
        """The share of the negatives that raise an alert: `fp / (tn + fp)`."""
        return ratio(self.fp, self.tn + self.fp)

    @property
    def f1(self) -> Any:
        """The harmonic mean of precision and recall."""
        return self.fbeta(1.0)

    @public_api()
    def fbeta(self, beta: float) -> Any:
        """Return the weighted harmonic mean of precision and recall.

        Parameters
        ----------
        beta : float
            How many times as much recall counts as precision.

        Returns
        -------
        float
            The F-beta score, from 0 to 1.
        """
        weighted_tp = (1 + beta**2) * self.tp
        return ratio(weighted_tp, weighted_tp + beta**2 * self.fn + self.fp)

    @property
    def balanced_accuracy(self) -> Any:
        """The mean of recall and specificity."""
        return (self.recall + self.specificity) / 2

    @property
    def g_mean(self) -> Any:
        """The geometric mean of recall and specificity."""
        return (self.recall * self.specificity) ** 0.5

    @property
    def mcc(self) -> Any:
        """Matthews' correlation between labels and predictions, from -1 to 1. Guessing gives 0."""
        # As floats, since products of large integer counts could overflow.
        tp, fp, fn, tn = (cell * 1.0 for cell in (self.tp, self.fp, self.fn, self.tn))
        covariance = tp * tn - fp * fn
        scale = ((tp + fp) * (tp + fn)) ** 0.5 * ((tn + fp) * (tn + fn)) ** 0.5
        return ratio(covariance, scale)
