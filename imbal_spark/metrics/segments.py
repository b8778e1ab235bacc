"""A curve with too many corners for one machine, cut into pieces by ranges of score.

Array code: no Spark.
"""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from imbal_spark._utils.arrays import Floats, Ints, run_starts
from imbal_spark.metrics.curves import Curve
from imbal_spark.metrics.score_histogram import ScoreHistogram

_SUMS = ("positive", "negative", "amount", "total")
_LINE = np.dtype([(name, np.float64) for name in ("score", *_SUMS)])


def _summed(score: Floats, sums: list[Floats], by: np.ndarray) -> np.ndarray:
    """Of rows in the order of their scores, a line for each run of `by`, with the run's lowest score."""
    first = run_starts(by)
    return np.rec.fromarrays([score[first], *(np.add.reduceat(each, first) for each in sums)], dtype=_LINE)


@dataclass(frozen=True)
class Ranges:
    """Aggregates `score`, `positive`, `weight` and `amount` to sums for each range of score between `edges`."""

    edges: Floats

    def range_of(self, lines: np.ndarray) -> Ints:
        return np.searchsorted(self.edges, lines["score"])

    def split(self, block: Mapping[str, np.ndarray]) -> np.ndarray:
        order = np.argsort(block["score"])
        score, weight, is_positive = (block[name][order] for name in ("score", "weight", "positive"))
        amount = np.where(is_positive, block["amount"][order], 0)
        sums = [weight * is_positive, weight * (is_positive == 0), weight * amount, weight * score]
        return _summed(score, sums, self._runs(score))

    def merge(self, lines: np.ndarray) -> dict[str, Any]:
        return {"range": self.range_of(lines[:1]), **{name: [lines[name].sum()] for name in _SUMS}}

    def _runs(self, score: Floats) -> np.ndarray:
        return np.searchsorted(self.edges, score)


@dataclass(frozen=True)
class Pieces(Ranges):
    """Aggregates to the pickled result of `look` on each range's piece of the curve.

    A piece starts at the last corner of the piece before, though with an infinite threshold.
    """

    sums: Floats
    """By range, what `Ranges` gave."""
    is_probability: bool
    look: Callable[[Curve], Any]

    def merge(self, lines: np.ndarray) -> dict[str, Any]:
        lines = lines[np.argsort(lines["score"], kind="stable")]
        lines = _summed(lines["score"], [lines[name] for name in _SUMS], lines["score"])
        positives, negatives = lines[lines["positive"] > 0], lines[lines["negative"] > 0]
        tally = ScoreHistogram(positives["score"])
        counted = tally.merge(tally.split({"score": negatives["score"], "weight": negatives["negative"]}))
        curve = Curve.of(positives["score"], positives["positive"], positives["amount"], counted, self.is_probability)
        (own,) = self.range_of(lines[:1])
        piece = curve.between(self.sums[own + 1 :].sum(axis=0), self.sums[:own].sum(axis=0))
        return {"range": [own], "data": [pickle.dumps(self.look(piece))]}

    def _runs(self, score: Floats) -> np.ndarray:
        return score
