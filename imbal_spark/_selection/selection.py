"""`Selection`, through which other packages put rows in a random order, assign them to parts, or draw from them.

The package's docstring explains the method. This module chooses the cheapest way to carry it out for a given table.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame

from imbal_spark._selection.cut_search import CutSearch
from imbal_spark._selection.cuts import Cuts, bucket_sql
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._selection.part_table import PartTable
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.row_keys import GROUP, KEY, RowKeys
from imbal_spark._spark.frames import join_lookup, local_frame, repeat_rows
from imbal_spark._spark.hashing import distinguishing_fields, hide_from_optimizer
from imbal_spark._spark.table import INTERNAL, Field, Table
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints, run_offsets
from imbal_spark._utils.text import pluralize

__all__ = ["DRAW", "GROUP", "KEY", "PART", "Selection"]

log = logging.getLogger(__name__)

PART = f"{INTERNAL}part"
"""The column with the part that a row is assigned to."""

DRAW = f"{INTERNAL}draw"
"""The column that numbers the draws from a group."""

_FIRST_BUCKET = f"{INTERNAL}first_bucket"
_N_BUCKETS = f"{INTERNAL}n_buckets"
_RANK = f"{INTERNAL}rank"
_RANK_IN_BLOCK = f"{INTERNAL}rank_in_block"
_FIRST_RANK = f"{INTERNAL}first_rank"
_GROUP_SIZE = f"{INTERNAL}size"
_N_DRAWS = f"{INTERNAL}n_draws"

_SMALL_TABLE_ROWS = 200_000
"""Up to here, hashing whole rows and shuffling them all is cheaper than the extra steps that avoid it.

