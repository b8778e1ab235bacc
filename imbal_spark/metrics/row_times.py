"""The calendar period of each row, on the clock of the Spark session's time zone."""

import logging

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.times import is_time, local_seconds
from imbal_spark._spark.table import Field, is_text, type_name
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.periods import DAY, FIXED_LENGTHS, Timeline, missing_time_col_error

log = logging.getLogger(__name__)

_A_MONDAY = 4 * DAY
"""The midnight that began 5 January 1970. Hours, days and weeks are counted from it."""


def require_calendar_time(time: Field | None, per: str) -> Field:
    """Return `time` if its type can tell each row's period, or raise. Runs no Spark action."""
    if time is None:
        raise missing_time_col_error(per)
    if not is_time(time.type) and not is_text(time.type):
        raise ParameterError(
            f"time_col {quote(time.name)} has the type {type_name(time.type)}, which does not tell a row's {per}. Name "
            "a column of timestamps or dates; Spark's timestamp_seconds makes one from a number of seconds."
        )
    if per == "hour" and isinstance(time.type, T.DateType):
        raise ParameterError(_describe_missing_clock(time))
    return time


def local_time(df: DataFrame, time: Field) -> Column:
    """Seconds since 1970 on the session's clock. It is null where the time is missing or unreadable."""
    time_zone = df.sparkSession.conf.get("spark.sql.session.timeZone")
    return local_seconds(time, str(time_zone)).cast("long")


def period_start(seconds: Column, per: str) -> Column:
    """The time at which the period of a `local_time` began."""
    if per in FIXED_LENGTHS:
        return seconds - F.pmod(seconds - _A_MONDAY, F.lit(FIXED_LENGTHS[per]))
    date = F.date_from_unix_date(F.floor(seconds / DAY).cast("int"))
    return F.unix_date(F.trunc(date, "month")).cast("long") * DAY


def find_timeline(rows: DataFrame, time: Field, per: str) -> Timeline:
    """The periods of rows whose column `time` is a `local_time`, without placeholders. One Spark action."""
    by_period = rows.groupBy(period_start(F.col("time"), per)).agg(F.min("time"), F.max("time"), F.count("*")).collect()
    with_time = sorted(tuple(row) for row in by_period if row[0] is not None)
    if not with_time:
        raise DataError(
            f"time_col {quote(time.name)} is missing or is no time in every row. Text must look like 2024-03-31 or "
            "2024-03-31 12:30:00; convert other text with to_timestamp, or give date_order for a CSV file."
        )
    timeline = Timeline(per, *np.array(with_time, np.int64).T).without_placeholders()
    if per == "hour" and timeline.resolution == DAY and timeline.first_times[0] % DAY == 0:
        raise DataError(_describe_missing_clock(time))

    rows_without_time = sum(row[-1] for row in by_period) - int(timeline.rows.sum())
    if rows_without_time:
        log.warning(
            "time_col %s is missing, unreadable or over a year from all other times in %s. Their alerts count towards "
            "the mean per %s, but they are in no %s's top k",
            quote(time.name),
            pluralize(rows_without_time),
            per,
            per,
        )
    return timeline


def _describe_missing_clock(time: Field) -> str:
    return f'time_col {quote(time.name)} has dates without a time of day, so it tells no hour. Use "day" instead.'
