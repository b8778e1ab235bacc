"""The first pass of a fit: which rows can be trained on, and what they weigh."""

from dataclasses import dataclass

from pyspark.sql import functions as F

from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import label_sql
from imbal_spark._labels.counting import count_and_check_classes, select_for_counting
from imbal_spark._labels.weights import real_weight, weight_value
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils import limits
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError

_MIN_CLASS_ROWS = 5
"""A small table is calibrated on five folds, and each should hold a row of each class."""


@dataclass(frozen=True)
class TrainingCounts:
    counts: Counts
    """The rows of each class among the `usable_rows`."""
    unlabelled: int
    max_weight: float
    """The largest weight, without the factors of a `ClassWeighter`."""


def usable_rows(table: Table, label: Field, weight: Field | None) -> Table:
    """The rows with a label and a weight above 0."""
    has_label = F.expr(label_sql(label)).isNotNull()
    return table.with_rows(table.df.where(has_label & (weight_value(weight) > 0)))


def count_training_rows(table: Table, label: Field, weight: Field | None) -> TrainingCounts:
    """Count the rows, and check that a classifier can be trained on them. One Spark action."""
    _refuse_subsets(table)
    rows = select_for_counting(table, label, weight, real_weight(label, weight).alias("real"))
    usable = F.expr("count_if(weight > 0) AS usable")
    max_weight = F.max("real").alias("max_weight")
    totals_by_class, unlabelled = count_and_check_classes(rows, label, weight, usable, max_weight)
    counts = {name: totals["usable"] for name, totals in totals_by_class.items()}
    _check_class_counts(counts, label)
    return TrainingCounts(counts, unlabelled, max(totals["max_weight"] for totals in totals_by_class.values()))


def _refuse_subsets(table: Table) -> None:
    subset_cols = [field.name for field in table.fields if field.role == "subset"]
    if subset_cols:
        raise DataError(
            f"The column {quote(subset_cols[0])} marks EasyEnsemble's subsets, which repeat the minority, so rows "
            "would be measured against their own copies. Train on the original rows, with EasyEnsembleClassifier, "
            "ResampledClassifier or --method easy-ensemble."
        )


def _check_class_counts(counts: Counts, label: Field) -> None:
    if len(counts) > limits.MAX_MODEL_CLASSES:
        raise DataError(
            f"A classifier takes up to {limits.MAX_MODEL_CLASSES:,} classes, but {quote(label.name)} has "
            f"{len(counts):,}. Name the class column, or merge its classes."
        )
    too_small = [name for name, size in counts.items() if size < _MIN_CLASS_ROWS]
    if too_small:
        name = too_small[0]
        raise DataError(
            f"Class {quote(name)} of {quote(label.name)} has {pluralize(counts[name])} to train on, but calibration "
            f"needs {_MIN_CLASS_ROWS}. Bring more rows of it, or leave its rows out."
        )
