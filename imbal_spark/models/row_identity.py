"""What rows are compared by in a search for copies: a hash of their features, without ids and times."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.choice import Feature
from imbal_spark._labels.column import label_literal, label_sql
from imbal_spark._spark.frames import union_all
from imbal_spark._spark.table import INTERNAL, Table, is_text
from imbal_spark._utils.params import Label

FEATURES_KEY = f"{INTERNAL}features_key"

_NEAR_UNIQUE_SHARE = 0.95
"""A column with this many different whole numbers for each row is an id, or a time of loading that is nearly one."""


@dataclass(frozen=True)
class RowIdentity:
    """The features that rows are compared by. They are found by name, so it serves any table that has them."""

    features: Sequence[Feature]
    label_col: str
    minority: Label

    def value_hashes(self, table: Table) -> Column:
        """An array with a hash of each of the row's values together with its column. 7 and 7.0 are one number."""
        scalars = [f"{len(self.features)}L"]  # This constant keeps the array typed if no feature is a scalar.
        arrays = []
        for position, feature in enumerate(self.features):
            field = table.find(feature.field.name, "The model")
            if is_text(feature.field.type) or feature.kind == "time":
                scalars.append(f"xxhash64({position}, CAST({field.ref} AS STRING))")
            elif feature.kind in ("number", "category"):
                scalars.append(f"xxhash64({position}, nanvl(try_cast({field.ref} AS DOUBLE), NULL))")
            else:
                arrays.append(_element_hashes(field.col, position, is_vector=feature.kind == "vector"))
        return F.concat(F.expr(f"array({', '.join(scalars)})"), *arrays)

    def add_key(self, table: Table) -> DataFrame:
        """The table's rows with `FEATURES_KEY`, which is equal for rows with equal features."""
        key = F.xxhash64(self.value_hashes(table))
        # The generator hides the expression from the optimiser, as `hide_from_optimizer` explains.
        return table.df.select("*", F.explode(F.array(key)).alias(FEATURES_KEY))

    def labelled_rows(self, df: DataFrame) -> Table:
        table = Table.of(df)
        label = table.find(self.label_col, "label_col")
        return table.with_rows(table.df.where(F.expr(label_sql(label)).isNotNull()))

    def is_minority(self, table: Table) -> Column:
        """The column `is_minority`."""
        label = table.find(self.label_col, "label_col")
        return (F.expr(label_sql(label)) == label_literal(self.minority, label)).alias("is_minority")

    def keys(self, frames: Sequence[DataFrame]) -> DataFrame:
        """The columns `key` and `is_minority`, for each labelled row of all `frames`."""
        tables = [self.labelled_rows(df) for df in frames]
        key = F.col(FEATURES_KEY).alias("key")
        return union_all([self.add_key(table).select(key, self.is_minority(table)) for table in tables])


def _element_hashes(column: Column, position: int, *, is_vector: bool) -> Column:
    """A hash for each stored value of an array or vector, or one constant if it is null."""
    values = F.unwrap_udt(column)["values"] if is_vector else column.cast("array<double>")

    def hash_element(value: Column, index: Column) -> Column:
        if is_vector:
            # A sparse vector lists its indices, and a dense one has none.
            index = F.coalesce(F.get(F.unwrap_udt(column)["indices"], index), index)
        return F.xxhash64(F.lit(position), index, value)

    return F.coalesce(F.transform(values, hash_element), F.array(F.lit(position).cast("long")))


def choose_row_identity(
    table: Table, n_rows: int, features: Sequence[Feature], label_col: str, minority: Label
) -> RowIdentity:
    """Compare by all features but times and near-unique whole numbers, which are ids. One Spark action."""
    features = [feature for feature in features if feature.kind != "time"] or features
    numbers = [feature for feature in features if feature.kind == "number"]
    if not numbers:
        return RowIdentity(features, label_col, minority)
    values = ", ".join(f"double({feature.field.ref})" for feature in numbers)
    whole_numbers = table.df.selectExpr(f"posexplode(array({values}))").where("col = rint(col)")
    distinct_counts = whole_numbers.groupBy("pos").agg(F.count_distinct("col")).collect()
    ids = [numbers[position] for position, distinct in distinct_counts if distinct >= _NEAR_UNIQUE_SHARE * n_rows]
    other_features = [feature for feature in features if feature not in ids]
    return RowIdentity(other_features or features, label_col, minority)
