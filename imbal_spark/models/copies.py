"""Copies of a row, and keeping them on one side of a split.

A model that is measured on copies of its training rows seems better than it is. Rows are compared by their features
alone, so another id or time does not hide a copy.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from imbal_spark._features.choice import Feature
from imbal_spark._labels.column import label_literal, label_sql
from imbal_spark._selection.quotas import count_per_part
from imbal_spark._spark.frames import join_lookup, local_frame, to_pandas, union_all
from imbal_spark._spark.table import INTERNAL, Table, is_text
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Bools, Floats
from imbal_spark._utils.params import Label
from imbal_spark._utils.text import pluralize
from imbal_spark.models.repeats import Repeats, are_copies

log = logging.getLogger(__name__)

HOME = f"{INTERNAL}home"
_KEY = f"{INTERNAL}features_key"
_FIRST_RANK = f"{INTERNAL}first_rank"

# Beyond the limit, the sets that matter most are listed: those with a minority row, or with this many rows.
_WEIGHTY_SET = 100
# Enough to tell how common a value is down to one row in a thousand. Rarer ones make any repeat suspect anyway.
_SAMPLE_ROWS = 10_000
# Logarithms are summed as whole millionths, which give the same sum in any order.
_MILLION = 10**6
# The times at which rows were loaded are not quite unique.
_NEAR_UNIQUE = 0.95
_NATURAL = -1


@dataclass(frozen=True)
class RowIdentity:
    """What rows are compared by: these features, found by name. Sets are counted by their rows of `minority`."""

    features: Sequence[Feature]
    label_col: str
    minority: Label

    def values(self, table: Table) -> Column:
        """An array with a hash of each of the row's values and its column. 7 and 7.0 are one number."""
        scalars = [f"{len(self.features)}L"]
        nested = []
        for position, feature in enumerate(self.features):
            field = table.find(feature.field.name, "The model")
            if is_text(feature.field.type):
                scalars.append(f"xxhash64({position}, CAST({field.ref} AS STRING))")
            elif feature.kind in ("number", "category"):
                scalars.append(f"xxhash64({position}, nanvl(try_cast({field.ref} AS DOUBLE), NULL))")
            else:
                nested.append(_element_hashes(field.col, position, is_vector=feature.kind == "vector"))
        return F.concat(F.expr(f"array({', '.join(scalars)})"), *nested)

    def keyed(self, table: Table) -> DataFrame:
        # The generator is there for the reasons that `hashing.opaque` gives.
        return table.df.select("*", F.explode(F.array(F.xxhash64(self.values(table)))).alias(_KEY))

    def labelled(self, df: DataFrame) -> tuple[Table, Column]:
        """The labelled rows, and whether each is of the minority."""
        table = Table.of(df)
        label = table.find(self.label_col, "label_col")
        value = F.expr(label_sql(label))
        return table.with_rows(table.df.where(value.isNotNull())), value == label_literal(self.minority, label)

    def keys(self, frames: Sequence[DataFrame]) -> DataFrame:
        """The `key` and `is_minority` of each labelled row."""
        return union_all(
            self.keyed(table).select(F.col(_KEY).alias("key"), is_minority.alias("is_minority"))
            for table, is_minority in map(self.labelled, frames)
        )


def _element_hashes(column: Column, position: int, is_vector: bool) -> Column:
    values = F.unwrap_udt(column)["values"] if is_vector else column.cast("array<double>")

    def element_hash(value: Column, place: Column) -> Column:
        index = F.coalesce(F.get(F.unwrap_udt(column)["indices"], place), place) if is_vector else place
        return F.xxhash64(F.lit(position), index, value)

    return F.coalesce(F.transform(values, element_hash), F.array(F.lit(position).cast("long")))


