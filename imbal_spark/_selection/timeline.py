"""Cutting a table in time, as near to a given number of rows as equal times allow.

It takes two Spark actions and no sort. Approximate quantiles give two times between which the cut must lie. Then the
rows at each time between those are counted exactly, and the driver chooses the best place among them.
"""

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._spark.table import Field, is_text
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError

_QUANTILE_ACCURACY = 10_000
"""Spark's default, at which a quantile's rank is off by at most one row in this many."""

_MARGIN = 2
"""To be sure of holding the cut, the bracket reaches out by this many rows plus this many times the quantile error."""


def late_rows_filter(df: DataFrame, field: Field, *, early_rows: int, total_rows: int) -> Column:
    """A filter that leaves out the earliest rows, as nearly `early_rows` of them as it can.

    Rows of equal time stay together, and neither side is empty. `total_rows` is the number of rows in `df`.
    """
    time = _time_as_number(field)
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
    time = _time_as_number(field)
    low_share = (early_rows - _MARGIN) / total_rows - _MARGIN / _QUANTILE_ACCURACY
    high_share = (early_rows + _MARGIN) / total_rows + _MARGIN / _QUANTILE_ACCURACY
    shares = np.clip([low_share, high_share], 0.0, 1.0).tolist()
    quantiles = F.percentile_approx(time.cast("double"), shares, _QUANTILE_ACCURACY)
    rows_with_time, bracket = df.select(F.count(time), quantiles).collect()[0]
    if rows_with_time < total_rows:
        raise DataError(
            f"time_col {quote(field.name)} is missing or is no time in {pluralize(total_rows - rows_with_time)}. "
            "Fill or drop them; text must look like 2024-03-31 or 2024-03-31 12:30:00."
        )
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


def _time_as_number(field: Field) -> Column:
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
        # A cast to TIMESTAMP would go through the session's time zone, which may skip an hour each spring.
        minutes = f"(unix_date(CAST({ref} AS DATE)) * 24L + hour({ref})) * 60 + minute({ref})"
        microseconds_in_minute = f"CAST(date_part('SECOND', {ref}) * 1000000 AS BIGINT)"
        return F.expr(f"({minutes}) * 60000000 + {microseconds_in_minute}")
    if is_text(field.type):
        # Without this check, Spark would read "1200" as a year and "10:30" as a time of today.
        starts_with_date = f"{ref} RLIKE r'^\\s*\\d{{4}}-\\d'"
        return F.expr(f"IF({starts_with_date}, unix_micros(try_cast({ref} AS TIMESTAMP)), NULL)")
    raise field.wrong_type("time_col", "a timestamp, a date or a number")
