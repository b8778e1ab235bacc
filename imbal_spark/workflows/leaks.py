"""Finding a column that gives the label away, such as a refund reason that only frauds have.

Each column gets a small model of its own, which the driver fits on a sample of the training rows. The promising ones
are then measured on all held-out rows. Average precision is that of the rarer class. With more than two classes, a
column must tell every one of them from the rest, as an honest measurement may well set one small class apart.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from sklearn.metrics import average_precision_score

from imbal_spark._features.binding import BoundEncoder, bind
from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._labels.column import label_literal, label_sql
from imbal_spark._labels.weights import real_weight
from imbal_spark._learning.training_counts import usable_rows
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import GROUP, KEY, PART, Selection
from imbal_spark._spark.frames import project, to_pandas
from imbal_spark._spark.table import Table
from imbal_spark._spark.udfs import wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Bools, Floats
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import quote
from imbal_spark.models.checked_rows import CheckedRows
from imbal_spark.workflows.column_model import ColumnModel, FeatureColumn

_LEAK_PRECISION = 0.98
"""A leak reaches about 0.99, less the noise of a few dozen held-out cases. Strong honest features reach 0.95."""

_PROMISING_PRECISION = 0.8
"""In the sample one false alarm stands for many rows, so a column that may be a leak can score this low there."""

_MAX_MEASURED_COLUMNS = 20
"""Each one scores every held-out row. A table with more leaks than this is refused for those that are measured."""


@dataclass(frozen=True)
class _Sample:
    """Some training rows of each class, on the driver."""

    x: Floats
    is_rare: Bools
    weight: Floats
    """Each row's weight, raised so that it also stands for the rows of its class that were not sampled."""


def find_leaks(
    training: CheckedRows, encoder: FeatureEncoder, held_out: DataFrame, trusted_cols: Collection[str] = ()
) -> dict[str, float]:
    """Return the columns that tell the label alone, each with its average precision on `held_out`.

    Runs three Spark actions, and one more if any column is promising. While columns remain suspect, it does so again
    for each further class.
    """
    encoder = encoder.all_one_hot()
    counts = training.training_counts.counts
    rare_classes = [training.minority] if len(counts) == 2 else sorted(counts, key=counts.__getitem__)
    leaks = dict.fromkeys((feature.name for feature in encoder.inputs if feature.name not in trusted_cols), 1.0)
    for rare_class in rare_classes:
        if not leaks:
            break
        found = _find_leaks_of_class(training, rare_class, encoder, held_out, suspects=leaks)
        leaks = {name: min(precision, leaks[name]) for name, precision in found.items()}
    return leaks


def _find_leaks_of_class(
    training: CheckedRows, rare_class: Label, encoder: FeatureEncoder, held_out: DataFrame, suspects: Collection[str]
) -> dict[str, float]:
    sample = _sample_training_rows(training, rare_class, encoder)
    columns = [column for column in _feature_columns(encoder) if column.name in suspects]
    models = _fit_promising_models(columns, sample)
    if not models:
        return {}
    bound_encoder, rows = _select_model_inputs(Table.of(held_out), training, rare_class, encoder)
    leaks: dict[str, float] = {}
    for model, precision in zip(models, _measure_on_held_out(models, bound_encoder, rows), strict=True):
        if precision >= _LEAK_PRECISION:
            leaks.setdefault(model.column.name, precision)  # An array has a model for each of its numbers.
    return leaks


def describe_leaks(leaks: Mapping[str, float]) -> str:
    """Say what was found and why it matters. The caller adds the remedy."""
    figures = ", ".join(f"{quote(name)} ({precision:.3f})" for name, precision in leaks.items())
    return (
        f"The label can be read from one column alone, by its average precision on held-out rows: {figures}. Such a "
        "column is usually filled in only after the outcome is known, and then the model finds nothing in new rows."
    )


