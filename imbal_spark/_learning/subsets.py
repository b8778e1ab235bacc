"""Which rows each member sees, when members are independent of each other.

A *subset* is the training set of one member. One that is too large for a task is divided at random into *shards*, each
with the subset's class shares, and every shard gets a member of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.encoder import BLOCK
from imbal_spark._labels.classes import Counts
from imbal_spark._labels.weights import weight_value
from imbal_spark._learning.rows import RowBlock
from imbal_spark._learning.tasks import Batch, RowDecoder, deal_rows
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


def encode_subsets(training: TrainingSet, subsets: Subsets, *more: Column) -> tuple[DataFrame, RowDecoder]:
    """The rows with the columns that the decoder reads, and `more`, which refer to their `Table`."""
    table = Table.of(subsets.df)
    weight = table.find_optional(subsets.weight_col, "weight_col") or training.weight
    decoder = training.decoder(table)
    # The key covers all that a member sees of a row, so the order of rows with equal keys does not matter.
    values_hash = hash_sql([*(feature.field for feature in decoder.encoder.features), training.label])
    rows = project(table.df, *training.encoded_columns(table, weight_value(weight)), f"{values_hash} AS {KEY}", *more)
    also_seen = ["weight", BLOCK] if training.encoder.has_statistics else ["weight"]
    return rows.withColumn(KEY, F.xxhash64(KEY, *also_seen)), decoder


def deal_subsets(training: TrainingSet, subsets: Subsets, add_folds: FoldAdder, seed: int) -> DataFrame:
    """The rows of each run and member, as `deal_rows` gives them. Two Spark actions if sharded."""
    n_shards = subsets.count_shards(training)
    if n_shards > 1:
        strata = [SUBSET] if SUBSET in subsets.df.columns else []
        label_col = training.label.name
        sharded = add_folds(subsets.df, label_col, n_splits=n_shards, fold_col=_SHARD, strata=strata, random_state=seed)
        subsets = replace(subsets, df=sharded)
    table = Table.of(subsets.df)
    subset = table.find(SUBSET, "subset").col if table.has(SUBSET) else F.lit(0)
    shards = _shards_of_row(table, training, subsets.counts, n_shards)
    rows, decoder = encode_subsets(training, subsets, subset.alias("subset"), shards.alias("shard"))
    rows = rows.withColumn("shard", F.explode("shard"))
    rows = rows.withColumn("member", F.col("subset") * n_shards + F.col("shard")).drop("subset", "shard")
    runs = subsets.runs(training)

    def deal(batch: Batch) -> Iterator[tuple[int, int, RowBlock]]:
        positions_by_member = batch.frame.groupby("member").indices
        for run in runs:
            rows = batch.holding_out(run)
            for member, positions in positions_by_member.items():
                yield run, member, rows[positions[rows.fold[positions] != run]]

    return deal_rows(rows, decoder, deal)


def _shards_of_row(table: Table, training: TrainingSet, counts: Counts, n_shards: int) -> Column:
    """An array of the shards that each row goes to.

    That is one shard, unless its class would be spread too thin. The class is then cut into fewer parts, which the
    shards take in turn.
    """
    if n_shards == 1:
        return F.array(F.lit(0))
    shard = table.find(_SHARD, "shard").col
    parts_by_class = np.clip(training.by_class_index(counts) // _MIN_SHARD_MINORITY_ROWS, 1, n_shards)
    n_parts = F.lit(parts_by_class.tolist())[training.class_index(table)]
    return F.sequence(shard % n_parts, F.lit(n_shards - 1), n_parts)
