"""Row keys: a random number for each row that depends on the row and the seed alone.

A key is made in three steps.

1. The **row hash** is a hash of the row's values, or of its id if the user has named an id column.
2. Rows with equal hashes get the **copy numbers** 0, 1, 2 and so on. Without these, a row that is repeated 3,000 times
   would be kept or dropped 3,000 times at once. Identical rows are interchangeable, so their order does not matter.
3. The **key** is a hash of the row hash, the copy number and a salt. The salt stands for the seed and for the purpose
   of the selection, so that steps with one seed are independent of each other.

Numbering copies takes a shuffle, which is the only costly step. A caller that knows which hashes are repeated has only
those rows shuffled.

The SQL here decides which rows a seed gives, and users rely on those rows staying the same in every release.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame

from imbal_spark._selection.xxhash import compute_row_keys
from imbal_spark._spark.frames import collect_many_values, local_frame, project
from imbal_spark._spark.hashing import distinguishing_fields, hash_sql, hide_from_optimizer
from imbal_spark._spark.table import INTERNAL, Field, Table
from imbal_spark._utils.arrays import Ints, expand_runs, run_starts

GROUP = f"{INTERNAL}group"
"""The column with the id of a row's group."""

KEY = f"{INTERNAL}key"
"""The column with the row key, from 0 to 2**63 - 1."""

_HASH = f"{INTERNAL}hash"
_COPY_NUMBER = f"{INTERNAL}copy"
_TIE_BREAKER = f"{INTERNAL}tie"


@dataclass(frozen=True)
class RowKeys:
    """How the rows of a table get their keys."""

    table: Table
    group_sql: str
    """The SQL for the id of a row's group."""
    id_field: Field | None
    salt: int
    identifying_fields: Sequence[Field] = ()
    """A few columns that are hashed in place of the whole row, so that a pass need not read the others."""

    @property
    def row_hash_sql(self) -> str:
        if self.identifying_fields:
            return self._hash_with_group(self.identifying_fields)
        by_values = hash_sql(self.table.fields)
        if self.id_field is None:
            return by_values
        # Rows without an id go by their values. Otherwise they would share a hash, and one task would number them all.
        return f"IF({self.id_field.ref} IS NULL, {by_values}, {self._hash_with_group([self.id_field])})"

    def add_keys(self, repeated_hashes: Ints | None) -> DataFrame:
        """The table's rows with `GROUP` and `KEY`.

        Only the rows that have one of the `repeated_hashes` are shuffled. None means that any hash may be repeated.
        """
        rows = self.table.df.selectExpr(
            "*", f"{self.group_sql} AS {GROUP}", hide_from_optimizer(self.row_hash_sql, _HASH)
        )
        numbered = self._number_copies(rows, repeated_hashes)
        key_sql = f"shiftrightunsigned(xxhash64({_HASH}, {_COPY_NUMBER}, {self.salt}L), 1)"
        return numbered.selectExpr(*self.table.df.columns, GROUP, f"{key_sql} AS {KEY}")

    def collect(self, values: Sequence[str | Column]) -> tuple[pd.DataFrame, Ints]:
        """`GROUP`, `KEY` and `values` on the driver, and the repeated hashes. One Spark action, without a shuffle."""
        key_inputs = [
            f"{self.group_sql} AS {GROUP}",
            f"{self.row_hash_sql} AS {_HASH}",
            f"{self._tie_breaker_sql} AS {_TIE_BREAKER}",
        ]
        frame = collect_many_values(project(self.table.df, *key_inputs, *values))
        groups = frame.pop(GROUP).to_numpy()
        hashes = frame.pop(_HASH).to_numpy()
        tie_breakers = frame.pop(_TIE_BREAKER).to_numpy()
        copy_numbers = _copy_numbers(groups, hashes, tie_breakers)
        keys = compute_row_keys(hashes, copy_numbers, self.salt)
        keyed_frame = pd.concat([pd.DataFrame({GROUP: groups, KEY: keys}), frame], axis=1)
        return keyed_frame, np.unique(hashes[copy_numbers == 1])

    def number_rows(self, rows: DataFrame, name: str, *, within: Sequence[str], by: Sequence[str] = ()) -> DataFrame:
        """Add the column `name`, which numbers from 0 the rows that agree in `within`, in the order of `by`."""
        window = f"PARTITION BY {', '.join(within)} ORDER BY {', '.join([*by, _TIE_BREAKER])}"
        orderable = rows.selectExpr("*", hide_from_optimizer(self._tie_breaker_sql, _TIE_BREAKER))
        return orderable.selectExpr(*rows.columns, f"CAST(row_number() OVER ({window}) - 1 AS BIGINT) AS {name}")

    def _number_copies(self, rows: DataFrame, repeated_hashes: Ints | None) -> DataFrame:
        if repeated_hashes is None:
            return self.number_rows(rows, _COPY_NUMBER, within=[GROUP, _HASH])
        first_copy = f"0L AS {_COPY_NUMBER}"
        if not len(repeated_hashes):
            return rows.selectExpr("*", first_copy)
        listed = local_frame(rows.sparkSession, {_HASH: repeated_hashes})
        single_rows = rows.join(listed, _HASH, "left_anti").selectExpr("*", first_copy)
        repeated_rows = rows.join(listed, _HASH, "left_semi")
        return single_rows.union(self.number_rows(repeated_rows, _COPY_NUMBER, within=[GROUP, _HASH]))

    def _hash_with_group(self, fields: Sequence[Field]) -> str:
        """Rows of different groups may agree in these fields, and must not get the same key for that."""
        return f"xxhash64({hash_sql(fields)}, {self.group_sql})"

    @property
    def _tie_breaker_sql(self) -> str:
        """A second hash, which fixes the order of different rows that share an id or, by chance, a row hash."""
        if self.id_field or self.identifying_fields:
            return hash_sql(self.table.fields, seed=1)
        # The row hash covers every column, so a few suffice to tell apart two rows that share it by chance.
        return hash_sql(distinguishing_fields(self.table.fields), seed=1)


def _copy_numbers(groups: Ints, hashes: Ints, tie_breakers: Ints) -> Ints:
    """The numbers that `RowKeys.add_keys` gives in Spark, for rows in memory."""
    order = np.lexsort((tie_breakers, hashes, groups))
    first_copies = run_starts(groups[order], hashes[order])
    _, sorted_numbers = expand_runs(np.diff(first_copies, append=len(order)))
    numbers = np.empty(len(order), np.int64)
    numbers[order] = sorted_numbers
    return numbers
