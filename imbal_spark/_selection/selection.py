"""Exact selection: cut groups of rows at given ranks of a random key, which depends on the row alone.

A row's hash is made from its values, or from its id. Rows with equal hashes are numbered, and the key is a hash of the
two with a salt. So copies are drawn like any other rows, and no choice depends on partitions, order or retries.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._selection.cuts import Cuts, part_table
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._selection.key_histogram import REPEATED, TOO_MANY, KeyHistogram, row_keys
from imbal_spark._selection.quotas import Quotas
from imbal_spark._spark.frames import join_lookup, local_frame, project, repeat_rows, to_pandas
from imbal_spark._spark.hashing import distinguishing_fields, hash_sql, hide_from_optimizer
from imbal_spark._spark.map_reduce import shuffle_then_split
from imbal_spark._spark.pinning.policy import input_changed_error
from imbal_spark._spark.table import INTERNAL, Field, Table
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints, expand_runs, run_offsets, run_starts
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)

GROUP, KEY, PART, DRAW = f"{INTERNAL}group", f"{INTERNAL}key", f"{INTERNAL}part", f"{INTERNAL}draw"
_TIE, _HASH, _COPY, _RANK = f"{INTERNAL}tie", f"{INTERNAL}hash", f"{INTERNAL}copy", f"{INTERNAL}rank"
_FIRST, _BUCKETS = f"{INTERNAL}offset", f"{INTERNAL}buckets"

_FEW_ROWS = 200_000
"""Up to here, shuffling every row is cheaper than setting the repeated ones apart."""
_FEW_COLUMNS = 200
"""Spark takes seconds to compile a hash of many more."""
_RANK_BLOCK = 100_000
_GLANCE = 20_000

_NONE = np.empty(0, np.int64)
_BUCKET_SQL = f"{_FIRST} + shiftright(shiftright({KEY}, 32) * {_BUCKETS}, 31)"


@dataclass(frozen=True)
class Selection:
    """Rows in groups, each group in an order that `salt` fixes.

    `group_sql` gives a row's group id. Every row of `table` is in one of `ids`, and `sizes` counts them.
    """

    table: Table
    group_sql: str
    ids: Ints
    sizes: Ints
    id_field: Field | None
    salt: int
    short: Sequence[Field] = ()
    """Columns that stand for the whole row."""

    @classmethod
    def of(cls, table: Table, groups: ClassGroups, id_field: Field | None, salt: int) -> "Selection":
        return cls(table, groups.id_sql, groups.ids, groups.sizes, id_field, salt)

    @classmethod
    def of_all(cls, table: Table, rows: int, salt: int) -> "Selection":
        return cls(table, "0L", np.zeros(1, np.int64), np.array([rows]), None, salt)

    def keyed(self, repeated: Ints | None = None) -> DataFrame:
        """The rows with `KEY`. Given the `repeated` hashes, only their rows are shuffled; without, all are."""
        rows = self.table.df.selectExpr("*", f"{self.group_sql} AS {GROUP}", hide_from_optimizer(self._hash_sql, _HASH))
        if repeated is not None and not len(repeated):
            rows = rows.selectExpr("*", f"0L AS {_COPY}")
        elif repeated is None or self.sizes.sum() <= _FEW_ROWS:
            rows = self._numbered(rows, [GROUP, _HASH], [], _COPY)
        else:
            listed = local_frame(rows.sparkSession, {_HASH: repeated})
            single = rows.join(listed, _HASH, "left_anti").selectExpr("*", f"0L AS {_COPY}")
            rows = single.union(self._numbered(rows.join(listed, _HASH, "left_semi"), [GROUP, _HASH], [], _COPY))
        return rows.selectExpr(*self.table.df.columns, GROUP, f"{self._key_sql} AS {KEY}")

    def collect(self, *values: str | Column) -> pd.DataFrame:
        """`GROUP`, `KEY` and these values on the driver, where copies are numbered without a shuffle."""
        own = f"{self.group_sql} AS {GROUP}", f"{self._hash_sql} AS {_HASH}", f"{self._tie_sql} AS {_TIE}"
        frame = to_pandas(project(self.table.df, *own, *values))
        groups, hashes, ties = (frame.pop(name).to_numpy() for name in (GROUP, _HASH, _TIE))
        order, copies = np.lexsort((ties, hashes, groups)), np.empty(len(frame), np.int64)
        copies[order] = expand_runs(np.diff(run_starts(groups[order], hashes[order]), append=len(frame)))[1]
        return pd.concat([pd.DataFrame({GROUP: groups, KEY: row_keys(hashes, copies, self.salt)}), frame], axis=1)

    def with_keys_shuffling_repeats_only(self) -> DataFrame:
        """`keyed`, after one Spark action on a large table to find the few rows that must be shuffled."""
        if self.sizes.sum() <= _FEW_ROWS:
            return self.keyed()
        at_the_start = Cuts(np.arange(len(self.sizes)), np.zeros_like(self.sizes), self.sizes)
        return self.keyed(self._find_keys(at_the_start)[1])

    def assign_parts(self, quotas: Quotas, *, unique_keys: bool = False) -> DataFrame:
        """The rows with `PART`, each part getting exactly its quota. One Spark action as a rule; none without a cut.

        With `unique_keys`, every row has the `KEY` that `keyed` gives it.
        """
        cuts = Cuts.between(quotas, self.sizes)
        if not len(cuts.rank):
            return self._assign(quotas, cuts, _NONE, None if unique_keys else _NONE)
        log.info("Choosing among %s", pluralize(int(cuts.sizes.sum())))
        if not unique_keys and (short := self._with_short_identity(cuts)):
            cut_keys, repeated = short._find_keys(cuts)
            if repeated is not None and not len(repeated):
                return short._assign(quotas, cuts, cut_keys, repeated)
        cut_keys, repeated = self._find_keys(cuts)
        # Nothing is known of repeated rows in the groups that are not cut.
        return self._assign(quotas, cuts, cut_keys, None if unique_keys and not cuts.sizes.all() else repeated)

    def attach(self, rows: DataFrame, **columns: Ints) -> DataFrame:
        """Add a value for each group to rows from `keyed` or `deal`."""
        return join_lookup(rows, GROUP, self.ids, columns)

    def draw(self, draws: Ints) -> DataFrame:
        """`draws` rows of each group, with replacement, numbered in `DRAW` within the group. Shuffles every row."""
        ranked = self._numbered(self.assign_parts(Quotas.blocks(self.sizes, _RANK_BLOCK)), [PART], [KEY], _COPY)
        ranked = ranked.selectExpr(*self.table.df.columns, GROUP, f"{PART} + {_COPY} AS {_RANK}")
        size, times = f"{INTERNAL}size", f"{INTERNAL}times"
        groups = local_frame(ranked.sparkSession, {_FIRST: run_offsets(self.sizes), size: self.sizes, times: draws})
        drawn = repeat_rows(groups, times, DRAW, total=int(draws.sum())).selectExpr(
            DRAW, f"{_FIRST} + pmod(xxhash64({_FIRST}, {DRAW}, {self.salt}L), {size}) AS {_RANK}"
        )
        # Spark takes generated rows to be as few as their source, and would broadcast them.
        return ranked.join(drawn.hint("merge"), _RANK, "inner")

    @property
    def _hash_sql(self) -> str:
        if self.short:
            return f"xxhash64({hash_sql(self.short)}, {self.group_sql})"
        if self.id_field is None:
            return hash_sql(self.table.fields)
        # Rows without an id go by their values, or else one task would have to number them all.
        by_id = replace(self, short=[self.id_field])._hash_sql
        return f"IF({self.id_field.ref} IS NULL, {hash_sql(self.table.fields)}, {by_id})"

    @property
    def _tie_sql(self) -> str:
        return hash_sql(
            self.table.fields if self.id_field or self.short else distinguishing_fields(self.table.fields), seed=1
        )

    @property
    def _key_sql(self) -> str:
        return f"shiftrightunsigned(xxhash64({_HASH}, {_COPY}, {self.salt}L), 1)"

    def _numbered(self, rows: DataFrame, among: list[str], by: list[str], name: str) -> DataFrame:
        """Number rows from 0. A second hash orders different rows that share an id or, by chance, a hash."""
        window = f"PARTITION BY {', '.join(among)} ORDER BY {', '.join([*by, _TIE])}"
        tied = rows.selectExpr("*", hide_from_optimizer(self._tie_sql, _TIE))
        return tied.selectExpr(*rows.columns, f"CAST(row_number() OVER ({window}) - 1 AS BIGINT) AS {name}")

    def _with_short_identity(self, cuts: Cuts) -> "Selection | None":
        """A few columns that may tell all rows apart, so that no pass need read the others.

        A look at the first rows only saves a pass that would fail, so their order does not affect the result.
        """
        fields = [self.id_field] if self.id_field else distinguishing_fields(self.table.fields)
        is_small = cuts.sizes.sum() <= _FEW_ROWS and len(self.table.fields) <= _FEW_COLUMNS
        if is_small or len(fields) in (0, len(self.table.fields)):
            return None
        short = replace(self, short=fields)
        hashes = to_pandas(short._hashes(cuts).select("hash").limit(_GLANCE))["hash"]
        return short if hashes.is_unique else None

    def _assign(self, quotas: Quotas, cuts: Cuts, cut_keys: Ints, repeated: Ints | None) -> DataFrame:
        buckets, bounds, parts = part_table(quotas, cuts, cut_keys)
        lookup = {f"{INTERNAL}bound{i}": column for i, column in enumerate(bounds.T)}
        lookup |= {f"{INTERNAL}part{i}": column for i, column in enumerate(parts.T)}
        if len(parts) == len(self.ids):
            rows = join_lookup(self.keyed(repeated), GROUP, self.ids, lookup)
        else:
            rows = join_lookup(self.keyed(repeated), GROUP, self.ids, {_FIRST: run_offsets(buckets), _BUCKETS: buckets})
            rows = join_lookup(rows, _BUCKET_SQL, np.arange(len(parts)), lookup)
        part = f"{INTERNAL}part{bounds.shape[1]}"
        for i in reversed(range(bounds.shape[1])):
            part = f"IF({KEY} < {INTERNAL}bound{i}, {INTERNAL}part{i}, {part})"
        return rows.selectExpr(*self.table.df.columns, GROUP, KEY, hide_from_optimizer(part, PART))

    def _find_keys(self, cuts: Cuts) -> tuple[Ints, Ints | None]:
        """The key at each cut, and the repeated hashes if they are few.

        A pass counts the keys in every bucket, and brings back those of watched buckets. The first pass watches the
        likely ones. More passes follow only for very many cuts, or very bad luck.
        """
        buckets, watched = cuts.buckets(), cuts.likely_buckets()
        group_of_bucket = expand_runs(buckets)[0]
        if (cuts.sizes / np.maximum(buckets, 1))[group_of_bucket[watched]].sum() > limits.DRIVER_SELECTION_KEYS:
            watched = _NONE
        found = self._survey(cuts, watched)
        listed = found["key"][found["bucket"] == REPEATED]
        repeated = None if (found["bucket"] == TOO_MANY).any() else np.unique(listed)
        counted = found[(found["bucket"] >= 0) & (found["key"] < 0)]
        histogram = np.bincount(counted["bucket"], counted["count"], len(group_of_bucket)).astype(np.int64)
        if (np.bincount(group_of_bucket, histogram, len(buckets)) != cuts.sizes).any():
            raise input_changed_error()

        bucket, within = cuts.locate(histogram)
        cut_keys = np.full(len(bucket), -1)
        while True:
            here = np.isin(bucket, watched)
            cut_keys[here] = _keys_at(found, bucket[here], within[here])
            missing = np.unique(bucket[cut_keys < 0])
            if not len(missing):
                return cut_keys, repeated
            watched = missing[run_offsets(histogram[missing]) < limits.DRIVER_SELECTION_KEYS]
            found = self._survey(cuts, watched)

    def _hashes(self, cuts: Cuts) -> DataFrame:
        """The `hash` of each row of the groups that are cut, and its `group` among those if there are several."""
        ids, row_hash = self.ids[cuts.sizes > 0], f"{self._hash_sql} AS hash"
        if len(ids) == 1:
            return self.table.df.where(f"{self.group_sql} = {ids[0]}L").selectExpr(row_hash)
        rows = join_lookup(self.table.df, self.group_sql, ids, {GROUP: np.arange(len(ids))})
        return rows.where(f"{GROUP} IS NOT NULL").selectExpr(row_hash, f"CAST({GROUP} AS INT) AS group")

    def _survey(self, cuts: Cuts, watched: Ints) -> pd.DataFrame:
        rows = int(cuts.sizes.sum())
        return shuffle_then_split(
            self._hashes(cuts),
            rows,
            KeyHistogram(cuts.buckets()[cuts.sizes > 0], watched, self.salt, limits.LISTED_REPEATED_HASHES / rows),
            "bucket bigint, key bigint, count bigint",
            lambda lines: lines.groupBy("bucket", "key").agg(F.sum("count").alias("count")),
        )


def _keys_at(found: pd.DataFrame, bucket: Ints, within: Ints) -> Ints:
    lines = found[(found["bucket"] >= 0) & (found["key"] >= 0)].sort_values(["bucket", "key"])
    buckets, keys = (np.repeat(lines[name].to_numpy(), lines["count"]) for name in ("bucket", "key"))
    return keys[np.searchsorted(buckets, bucket) + within]
