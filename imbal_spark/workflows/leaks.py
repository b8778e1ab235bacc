"""Finding a column that gives the label away, such as a refund reason that only frauds have.

Each column gets a small model of its own on a sample of the training rows. The promising ones are then measured on
all held-out rows. Average precision is that of the rarer class.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from sklearn.metrics import average_precision_score
from sklearn.tree import DecisionTreeClassifier

from imbal_spark._features.encoder import BoundEncoder, FeatureEncoder, ModelFeature
from imbal_spark._labels.column import label_literal, label_sql
from imbal_spark._labels.weights import real_weight
from imbal_spark._learning.training_counts import usable_rows
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import KEY, PART, Selection
from imbal_spark._spark.frames import project, to_pandas
from imbal_spark._spark.table import Table
from imbal_spark._spark.udfs import wrap_udf
from imbal_spark._utils.arrays import Bools, Floats
from imbal_spark._utils.text import quote
from imbal_spark.models.checked_rows import CheckedRows

# "About 0.99", less the noise of a few dozen held-out cases. Strong honest features reach 0.95.
LEAK_PRECISION = 0.98
# On the sample one false alarm stands for many rows, so its figure only picks the columns to measure.
_PROMISING_PRECISION = 0.8
_MEASURED_COLUMNS = 20
# The sample of each class, and its size in all, which the driver holds.
_SAMPLE_ROWS = 10_000
_SAMPLE_VALUES = 4_000_000
# A leak is a simple rule. A deeper tree would learn what a real model does from one rich measurement.
_LEAVES = 8
# Small enough to keep the order of the leaves.
_TIE_BREAK = 1e-12
# The arcsinh of a feature is above -100. Missing values go below, where one split sets them apart.
_BELOW_ALL = -1000


@dataclass(frozen=True)
class _ColumnModel:
    """A tree on a number, or on a category's share of rare rows. `block` is its place in the design matrix."""

    name: str
    block: slice
    level_shares: Floats | None
    tree: Any
    direction: float
    """1 if the rare rows have the higher values, and else -1."""
    percentiles: Floats
    """Of the rare rows' values times `direction`."""

    @classmethod
    def fit(cls, feature: ModelFeature, block: slice, x: Floats, y: Bools, weight: Floats) -> "_ColumnModel":
        shares = _level_shares(feature, x[:, block], y, weight) if feature.kind == "category" else None
        values = _one_number(x[:, block], shares)
        tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=_LEAVES)
        tree.fit(values[:, None], y, sample_weight=weight)
        direction = 1.0 if np.median(values[y]) >= np.median(values[~y]) else -1.0
        return cls(feature.name, block, shares, tree, direction, np.percentile(direction * values[y], range(100)))

    def score(self, x: Floats) -> Floats:
        """The leaf's share of rare rows. Within a leaf the value ranks, which makes up for so few leaves."""
        values = _one_number(x[:, self.block], self.level_shares)
        percentile = np.searchsorted(self.percentiles, self.direction * values, side="right")
        return self.tree.predict_proba(values[:, None])[:, 1] + _TIE_BREAK * percentile


def _level_shares(feature: ModelFeature, one_hot: Floats, y: Bools, weight: Floats) -> Floats:
    """By level number. A level that the sample lacks, such as a new refund reason, goes with all that are filled."""
    totals, rare = (np.bincount(_level_numbers(one_hot), each, feature.width + 1) for each in (weight, weight * y))
    is_filled = np.array([True, *(level is not None for level in feature.levels)])
    of_filled = rare[is_filled].sum() / (totals[is_filled].sum() or 1)
    return np.divide(rare, totals, out=np.full(len(totals), of_filled), where=totals > 0)


def _one_number(block: Floats, level_shares: Floats | None) -> Floats:
    if level_shares is None:
        return np.nan_to_num(np.arcsinh(block[:, 0]), nan=_BELOW_ALL)
    return level_shares[_level_numbers(block)]


def _level_numbers(one_hot: Floats) -> np.ndarray:
    """From 1 on, and 0 for an unseen level."""
    return (one_hot @ np.arange(1, one_hot.shape[1] + 1)).astype(np.int64)


