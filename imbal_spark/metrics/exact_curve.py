"""From checked rows to their exact curve, by one of two routes that give the same figures.

Usually the positives' distinct scores fit the driver. They are collected, the negatives are counted at and between them
(`score_histogram`), and the driver holds the whole curve. Otherwise the curve is built in segments on the executors
(`segments`), and the driver holds the exact areas and a thinned curve.

The rows have the columns `score`, `positive` (a boolean), `weight` and `amount`.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._spark.frames import to_pandas
from imbal_spark._spark.map_reduce import summarize_then_shuffle
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Floats, Ints
from imbal_spark.metrics.area_intervals import Influences
from imbal_spark.metrics.curves import Curve, Totals
from imbal_spark.metrics.score_histogram import HISTOGRAM_SCHEMA, ScoreHistogram
from imbal_spark.metrics.segments import RESULTS_SCHEMA, TOTALS_SCHEMA, RangeTotals, SegmentResults, summarise_segment

T = TypeVar("T")

_PERCENTILE_ACCURACY_PER_RANGE = 20
"""An edge then misses its rank by a twentieth of a range at most. Edges only balance the tasks, and move no figure."""


@dataclass(frozen=True)
class SegmentedCurve:
    """A curve that stays on the executors. Each use of it is one Spark action, which shuffles the distinct scores."""

    rows: DataFrame
    ranges: RangeTotals
    totals_by_range: Floats
    is_probability: bool

    def map_segments(self, function: Callable[[Curve], T]) -> list[T]:
        """The result of `function` on each segment, from the highest scores down."""
        aggregation = SegmentResults(self.ranges, self.totals_by_range, self.is_probability, function)
        results = summarize_then_shuffle(self.rows, None, aggregation, self.ranges.range_of, RESULTS_SCHEMA)
        descending = results.sort_values("range", ascending=False)
        return [pickle.loads(result) for result in descending["pickled_result"]]

    def select_corners(self, select: Callable[[Curve], Ints]) -> Curve:
        """The curve of the corners that `select` picks from each segment. It must pick the first corner, 0."""
        return Curve.concatenate(self.map_segments(lambda segment: segment[select(segment)]))


@dataclass(frozen=True)
class ExactCurve:
    """The curve of `rows`, and its exact areas."""

    rows: DataFrame
    curve: Curve
    """All corners, or a thinned choice of them if `segmented` is set."""
    roc_auc: float
    average_precision: float
    influences: list[Influences]
    """Those of each segment from the highest scores down, or of the whole curve alone."""
    segmented: SegmentedCurve | None = None

    def totals_between(self, low: float, high: float) -> Totals:
        """The weights and the amount of the rows that score from `low` to below `high`. One Spark action."""
        rows = self.rows.where((F.col("score") >= low) & (F.col("score") < high))
        sums = rows.selectExpr(
            "coalesce(sum(IF(positive, weight, 0)), 0D) AS positive_weight",
            "coalesce(sum(IF(positive, 0, weight)), 0D) AS negative_weight",
            "coalesce(sum(IF(positive, weight * amount, 0)), 0D) AS amount",
        )
        return Totals(**sums.collect()[0].asDict())


def compute_exact_curve(
    rows: DataFrame, *, positives: int, negatives: int, is_weighted: bool, is_probability: bool
) -> ExactCurve:
    """The curve of rows with at most that many positives and negatives. Two Spark actions, or up to four if large."""
    positive_rows = rows.where("positive")
    if positives > limits.DRIVER_SCORES and _estimate_distinct_scores(positive_rows) > limits.DRIVER_SCORES:
        return _compute_in_segments(rows, positives + negatives, is_probability)

    scores, weights, amounts = _collect_sums_by_score(positive_rows)
    columns = ["score", "weight"] if is_weighted else ["score"]
    histogram = collect_histogram(rows.where("NOT positive").select(*columns), negatives, scores)
    curve = Curve.from_histogram(scores, weights, amounts, histogram, is_probability)
    return ExactCurve(rows, curve, curve.roc_auc, curve.average_precision, [Influences.of(curve)])


def collect_histogram(rows: DataFrame, max_rows: int, boundaries: Floats) -> pd.DataFrame:
    """The `ScoreHistogram` of at most `max_rows` rows, with a row for each slot that holds any. One Spark action."""
    return summarize_then_shuffle(rows, max_rows, ScoreHistogram(boundaries), ScoreHistogram.range_of, HISTOGRAM_SCHEMA)


def find_range_edges(rows: DataFrame, n_rows: int) -> Floats:
    """Ascending scores that cut the rows into ranges of at most about `limits.CURVE_SEGMENT_ROWS`. One Spark action."""
    n_ranges = _count_ranges(n_rows)
    quantiles = (np.arange(1, n_ranges) / n_ranges).tolist()
    percentiles = F.percentile_approx("score", quantiles, _PERCENTILE_ACCURACY_PER_RANGE * n_ranges)
    return np.unique(rows.agg(percentiles).collect()[0][0])


def _count_ranges(n_rows: int) -> int:
    return n_rows // limits.CURVE_SEGMENT_ROWS + 2  # at least two, so that there is an edge


def _estimate_distinct_scores(rows: DataFrame) -> int:
    return rows.agg(F.approx_count_distinct("score")).collect()[0][0]


def _collect_sums_by_score(rows: DataFrame) -> tuple[Floats, Floats, Floats]:
    """The distinct scores in ascending order, and the summed weight and amount at each."""
    sums = rows.groupBy("score").agg(
        F.sum("weight").alias("weight"),
        F.sum(F.col("weight") * F.col("amount")).alias("amount"),
    )
    scores, weights, amounts = to_pandas(sums).sort_values("score").to_numpy().T
    return np.ascontiguousarray(scores), weights, amounts


def _compute_in_segments(rows: DataFrame, n_rows: int, is_probability: bool) -> ExactCurve:
    """Three Spark actions: for the ranges' edges, for their totals, and for the segments."""
    ranges = RangeTotals(find_range_edges(rows, n_rows))

    totals = summarize_then_shuffle(rows, None, ranges, ranges.range_of, TOTALS_SCHEMA)
    totals_by_range = np.zeros((len(ranges.edges) + 1, len(Totals._fields)))
    totals_by_range[totals["range"]] = totals[list(Totals._fields)]
    segmented = SegmentedCurve(rows, ranges, totals_by_range, is_probability)

    max_corners = limits.DRIVER_CURVE_POINTS // _count_ranges(n_rows) + 2  # a segment keeps at least its two ends
    summaries = segmented.map_segments(partial(summarise_segment, max_corners=max_corners))
    return ExactCurve(
        rows=rows,
        curve=Curve.concatenate([summary.thinned for summary in summaries]),
        roc_auc=sum(summary.roc_auc for summary in summaries),
        average_precision=sum(summary.average_precision for summary in summaries),
        influences=[summary.influences for summary in summaries],
        segmented=segmented,
    )
