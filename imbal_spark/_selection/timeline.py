"""Where to cut a table in time."""

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._spark.table import Field, is_text
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError

_ACCURACY = 10_000


def instant(field: Field) -> Column:
    """A number that orders the rows in time, and is null where the time is missing or unreadable."""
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
        # A cast would go through the session's time zone, which skips an hour each spring.
        minutes = f"(unix_date(CAST({ref} AS DATE)) * 24L + hour({ref})) * 60 + minute({ref})"
        return F.expr(f"({minutes}) * 60000000 + CAST(date_part('SECOND', {ref}) * 1000000 AS BIGINT)")
    if is_text(field.type):
        # Spark would read "1200" as a year and "10:30" as today.
        return F.expr(f"IF({ref} RLIKE r'^\\s*\\d{{4}}-\\d', unix_micros(try_cast({ref} AS TIMESTAMP)), NULL)")
    raise field.wrong_type("time_col", "a timestamp, a date or a number")


def is_late(df: DataFrame, field: Field, early: int, rows: int) -> Column:
    """A filter that leaves out as nearly `early` of the `rows` as it can, while equal times stay together.

    Two Spark actions: approximate quantiles bracket the cut, and the times between them are counted exactly.
    """
    time = instant(field)
    shares = [min(1.0, max(0.0, (early + side * 2) / rows + side * 2 / _ACCURACY)) for side in (-1, 1)]
    known, bracket = df.select(F.count(time), F.percentile_approx(time.cast("double"), shares, _ACCURACY)).collect()[0]
    if known < rows:
        raise DataError(
            f"time_col {quote(field.name)} is missing or is no time in {pluralize(rows - known)}. Fill or drop them; "
            "text must look like 2024-03-31 or 2024-03-31 12:30:00."
        )
    low, high = bracket
    near = df.where(time.cast("double") <= high).groupBy(F.when(time.cast("double") >= low, time)).count().collect()
    times = sorted((row[0], row[1]) for row in near if row[0] is not None)
    up_to = sum(row[1] for row in near if row[0] is None) + np.cumsum([n for _, n in times])
    usable = np.flatnonzero(up_to < rows)
    before = int(up_to[0]) - times[0][1]
    if len(usable):
        best = usable[np.argmin(np.abs(up_to[usable] - early))]
        if not before or abs(up_to[best] - early) <= abs(before - early):
            return time > F.lit(times[best][0])
    if not before:
        raise DataError(f"Every row has the same time in {quote(field.name)}. Name another time_col, or none.")
    return time >= F.lit(times[0][0])
