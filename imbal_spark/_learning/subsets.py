"""Which rows each member sees, when members are independent of each other.

A *subset* is the training set of one member. One that is too large for a task is divided at random into *shards*, each
with the subset's class shares, and every shard gets a member of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import label_literal
from imbal_spark._labels.weights import weight_value
from imbal_spark._learning.training import TrainingSet
from imbal_spark._selection.selection import KEY
from imbal_spark._spark.frames import project
from imbal_spark._spark.hashing import hash_sql
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._utils.arrays import ceil_div

SUBSET = f"{INTERNAL}subset"
_SHARD = f"{INTERNAL}shard"

_MIN_SHARD_MINORITY_ROWS = 10
"""With fewer minority rows than this, a member could be left with none once a fold is held out."""


class FoldAdder(Protocol):
    """A function that adds stratified random folds, as `imbal_spark.add_fold_column` does."""

    def __call__(
        self, df: DataFrame, label_col: str, *, n_splits: int, fold_col: str, strata: Sequence[str], random_state: int
    ) -> DataFrame: ...


@dataclass(frozen=True)
class Subsets:
    """The rows of a `TrainingSet`, or a resampled form of them, as training sets for members."""

    df: DataFrame
    """The user's columns, `FOLD`, and `SUBSET` if there are several subsets."""
    total_counts: Counts
    """The rows of each class, in all subsets together."""
    n_subsets: int = 1
    with_replacement: bool = False
    """Whether the majority was drawn with replacement."""
    weight_col: str | None = None
    """The weights, if they are not those of the training set."""
    only_run: int | None = None
    """The run from whose rows they were drawn. Subsets of all rows serve every run, each without its held-out fold."""

    @property
    def counts(self) -> Counts:
        """The rows of each class in one subset."""
        return {label: ceil_div(rows, self.n_subsets) for label, rows in self.total_counts.items()}

    def runs(self, training: TrainingSet) -> Sequence[int]:
        return training.runs if self.only_run is None else [self.only_run]

    def count_shards(self, training: TrainingSet) -> int:
        """The shards of each subset."""
        return ceil_div(sum(self.counts.values()), training.max_member_rows)

    def count_members(self, training: TrainingSet) -> int:
        """The members of all runs together."""
        return self.count_shards(training) * self.n_subsets * len(self.runs(training))

    def count_member_rows(self, training: TrainingSet) -> int:
        """About how many rows those members hold together."""
        return sum(self.counts.values()) * self.n_subsets * len(self.runs(training))

    def majority_share(self, training: TrainingSet) -> float:
        """The share of the majority that the members of the first run see. With replacement it is the expected one."""
        draws_per_row = self.counts[training.majority] * self.n_subsets / training.counts[training.majority]
        share = float(-np.expm1(-draws_per_row)) if self.with_replacement else min(1.0, draws_per_row)
        if self.only_run is None:
            return share * training.share_of_rows(training.model_run)
        return share


def assign_rows_to_members(training: TrainingSet, subsets: Subsets, add_folds: FoldAdder, seed: int) -> DataFrame:
    """Encode the rows, and repeat each for every `run` and `member` that sees it. Two Spark actions if sharded."""
    df = subsets.df
    n_shards = subsets.count_shards(training)
    if n_shards > 1:
        strata = [SUBSET] if SUBSET in df.columns else []
        df = add_folds(df, training.label.name, n_splits=n_shards, fold_col=_SHARD, strata=strata, random_state=seed)
    table = Table.of(df)
    subset = table.find(SUBSET, "subset").col if table.has(SUBSET) else F.lit(0)
    shards = _shards_of_row(table, training, subsets.counts, n_shards)
    weight = table.find_optional(subsets.weight_col, "weight_col") or training.weight
    encoder, columns = training.encoded_columns(table, weight_value(weight))

    # The key covers all that a member sees of a row, so the order of rows with equal keys does not matter.
    values_hash = hash_sql([*(feature.field for feature in encoder.features), training.label])
    rows = project(table.df, *columns, f"{values_hash} AS {KEY}", subset.alias("subset"), shards.alias("shard"))
    rows = rows.withColumn("shard", F.explode("shard"))
    rows = rows.withColumns({KEY: F.xxhash64(KEY, "weight"), "member": F.col("subset") * n_shards + F.col("shard")})
    rows = rows.drop("subset", "shard").withColumn("run", F.explode(F.lit(list(subsets.runs(training)))))
    return rows.where("run != fold")


def _shards_of_row(table: Table, training: TrainingSet, counts: Counts, n_shards: int) -> Column:
    """An array of the shards that each row goes to.

    That is one shard, unless the minority would be spread too thin. It is then cut into fewer parts, which the shards
    take in turn.
    """
    if n_shards == 1:
        return F.array(F.lit(0))
    shard = table.find(_SHARD, "shard").col
    minority = min(counts, key=counts.__getitem__)
    minority_parts = max(1, counts[minority] // _MIN_SHARD_MINORITY_ROWS)
    if minority_parts >= n_shards:
        return F.array(shard)
    is_minority = training.label.col == label_literal(minority, training.label)
    shards_of_part = F.sequence(shard % minority_parts, F.lit(n_shards - 1), F.lit(minority_parts))
    return F.when(is_minority, shards_of_part).otherwise(F.array(shard))