@dataclass(frozen=True)
class Copies:
    """`is_copy` tells which of `repeats` are copies. If there were too many to list, so are the unlisted repeats."""

    identity: RowIdentity
    repeats: Repeats
    is_copy: Bools
    unlisted_are_copies: bool

    @property
    def spare_minority_rows(self) -> int:
        """The minority rows beyond the first of each set."""
        return int(np.maximum(self.repeats.minority[self.is_copy] - 1, 0).sum())

    def among(self, df: DataFrame) -> "Copies | None":
        """The same sets, counted in a part of the rows; None if it has no copies. One Spark action."""
        listed = local_frame(df.sparkSession, {"key": self.repeats.keys})
        repeats = _list_repeats(self.identity.keys([df]).join(listed, "key", "left_semi"))
        is_copy = np.isin(repeats.keys, self.repeats.keys[self.is_copy])
        return replace(self, repeats=repeats, is_copy=is_copy) if is_copy.any() else None

    def with_home(self, df: DataFrame, shares: Sequence[Fraction], seed: int) -> DataFrame:
        """Add `HOME`: for a copy the part that its whole set goes to, and null for any other row."""
        sets = self.repeats
        homes = np.full(len(sets.keys), _NATURAL)
        shuffled = np.random.default_rng(seed).permutation(len(sets.keys))
        largest_first = shuffled[np.argsort(-sets.sizes[shuffled], kind="stable")]
        for has_minority in (True, False):
            dealt = largest_first[(self.is_copy & ((sets.minority > 0) == has_minority))[largest_first]]
            homes[dealt] = np.diff(count_per_part(np.arange(len(dealt) + 1), shares), axis=0).argmax(axis=1)
        home = F.col(HOME)
        if self.unlisted_are_copies:
            draw = F.expr(f"pmod(xxhash64({_KEY}, '{seed}'), {_MILLION}) / {_MILLION}")
            ends = np.cumsum([float(share) for share in shares[:-1]]).tolist()
            home = F.coalesce(home, sum(((draw >= end).cast("long") for end in ends), F.lit(0)))
        table = Table.of(df)
        rows = join_lookup(self.identity.keyed(table), _KEY, sets.keys, {HOME: homes})
        return table.restore(rows, {HOME: ("home", F.when(home != _NATURAL, home))})

    def keep_in_one_part(self, df: DataFrame, part_col: str, seed: int | None) -> DataFrame:
        """Leave each set in one of its parts only: a random one or, without a seed, the first.

        This is for splits by time or by group, in which a row cannot move.
        """
        table = Table.of(df)
        part = table.find(part_col, "part_col").col
        rank = part if seed is None else F.xxhash64(_KEY, part, F.lit(str(seed)))
        first = self._labelled_copies(df).groupBy(_KEY).agg(F.min(rank).alias(_FIRST_RANK))
        rows = self.identity.keyed(table).join(self._hinted(first), _KEY, "left")
        return table.restore(rows.where(F.coalesce(F.col(_FIRST_RANK) == rank, F.lit(True))))

    def without_copies_of(self, df: DataFrame, other: DataFrame) -> DataFrame:
        """The rows of `df` that are no copies of a row of `other`."""
        known = self._labelled_copies(other).select(_KEY).distinct()
        table = Table.of(df)
        return table.restore(self.identity.keyed(table).join(self._hinted(known), _KEY, "left_anti"))

    def _labelled_copies(self, df: DataFrame) -> DataFrame:
        labelled = self.identity.keyed(self.identity.labelled(df)[0])
        listed = self.repeats.keys[self.is_copy != self.unlisted_are_copies]
        if not len(listed):
            return labelled.where(F.lit(self.unlisted_are_copies))
        how = "left_anti" if self.unlisted_are_copies else "left_semi"
        return labelled.join(local_frame(df.sparkSession, {_KEY: listed}), _KEY, how)

    def _hinted(self, one_row_a_set: DataFrame) -> DataFrame:
        return one_row_a_set.hint("merge" if self.unlisted_are_copies else "broadcast")


