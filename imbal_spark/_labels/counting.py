"""The first pass of an evaluation or a fit: it counts each class, and checks the rows' labels, weights and origin.

It has two steps, so that a caller can pin the narrow rows in between: `select_for_counting`, and then
`count_and_check_classes`.
"""

import logging
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.column import aggregate_by_class, check_classes, check_first_labels, label_sql
from imbal_spark._labels.mark import is_synthetic, refuse_resampled, refuse_synthetic
from imbal_spark._labels.weights import check_weights, is_weight, weight_value
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)


def select_for_counting(table: Table, label: Field, weight: Field | None, *more: Column) -> DataFrame:
    """The columns `label`, `weight`, `synthetic` and `more`, for `count_and_check_classes`. Refuses resampled rows."""
    refuse_resampled(table, weight)
    check_first_labels(table, label)
    return table.df.select(
        F.expr(label_sql(label)).alias("label"),
        weight_value(weight).alias("weight"),
        is_synthetic(table, label).alias("synthetic"),
        *more,
    )


def count_and_check_classes(
    rows: DataFrame, label: Field, weight: Field | None, *measures: Column
) -> tuple[dict[Label, dict[str, Any]], int]:
    """Return the aggregates of each class by their names, and the number of unlabelled rows. One Spark action.

    The aggregates are the class's number of `rows`, and the `measures`. Raises if there are fewer than two classes, or
    if a labelled row is synthetic or has no valid weight.
    """
    by_class, unlabelled_totals = aggregate_by_class(
        rows,
        label,
        F.count("*").alias("rows"),
        F.count_if(~is_weight(F.col("weight"))).alias("bad_weights"),
        F.count_if("synthetic").alias("synthetic"),
        *measures,
        value=F.col("label"),
    )
    unlabelled = 0 if unlabelled_totals is None else unlabelled_totals["rows"]
    check_classes(list(by_class), unlabelled, label)
    refuse_synthetic(sum(totals["synthetic"] for totals in by_class.values()))
    check_weights(weight, sum(totals["bad_weights"] for totals in by_class.values()))
    if unlabelled:
        log.warning("Leaving out %s without a label", pluralize(unlabelled))
    return {name: totals.asDict() for name, totals in by_class.items()}, unlabelled
