"""Train and test sets, and folds for cross-validation, that are disjoint, complete and repeatable."""

import logging
from collections.abc import Sequence
from fractions import Fraction

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import aggregate_by_class
from imbal_spark._selection.gap import GAP, Gap, gap_filter, refuse_gap_without_time
from imbal_spark._selection.periods import EqualPeriods
from imbal_spark._selection.quotas import Quotas, as_fraction
from imbal_spark._selection.selection import PART
from imbal_spark._selection.split_input import SplitInput
from imbal_spark._selection.split_quotas import quotas_for_folds, quotas_for_test_set
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.hashing import hash_sql
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils.params import COLUMN, SHARE, ParamType, integer, is_integer, optional
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.errors import DataError, ParameterError

log = logging.getLogger(__name__)

_TEST_SIZE = ParamType(
    "a share above 0 and below 1, or a number of rows",
    lambda value: SHARE.accepts(value) or (is_integer(value) and value > 0),
)

_FOLD_ROLE = "fold"
"""Marks an added column in its metadata, so that it is not taken for a feature."""


@public_api()
@translate_errors()
def train_test_split(
    df: DataFrame,
    label_col: str = "label",
    *,
    test_size: float = 0.25,
    time_col: str | None = None,
    gap: Gap | None = None,
    group_col: str | None = None,
    strata: Sequence[str] = (),
    id_col: str | None = None,
    random_state: int = 0,
) -> tuple[DataFrame, DataFrame]:
    """Split the rows into a training set and a test set, stratified by class.

    Each class gives its share to the test set, rounded to the nearest row, and so do the rows without a label. The same
    rows and seed give the same split, however the rows are partitioned or ordered.

    Parameters
    ----------
    df : DataFrame
        The rows to split, with at least two classes.
    label_col : str, default="label"
        The class column. Null, NaN and blank mean no label.
    test_size : float or int, default=0.25
        The test set's share, above 0 and below 1, or its number of rows.
    time_col : str, optional
        Split by time instead of at random: the test set is the latest rows. A share is then one of the labelled rows,
        and is met as nearly as it can be while rows of equal time stay together. The column holds timestamps, dates,
        numbers, or text such as "2024-03-31 12:30:00". It cannot be combined with `group_col` or `strata`.
    gap : str, timedelta or number, optional
        With `time_col`, leave out the training rows that are at most this long before the first test row, as when
        labels arrive late. It is a duration such as "7 days" or "36h", or for a numeric `time_col` a number in that
        column's unit. The test set is the same as without a gap.
    group_col : str, optional
        Keep the rows that share a value of this column, such as a customer, on one side. The share is then one of
        groups, drawn evenly among those of like class and size. A row without a value is a group by itself.
    strata : list of str, default=()
        Further columns to stratify by. Within a class, each combination of their values gives its share, to within
        one row.
    id_col : str, optional
        The column that identifies a row. The random choice then depends on it, and not on the features.
    random_state : int, default=0
        The seed. The split is independent of folds and samples that have the same seed.

    Returns
    -------
    train, test : DataFrame
        Both have the columns of `df`, and each row of `df` is in exactly one of them, unless it is in the gap.

    Notes
    -----
    As a rule it runs two Spark actions, or three with `time_col` or `group_col`, and two more for a gap. The results
    are lazy, and read `df` again whenever they are used.

    Examples
    --------
    >>> train, test = im.train_test_split(df, test_size=0.2)
    >>> im.class_counts(train).counts
    {0: 720, 1: 80}
    >>> im.class_counts(test).counts
    {0: 180, 1: 20}

    With ten rows a day, a gap of a week leaves out 70:

    >>> dated = df.selectExpr("*", "date_add(date'2024-01-01', int(id % 100)) AS day")
    >>> train, test = im.train_test_split(dated, test_size=0.2, time_col="day", gap="7 days")
    >>> train.count(), test.count()
    (730, 200)
    """
    test_size = _TEST_SIZE.check("test_size", test_size)
    gap = optional(GAP).check("gap", gap)
    refuse_gap_without_time(gap, time_col)
    if time_col is not None and (group_col is not None or strata):
        raise ParameterError("time_col alone decides a split by time. Leave out group_col and strata, or time_col.")
    source = SplitInput.of(df, label_col, strata=strata, id_col=id_col, group_col=group_col, random_state=random_state)

    total = source.groups.rows
    is_row_count = is_integer(test_size)
    share = Fraction(test_size, total) if is_row_count else as_fraction(test_size)
    if share >= 1:
        raise ParameterError(f"test_size={test_size} leaves none of the {pluralize(total)} for training. Lower it.")

    if time_col is not None:
        is_test = source.latest_rows_filter(time_col, share, count_unlabelled=is_row_count)
        return _rows_before(source, is_test, time_col, gap), source.table.restore(source.table.df.where(is_test))
    rows = source.assign_parts(
        "split", lambda groups: quotas_for_test_set(groups, share, source.seed, exact_total=is_row_count)
    )
    is_test = F.col(PART) == 1
    return source.table.restore(rows.where(~is_test)), source.table.restore(rows.where(is_test))


