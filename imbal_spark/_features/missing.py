"""Counting the missing and the infinite values of features."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import encode_in_spark
from imbal_spark._spark.frames import project

_MISSING = 1
_INFINITE = 2


@dataclass(frozen=True)
class MissingCounts:
    """`missing` and `infinite` count rows, for each feature in order."""

    rows: int
    missing: list[int]
    infinite: list[int]


def count_missing(df: DataFrame, features: Sequence[Feature]) -> MissingCounts:
    """One Spark action. The features are stacked, as Spark takes seconds to compile aggregates for many columns."""
    # One more cell, which is always missing, counts the rows.
    states = ", ".join([*map(_state_sql, features), str(_MISSING)])
    cells = (
        project(df, *encode_in_spark(features))
        .selectExpr(f"posexplode(array({states}))")
        .where(F.col("col").isNotNull())
    )
    found = {(position, state): rows for position, state, rows in cells.groupBy("pos", "col").count().collect()}
    return MissingCounts(
        rows=found.get((len(features), _MISSING), 0),
        missing=[found.get((position, _MISSING), 0) for position in range(len(features))],
        infinite=[found.get((position, _INFINITE), 0) for position in range(len(features))],
    )


def _state_sql(feature: Feature) -> str:
    """Null for an ordinary value."""
    value = f"{feature.field.ref}_values" if feature.kind == "vector" else feature.field.ref
    if feature.kind == "category":
        return f"IF({value} IS NULL, {_MISSING}, NULL)"
    if feature.kind == "number":
        is_missing = f"nanvl({value}, NULL) IS NULL"
        is_infinite = f"abs({value}) = double('inf')"
    else:
        is_missing = f"{value} IS NULL"
        is_infinite = f"exists({value}, x -> abs(x) = double('inf'))"
    return f"CASE WHEN {is_missing} THEN {_MISSING} WHEN {is_infinite} THEN {_INFINITE} END"
