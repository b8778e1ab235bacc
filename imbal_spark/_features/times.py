"""Time features in Spark: reading them on the local clock, and measuring how long they run.

A timestamp is an instant, whose hour depends on a time zone. A model keeps the zone of the session that trained it, so
that a row gets the same score in any other session.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.calendar import ENDS_IN_A_ZONE, SECONDS_PER_DAY, choose_parts
from imbal_spark._selection.timeline import local_microseconds_sql, text_as_time_sql
from imbal_spark._spark.table import Field, is_text

_MICROSECONDS = 10**6
"""In a second."""


class Calendar(NamedTuple):
    parts: tuple[str, ...]
    time_zone: str


def is_time(data_type: T.DataType) -> bool:
    return isinstance(data_type, T.DateType | T.TimestampType | T.TimestampNTZType)


def local_seconds(field: Field, time_zone: str) -> Column:
    """Seconds since 1970 on the clock of `time_zone`. A time without a zone of its own is taken as it is."""
    if isinstance(field.type, T.TimestampType):
        microseconds = F.unix_micros(F.from_utc_timestamp(field.col, time_zone))
    elif is_text(field.type):
        instant = F.from_utc_timestamp(F.expr(text_as_time_sql(field.ref, "TIMESTAMP")), time_zone)
        as_written = F.expr(local_microseconds_sql(text_as_time_sql(field.ref, "TIMESTAMP_NTZ")))
        microseconds = F.when(field.col.rlike(ENDS_IN_A_ZONE), F.unix_micros(instant)).otherwise(as_written)
    else:
        microseconds = F.expr(local_microseconds_sql(f"CAST({field.ref} AS TIMESTAMP_NTZ)"))
    return F.floor(microseconds / _MICROSECONDS).cast("double")


def find_calendars(df: DataFrame, fields: Sequence[Field]) -> dict[str, Calendar]:
    """The parts to use of each field, by `Field.ref`. One Spark action if there are any fields."""
    if not fields:
        return {}
    days = [F.collect_set(F.floor(local_seconds(field, "UTC") / SECONDS_PER_DAY)) for field in fields]
    time_zone, *days_by_field = df.select(F.current_timezone(), *days).collect()[0]
    return {
        field.ref: Calendar(choose_parts(filled_days, has_clock=field.type != T.DateType()), time_zone)
        for field, filled_days in zip(fields, days_by_field, strict=True)
    }
