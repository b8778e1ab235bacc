"""Counting the rows of a DataFrame in a model's `histograms`: for its reference, for drift and for the feed check."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.columns import FeatureColumn
from imbal_spark._learning.training import class_index_of
from imbal_spark._selection.selection import KEY, Selection
from imbal_spark._spark.broadcast import Batches, broadcast_to_udf
from imbal_spark._spark.frames import project, to_pandas
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import Table, is_text
from imbal_spark._spark.udfs import collect_pickles, pickled_row, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import ceil_div
from imbal_spark.errors import DataError
from imbal_spark.models.fitted import AddedColumns, FittedModel
from imbal_spark.models.histograms import (
    Bins,
    FeatureCounts,
    Reference,
    ScoreCounts,
    choose_bins,
    count_features,
    count_numbers,
)
from imbal_spark.models.spark_scoring import BoundScorer

M = TypeVar("M", bound=FittedModel)
T = TypeVar("T")
V = TypeVar("V")

_EXPLAINED_SHARE = 0.02
"""Importances are those of this share of a sample, with the highest scores. Rare classes would be lost among all."""

_MIN_EXPLAINED_ROWS = 50
"""With fewer, one odd row could put its feature first."""


class BatchCounts(NamedTuple):
    features: Sequence[FeatureCounts]
    costs: Sequence[FeatureCounts]
    """For each column that the model's costs are read from."""
    scores: ScoreCounts
    """It is empty if the rows were not scored."""

    @classmethod
    def empty(cls, model: FittedModel, bins: Sequence[Bins]) -> "BatchCounts":
        features = [FeatureCounts([0] * (len(each) + 1), missing=0) for each in bins]
        costs = [FeatureCounts([0], missing=0)] * len(model.decision.cost_cols)
        return cls(features, costs, ScoreCounts.empty(len(model.classes)))

    def plus(self, other: "BatchCounts") -> "BatchCounts":
        features = list(map(operator.add, self.features, other.features))
        return BatchCounts(features, list(map(operator.add, self.costs, other.costs)), self.scores + other.scores)


def count_batch(model: FittedModel, df: DataFrame, *, with_scores: bool) -> BatchCounts:
    """Count the rows in the bins of the model's reference, if it has one. One Spark action."""
    table = Table.of(df)
    bound = BoundScorer.of(model, table, parse_text=True)
    bins = model.reference.bins if model.reference else [()] * len(model.encoder.inputs)
    return _count_on_spark(model, bound, table, bins, with_scores=with_scores)


def count_scores(model: FittedModel, scored: DataFrame, names: AddedColumns) -> ScoreCounts:
    """Count the scores that the model has already added. An array of them may be JSON. One Spark action."""
    table = Table.of(scored)
    probability = table.find(names.probability_col, "probability_col")
    predicted = class_index_of(table.find(names.prediction_col, "prediction_col"), model.decision.labels)
    value = F.from_json(probability.col, "array<double>") if is_text(probability.type) else probability.col
    rows = table.df.select(value.alias("probability"), predicted.alias("predicted"))

    def count(n_labels: int, batch: pd.DataFrame) -> ScoreCounts:
        return ScoreCounts.of(np.array(batch["probability"].tolist()), batch["predicted"].to_numpy(np.int64), n_labels)

    n_labels = len(model.classes)
    return _add_up(rows, n_labels, count, ScoreCounts.__add__, ScoreCounts.empty(n_labels))


def with_training_reference(model: M, df: DataFrame, n_rows: int) -> M:
    """The model, with a sample of its training rows as the reference. One Spark action, or two if they are many."""
    table = Table.of(df)
    bound = BoundScorer.of(model, table, parse_text=False)
    sample = _collect_sample(table, bound, n_rows)
    bins = _choose_all_bins(model, bound.encoder.decode(sample))
    return replace(model, reference=_as_reference(model, bins, _count(bound, bins, sample, with_scores=True)))