def _feature_columns(encoder: FeatureEncoder) -> Iterator[FeatureColumn]:
    """Yield each category and each number, also those inside an array or a vector."""
    start = 0
    for feature in encoder.inputs:
        end = start + feature.width
        if feature.kind == "category":
            yield FeatureColumn(feature.name, slice(start, end), feature.levels)
        else:
            for position in range(start, end):
                yield FeatureColumn(feature.name, slice(position, position + 1), levels=None)
        start = end


def _fit_promising_models(columns: Sequence[FeatureColumn], sample: _Sample) -> list[ColumnModel]:
    """Fit a model for each column, and return those that do well on the sample itself, the best first."""
    models = [ColumnModel.fit(column, sample.x, sample.is_rare, sample.weight) for column in columns]
    precisions = np.array(
        [
            average_precision_score(sample.is_rare, model.score(sample.x), sample_weight=sample.weight)
            for model in models
        ]
    )
    best = np.argsort(-precisions, kind="stable")[:_MAX_MEASURED_COLUMNS]
    return [models[index] for index in best if precisions[index] >= _PROMISING_PRECISION]


def _sample_training_rows(training: CheckedRows, rare_class: Label, encoder: FeatureEncoder) -> _Sample:
    table = training.usable
    groups = ClassGroups.count(table, training.label)
    max_rows_per_class = min(
        limits.LEAK_SAMPLE_ROWS, max(1, limits.LEAK_SAMPLE_VALUES // (len(groups.classes) * encoder.width))
    )
    sample_sizes = np.minimum(groups.sizes, max_rows_per_class)
    assigned = Selection.of(table, groups, None, 0).assign_parts(Quotas.take(groups.sizes, sample_sizes))
    sampled = table.with_rows(assigned.where(f"{PART} = 1"))

    bound_encoder, rows = _select_model_inputs(sampled, training, rare_class, encoder, extra_cols=[KEY, GROUP])
    frame = to_pandas(rows).sort_values(KEY)  # The order must not depend on the partitioning.
    rows_stood_for = frame[GROUP].map(dict(zip(groups.ids, groups.sizes / sample_sizes, strict=True))).to_numpy()
    return _Sample(
        x=bound_encoder.matrix(frame, infinity_is_missing=True),
        is_rare=frame["is_rare"].to_numpy(),
        weight=frame["weight"].to_numpy() * rows_stood_for,
    )


def _measure_on_held_out(models: Sequence[ColumnModel], bound_encoder: BoundEncoder, rows: DataFrame) -> list[float]:
    """Return each model's average precision. A model has few distinct scores, so the driver can hold them."""
    keys = ["model", "score", "is_rare"]

    def sum_weights_by_score(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            x = bound_encoder.matrix(batch, infinity_is_missing=True)
            for number, model in enumerate(models):
                scored = batch[["is_rare", "weight"]].assign(model=number, score=model.score(x))
                yield scored.groupby(keys, as_index=False).sum()

    schema = "model long, score double, is_rare boolean, weight double"
    batch_totals = rows.mapInPandas(wrap_udf(sum_weights_by_score), schema)
    totals = to_pandas(batch_totals.groupBy(keys).agg(F.sum("weight").alias("weight")))
    return [
        float(average_precision_score(scores["is_rare"], scores["score"], sample_weight=scores["weight"]))
        for _, scores in totals.groupby("model")
    ]


def _select_model_inputs(
    table: Table, training: CheckedRows, rare_class: Label, encoder: FeatureEncoder, extra_cols: Sequence[str] = ()
) -> tuple[BoundEncoder, DataFrame]:
    """Return the encoder for this table, and its usable rows as their features, `is_rare` and `weight`."""
    label = table.find(training.label.name, "label_col")
    weight = table.find(training.weight.name, "weight_col") if training.weight else None
    bound_encoder = bind(encoder, table)
    is_rare = F.expr(label_sql(label)) == label_literal(rare_class, label)
    columns = [*bound_encoder.columns(), is_rare.alias("is_rare"), real_weight(label, weight).alias("weight")]
    return bound_encoder, project(usable_rows(table, label, weight).df, *columns, *extra_cols)
