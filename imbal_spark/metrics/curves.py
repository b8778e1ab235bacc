"""Exact curves, and the metrics of a confusion matrix.

Array code: no Spark.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imbal_spark._utils.arrays import Bools, Floats, Ints


def ratio(top: Any, bottom: Any) -> Any:
    """`top / bottom`, and 0 where that is undefined, as in scikit-learn."""
    top, bottom = np.asarray(top, float), np.asarray(bottom, float)
    result = np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)
    return result if result.ndim else float(result)


@dataclass(frozen=True)
class Confusion:
    """One confusion matrix, or arrays of them. Counts are sums of weights."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    @property
    def alerts(self) -> Any:
        return self.tp + self.fp

    @property
    def alert_rate(self) -> Any:
        return ratio(self.alerts, self.alerts + self.fn + self.tn)

    @property
    def accuracy(self) -> Any:
        return ratio(self.tp + self.tn, self.alerts + self.fn + self.tn)

    @property
    def precision(self) -> Any:
        return ratio(self.tp, self.alerts)

    @property
    def recall(self) -> Any:
        return ratio(self.tp, self.tp + self.fn)

    @property
    def specificity(self) -> Any:
        return ratio(self.tn, self.tn + self.fp)

    @property
    def false_positive_rate(self) -> Any:
        return ratio(self.fp, self.tn + self.fp)

    @property
    def f1(self) -> Any:
        return self.fbeta(1.0)

    def fbeta(self, beta: float) -> Any:
        return ratio((1 + beta**2) * self.tp, (1 + beta**2) * self.tp + beta**2 * self.fn + self.fp)

    @property
    def balanced_accuracy(self) -> Any:
        return (self.recall + self.specificity) / 2

    @property
    def g_mean(self) -> Any:
        return (self.recall * self.specificity) ** 0.5

    @property
    def mcc(self) -> Any:
        tp, fp, fn, tn = (cell * 1.0 for cell in (self.tp, self.fp, self.fn, self.tn))
        return ratio(tp * tn - fp * fn, ((tp + fp) * (tp + fn)) ** 0.5 * ((tn + fp) * (tn + fn)) ** 0.5)


@dataclass(frozen=True)
class Curve:
    """The confusion matrix at each threshold where a curve can turn, from infinity (no alerts) downwards.

    Those are the positives' scores, and the lowest score in each run of negatives between them.
    """

    thresholds: Floats
    confusion: Confusion
    caught: Floats
    missed: Floats
    """The positives' amounts at and above each threshold, and below it."""
    in_gap: Bools
    """Whether rows may lie between this threshold and the one before."""
    score_sums: Floats
    is_probability: bool

    @classmethod
    def of(
        cls, scores: Floats, weights: Floats, amounts: Floats, negatives: Mapping[str, Any], is_probability: bool
    ) -> "Curve":
        """From the positives' ascending scores with their summed weights and amounts, and the negatives' `Tally`."""
        threshold, positive, negative, amount, total = np.zeros((5, 2 * len(scores) + 2))
        threshold[negatives["slot"]], negative[negatives["slot"]] = negatives["lowest"], negatives["weight"]
        threshold[1:-1:2], positive[1:-1:2], amount[1:-1:2] = scores, weights, amounts
        total[negatives["slot"]] = negatives["total"]
        total[1:-1:2] += scores * weights
        threshold[-1] = np.inf
        slots = np.append(np.flatnonzero(positive + negative), len(threshold) - 1)[::-1]
        (tp, fn), (fp, tn), (caught, missed) = (_above_and_below(each[slots]) for each in (positive, negative, amount))
        return cls(
            threshold[slots],
            Confusion(tp, fp, fn, tn),
            caught,
            missed,
            slots % 2 == 0,
            np.cumsum(total[slots]),
            is_probability,
        )

    @classmethod
    def join(cls, pieces: Sequence["Curve"]) -> "Curve":
        """Pieces from the highest scores down, with corners left out of them. Each but the first loses its start."""
        parts = [piece[int(number > 0) :]._arrays() for number, piece in enumerate(pieces)]
        thresholds, tp, fp, fn, tn, caught, missed, _, sums = map(np.concatenate, zip(*parts, strict=True))
        gaps = np.ones(len(thresholds), bool)
        return cls(thresholds, Confusion(tp, fp, fn, tn), caught, missed, gaps, sums, pieces[0].is_probability)

    def __getitem__(self, corners: slice | Ints) -> "Curve":
        thresholds, tp, fp, fn, tn, caught, missed, gaps, sums = (each[corners] for each in self._arrays())
        return Curve(thresholds, Confusion(tp, fp, fn, tn), caught, missed, gaps, sums, self.is_probability)

    def _arrays(self) -> tuple[Any, ...]:
        return self.thresholds, *vars(self.confusion).values(), self.caught, self.missed, self.in_gap, self.score_sums

    def thinned(self, corners: int) -> "Curve":
        return self[np.unique(np.linspace(0, len(self.thresholds) - 1, corners).round().astype(np.int64))]

    def between(self, above: Floats, below: Floats) -> "Curve":
        """As a piece of a longer curve, given the other rows' positive and negative weight, amount and score."""
        cells = self.confusion
        return replace(
            self,
            confusion=Confusion(cells.tp + above[0], cells.fp + above[1], cells.fn + below[0], cells.tn + below[1]),
            caught=self.caught + above[2],
            missed=self.missed + below[2],
            score_sums=self.score_sums + above[3],
        )

    @property
    def roc_auc(self) -> float:
        recall = self.confusion.recall
        return float(np.diff(self.confusion.false_positive_rate) @ (recall[1:] + recall[:-1]) / 2)

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.confusion.recall) @ self.confusion.precision[1:])

    def calibration(self, groups: int = 10) -> tuple[Floats, Floats]:
        """The mean score and the share of positives, in groups of rows that hold about equally many positives."""
        matrix, last = self.confusion, len(self.thresholds) - 1
        ends = np.unique([0, *np.searchsorted(matrix.recall, np.arange(1, groups) / groups), last])
        rows = np.diff(matrix.alerts[ends])
        return np.diff(self.score_sums[ends]) / rows, np.diff(matrix.tp[ends]) / rows


def _above_and_below(values: Floats) -> tuple[Floats, Floats]:
    """Both sums are taken, as a difference of totals would not end at exactly 0."""
    return np.cumsum(values), np.append(np.cumsum(values[:0:-1])[::-1], 0.0)