def with_held_out_reference(model: M, df: DataFrame) -> M:
    """The model, with all these rows as the reference. Two Spark actions, or up to four if they are many."""
    table = Table.of(df)
    bound = BoundScorer.of(model, table, parse_text=True)
    table = table.with_rows(pin(table.df))
    n_rows = table.df.count()
    if not n_rows:
        raise DataError("The reference has no rows. Give rows like those that the model will score.")
    sample = _collect_sample(table, bound, n_rows)
    columns = bound.encoder.decode(sample)
    bins = _choose_all_bins(model, columns)
    if len(sample) == n_rows:
        counts = _count(bound, bins, sample, with_scores=True)
    else:
        counts = _count_on_spark(model, bound, table, bins, with_scores=True)

    importances = _measure_importances(bound, columns)
    reference = replace(_as_reference(model, bins, counts), is_held_out=True, importances=importances)
    return replace(model, reference=reference)


def _collect_sample(table: Table, bound: BoundScorer, n_rows: int) -> pd.DataFrame:
    """Random rows that do not depend on the partitioning, in an order that does not either."""
    row_values = bound.scorer.encoder.row_values
    stride = ceil_div(n_rows, max(1, min(limits.REFERENCE_SAMPLE_ROWS, limits.REFERENCE_SAMPLE_VALUES // row_values)))
    narrow = table.narrowed([*(each.field for each in bound.encoder.features), *bound.cost_fields.values()])
    selection = Selection.of_all(narrow, n_rows, salt=0)
    sampled = selection.with_keys_shuffling_repeats_only().where(F.col(KEY) % stride == 0)
    return to_pandas(project(sampled, *bound.columns(), KEY)).sort_values(KEY)


def _choose_all_bins(model: FittedModel, columns: Sequence[FeatureColumn]) -> list[Bins]:
    return [choose_bins(*pair) for pair in zip(columns, model.encoder.inputs, strict=True)]


def _as_reference(model: FittedModel, bins: Sequence[Bins], counts: BatchCounts) -> Reference:
    return Reference(
        bins=bins,
        histograms=[[*feature.histogram, feature.missing] for feature in counts.features],
        unseen_shares=[feature.unseen / max(1, feature.filled) for feature in counts.features],
        score_cells=counts.scores.cells,
        alert_rate=counts.scores.alert_rate(model.decision.usual_position),
        is_held_out=False,
        importances=None,
    )


def _measure_importances(bound: BoundScorer, columns: Sequence[FeatureColumn]) -> list[float]:
    scorer = bound.scorer
    x = scorer.encoder.matrix(columns)
    probabilities = scorer.probabilities(x)
    suspicion = probabilities if probabilities.ndim == 1 else -probabilities[:, scorer.decision.usual_position]
    n_explained = max(_MIN_EXPLAINED_ROWS, round(_EXPLAINED_SHARE * len(suspicion)))
    highest = np.argsort(-suspicion, kind="stable")[:n_explained]
    return np.abs(scorer.contributions(x[highest])).mean(axis=0).tolist()


def _count(bound: BoundScorer, bins: Sequence[Bins], batch: pd.DataFrame, *, with_scores: bool) -> BatchCounts:
    scorer = bound.scorer
    columns = bound.encoder.decode(batch)
    n_labels = len(scorer.decision.labels)
    cost_values = bound.cost_values(batch)
    scores = (
        ScoreCounts.of(*scorer.score(columns, cost_values), n_labels) if with_scores else ScoreCounts.empty(n_labels)
    )
    costs = [count_numbers(values, bins=()) for values in cost_values.values()]
    return BatchCounts(count_features(scorer.encoder, columns, bins), costs, scores)


def _count_on_spark(
    model: FittedModel, bound: BoundScorer, table: Table, bins: Sequence[Bins], *, with_scores: bool
) -> BatchCounts:
    def count(received: BoundScorer, batch: pd.DataFrame) -> BatchCounts:
        return _count(received, bins, batch, with_scores=with_scores)

    rows = project(table.df, *bound.columns())
    return _add_up(rows, bound, count, BatchCounts.plus, BatchCounts.empty(model, bins))


def _add_up(rows: DataFrame, value: V, count: Callable[[V, pd.DataFrame], T], add: Callable[[T, T], T], zero: T) -> T:
    """The sum of `count(value, batch)` over all batches. Each task sends the driver its own sum."""

    def count_rows(received: V, batches: Batches) -> Iterator[pd.DataFrame]:
        yield pickled_row(reduce(add, (count(received, batch) for batch in batches if len(batch)), zero))

    rows, function = broadcast_to_udf(rows, value, count_rows)
    return reduce(add, collect_pickles(rows.mapInPandas(wrap_udf(function), "data binary")), zero)