It decides which columns are hashed, so another value would change the rows that a seed gives.
"""

_FEW_COLUMNS = 200
"""Spark takes seconds to compile a hash of many more columns. This value, too, decides which columns are hashed."""

_RANK_BLOCK_ROWS = 100_000
"""Rows that one task sorts to rank them. Smaller blocks spread the work further, but need more cuts."""


@dataclass(frozen=True)
class Selection:
    """The rows of a table in groups, each group in a random order that `salt` fixes."""

    table: Table
    group_sql: str
    """The SQL for the id of a row's group."""
    ids: Ints
    """The id of each group. Every row of `table` belongs to one of them."""
    sizes: Ints
    """The rows of each group."""
    id_field: Field | None
    """The user's id column. Where a row has an id, its key does not depend on its other values."""
    salt: int

    @classmethod
    def of(cls, table: Table, groups: ClassGroups, id_field: Field | None, salt: int) -> "Selection":
        """A selection within each class and stratum."""
        return cls(table, groups.id_sql, groups.ids, groups.sizes, id_field, salt)

    @classmethod
    def of_all(cls, table: Table, rows: int, salt: int) -> "Selection":
        """A selection in which all the table's `rows` are one group."""
        return cls(table, group_sql="0L", ids=np.zeros(1, np.int64), sizes=np.array([rows]), id_field=None, salt=salt)

    def with_keys(self) -> DataFrame:
        """The rows with `GROUP` and `KEY`. It runs no Spark action, but reading the result shuffles every row."""
        return self._row_keys.add_keys(repeated_hashes=None)

    def with_keys_shuffling_repeats_only(self) -> DataFrame:
        """The rows of `with_keys`. On a large table, one Spark action first finds the few rows to shuffle."""
        if self._has_few_rows:
            return self.with_keys()
        # A search reads only the groups that have a cut, so each gets one, whose key is not used.
        cuts = Cuts(group=np.arange(len(self.sizes)), rank=np.zeros_like(self.sizes), sizes=self.sizes)
        found = CutSearch(self._row_keys, self.ids, cuts).run()
        return self._row_keys.add_keys(found.repeated_hashes)

    def collect(self, *values: str | Column) -> tuple[pd.DataFrame, DataFrame]:
        """`GROUP`, `KEY` and these values of every row on the driver, and the rows of `with_keys`.

        One Spark action, without a shuffle. It also shows which rows must be shuffled to get their keys.
        """
        frame, repeated_hashes = self._row_keys.collect(values)
        shuffles_all = len(repeated_hashes) > (0 if self._has_few_rows else limits.LISTED_REPEATED_HASHES)
        return frame, self._row_keys.add_keys(None if shuffles_all else repeated_hashes)

    def assign_parts(self, quotas: Quotas, *, unique_keys: bool = False) -> DataFrame:
        """The rows with `GROUP`, `KEY` and `PART`, where each part has exactly its quota of each group.

        With `unique_keys`, every row has the `KEY` that `with_keys` gives it. Without, the keys serve only to find the
        parts, and copies may share one. It runs one histogram pass as a rule, and none if no group is cut.
        """
        cuts = Cuts.between(quotas, self.sizes)
        if not len(cuts.rank):
            nothing = np.empty(0, np.int64)
            rows = self.with_keys() if unique_keys else self._row_keys.add_keys(repeated_hashes=nothing)
            return self._add_parts(rows, PartTable.of(quotas, cuts, cut_keys=nothing))

        log.info("Choosing among %s", pluralize(cuts.rows))
        if not unique_keys:
            assigned = self._try_assigning_by_few_columns(quotas, cuts)
            if assigned is not None:
                return assigned

        found = CutSearch(self._row_keys, self.ids, cuts).run()
        # The search has not read the groups without a cut, so it does not know which of their rows are repeated.
        must_number_unread_groups = unique_keys and not cuts.sizes.all()
        if must_number_unread_groups or (self._has_few_rows and not found.rows_are_distinct):
            rows = self.with_keys()
        else:
            rows = self._row_keys.add_keys(found.repeated_hashes)
        return self._add_parts(rows, PartTable.of(quotas, cuts, found.keys))

    def add_group_values(self, rows: DataFrame, **columns: Ints) -> DataFrame:
        """Add columns to `rows` that have `GROUP`. Each array holds a value for each group."""
        return join_lookup(rows, GROUP, self.ids, columns)

    def draw(self, draws: Ints) -> DataFrame:
        """Draw `draws[i]` rows from group `i` with replacement, numbered in `DRAW`. It shuffles every row.

        Each draw is a random rank within its group, and is joined with the row that has this rank.
        """
        ranked = self._rank_rows()
        groups = local_frame(
            ranked.sparkSession, {_FIRST_RANK: run_offsets(self.sizes), _GROUP_SIZE: self.sizes, _N_DRAWS: draws}
        )
        numbered_draws = repeat_rows(groups, _N_DRAWS, DRAW, total=int(draws.sum()))
        random_rank = f"{_FIRST_RANK} + pmod(xxhash64({_FIRST_RANK}, {DRAW}, {self.salt}L), {_GROUP_SIZE})"
        drawn_ranks = numbered_draws.selectExpr(DRAW, f"{random_rank} AS {_RANK}")
        # Spark takes generated rows to be as few as their source, and without the hint it would broadcast them.
        return ranked.join(drawn_ranks.hint("merge"), _RANK, "inner")

    @property
    def _row_keys(self) -> RowKeys:
        return RowKeys(self.table, self.group_sql, self.id_field, self.salt)

    @property
    def _has_few_rows(self) -> bool:
        return bool(self.sizes.sum() <= _SMALL_TABLE_ROWS)

    def _try_assigning_by_few_columns(self, quotas: Quotas, cuts: Cuts) -> DataFrame | None:
        """Assign parts by a hash of a few columns, so that Spark need not read the others to find a row's part.

        Returns None if that would save little, or if these columns do not tell all rows of the cut groups apart.
        """
        fields = [self.id_field] if self.id_field else distinguishing_fields(self.table.fields)
        is_small = cuts.rows <= _SMALL_TABLE_ROWS and len(self.table.fields) <= _FEW_COLUMNS
        if is_small or not fields or len(fields) == len(self.table.fields):
            return None
        row_keys = replace(self._row_keys, identifying_fields=fields)
        search = CutSearch(row_keys, self.ids, cuts)
        # The preview only saves a pass that would fail, so the result does not depend on which rows come first.
        if not search.first_rows_are_distinct():
            return None
        found = search.run()
        if not found.rows_are_distinct:
            return None
        return self._add_parts(row_keys.add_keys(found.repeated_hashes), PartTable.of(quotas, cuts, found.keys))

    def _add_parts(self, keyed_rows: DataFrame, part_table: PartTable) -> DataFrame:
        """Join each row with its bucket's row of `part_table`, and compare its key with the bounds there."""
        bounds = {f"{INTERNAL}bound{index}": column for index, column in enumerate(part_table.bounds.T)}
        parts = {f"{INTERNAL}part{index}": column for index, column in enumerate(part_table.parts.T)}
        buckets_per_group = part_table.buckets_per_group
        if (buckets_per_group == 1).all():
            rows = self.add_group_values(keyed_rows, **bounds, **parts)
        else:
            layout = {_FIRST_BUCKET: run_offsets(buckets_per_group), _N_BUCKETS: buckets_per_group}
            bucket = bucket_sql(KEY, _FIRST_BUCKET, _N_BUCKETS)
            all_buckets = np.arange(len(part_table.parts))
            rows = join_lookup(self.add_group_values(keyed_rows, **layout), bucket, all_buckets, bounds | parts)
        part = _part_sql(list(bounds), list(parts))
        return rows.selectExpr(*self.table.df.columns, GROUP, KEY, hide_from_optimizer(part, PART))

    def _rank_rows(self) -> DataFrame:
        """The rows with `GROUP`, and with their rank among all rows in the order of group and key.

        One window over a whole group would run in a single task. So the groups are first cut into blocks, whose `PART`
        is the rank of their first row, and each block is numbered by itself.
        """
        blocks = self.assign_parts(Quotas.blocks(self.sizes, _RANK_BLOCK_ROWS))
        numbered = self._row_keys.number_rows(blocks, _RANK_IN_BLOCK, within=[PART], by=[KEY])
        return numbered.selectExpr(*self.table.df.columns, GROUP, f"{PART} + {_RANK_IN_BLOCK} AS {_RANK}")


def _part_sql(bound_columns: list[str], part_columns: list[str]) -> str:
    """The part that goes with the first bound above the row's key, or else the last part."""
    sql = part_columns[-1]
    for index in reversed(range(len(bound_columns))):
        sql = f"IF({KEY} < {bound_columns[index]}, {part_columns[index]}, {sql})"
    return sql
