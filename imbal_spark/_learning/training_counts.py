"""The first pass of a fit: which rows can be trained on, and what they weigh."""

from dataclasses import dataclass

from pyspark.sql import functions as F

from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import label_sql
from imbal_spark._labels.counting import count_and_check_classes, select_for_counting
from imbal_spark._labels.weights import real_weight, weight_value
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.errors import DataError

_LEAST_ROWS = 5


@dataclass(frozen=True)
class TrainingCounts:
    counts: Counts
    unlabelled: int
    heaviest: float
    """The largest real weight."""


def count_training_rows(table: Table, label: Field, weight: Field | None) -> TrainingCounts:
    """Check and count the rows. `counts` are those of `usable_rows`. One Spark action."""
    for field in (field for field in table.fields if field.role == "subset"):
        raise DataError(
            f"The column {quote(field.name)} marks EasyEnsemble's subsets, which repeat the minority, so rows would be "
            "measured against their own copies. Train on the original rows, with EasyEnsembleClassifier, "
            "ResampledClassifier or --method easy-ensemble."
        )
    rows = select_for_counting(table, label, weight, real_weight(label, weight).alias("real"))
    measures = F.expr("count_if(weight > 0) AS usable"), F.max("real").alias("heaviest")
    classes, unlabelled = count_and_check_classes(rows, label, weight, *measures)
    counts = {name: line["usable"] for name, line in classes.items()}
    if len(counts) > 2:
        raise DataError(
            f"A classifier takes two classes, but {quote(label.name)} has {len(counts):,}: {quote_all(counts)}. "
            "Merge them into two, or leave the others' rows out."
        )
    for name in (name for name, size in counts.items() if size < _LEAST_ROWS):
        raise DataError(
            f"Class {quote(name)} of {quote(label.name)} has {pluralize(counts[name])} to train on, but calibration needs "
            f"{_LEAST_ROWS}. Bring more rows of it."
        )
    return TrainingCounts(counts, unlabelled, max(line["heaviest"] for line in classes.values()))


def usable_rows(table: Table, label: Field, weight: Field | None) -> Table:
    """The rows with a label and a weight above 0."""
    return table.with_rows(table.df.where(F.expr(label_sql(label)).isNotNull() & (weight_value(weight) > 0)))
