"""The gap of a split by time: the stretch before the later rows that is not trained on.

Labels often arrive late. A model that is trained today lacks those of the last days, so a fair test lacks them too.
"""

import logging
import math
import re
import warnings
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._labels.column import aggregate_by_class
from imbal_spark._selection.timeline import time_as_number
from imbal_spark._spark.table import Field
from imbal_spark._utils.params import ParamType, is_integer, is_number
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError, ParameterError

log = logging.getLogger(__name__)

Gap = str | float | timedelta
"""A duration, or a number in the unit of a numeric time column. `GAP` keeps a duration as text, such as "36 hours"."""

_MICROSECONDS = {"day": 86_400_000_000, "hour": 3_600_000_000, "minute": 60_000_000, "second": 1_000_000}
"""The length of each unit that a duration is written in, the longest first."""

_MISLEADING = re.compile(r",|\d\s*[my]\b", re.IGNORECASE)
"""pandas reads "1,5d" as 15 days and "3m" as three minutes, and a month or a year has no fixed length."""


def _read_gap(value: Any) -> str | float | None:
    """The gap in the form in which it is kept, or None if `value` is no gap."""
    if isinstance(value, str):
        value = _parse_text(value)
    if isinstance(value, timedelta):
        return _format_duration(value) if value >= timedelta(0) else None
    if is_number(value) and 0 <= value < math.inf:
        return int(value) if is_integer(value) else float(value)
    return None


def _parse_text(text: str) -> Any:
    """A number or a duration, or None. Numbers come first, as pandas would take them for nanoseconds."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    if _MISLEADING.search(text):
        return None
    with suppress(ValueError, OverflowError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Versions of pandas disagree on whether "7d" or "7D" is deprecated.
        return pd.Timedelta(re.sub("weeks?", "W", text))
    return None


def _format_duration(duration: timedelta) -> str:
    """The duration in the longest unit that it is a whole number of."""
    microseconds = duration // timedelta(microseconds=1)
    unit = next((unit for unit, length in _MICROSECONDS.items() if microseconds % length == 0), "microsecond")
    count = microseconds // _MICROSECONDS.get(unit, 1)
    return f"{count} {unit}" if count == 1 else f"{count} {unit}s"


GAP = ParamType(
    'a duration such as "7 days", "36h" or "90min", or a number for a numeric time_col, and at least 0',
    lambda value: _read_gap(value) is not None,
    convert=_read_gap,
)


def refuse_gap_without_time(gap: Gap | None, time_col: str | None) -> None:
    if gap is not None and time_col is None:
        raise ParameterError("gap is for a split by time. Name the time in time_col, or leave out gap.")


def gap_length(gap: Gap, time: Field) -> Decimal:
    """A gap that `GAP` has checked, in the unit of `time_as_number`. Raises if it does not suit the column's type."""
    time_as_number(time)  # It refuses a type that is no time.
    if isinstance(time.type, T.NumericType):
        if isinstance(gap, str):
            raise ParameterError(
                f"gap is {gap}, but time_col {quote(time.name)} holds numbers, whose unit is not known. Give gap as a "
                "plain number in that unit, or cast the column to a timestamp."
            )
        return Decimal(str(gap))
    if gap == 0:
        return Decimal(0)
    if not isinstance(gap, str):
        raise ParameterError(
            f'gap={gap} has no unit, but time_col {quote(time.name)} holds dates or times. Give one: "{gap} days".'
        )
    microseconds = Decimal(pd.Timedelta(gap) // pd.Timedelta(microseconds=1))
    if isinstance(time.type, T.DateType):
        # A row may be from any hour of its date, so only whole days are sure to keep the gap.
        return Decimal(math.ceil(microseconds / _MICROSECONDS["day"]))
    return microseconds


def gap_filter(df: DataFrame, label: Field, time: Field, gap: Gap, *, is_late: Column) -> Column:
    """A filter for the early rows that are at most `gap` before the first late row. Two Spark actions.

    A row without a time is not in the gap. Raises if the gap holds all early rows of a class.
    """
    length = gap_length(gap, time)
    row_time = time_as_number(time)
    first_time, first_late_time = df.select(F.min(row_time), F.min(F.when(is_late, row_time))).collect()[0]
    if first_late_time is None:
        return F.lit(False)

    # Decimals subtract exactly, whether the times are large integers or fractions such as 0.3.
    start = Decimal(str(first_late_time)) - length
    if start <= Decimal(str(first_time)):
        raise _gap_too_long(gap, "no rows")
    start_in_own_type = math.ceil(start) if isinstance(first_time, int) else type(first_time)(start)
    is_in_gap = ~is_late & F.coalesce(row_time >= F.lit(start_in_own_type), F.lit(False))

    totals = F.count("*").alias("early"), F.count_if(is_in_gap).alias("in_gap")
    by_class, unlabelled = aggregate_by_class(df.where(~is_late), label, *totals)
    lost_classes = [name for name, rows in by_class.items() if rows["in_gap"] == rows["early"]]
    if lost_classes:
        raise _gap_too_long(gap, f"no row of class {quote(lost_classes[0])}")
    rows_in_gap = sum(rows["in_gap"] for rows in (*by_class.values(), unlabelled) if rows)
    log.info("Leaving out %s in the gap of %s after the training rows", pluralize(rows_in_gap), gap)
    return is_in_gap


def _gap_too_long(gap: Gap, what_is_left: str) -> DataError:
    return DataError(f"A gap of {gap} leaves {what_is_left} to train on. Shorten gap, or bring earlier rows.")
