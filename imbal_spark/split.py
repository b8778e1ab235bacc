"""Splits and folds that are disjoint, complete and repeatable."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import label_sql, to_labels
from imbal_spark._selection.groups import UNLABELLED, ClassGroups
from imbal_spark._selection.quotas import Quotas, apportion, as_fraction
from imbal_spark._selection.selection import KEY, PART, Selection
from imbal_spark._selection.timeline import is_late
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.frames import join_lookup
from imbal_spark._spark.hashing import hash_sql, make_salt
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import INTERNAL, Field, Table
from imbal_spark._utils.params import COLUMN, COLUMNS, SEED, SHARE, ParamType, integer, is_integer, optional
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.errors import DataError, ParameterError

log = logging.getLogger(__name__)

_TEST_SIZE = ParamType(
    "a share above 0 and below 1, or a number of rows",
    lambda value: SHARE.accepts(value) or (is_integer(value) and value > 0),
)
_UNIT = f"{INTERNAL}unit"


@translate_errors()
def train_test_split(
    df: DataFrame,
    label_col: str = "label",
    *,
    test_size: float = 0.25,
    time_col: str | None = None,
    group_col: str | None = None,
    strata: Sequence[str] = (),
    id_col: str | None = None,
    random_state: int = 0,
) -> tuple[DataFrame, DataFrame]:
    """Split `df` into `(train, test)`. `test_size` is a share or a number of rows.

    By default each class gives its share to the test set, rounded to the nearest row, and so do unlabelled rows.
    With `time_col` the test set is the latest rows, and a share is one of the labelled rows; rows of equal time stay
    together. With `group_col` each group stays whole, and the share is one of groups, drawn evenly among those of like
    class and size.

    Runs two Spark actions, or three with `time_col` or `group_col`. The results are lazy filters of `df`.
    """
    test_size = _TEST_SIZE.check("test_size", test_size)
    if time_col is not None and (group_col is not None or strata):
        raise ParameterError("time_col alone decides a split by time. Leave out group_col and strata, or time_col.")
    rows = _Rows.of(df, label_col, strata, id_col, group_col, random_state)
    total = rows.groups.rows
    share = Fraction(test_size, total) if is_integer(test_size) else as_fraction(test_size)
    if share >= 1:
        raise ParameterError(f"test_size={test_size} leaves none of the {pluralize(total)} for training. Lower it.")

    if time_col is not None:
        dealt = rows.table.df
        is_test = rows.is_latest(time_col, share, count_unlabelled=is_integer(test_size))
    else:
        dealt = rows.assign_parts("split", lambda groups: _test_quotas(groups, share, is_integer(test_size), rows.seed))
        is_test = F.col(PART) == 1
    return rows.table.restore(dealt.where(~is_test)), rows.table.restore(dealt.where(is_test))


@translate_errors()
def add_fold_column(
    df: DataFrame,
    label_col: str = "label",
    *,
    n_splits: int = 5,
    fold_col: str = "fold",
    group_col: str | None = None,
    strata: Sequence[str] = (),
    id_col: str | None = None,
    random_state: int = 0,
) -> DataFrame:
    """Add the integer `fold_col`, from 0 to `n_splits - 1`, for stratified cross-validation.

    Folds differ by at most one row, in each class and in all. With `group_col` each group stays whole, and that
    holds for groups instead of rows; a class in fewer groups than there are folds is then an error.

    Runs two Spark actions, or four with `group_col`.
    """
    n_splits, fold_col = integer(2).check("n_splits", n_splits), COLUMN.check("fold_col", fold_col)
    Table.of(df).check_free(fold_col, "Pass another fold_col, or drop that column.")
    rows = _Rows.of(df, label_col, strata, id_col, group_col, random_state)

    earlier = sum(field.role == "fold" for field in rows.table.fields)

    def quotas(groups: ClassGroups) -> Quotas:
        if groups.rows < n_splits:
            raise DataError(
                f"{pluralize(groups.rows, 'row or group', 'rows or groups')} cannot fill {n_splits} folds. Lower n_splits."
            )
        return Quotas.even(groups.sizes, n_splits)

    _check_every_fold_is_filled(rows, n_splits)
    return rows.table.restore(
        rows.assign_parts(f"folds after {earlier}", quotas), {fold_col: ("fold", F.col(PART).cast("int"))}
    )


def add_part_column(
    df: DataFrame,
    label_col: str,
    shares: Sequence[Fraction],
    *,
    part_col: str,
    fixed_col: str | None,
    group_col: str | None,
    id_col: str | None,
    seed: int,
) -> DataFrame:
    """Deal each class into parts of these shares, numbered from 0. Rows that have a part in `fixed_col` keep it."""
    rows = _Rows.of(df, label_col, [fixed_col] if fixed_col else [], id_col, group_col, seed)
    dealt = rows.assign_parts("parts", lambda groups: Quotas.by_shares(groups.sizes, shares, groups.class_of))
    part = F.coalesce(*(field.col for field in rows.groups.strata), F.col(PART))
    return rows.table.restore(dealt, {part_col: ("fold", part.cast("int"))})


def add_period_column(
    df: DataFrame, label_col: str, shares: Sequence[Fraction], *, part_col: str, time_col: str
) -> DataFrame:
    """Cut the rows by time into parts with these shares of the labelled rows, numbered from the earliest."""
    rows = _Rows.of(df, label_col, [], None, None, 0)
    is_past_cut = [rows.is_latest(time_col, sum(shares[part:], Fraction(0))) for part in range(1, len(shares))]
    part = sum((each.cast("int") for each in is_past_cut), F.lit(0))
    return rows.table.restore(rows.table.df, {part_col: ("fold", part)})


def count_groups(table: Table, label: Field, group: Field) -> Counts:
    """The groups that have a row of each class. A row without a group is its own group. One Spark action."""
    groups = F.count_distinct(F.expr(f"IF({group.ref} IS NULL, NULL, {hash_sql([group])})"))
    lines = table.df.groupBy(F.expr(label_sql(label))).agg(groups + F.count_if(group.col.isNull()))
    found = {line[0]: line[1] for line in lines.collect()}
    return {name: found[value] for value, name in to_labels(found, label).items()}


def _check_every_fold_is_filled(rows: "_Rows", n_splits: int) -> None:
    """Among many classes a tiny one is usual, and only pointed out."""
    label, group = rows.groups.label, rows.group_field
    units = count_groups(rows.table, label, group) if group else rows.groups.counts
    small = [name for name, size in units.items() if size < n_splits]
    if small and group and len(units) == 2:
        raise DataError(
            f"Class {quote(small[0])} of {quote(label.name)} is in only {pluralize(units[small[0]], 'group')} of "
            f"{quote(group.name)}, so some of the {n_splits} folds would have no row of it. Lower n_splits, or use "
            "smaller groups."
        )
    if small:
        unit = "groups" if group else "rows"
        log.warning(
            "Some folds have no row of these classes, which have under %d %s: %s", n_splits, unit, quote_all(small)
        )


def _test_quotas(groups: ClassGroups, share: Fraction, is_count: bool, seed: int) -> Quotas:
    sizes = [groups.unlabelled, *groups.counts.values()]
    if is_count:
        taken = apportion(round(share * groups.rows), np.array(sizes)).tolist()
    else:
        taken = [int(share * size + Fraction(1, 2)) for size in sizes]
    if sum(taken) in (0, groups.rows):
        units = pluralize(groups.rows, "row or group", "rows or groups")
        raise DataError(f"A test share of {float(share):.3g} of {units} leaves one side empty. Change test_size.")
    if one_sided := sum(rows in (0, size) for rows, size in zip(taken[1:], sizes[1:], strict=True)):
        log.warning("Classes too small to be on both sides of the split: %d", one_sided)
    targets = dict(zip(groups.classes, taken[1:], strict=True))
    return Quotas.take(groups.sizes, groups.allocate(targets, taken[0], make_salt(seed, "split", groups.rows)))


@dataclass(frozen=True)
class _Rows:
    """The checked and counted input of a split."""

    table: Table
    groups: ClassGroups
    id_field: Field | None
    group_field: Field | None
    seed: int

    @classmethod
    def of(
        cls, df: DataFrame, label_col: str, strata: Sequence[str], id_col: str | None, group_col: str | None, seed: int
    ) -> "_Rows":
        table = Table.of(df)
        label = table.find(COLUMN.check("label_col", label_col), "label_col")
        strata_fields = table.find_all(COLUMNS.check("strata", strata), "strata")
        id_field = table.find_optional(optional(COLUMN).check("id_col", id_col), "id_col")
        group_field = table.find_optional(optional(COLUMN).check("group_col", group_col), "group_col")
        seed = SEED.check("random_state", seed)
        table = table.with_rows(pin(table.df))
        groups = ClassGroups.count(table, label, strata_fields)
        groups.require_classes()
        return cls(table, groups, id_field, group_field, seed)

    def is_latest(self, time_col: str, share: Fraction, count_unlabelled: bool = False) -> Column:
        """A filter for the latest rows, which hold that share of the labelled ones. Labels often come late."""
        time = self.table.find(COLUMN.check("time_col", time_col), "time_col")
        counted = self.table.df
        total = self.groups.rows
        if not count_unlabelled:
            counted = counted.where(F.expr(label_sql(self.groups.label)).isNotNull())
            total -= self.groups.unlabelled
        return F.coalesce(is_late(counted, time, total - round(share * total), total), F.lit(False))

    def assign_parts(self, purpose: str, quotas: Callable[[ClassGroups], Quotas]) -> DataFrame:
        """The rows with `PART`, dealt one by one or in whole groups."""
        key_salt = make_salt(self.seed, purpose, self.groups.rows)
        if self.group_field is None:
            return Selection.of(self.table, self.groups, self.id_field, key_salt).assign_parts(quotas(self.groups))

        # A row without a group is a group of its own.
        df, ref = self.table.df, self.group_field.ref
        alone = Selection.of_all(self.table.with_rows(df.where(f"{ref} IS NULL")), self.groups.rows, key_salt).keyed()
        rows = df.where(f"{ref} IS NOT NULL").selectExpr("*", f"{hash_sql([self.group_field])} AS {_UNIT}")
        rows = rows.union(alone.selectExpr(*self.table.refs, KEY))
        units = Table.of(self._describe_units(rows))
        unit_id, rarest, *likeness = units.fields
        groups = ClassGroups.count(units, rarest, likeness)
        dealt = Selection.of(units, groups, unit_id, key_salt).assign_parts(quotas(groups))
        return rows.join(dealt.selectExpr(f"{unit_id.ref} AS {_UNIT}", PART), _UNIT, "inner")

    def _describe_units(self, rows: DataFrame) -> DataFrame:
        """A row for each unit: its id, the rank of its rarest class, its stratum, and its size in powers of two."""
        groups = self.groups
        rarity = np.argsort(np.argsort(list(groups.counts.values()), kind="stable"))
        labelled = groups.class_of != UNLABELLED
        rows = join_lookup(
            rows, groups.id_sql, groups.ids[labelled], {f"{INTERNAL}rarity": rarity[groups.class_of[labelled]]}
        )
        return rows.groupBy(_UNIT).agg(
            F.min(f"{INTERNAL}rarity").alias("rarest"),
            F.min(F.expr(hash_sql(groups.strata))).alias("stratum"),
            F.floor(F.log2(F.count("*"))).alias("size"),
        )
