"""Finding copies of a row, and keeping them on one side of a split.

A model that is measured on copies of its training rows seems better than it is. Rows with the same features form a
*set*. Spark lists the sets of more than one row, and works out how likely each is to arise by chance; `repeats` then
judges on the driver which of them are copies.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from imbal_spark._selection.quotas import count_per_part
from imbal_spark._spark.frames import join_lookup, local_frame, to_pandas, union_all
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Bools, Floats, Ints
from imbal_spark._utils.text import pluralize
from imbal_spark.models.repeats import Repeats, are_copies
from imbal_spark.models.row_identity import FEATURES_KEY, RowIdentity

log = logging.getLogger(__name__)

SET_PART = f"{INTERNAL}set_part"
_FIRST_RANK = f"{INTERNAL}first_rank"

_NO_PART = -1
"""The part of a listed set that is no set of copies. Its rows are divided like any others."""

_LARGE_SET_ROWS = 100
"""If not all sets can be listed, those that move the figures most come first: with a minority row, or this large."""

_SAMPLE_ROWS = 10_000
"""Enough to tell how common a value is down to one row in a thousand. Rarer ones make any repeat suspect anyway."""

_LOG_SCALE = 10**6
"""Logarithms are summed as whole millionths, which give the same sum in any order."""

_UNIFORM_STEPS = 10**6
"""A hash becomes a number from 0 to 1 in this many steps, which is far finer than any part's share."""


@dataclass(frozen=True)
class Copies:
    """The repeated rows of a table, of which some are copies."""

    identity: RowIdentity
    repeats: Repeats
    is_copy: Bools
    """For each set of `repeats`."""
    unlisted_are_copies: bool
    """True if there were too many sets to list, and most listed ones are copies. The rest then count as copies too."""

    @property
    def surplus_minority_rows(self) -> int:
        """The minority rows beyond the first of each set of copies."""
        return int(np.maximum(self.repeats.minority_rows[self.is_copy] - 1, 0).sum())

    def among(self, df: DataFrame) -> "Copies | None":
        """The same sets, counted in a part of the rows, or None if that has no copies. One Spark action."""
        listed = local_frame(df.sparkSession, {"key": self.repeats.keys})
        repeats = _list_repeats(self.identity.keys([df]).join(listed, "key", "left_semi"))
        is_copy = np.isin(repeats.keys, self.repeats.keys[self.is_copy])
        if not is_copy.any():
            return None
        return replace(self, repeats=repeats, is_copy=is_copy)

    def add_set_parts(self, df: DataFrame, shares: Sequence[Fraction], seed: int) -> DataFrame:
        """Add `SET_PART`: for a copy the part that its whole set goes to, and null for any other row."""
        table = Table.of(df)
        parts = {SET_PART: self._assign_listed_sets(shares, seed)}
        rows = join_lookup(self.identity.add_key(table), FEATURES_KEY, self.repeats.keys, parts)
        part = F.col(SET_PART)
        if self.unlisted_are_copies:
            part = F.coalesce(part, _part_by_hash(shares, seed))
        return table.restore(rows, {SET_PART: ("set_part", F.when(part != _NO_PART, part))})

    def keep_in_one_part(self, df: DataFrame, part_col: str, seed: int | None) -> DataFrame:
        """Leave each set of copies in one of its parts only: a random one or, without a seed, the first.

        This is for splits by time or by group, in which a row cannot move to another part.
        """
        table = Table.of(df)
        part = table.find(part_col, "part_col").col
        rank = part if seed is None else F.xxhash64(FEATURES_KEY, part, F.lit(str(seed)))
        first_ranks = self._labelled_copies(df).groupBy(FEATURES_KEY).agg(F.min(rank).alias(_FIRST_RANK))
        rows = self.identity.add_key(table).join(self._with_join_hint(first_ranks), FEATURES_KEY, "left")
        is_kept = F.coalesce(F.col(_FIRST_RANK) == rank, F.lit(True))  # A row that is no copy has no first rank.
        return table.restore(rows.where(is_kept))

    def without_copies_of(self, df: DataFrame, other: DataFrame) -> DataFrame:
        """The rows of `df` that are no copies of a row of `other`."""
        other_keys = self._labelled_copies(other).select(FEATURES_KEY).distinct()
        table = Table.of(df)
        rows = self.identity.add_key(table).join(self._with_join_hint(other_keys), FEATURES_KEY, "left_anti")
        return table.restore(rows)

    def _assign_listed_sets(self, shares: Sequence[Fraction], seed: int) -> Ints:
        """The part of each listed set.

        The parts take sets in turn by their shares, the largest sets first, so that each gets about its share of rows.
        Sets with and without minority rows are assigned separately, which keeps the classes' shares too.
        """
        repeats = self.repeats
        shuffled = np.random.default_rng(seed).permutation(len(repeats.keys))
        largest_first = shuffled[np.argsort(-repeats.sizes[shuffled], kind="stable")]
        has_minority = repeats.minority_rows > 0
        parts = np.full(len(repeats.keys), _NO_PART)
        for is_chosen in (self.is_copy & has_minority, self.is_copy & ~has_minority):
            sets = largest_first[is_chosen[largest_first]]
            # The n-th set goes to the part that grows when n sets are shared out in place of n - 1.
            running_counts = count_per_part(np.arange(len(sets) + 1), shares)
            parts[sets] = np.diff(running_counts, axis=0).argmax(axis=1)
        return parts

    def _labelled_copies(self, df: DataFrame) -> DataFrame:
        """The labelled rows that count as copies, with their keys."""
        rows = self.identity.add_key(self.identity.labelled_rows(df))
        if self.unlisted_are_copies:
            exceptions = self.repeats.keys[~self.is_copy]
            join_type = "left_anti"
        else:
            exceptions = self.repeats.keys[self.is_copy]
            join_type = "left_semi"
        if not len(exceptions):
            return rows.where(F.lit(self.unlisted_are_copies))
        return rows.join(local_frame(df.sparkSession, {FEATURES_KEY: exceptions}), FEATURES_KEY, join_type)

    def _with_join_hint(self, sets: DataFrame) -> DataFrame:
        """A table with a row for each set of copies is small enough to broadcast only if all of them were listed."""
        return sets.hint("merge" if self.unlisted_are_copies else "broadcast")


