"""The first pass of `evaluate` and of a fit: the checks of labels, weights and provenance, and counts by class."""

import logging
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.column import check_classes, check_first_labels, label_sql, to_labels
from imbal_spark._labels.mark import is_synthetic, refuse_resampled, refuse_synthetic
from imbal_spark._labels.weights import check_weights, is_weight, weight_value
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils import limits
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)


def select_for_counting(table: Table, label: Field, weight: Field | None, *more: Column) -> DataFrame:
    """The rows as `tally` takes them: `label`, `weight`, `synthetic` and `more`. Refuses resampled rows."""
    refuse_resampled(table, weight)
    check_first_labels(table, label)
    own = F.expr(label_sql(label)).alias("label"), weight_value(weight).alias("weight")
    return table.df.select(*own, is_synthetic(table, label).alias("synthetic"), *more)


def count_and_check_classes(
    rows: DataFrame, label: Field, weight: Field | None, *measures: Column
) -> tuple[dict[Label, dict[str, Any]], int]:
    """Each class's `rows` and `measures`, and the number of unlabelled rows. One Spark action."""
    lines = rows.groupBy("label").agg(
        F.count("*").alias("rows"),
        F.count_if(~is_weight(F.col("weight"))).alias("bad_weights"),
        F.count_if("synthetic").alias("synthetic"),
        *measures,
    )
    found = {line["label"]: line.asDict() for line in lines.limit(limits.MAX_CLASSES + 2).collect()}
    unlabelled = found.pop(None, {"rows": 0})["rows"]
    classes = {name: found[value] for value, name in to_labels(found, label).items()}
    check_classes(list(classes), unlabelled, label)
    refuse_synthetic(sum(line["synthetic"] for line in found.values()))
    check_weights(weight, sum(line["bad_weights"] for line in found.values()))
    if unlabelled:
        log.warning("Leaving out %s without a label", pluralize(unlabelled))
    return classes, unlabelled
