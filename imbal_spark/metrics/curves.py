"""The exact curve of a score: the confusion matrix at each of its corners.

A row raises an alert if its score is at least the threshold. As the threshold falls, the ROC and precision-recall
curves can turn only at a positive's score, or where a run of negatives between two such scores ends. Those thresholds
are the *corners*. There is one for each slot of the score histogram that holds rows, and a first one at infinity, where
nothing raises an alert.

Array code: no Spark.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from imbal_spark._utils.arrays import Bools, Floats, Ints
from imbal_spark.metrics.confusion import Confusion
from imbal_spark.metrics.score_histogram import BOUNDARY_SLOTS, count_slots

_CALIBRATION_GROUPS = 10
"""Dots of a calibration plot. More show finer detail, but each then rests on fewer positives."""


class Totals(NamedTuple):
    """Weighted sums over some rows. `amount` is summed over the positives alone."""

    positive_weight: float = 0.0
    negative_weight: float = 0.0
    amount: float = 0.0
    score_sum: float = 0.0


@dataclass(frozen=True)
class Curve:
    """Arrays with an entry for each corner, from the threshold infinity downwards."""

    thresholds: Floats
    confusion: Confusion
    amount_caught: Floats
    """The summed amounts of the positives that raise an alert."""
    amount_missed: Floats
    """The summed amounts of the other positives."""
    score_sums: Floats
    """The summed scores of the rows that raise an alert."""
    follows_gap: Bools
    """Whether rows may score above this threshold and below the one before it."""
    is_probability: bool
    """Whether all scores are from 0 to 1."""

    @classmethod
    def from_histogram(
        cls, scores: Floats, weights: Floats, amounts: Floats, negatives: Mapping[str, Any], is_probability: bool
    ) -> "Curve":
        """Build the curve from both classes' sums.

        `scores` are the positives' distinct scores in ascending order, and `weights` and `amounts` their sums at each.
        `negatives` is the merged `ScoreHistogram` of the negatives, with `scores` as its boundaries.
        """
        slots = count_slots(scores)
        threshold, positive_weight, negative_weight, amount, score_sum = np.zeros((5, slots))

        threshold[negatives["slot"]] = negatives["lowest_score"]
        negative_weight[negatives["slot"]] = negatives["weight"]
        score_sum[negatives["slot"]] = negatives["score_sum"]

        threshold[BOUNDARY_SLOTS] = scores
        positive_weight[BOUNDARY_SLOTS] = weights
        amount[BOUNDARY_SLOTS] = amounts
        score_sum[BOUNDARY_SLOTS] += scores * weights

        used_slots = np.flatnonzero(positive_weight + negative_weight)[::-1]

        def by_corner(by_slot: Floats, at_infinity: float = 0.0) -> Floats:
            return np.append(at_infinity, by_slot[used_slots])

        tp, fn = _sums_above_and_below(by_corner(positive_weight))
        fp, tn = _sums_above_and_below(by_corner(negative_weight))
        amount_caught, amount_missed = _sums_above_and_below(by_corner(amount))
        return cls(
            thresholds=by_corner(threshold, at_infinity=np.inf),
            confusion=Confusion(tp, fp, fn, tn),
            amount_caught=amount_caught,
            amount_missed=amount_missed,
            score_sums=np.cumsum(by_corner(score_sum)),
            follows_gap=np.append(False, used_slots % 2 == 0),
            is_probability=is_probability,
        )

    @classmethod
    def concatenate(cls, segments: Sequence["Curve"]) -> "Curve":
        """Join segments, given from the highest scores down, of which corners may have been left out.

        A segment's first corner repeats the end of the segment before it, and so is dropped.
        """
        parts = [segments[0], *(segment[1:] for segment in segments[1:])]
        arrays_by_part = [part._arrays() for part in parts]
        joined = segments[0]._with_arrays([np.concatenate(arrays) for arrays in zip(*arrays_by_part, strict=True)])
        return replace(joined, follows_gap=np.ones(len(joined), bool))

    def __len__(self) -> int:
        return len(self.thresholds)

    def __getitem__(self, corners: slice | Ints) -> "Curve":
        return self._with_arrays([array[corners] for array in self._arrays()])

    def thinned(self, max_corners: int) -> "Curve":
        """Evenly spaced corners, among them the first and the last."""
        positions = np.linspace(0, len(self) - 1, max_corners).round().astype(np.int64)
        return self[np.unique(positions)]

    def as_segment(self, above: Totals, below: Totals) -> "Curve":
        """This curve as a segment of a longer one, given the totals of the rows that score above and below its own."""
        confusion = Confusion(
            tp=self.confusion.tp + above.positive_weight,
            fp=self.confusion.fp + above.negative_weight,
            fn=self.confusion.fn + below.positive_weight,
            tn=self.confusion.tn + below.negative_weight,
        )
        return replace(
            self,
            confusion=confusion,
            amount_caught=self.amount_caught + above.amount,
            amount_missed=self.amount_missed + below.amount,
            score_sums=self.score_sums + above.score_sum,
        )

    @property
    def roc_auc(self) -> float:
        """The area under the ROC curve, by trapezoids. A segment gives its part of the whole curve's area."""
        recall = self.confusion.recall
        widths = np.diff(self.confusion.false_positive_rate)
        return float(widths @ (recall[1:] + recall[:-1]) / 2)

    @property
    def average_precision(self) -> float:
        """Each step in recall times the precision there, summed. A segment gives its part of the whole curve's sum."""
        return float(np.diff(self.confusion.recall) @ self.confusion.precision[1:])

    def calibration(self) -> tuple[Floats, Floats]:
        """The mean score and the share of positives, in groups of rows that hold about equally many positives."""
        recall_steps = np.arange(1, _CALIBRATION_GROUPS) / _CALIBRATION_GROUPS
        group_edges = np.unique([0, *np.searchsorted(self.confusion.recall, recall_steps), len(self) - 1])
        rows = np.diff(self.confusion.alerts[group_edges])
        mean_score = np.diff(self.score_sums[group_edges]) / rows
        positive_share = np.diff(self.confusion.tp[group_edges]) / rows
        return mean_score, positive_share

    def _arrays(self) -> list[np.ndarray]:
        cells = [self.confusion.tp, self.confusion.fp, self.confusion.fn, self.confusion.tn]
        return [self.thresholds, *cells, self.amount_caught, self.amount_missed, self.score_sums, self.follows_gap]

    def _with_arrays(self, arrays: Sequence[np.ndarray]) -> "Curve":
        """A curve of other arrays, given in the order of `_arrays`."""
        thresholds, *cells, caught, missed, score_sums, follows_gap = arrays
        return Curve(thresholds, Confusion(*cells), caught, missed, score_sums, follows_gap, self.is_probability)


def _sums_above_and_below(values: Floats) -> tuple[Floats, Floats]:
    """For each corner, the sum of the values up to and including it, and the sum of those after it.

    The second is a running sum of its own, as the total less the first would not end at exactly 0.
    """
    from_each_on = np.cumsum(values[::-1])[::-1]
    return np.cumsum(values), np.append(from_each_on[1:], 0.0)