def _part_by_hash(shares: Sequence[Fraction], seed: int) -> Column:
    """A random part, which is the same for all rows of a set."""
    uniform = F.expr(f"pmod(xxhash64({FEATURES_KEY}, '{seed}'), {_UNIFORM_STEPS}) / {_UNIFORM_STEPS}")
    part = F.lit(0)
    for end in np.cumsum([float(share) for share in shares[:-1]]).tolist():
        part = part + (uniform >= end).cast("long")
    return part


def find_copies(frames: Sequence[DataFrame], identity: RowIdentity) -> Copies | None:
    """The copies among the labelled rows of all `frames`, or None. One Spark action, and two more if rows repeat."""
    repeats = _list_repeats(identity.keys(frames))
    if not len(repeats.keys):
        return None
    tables = [identity.labelled_rows(df) for df in frames]
    classes = union_all([table.df.select(identity.is_minority(table)) for table in tables])
    n_rows, n_minority = classes.select(F.count("*"), F.count_if("is_minority")).collect()[0]
    is_copy = are_copies(repeats, _expected_repeats(tables, identity, repeats, n_rows), n_rows, n_minority)
    if not is_copy.any():
        return None
    log.warning(
        "At least %s are copies of %s others. Copies are kept on one side of each split",
        pluralize(int((repeats.sizes[is_copy] - 1).sum())),
        f"{is_copy.sum():,}",
    )
    list_is_full = len(repeats.keys) == limits.LISTED_COPY_SETS
    most_are_copies = bool(is_copy.mean() > 0.5)
    return Copies(identity, repeats, is_copy, unlisted_are_copies=list_is_full and most_are_copies)


def _list_repeats(keys: DataFrame) -> Repeats:
    """Collect the sets of more than one row, from the columns of `RowIdentity.keys`. One Spark action."""
    sets = keys.groupBy("key").agg(F.count("*").alias("size"), F.count_if("is_minority").alias("minority"))
    matters_most = (F.col("minority") > 0) | (F.col("size") >= _LARGE_SET_ROWS)
    ranked = sets.where("size > 1").orderBy(matters_most.desc(), F.desc("size"), "key")
    listed = to_pandas(ranked.limit(limits.LISTED_COPY_SETS))
    return Repeats(*listed.to_numpy(np.int64).T)


def _expected_repeats(tables: Sequence[Table], identity: RowIdentity, repeats: Repeats, n_rows: int) -> Floats:
    """For each set, how many other rows would have its features if all columns were independent. One Spark action.

    That is the number of other rows, times the share of them that has each of the set's values. To find those shares,
    the rows of the listed sets are all counted, and a sample stands for the rest.
    """
    rows_per_sampled_row = max(1, (n_rows - int(repeats.sizes.sum())) // _SAMPLE_ROWS)
    listed = local_frame(tables[0].df.sparkSession, {FEATURES_KEY: repeats.keys, "size": repeats.sizes})
    is_listed = F.col("size").isNotNull()
    is_sampled = F.col(FEATURES_KEY) % rows_per_sampled_row == 0

    def counted_rows(table: Table) -> DataFrame:
        rows = identity.add_key(table).join(listed, FEATURES_KEY, "left").where(is_listed | is_sampled)
        # The generator hides the expression from the optimiser, as in `RowIdentity.add_key`.
        return rows.select(FEATURES_KEY, "size", F.explode(F.array(identity.value_hashes(table))).alias("values"))

    sets = union_all([counted_rows(table) for table in tables]).dropDuplicates([FEATURES_KEY])
    values = sets.select(FEATURES_KEY, "size", F.explode("values").alias("value"))
    rows_with_value = F.sum(F.coalesce("size", F.lit(rows_per_sampled_row))).over(Window.partitionBy("value"))
    log_share = F.round(F.log((rows_with_value - 1) / (n_rows - 1)) * _LOG_SCALE).cast("long")
    listed_values = values.withColumn("log_share", log_share).where(is_listed)
    sums = to_pandas(listed_values.groupBy(FEATURES_KEY).agg(F.sum("log_share").alias("log_share")))
    log_chances = sums.set_index(FEATURES_KEY)["log_share"].loc[repeats.keys].to_numpy() / _LOG_SCALE
    return (n_rows - 1) * np.exp(log_chances)
