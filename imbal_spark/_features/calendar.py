"""The parts of a time that come round again, such as the hour and the weekday.

The time itself is never a feature, because new rows lie outside all times that a model has seen. For the same reason a
part is used only if the training rows have been through its cycle more than once.

Array code: no Spark.
"""

from collections.abc import Sequence

import numpy as np

from imbal_spark._utils.arrays import Floats

SECONDS_PER_DAY = 86_400

ENDS_IN_A_ZONE = r":\d\d(\.\d+)?\s*[-+A-Za-z]"
"""Finds a time as text in which something follows the clock, as in 12:30:00Z or 12:30+02:00."""

_CYCLE_DAYS = {"hour": 1, "weekday": 7, "day": 31, "month": 366}
"""Each part, with the days after which it repeats. The names are saved with a model."""

_MIN_CYCLES = 2
"""In a single cycle every value of a part belongs to one stretch of time, so it would stand for the time itself."""

_MAX_GAP_DAYS = 31
"""A longer gap counts as a month, so that one sentinel such as 9999-12-31 cannot make a few weeks look like years."""

_WEEKDAY_OF_EPOCH = 3
"""1 January 1970 was a Thursday, and Monday is 0."""


def choose_parts(days: Sequence[float], *, has_clock: bool) -> tuple[str, ...]:
    """The parts that repeat among these days. A date has no clock, and so no hour."""
    span_days = 1 + np.minimum(np.diff(np.sort(days)), _MAX_GAP_DAYS).sum()
    repeating = [part for part, cycle in _CYCLE_DAYS.items() if span_days >= _MIN_CYCLES * cycle]
    return tuple(part for part in repeating if has_clock or part != "hour")


def calendar_parts(seconds: Floats, parts: Sequence[str]) -> Floats:
    """A column for each part, of times that are given as seconds since 1970 on the local clock. NaN stays NaN."""
    is_missing = np.isnan(seconds)
    days, seconds_of_day = np.divmod(np.where(is_missing, 0, seconds).astype(np.int64), SECONDS_PER_DAY)
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    values = {
        "hour": seconds_of_day // 3600,
        "weekday": (days + _WEEKDAY_OF_EPOCH) % 7,
        "day": (dates - months).astype(np.int64) + 1,
        "month": months.astype(np.int64) % 12 + 1,
    }
    return np.where(is_missing[:, None], np.nan, np.column_stack([values[part] for part in parts]))
