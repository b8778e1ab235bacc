"""The exact curve of checked rows: whole on the driver, or in pieces on the executors if it has too many corners."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._spark.frames import to_pandas
from imbal_spark._spark.map_reduce import split_then_shuffle
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Floats, Ints
from imbal_spark.metrics.curves import Curve
from imbal_spark.metrics.score_histogram import ScoreHistogram
from imbal_spark.metrics.segments import Pieces, Ranges

T = TypeVar("T")


@dataclass(frozen=True)
class ExactCurve:
    """`rows` has `score`, `positive`, `weight` and `amount`. `curve` has all corners, or a thinned choice of them."""

    rows: DataFrame
    curve: Curve
    roc_auc: float
    average_precision: float
    search: Callable[[Callable[[Curve], Ints]], Curve] | None = None
    """If `curve` is thinned: the corners that a function picks from each piece of the whole, by one Spark action.

    The function must pick the piece's start, 0.
    """

    def between(self, low: float, high: float) -> tuple[float, float, float]:
        """The positives' and the negatives' weight, and the amount, from `low` to below `high`. One Spark action."""
        rows = self.rows.where((F.col("score") >= low) & (F.col("score") < high))
        sums = ("IF(positive, weight, 0)", "IF(positive, 0, weight)", "IF(positive, weight * amount, 0)")
        return tuple(rows.selectExpr(*(f"coalesce(sum({each}), 0D)" for each in sums)).collect()[0])


def exact_curve(rows: DataFrame, positives: int, negatives: int, weighted: bool, is_probability: bool) -> ExactCurve:
    hits = rows.where("positive")
    if (
        positives > limits.DRIVER_SCORES
        and hits.agg(F.approx_count_distinct("score")).collect()[0][0] > limits.DRIVER_SCORES
    ):
        return _in_pieces(rows, positives + negatives, is_probability)
    summed = hits.groupBy("score").agg(F.sum("weight"), F.sum(F.col("weight") * F.col("amount")))
    scores, weights, amounts = to_pandas(summed.toDF("score", "weight", "amount")).sort_values("score").to_numpy().T
    scores = np.ascontiguousarray(scores)
    others = rows.where("NOT positive").select("score", *["weight"] * weighted)
    schema = "slot bigint, weight double, total double, lowest double"
    curve = Curve.of(
        scores,
        weights,
        amounts,
        split_then_shuffle(others, negatives, ScoreHistogram(scores), ScoreHistogram.range_of, schema),
        is_probability,
    )
    return ExactCurve(rows, curve, curve.roc_auc, curve.average_precision)


def _in_pieces(rows: DataFrame, size: int, is_probability: bool) -> ExactCurve:
    """Three Spark actions now, and one for each search. Each shuffles the distinct scores."""
    ranges = size // limits.CURVE_SEGMENT_ROWS + 2
    shares = (np.arange(1, ranges) / ranges).tolist()
    edges = np.unique(rows.agg(F.percentile_approx("score", shares, 20 * ranges)).collect()[0][0])
    coarse = Ranges(edges)
    schema = "range bigint, positive double, negative double, amount double, total double"
    found = split_then_shuffle(rows, None, coarse, coarse.range_of, schema)
    sums: Floats = np.zeros((len(edges) + 1, 4))
    sums[found["range"]] = found.drop(columns="range")

    def each_piece(look: Callable[[Curve], T]) -> list[T]:
        pieces = Pieces(edges, sums, is_probability, look)
        results = split_then_shuffle(rows, None, pieces, coarse.range_of, "range bigint, data binary")
        return [pickle.loads(data) for data in results.sort_values("range", ascending=False)["data"]]

    def summary(piece: Curve) -> tuple[Curve, float, float]:
        return piece.thinned(limits.DRIVER_CURVE_POINTS // ranges + 2), piece.roc_auc, piece.average_precision

    def search(pick: Callable[[Curve], Ints]) -> Curve:
        return Curve.join(each_piece(lambda piece: piece[pick(piece)]))

    thinned, areas, precisions = zip(*each_piece(summary), strict=True)
    return ExactCurve(rows, Curve.join(thinned), sum(areas), sum(precisions), search)
