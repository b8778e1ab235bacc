"""The input of a split: checked, counted, and ready to be divided at random or by time.

The rows that share a value of the user's `group_col` must stay together. Such a set is called a **unit** here, because
in this package a group is a class and stratum. Units are assigned to parts by the same exact selection as rows, from a
table with one row for each unit. There, a unit's label is its rarest class, and its size is one more stratum, so that
every part gets its share of the rare classes and of the large units.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.column import label_sql
from imbal_spark._selection.groups import UNLABELLED, ClassGroups
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import KEY, PART, Selection
from imbal_spark._selection.timeline import late_rows_filter
from imbal_spark._spark.frames import join_lookup
from imbal_spark._spark.hashing import hash_sql, make_salt
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import INTERNAL, Field, Table
from imbal_spark._utils.params import COLUMN, COLUMNS, SEED, optional

_UNIT = f"{INTERNAL}unit"
_CLASS_RANK = f"{INTERNAL}class_rank"


@dataclass(frozen=True)
class SplitInput:
    """A table that reads the same in every pass, with its counts and the columns that steer its split."""

    table: Table
    groups: ClassGroups
    id_field: Field | None
    unit_field: Field | None
    """The user's `group_col`."""
    seed: int

    @classmethod
    def of(
        cls,
        df: DataFrame,
        label_col: str,
        *,
        strata: Sequence[str] = (),
        id_col: str | None = None,
        group_col: str | None = None,
        random_state: int = 0,
    ) -> "SplitInput":
        """Check the user's arguments, and count the rows by class and stratum in one Spark action."""
        table = Table.of(df)
        label = table.find(COLUMN.check("label_col", label_col), "label_col")
        strata_fields = table.find_all(COLUMNS.check("strata", strata), "strata")
        id_field = table.find_optional(optional(COLUMN).check("id_col", id_col), "id_col")
        unit_field = table.find_optional(optional(COLUMN).check("group_col", group_col), "group_col")
        seed = SEED.check("random_state", random_state)

        table = table.with_rows(pin(table.df))
        groups = ClassGroups.count(table, label, strata_fields)
        groups.require_classes()
        return cls(table, groups, id_field, unit_field, seed)

    def latest_rows_filter(self, time_col: str, share: Fraction, *, count_unlabelled: bool = False) -> Column:
        """A filter for the latest rows, which hold this share of the labelled ones. Two Spark actions.

        Labels often arrive late, so a share of all rows could hold no labelled row. With `count_unlabelled` it is a
        share of all rows nevertheless.
        """
        time = self.table.find(COLUMN.check("time_col", time_col), "time_col")
        counted = self.table.df
        total_rows = self.groups.rows
        if not count_unlabelled:
            counted = counted.where(F.expr(label_sql(self.groups.label)).isNotNull())
            total_rows -= self.groups.unlabelled
        early_rows = total_rows - round(share * total_rows)
        is_late = late_rows_filter(counted, time, early_rows=early_rows, total_rows=total_rows)
        # A row that was not counted may have no time, and then goes with the early rows.
        return F.coalesce(is_late, F.lit(False))

    def period_number(self, time_col: str, shares: Sequence[Fraction]) -> Column:
        """Each row's period, from 0, if the periods hold these shares of the labelled rows. Two Spark actions a cut."""
        # A row's period is the number of cuts that lie before it.
        number = F.lit(0)
        for cut in range(1, len(shares)):
            later_share = sum(shares[cut:], Fraction(0))
            number = number + self.latest_rows_filter(time_col, later_share).cast("int")
        return number

    def assign_parts(self, purpose: str, make_quotas: Callable[[ClassGroups], Quotas]) -> DataFrame:
        """The rows with `PART`, assigned one by one or in whole units.

        `make_quotas` is given the counts of whichever is assigned, rows or units. `purpose` goes into the salt, so that
        splits for different purposes are independent; another text would change the rows that a seed gives.
        """
        salt = make_salt(self.seed, purpose, self.groups.rows)
        if self.unit_field is None:
            return Selection.of(self.table, self.groups, self.id_field, salt).assign_parts(make_quotas(self.groups))

        rows = self._add_unit_ids(self.unit_field, salt)
        units = Table.of(self._summarize_units(rows))
        unit_id, rarest_class, *unit_strata = units.fields
        unit_groups = ClassGroups.count(units, rarest_class, unit_strata)
        assigned = Selection.of(units, unit_groups, unit_id, salt).assign_parts(make_quotas(unit_groups))
        return rows.join(assigned.selectExpr(f"{unit_id.ref} AS {_UNIT}", PART), _UNIT, "inner")

    def _add_unit_ids(self, unit_field: Field, salt: int) -> DataFrame:
        """The rows with the id of their unit. A row without a value is a unit by itself, whose id is its row key."""
        df = self.table.df
        with_value = df.where(f"{unit_field.ref} IS NOT NULL").selectExpr("*", f"{hash_sql([unit_field])} AS {_UNIT}")
        without_value = self.table.with_rows(df.where(f"{unit_field.ref} IS NULL"))
        keyed = Selection.of_all(without_value, self.groups.rows, salt).with_keys()
        return with_value.union(keyed.selectExpr(*self.table.refs, KEY))

    def _summarize_units(self, rows: DataFrame) -> DataFrame:
        """A row for each unit: its id, the rank of its rarest class, its stratum, and its size in powers of two."""
        groups = self.groups
        rarest_first = np.argsort(list(groups.counts.values()), kind="stable")
        rank_of_class = np.argsort(rarest_first)
        is_labelled = groups.class_of != UNLABELLED
        rank_of_group = rank_of_class[groups.class_of[is_labelled]]
        ranked = join_lookup(rows, groups.id_sql, groups.ids[is_labelled], {_CLASS_RANK: rank_of_group})
        # Columns are hashed in the order of their names, so other names here could change the rows that a seed gives.
        return ranked.groupBy(_UNIT).agg(
            F.min(_CLASS_RANK).alias("rarest"),
            F.min(F.expr(hash_sql(groups.strata))).alias("stratum"),
            F.floor(F.log2(F.count("*"))).alias("size"),
        )
