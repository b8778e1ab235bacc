"""Counting the missing and the infinite values of features."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import encode_in_spark, vector_part_name
from imbal_spark._spark.frames import project

_MISSING = 1
"""The state of a cell that is null, or is a number that is NaN."""

_INFINITE = 2
"""The state of a cell that is infinite, or is an array or a vector with an infinite value."""


@dataclass(frozen=True)
class MissingCounts:
    rows: int
    """All rows of the table."""
    missing: list[int]
    """For each feature in order, the rows in which it is missing."""
    infinite: list[int]
    """For each feature in order, the rows in which it is infinite."""


def count_missing(df: DataFrame, features: Sequence[Feature]) -> MissingCounts:
    """Count them in one Spark action.

    The features are stacked into one column, as Spark takes seconds to compile aggregates for each of many columns.
    """
    states = [_state_sql(feature) for feature in features]
    # One more cell, which is always missing, counts the rows.
    row_counter = len(states)
    states.append(str(_MISSING))

    cells = project(df, *encode_in_spark(features)).selectExpr(f"posexplode(array({', '.join(states)}))")
    counted = cells.where(F.col("col").isNotNull()).groupBy("pos", "col").count()
    counts = {(position, state): rows for position, state, rows in counted.collect()}
    return MissingCounts(
        rows=counts.get((row_counter, _MISSING), 0),
        missing=[counts.get((position, _MISSING), 0) for position in range(len(features))],
        infinite=[counts.get((position, _INFINITE), 0) for position in range(len(features))],
    )


def _state_sql(feature: Feature) -> str:
    """The SQL for the state of an encoded cell, which is null for an ordinary value."""
    value = vector_part_name(feature, "values") if feature.kind == "vector" else feature.field.ref
    if feature.kind == "category":
        return f"IF({value} IS NULL, {_MISSING}, NULL)"
    if feature.kind in ("number", "time"):
        is_missing = f"nanvl({value}, NULL) IS NULL"
        is_infinite = f"abs({value}) = double('inf')"
    else:
        is_missing = f"{value} IS NULL"
        is_infinite = f"exists({value}, x -> abs(x) = double('inf'))"
    return f"CASE WHEN {is_missing} THEN {_MISSING} WHEN {is_infinite} THEN {_INFINITE} END"