@public_api()
@translate_errors()
def time_series_split(
    df: DataFrame,
    label_col: str = "label",
    *,
    time_col: str,
    n_splits: int = 5,
    gap: Gap | None = None,
) -> list[tuple[DataFrame, DataFrame]]:
    """Make folds for cross-validation in which each test set is later than its training set.

    The rows are cut into `n_splits + 1` periods with equally many labelled rows, as nearly as that can be while rows of
    equal time stay together. Each period but the first is a test set, and all rows before it are its training set.
    These are the folds of scikit-learn's `TimeSeriesSplit`, except that the gap is a time and not a number of rows.

    Parameters
    ----------
    df : DataFrame
        The rows to split, with at least two classes. A period that lacks a class is pointed out in a warning.
    label_col : str, default="label"
        The class column. Null, NaN and blank mean no label, and such rows go by their time too.
    time_col : str
        The column of timestamps, dates, numbers, or text such as "2024-03-31 12:30:00".
    n_splits : int, default=5
        The number of folds, at least 2.
    gap : str, timedelta or number, optional
        Leave out the training rows that are at most this long before the first test row of their fold. It is a duration
        such as "7 days" or "36h", or for a numeric `time_col` a number in that column's unit.

    Returns
    -------
    list of (DataFrame, DataFrame)
        The training set and the test set of each fold, the earliest first. All have the columns of `df`.

    Notes
    -----
    It runs two Spark actions, and two more for each fold, or four with a gap. The results are lazy.

    Examples
    --------
    >>> dated = df.selectExpr("*", "date_add(date'2024-01-01', int(id % 100)) AS day")
    >>> folds = im.time_series_split(dated, time_col="day", n_splits=3, gap="7 days")
    >>> [(train.count(), test.count()) for train, test in folds]
    [(180, 250), (430, 250), (680, 250)]
    """
    n_splits = integer(2).check("n_splits", n_splits)
    gap = optional(GAP).check("gap", gap)
    source = SplitInput.of(df, label_col)
    periods = EqualPeriods.of(source, time_col, n_splits + 1)
    if periods.missing_class:
        log.warning("%s. Lower n_splits for longer periods", periods.missing_class)
    folds = []
    for test_period in range(1, n_splits + 1):
        train = _rows_before(source, periods.number >= test_period, time_col, gap)
        test = source.table.restore(source.table.df.where(periods.number == test_period))
        folds.append((train, test))
    return folds