def identify_rows(table: Table, rows: int, features: Sequence[Feature], label_col: str, minority: Label) -> RowIdentity:
    """By all features but near-unique whole numbers, which are ids or times under any name. One Spark action."""
    numbers = [feature for feature in features if feature.kind == "number"]
    if not numbers:
        return RowIdentity(features, label_col, minority)
    values = ", ".join(f"double({feature.field.ref})" for feature in numbers)
    whole = table.df.selectExpr(f"posexplode(array({values}))").where("col = rint(col)")
    distinct = whole.groupBy("pos").agg(F.count_distinct("col")).collect()
    ids = [numbers[position] for position, count_of_values in distinct if count_of_values >= _NEAR_UNIQUE * rows]
    return RowIdentity([feature for feature in features if feature not in ids] or features, label_col, minority)


def find_copies(frames: Sequence[DataFrame], identity: RowIdentity) -> Copies | None:
    """The copies among the labelled rows of all `frames`, or None. One Spark action, and two more if rows repeat."""
    repeats = _list_repeats(identity.keys(frames))
    if not len(repeats.keys):
        return None
    classes = union_all(
        table.df.select(is_minority.alias("is_minority")) for table, is_minority in map(identity.labelled, frames)
    )
    total, minority_rows = classes.select(F.count("*"), F.count_if("is_minority")).collect()[0]
    is_copy = are_copies(repeats, _expected_others(frames, identity, repeats, total), total, minority_rows)
    if not is_copy.any():
        return None
    log.warning(
        "At least %s are copies of %s others. Copies are kept on one side of each split",
        pluralize(int((repeats.sizes[is_copy] - 1).sum())),
        f"{is_copy.sum():,}",
    )
    return Copies(identity, repeats, is_copy, len(repeats.keys) == limits.LISTED_COPY_SETS and is_copy.mean() > 0.5)


def _list_repeats(rows: DataFrame) -> Repeats:
    sets = rows.groupBy("key").agg(F.count("*").alias("size"), F.count_if("is_minority").alias("minority"))
    is_weighty = (F.col("minority") > 0) | (F.col("size") >= _WEIGHTY_SET)
    listed = to_pandas(
        sets.where("size > 1").orderBy(is_weighty.desc(), F.desc("size"), "key").limit(limits.LISTED_COPY_SETS)
    )
    return Repeats(*listed.to_numpy(np.int64).T)


def _expected_others(frames: Sequence[DataFrame], identity: RowIdentity, repeats: Repeats, total: int) -> Floats:
    """For each set, the other rows times the share of them that has each of its values.

    The rows of the listed sets are all counted, and a sample stands for the others.
    """
    step = max(1, (total - int(repeats.sizes.sum())) // _SAMPLE_ROWS)
    listed = local_frame(frames[0].sparkSession, {_KEY: repeats.keys, "size": repeats.sizes})
    is_counted = F.col("size").isNotNull() | (F.col(_KEY) % step == 0)
    rows = union_all(
        identity.keyed(table)
        .join(listed, _KEY, "left")
        .where(is_counted)
        .select(_KEY, "size", F.explode(F.array(identity.values(table))).alias("values"))
        for table, _ in map(identity.labelled, frames)
    )
    cells = rows.dropDuplicates([_KEY]).select(_KEY, "size", F.explode("values").alias("value"))
    rows_with_value = F.sum(F.coalesce("size", F.lit(step))).over(Window.partitionBy("value"))
    log_share = F.round(F.log((rows_with_value - 1) / (total - 1)) * _MILLION).cast("long")
    shares = cells.withColumn("log_share", log_share).where("size IS NOT NULL")
    found = to_pandas(shares.groupBy(_KEY).agg(F.sum("log_share").alias("log_share")))
    return (total - 1) * np.exp(found.set_index(_KEY)["log_share"].loc[repeats.keys].to_numpy() / _MILLION)
