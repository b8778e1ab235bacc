"""Cutting a table in time, as near to a given number of rows as equal times allow.

It takes two Spark actions and no sort. Approximate quantiles give two times between which the cut must lie. Then the
rows at each time between those are counted exactly, and the driver chooses the best place among them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._spark.table import Field, is_text
from imbal_spark._utils.arrays import run_offsets, run_starts
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError

_QUANTILE_ACCURACY = 10_000
"""Spark's default, at which a quantile's rank is off by at most one row in this many."""

_MARGIN = 2
"""To be sure of holding the cut, the bracket reaches out by this many rows plus this many times the quantile error."""

_PERIOD_SAMPLE_ROWS = 10_000
"""They put the start of a period within about half a percent of the rows, which is all that periods need."""


def late_rows_filter(df: DataFrame, field: Field, *, early_rows: int, total_rows: int) -> Column:
    """A filter that leaves out the earliest rows, as nearly `early_rows` of them as it can.

    Rows of equal time stay together, and neither side is empty. `total_rows` is the number of rows in `df`.
    """
    time = time_as_number(field)
    low, high = _bracket_cut(df, field, early_rows, total_rows)
    rows_before, rows_by_time = _count_rows_by_time(df, time, low, high)
    times = list(rows_by_time)
    rows_up_to = rows_before + np.cumsum(list(rows_by_time.values()))

    # The cut may come after any of these times that leaves a later row, or before them all if there is an earlier row.
    candidates = np.flatnonzero(rows_up_to < total_rows)
    if len(candidates):
        errors = np.abs(rows_up_to[candidates] - early_rows)
        if not rows_before or errors.min() <= abs(rows_before - early_rows):
            last_early_time = times[candidates[errors.argmin()]]
            return time > F.lit(last_early_time)
    if not rows_before:
        raise DataError(f"Every row has the same time in {quote(field.name)}. Name another time_col, or none.")
    return time >= F.lit(times[0])


def _bracket_cut(df: DataFrame, field: Field, early_rows: int, total_rows: int) -> tuple[float, float]:
    """A time before the cut and one after it. Raises if a row has no time. One Spark action."""
    time = time_as_number(field)
    low_share = (early_rows - _MARGIN) / total_rows - _MARGIN / _QUANTILE_ACCURACY
    high_share = (early_rows + _MARGIN) / total_rows + _MARGIN / _QUANTILE_ACCURACY
    shares = np.clip([low_share, high_share], 0.0, 1.0).tolist()
    quantiles = F.percentile_approx(time.cast("double"), shares, _QUANTILE_ACCURACY)
    rows_with_time, bracket = df.select(F.count(time), quantiles).collect()[0]
    _refuse_missing_times(field, total_rows - rows_with_time)
    low, high = bracket
    return low, high


def _count_rows_by_time(df: DataFrame, time: Column, low: float, high: float) -> tuple[int, dict[object, int]]:
    """The rows before `low`, and the rows at each time from `low` to `high` in ascending order. One Spark action."""
    # The quantiles are doubles, but the times are grouped in their own type, as doubles would merge large integers.
    rounded_time = time.cast("double")
    time_in_bracket = F.when(rounded_time >= low, time)
    counted = df.where(rounded_time <= high).groupBy(time_in_bracket).count().collect()
    rows_by_time = {row[0]: row[1] for row in counted}
    rows_before = rows_by_time.pop(None, 0)
    return rows_before, dict(sorted(rows_by_time.items()))


def time_as_number(field: Field) -> Column:
    """A number that orders the rows in time. It is null where the time is missing or unreadable."""
    ref = field.ref
    if isinstance(field.type, T.FloatType | T.DoubleType):
        return F.expr(f"nanvl({ref}, NULL)")
    if isinstance(field.type, T.NumericType):
        return field.col
    if isinstance(field.type, T.DateType):
        return F.expr(f"unix_date({ref})")
    if isinstance(field.type, T.TimestampType):
        return F.expr(f"unix_micros({ref})")
    if isinstance(field.type, T.TimestampNTZType):
        return F.expr(local_microseconds_sql(ref))
    if is_text(field.type):
        return F.expr(f"unix_micros({text_as_time_sql(ref, 'TIMESTAMP')})")
    raise field.wrong_type("time_col", "a timestamp, a date or a number")


def local_microseconds_sql(timestamp_ntz: str) -> str:
    """SQL for the microseconds since 1970 of a timestamp without a time zone.

    A cast to TIMESTAMP would go through the session's time zone, which may skip an hour each spring.
    """
    hours = f"unix_date(CAST({timestamp_ntz} AS DATE)) * 24L + hour({timestamp_ntz})"
    minutes = f"({hours}) * 60 + minute({timestamp_ntz})"
    microseconds_in_minute = f"CAST(date_part('SECOND', {timestamp_ntz}) * 1000000 AS BIGINT)"
    return f"({minutes}) * 60000000 + {microseconds_in_minute}"


def text_as_time_sql(text: str, sql_type: str) -> str:
    """SQL for text as a time of this type, or null if it does not begin with a date."""
    # Without this check, Spark would read "1200" as a year and "10:30" as a time of today.
    starts_with_date = f"{text} RLIKE r'^\\s*\\d{{4}}-\\d'"
    return f"IF({starts_with_date}, try_cast({text} AS {sql_type}), NULL)"


def find_period_starts(df: DataFrame, field: Field, row_hash: Column, total_rows: int, n_periods: int) -> list[Any]:
    """The times at which the second and each later period begins, if all have about equally many rows.

    They are values of `time_as_number`, and come from a sample that `row_hash` picks, so they do not depend on the
    partitioning as Spark's approximate quantiles do. Raises if a row has no time. One Spark action.
    """
    time = time_as_number(field)
    is_sampled = F.xxhash64(row_hash, time) % max(1, total_rows // _PERIOD_SAMPLE_ROWS) == 0
    rows_by_time = {row[0]: row[1] for row in df.where(is_sampled | time.isNull()).groupBy(time).count().collect()}
    _refuse_missing_times(field, rows_by_time.get(None, 0))
    times = sorted(rows_by_time)
    sizes = np.array([rows_by_time[each] for each in times], np.int64)
    periods = run_offsets(sizes) * n_periods // max(1, sizes.sum())
    return [times[start] for start in run_starts(periods)[1:]]


def period_of(field: Field, starts: Sequence[Any]) -> Column:
    """The number of each row's period, from 0."""

    def count_starts(time: Column) -> Column:
        return sum(((time >= F.lit(start)).cast("int") for start in starts), F.lit(0))

    # As the argument of a lambda function, the time is worked out once, and not for every start.
    return F.transform(F.array(time_as_number(field)), count_starts)[0]


def _refuse_missing_times(field: Field, rows_without_time: int) -> None:
    if rows_without_time:
        raise DataError(
            f"time_col {quote(field.name)} is missing or is no time in {pluralize(rows_without_time)}. "
            "Fill or drop them; text must look like 2024-03-31 or 2024-03-31 12:30:00."
        )
