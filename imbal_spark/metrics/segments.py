"""A curve with too many corners for the driver, built in segments.

Edges cut the line of scores into ranges of about equally many rows. A first pass finds each range's totals
(`RangeTotals`). A later pass sends each range's scores to one task, which builds the curve of those rows and shifts it
by the totals of the ranges above and below (`SegmentResults`). That is the range's *segment* of the whole curve. A
segment never leaves its task: a function is applied to it there, and only the result goes to the driver.

Both classes are aggregations for `summarize_then_shuffle`, of the columns `score`, `positive`, `weight` and `amount`.

Array code: no Spark.
"""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from imbal_spark._utils.arrays import Floats, Ints, run_starts
from imbal_spark.metrics.area_intervals import Influences
from imbal_spark.metrics.curves import Curve, Totals
from imbal_spark.metrics.score_histogram import ScoreHistogram

TOTALS_SCHEMA = "range bigint, " + ", ".join(f"{name} double" for name in Totals._fields)
"""The columns that `RangeTotals.merge` gives."""

RESULTS_SCHEMA = "range bigint, pickled_result binary"
"""The columns that `SegmentResults.merge` gives."""

_RECORD = np.dtype([(name, np.float64) for name in ("score", *Totals._fields)])


@dataclass(frozen=True)
class RangeTotals:
    """Aggregates rows to the `Totals` of each range of scores."""

    edges: Floats
    """Ascending scores. Range i ends with edge i, and the last range has no end."""

    def summarize(self, block: Mapping[str, np.ndarray]) -> np.ndarray:
        """A record for each range that holds rows of the block."""
        rows = _sorted_row_totals(block)
        return _sum_runs(rows, keys=np.searchsorted(self.edges, rows["score"]))

    def range_of(self, records: np.ndarray) -> Ints:
        return np.searchsorted(self.edges, records["score"])

    def merge(self, records: np.ndarray) -> dict[str, Any]:
        """One row, from all records of one range."""
        totals = {name: [records[name].sum()] for name in Totals._fields}
        return {"range": self.range_of(records[:1]), **totals}


@dataclass(frozen=True)
class SegmentResults:
    """Aggregates rows to the pickled result of `function` on each range's segment of the curve.

    A segment's first corner has the counts at which the segment before it ends, though its threshold is infinite.
    """

    ranges: RangeTotals
    totals_by_range: Floats
    """What `ranges` gave: a row for each range, and a column for each field of `Totals`."""
    is_probability: bool
    function: Callable[[Curve], Any]

    def summarize(self, block: Mapping[str, np.ndarray]) -> np.ndarray:
        """A record for each distinct score of the block."""
        rows = _sorted_row_totals(block)
        return _sum_runs(rows, keys=rows["score"])

    def merge(self, records: np.ndarray) -> dict[str, Any]:
        """One row, from all records of one range."""
        (index,) = self.ranges.range_of(records[:1])
        above = Totals(*self.totals_by_range[index + 1 :].sum(axis=0))
        below = Totals(*self.totals_by_range[:index].sum(axis=0))
        segment = _build_curve(records, self.is_probability).as_segment(above, below)
        return {"range": [index], "pickled_result": [pickle.dumps(self.function(segment))]}


class SegmentSummary(NamedTuple):
    """Some corners of a segment, and its exact parts of the whole curve's areas and of their variances."""

    thinned: Curve
    roc_auc: float
    average_precision: float
    influences: Influences


def summarise_segment(segment: Curve, max_corners: int) -> SegmentSummary:
    return SegmentSummary(
        segment.thinned(max_corners), segment.roc_auc, segment.average_precision, Influences.of(segment)
    )


def corners_between(segment: Curve, low: float, high: float) -> Ints:
    """The segment's first corner, and those whose thresholds are from `low` to `high`."""
    is_between = (segment.thresholds >= low) & (segment.thresholds <= high)
    return np.union1d([0], np.flatnonzero(is_between))


def _sorted_row_totals(block: Mapping[str, np.ndarray]) -> dict[str, Floats]:
    """Each row's score and its terms of the `Totals`, in ascending order of score."""
    order = np.argsort(block["score"])
    score = block["score"][order]
    weight = block["weight"][order]
    is_positive = block["positive"][order].astype(bool)
    amount = np.where(is_positive, block["amount"][order], 0)  # a negative's amount may be missing
    return {
        "score": score,
        "positive_weight": weight * is_positive,
        "negative_weight": weight * ~is_positive,
        "amount": weight * amount,
        "score_sum": weight * score,
    }


def _sum_runs(rows: Mapping[str, Floats] | np.ndarray, keys: np.ndarray) -> np.ndarray:
    """A record for each run of equal keys among rows that are sorted by score: its lowest score and its totals."""
    starts = run_starts(keys)
    totals = [np.add.reduceat(rows[name], starts) for name in Totals._fields]
    return np.rec.fromarrays([rows["score"][starts], *totals], dtype=_RECORD)


def _build_curve(records: np.ndarray, is_probability: bool) -> Curve:
    """The curve of one range's records alone, built as the driver builds a whole curve."""
    records = records[np.argsort(records["score"], kind="stable")]
    by_score = _sum_runs(records, keys=records["score"])
    positives = by_score[by_score["positive_weight"] > 0]
    negatives = by_score[by_score["negative_weight"] > 0]
    histogram = ScoreHistogram(positives["score"])
    by_slot = histogram.merge(
        histogram.summarize({"score": negatives["score"], "weight": negatives["negative_weight"]})
    )
    return Curve.from_histogram(
        positives["score"], positives["positive_weight"], positives["amount"], by_slot, is_probability
    )
