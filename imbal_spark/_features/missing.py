"""Counting the missing values of features."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import encode_in_spark, vector_part_name
from imbal_spark._spark.frames import project


@dataclass(frozen=True)
class MissingCounts:
    rows: int
    """All rows of the table."""
    missing: list[int]
    """For each feature in order, the rows in which it is null or NaN."""


def count_missing(df: DataFrame, features: Sequence[Feature]) -> MissingCounts:
    """Count them in one Spark action.

    The features are stacked into one column, as Spark takes seconds to compile aggregates for each of many columns.
    """
    # One more cell, which is always missing, counts the rows.
    is_missing = [*map(_is_missing_sql, features), "true"]
    cells = project(df, *encode_in_spark(features)).selectExpr(f"posexplode(array({', '.join(is_missing)}))")
    counts = {row["pos"]: row["count"] for row in cells.where("col").groupBy("pos").count().collect()}
    *missing, rows = (counts.get(position, 0) for position in range(len(is_missing)))
    return MissingCounts(rows, missing)


def _is_missing_sql(feature: Feature) -> str:
    if feature.kind in ("number", "time"):
        return f"nanvl({feature.field.ref}, NULL) IS NULL"
    value = vector_part_name(feature, "values") if feature.kind == "vector" else feature.field.ref
    return f"{value} IS NULL"