def find_leaks(
    training: CheckedRows, design: FeatureEncoder, held_out: DataFrame, trusted: Collection[str] = ()
) -> dict[str, float]:
    """The columns that alone reach `LEAK_PRECISION`, with their figures. Three Spark actions, and one to measure."""
    x, is_rare, weight = _sample(training, design)
    blocks = [(feature, block) for feature, block in _blocks(design) if feature.name not in trusted]
    models = [_ColumnModel.fit(feature, block, x, is_rare, weight) for feature, block in blocks]
    precisions = np.array([average_precision_score(is_rare, each.score(x), sample_weight=weight) for each in models])
    best = np.argsort(-precisions, kind="stable")[:_MEASURED_COLUMNS]
    promising = [models[place] for place in best if precisions[place] >= _PROMISING_PRECISION]
    if not promising:
        return {}
    leaks: dict[str, float] = {}
    for model, precision in zip(promising, _measure(promising, training, design, held_out), strict=True):
        if precision >= LEAK_PRECISION:
            leaks.setdefault(model.name, precision)
    return leaks


def describe_leaks(leaks: dict[str, float]) -> str:
    figures = ", ".join(f"{quote(name)} ({precision:.3f})" for name, precision in leaks.items())
    return (
        f"The label can be read from one column alone, by its average precision on held-out rows: {figures}. Such a "
        "column is usually filled in only after the outcome is known, and then the model finds nothing in new rows."
    )


def _blocks(design: FeatureEncoder) -> Iterator[tuple[ModelFeature, slice]]:
    """Each category and each number, also those inside an array or vector."""
    start = 0
    for feature in design.inputs:
        if feature.kind == "category":
            yield feature, slice(start, start + feature.width)
        else:
            yield from ((feature, slice(place, place + 1)) for place in range(start, start + feature.width))
        start += feature.width


def _narrow(table: Table, training: CheckedRows, design: FeatureEncoder, *more: str) -> tuple[BoundEncoder, DataFrame]:
    label = table.find(training.label.name, "label_col")
    weight = table.find(training.weight.name, "weight_col") if training.weight else None
    encoder = design.bind(table)
    is_rare = F.expr(label_sql(label)) == label_literal(training.minority, label)
    columns = [*encoder.columns(), is_rare.alias("is_rare"), real_weight(label, weight).alias("weight"), *more]
    return encoder, project(usable_rows(table, label, weight).df, *columns)


def _sample(training: CheckedRows, design: FeatureEncoder) -> tuple[Floats, Bools, Floats]:
    """Some rows of each class, with weights that stand for the rest."""
    table = training.usable
    groups = ClassGroups.count(table, training.label)
    taken = np.minimum(groups.sizes, min(_SAMPLE_ROWS, _SAMPLE_VALUES // (2 * design.width)))
    dealt = Selection.of(table, groups, None, 0).assign_parts(Quotas.take(groups.sizes, taken))
    encoder, rows = _narrow(table.with_rows(dealt.where(f"{PART} = 1")), training, design, KEY)
    frame = to_pandas(rows).sort_values(KEY)
    is_rare = frame["is_rare"].to_numpy()
    rare_group = groups.classes.index(training.minority)
    stands_for = (groups.sizes / taken)[np.where(is_rare, rare_group, 1 - rare_group)]
    return encoder.matrix(frame, infinity_is_missing=True), is_rare, frame["weight"].to_numpy() * stands_for


def _measure(
    models: list[_ColumnModel], training: CheckedRows, design: FeatureEncoder, held_out: DataFrame
) -> list[float]:
    encoder, rows = _narrow(Table.of(held_out), training, design)
    keys = ["model", "score", "is_rare"]

    def weigh_scores(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            x = encoder.matrix(batch, infinity_is_missing=True)
            for number, model in enumerate(models):
                scored = batch[["is_rare", "weight"]].assign(model=number, score=model.score(x))
                yield scored.groupby(keys, as_index=False).sum()

    weighed = rows.mapInPandas(wrap_udf(weigh_scores), "model long, score double, is_rare boolean, weight double")
    totals = to_pandas(weighed.groupBy(keys).agg(F.sum("weight").alias("weight")))
    return [
        float(average_precision_score(lines["is_rare"], lines["score"], sample_weight=lines["weight"]))
        for _, lines in totals.groupby("model")
    ]
