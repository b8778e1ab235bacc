"""Measuring the array and vector features of a table: how long they are, and which of their positions are used."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.choice import Feature


def find_largest_sizes(df: DataFrame, features: Sequence[Feature]) -> dict[str, int]:
    """The greatest length of each array and vector, by `Field.ref`. One Spark action if there are any."""
    # The size of null is null or -1, depending on the session's settings. Either becomes 0.
    largest = [
        F.greatest(F.max(_size(feature)), F.lit(0)).alias(feature.field.ref)
        for feature in features
        if feature.kind in ("array", "vector")
    ]
    if not largest:
        return {}
    return df.select(*largest).collect()[0].asDict()


def find_most_used_positions(df: DataFrame, vector: Feature, max_positions: int) -> tuple[int, ...]:
    """The positions at which a vector most often stores a value, in ascending order. One Spark action."""
    parts = F.unwrap_udt(vector.field.col)
    dense_positions = F.transform(parts["values"], lambda _, index: index)
    stored_positions = F.coalesce(parts["indices"], dense_positions)
    counted = df.select(F.explode(stored_positions).alias("position")).groupBy("position").count()
    most_used = counted.orderBy(F.desc("count"), "position").limit(max_positions)
    positions = most_used.select(F.array_sort(F.collect_list("position"))).collect()[0][0]
    return tuple(positions) or (0,)  # To the encoder, no positions would mean all of them.


def _size(feature: Feature) -> Column:
    if feature.kind == "array":
        return F.size(feature.field.col)
    # Only a sparse vector states its size. A dense one is as long as its values.
    parts = F.unwrap_udt(feature.field.col)
    return F.coalesce(parts["size"], F.size(parts["values"]))