@public_api()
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
    """Add a column that gives each row's fold for stratified cross-validation.

    The folds differ by at most one row, both in each class and in all. The column suits the `foldCol` of Spark's
    `CrossValidator`, which does not stratify by itself.

    Parameters
    ----------
    df : DataFrame
        The rows, with at least two classes.
    label_col : str, default="label"
        The class column. Null, NaN and blank mean no label, and such rows get a fold too.
    n_splits : int, default=5
        The number of folds, at least 2. A class with fewer rows than that is pointed out in a warning.
    fold_col : str, default="fold"
        The name of the new column, which `df` must not have yet.
    group_col : str, optional
        Keep the rows that share a value of this column in one fold. The folds are then even in groups instead of rows.
        A row without a value is a group by itself. With two classes, each must be in at least `n_splits` groups.
    strata : list of str, default=()
        Further columns to stratify by. Within a class, each combination of their values is spread evenly too.
    id_col : str, optional
        The column that identifies a row. The random choice then depends on it, and not on the features.
    random_state : int, default=0
        The seed. The folds are independent of splits, samples and earlier fold columns that have the same seed.

    Returns
    -------
    DataFrame
        The rows of `df` with the integer column `fold_col`, from 0 to `n_splits - 1`.

    Notes
    -----
    As a rule it runs two Spark actions, or four with `group_col`. The result is lazy.

    Examples
    --------
    >>> folds = im.add_fold_column(df, n_splits=4)
    >>> im.class_counts(folds.where("fold = 0")).counts
    {0: 225, 1: 25}
    """
    n_splits = integer(2).check("n_splits", n_splits)
    fold_col = COLUMN.check("fold_col", fold_col)
    Table.of(df).check_free(fold_col, "Pass another fold_col, or drop that column.")
    source = SplitInput.of(df, label_col, strata=strata, id_col=id_col, group_col=group_col, random_state=random_state)
    _check_classes_reach_every_fold(source, n_splits)

    # With an id column and one seed, a second fold column would otherwise repeat the first.
    earlier_fold_columns = sum(field.role == _FOLD_ROLE for field in source.table.fields)
    rows = source.assign_parts(f"folds after {earlier_fold_columns}", lambda groups: quotas_for_folds(groups, n_splits))
    return source.table.restore(rows, {fold_col: (_FOLD_ROLE, F.col(PART).cast("int"))})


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
    """Divide each class at random into parts of these shares, numbered from 0 in `part_col`.

    A row that has a part in `fixed_col` keeps it.
    """
    strata = [fixed_col] if fixed_col else []
    source = SplitInput.of(df, label_col, strata=strata, id_col=id_col, group_col=group_col, random_state=seed)
    rows = source.assign_parts("parts", lambda groups: Quotas.by_shares(groups.sizes, shares, groups.class_of))
    fixed_part = [field.col for field in source.groups.strata]
    part = F.coalesce(*fixed_part, F.col(PART))
    return source.table.restore(rows, {part_col: (_FOLD_ROLE, part.cast("int"))})


def add_period_column(
    df: DataFrame, label_col: str, shares: Sequence[Fraction], *, part_col: str, time_col: str
) -> DataFrame:
    """Cut the rows by time into parts with these shares of the labelled rows, numbered from the earliest."""
    source = SplitInput.of(df, label_col)
    return source.table.restore(source.table.df, {part_col: (_FOLD_ROLE, source.period_number(time_col, shares))})


def count_groups(table: Table, label: Field, group: Field) -> Counts:
    """How many values of `group` each class occurs with. A row without a value counts as one. One Spark action."""
    distinct_values = F.count_distinct(F.expr(f"IF({group.ref} IS NULL, NULL, {hash_sql([group])})"))
    rows_without_value = F.count_if(group.col.isNull())
    by_class, _ = aggregate_by_class(table.df, label, (distinct_values + rows_without_value).alias("groups"))
    return {name: row["groups"] for name, row in by_class.items()}


def _rows_before(source: SplitInput, is_late: Column, time_col: str, gap: Gap | None) -> DataFrame:
    """The rows that are neither late nor in the gap, under the user's names."""
    table = source.table
    rows = table.df.where(~is_late)
    if gap is not None:
        time = table.find(time_col, "time_col")
        rows = rows.where(~gap_filter(table.df, source.groups.label, time, gap, is_late=is_late))
    return table.restore(rows)


def _check_classes_reach_every_fold(source: SplitInput, n_splits: int) -> None:
    """Warn of classes that are too small for every fold to have a row of them.

    If one of only two classes is in too few groups, that is an error. Among many classes a tiny one is usual.
    """
    label = source.groups.label
    group = source.unit_field
    sizes = count_groups(source.table, label, group) if group else source.groups.counts
    too_small = [name for name, size in sizes.items() if size < n_splits]
    if not too_small:
        return
    if group and len(sizes) == 2:
        name = too_small[0]
        raise DataError(
            f"Class {quote(name)} of {quote(label.name)} is in only {pluralize(sizes[name], 'group')} of "
            f"{quote(group.name)}, so some of the {n_splits} folds would have no row of it. Lower n_splits, or use "
            "smaller groups."
        )
    unit = "groups" if group else "rows"
    log.warning(
        "Some folds have no row of these classes, which have under %d %s: %s", n_splits, unit, quote_all(too_small)
    )
