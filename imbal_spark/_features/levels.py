"""Counting the levels of categorical features, which are their distinct values."""

from collections import Counter
from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._features.spelling import LevelType, spell_level
from imbal_spark._features.transfer import encode_in_spark
from imbal_spark._spark.frames import project


def level_type_of(data_type: T.DataType) -> LevelType:
    if isinstance(data_type, T.BooleanType):
        return "boolean"
    if isinstance(data_type, T.NumericType):
        return "number"
    return "text"


def is_fractional(feature: Feature) -> bool:
    return isinstance(feature.field.type, T.FractionalType)


def stack_levels(df: DataFrame, features: Sequence[Feature], *kept: str) -> DataFrame:
    """A row for each cell, with its feature's position in `pos`, its text in `col`, and its row's `kept` columns."""
    refs = ", ".join(feature.field.ref for feature in features)
    return project(df, *encode_in_spark(features), *kept).selectExpr(f"posexplode(array({refs}))", *kept)


def count_levels(
    df: DataFrame, features: Sequence[Feature], trained_types: Sequence[LevelType | None], max_values: int
) -> list[Counter[str | None]]:
    """For each feature, the rows of its `max_values` commonest values, by level and commonest first.

    One Spark action, if there are features.
    """
    if not features:
        return []
    counted = stack_levels(df, features).groupBy("pos", "col").count()
    rank = F.row_number().over(Window.partitionBy("pos").orderBy(F.desc("count"), "col"))
    commonest = counted.select("pos", rank.alias("rank"), "col", "count").where(F.col("rank") <= max_values)

    counts: list[Counter[str | None]] = [Counter() for _ in features]
    for position, _, text, rows in sorted(commonest.collect()):
        level = spell_level(text, trained_types[position], is_fractional=is_fractional(features[position]))
        counts[position][level] += rows
    return counts
