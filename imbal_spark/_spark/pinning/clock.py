"""Whether a query plan depends on the current time.

A logical plan shows a call such as `current_timestamp()`, but it prints only the first columns of a wide table. A
physical plan prints them all, but by then the optimiser has replaced the call by a constant. So both are searched: one
for calls, and the other for constants that look like the present. A false alarm costs only a copy of the input.
"""

import datetime
import re
import time

_CLOCK_CALL = re.compile(r"\b(current_timestamp|current_date|current_time|now|localtimestamp|localtime|curdate)\(")

_EPOCH_SECONDS = re.compile(r"(?<![#\d.])(\d{10})\d{0,6}\b")
"""A number that may count seconds, milliseconds or microseconds since 1970. The group is the whole seconds."""

_TIME_WITH_SECONDS = r"[ T]\d\d:\d\d:(?!00\b(?!\.))"
"""The time of day in a timestamp, unless it is a whole minute, which a person is more likely to have typed."""

_TIME_WITH_MILLISECONDS = r"\d-\d\d \d\d:\d\d:\d\d\.\d{3}"

_SECONDS_SINCE_PLANNING = 60
"""Planning a query takes less than this, so a constant that came from the clock is at most this old."""


def find_clock_call(logical_plan: str) -> str | None:
    """The first call of a function that reads the clock, such as "now()", or None."""
    call = _CLOCK_CALL.search(logical_plan)
    return f"{call[1]}()" if call else None


def has_present_time(expressions: str) -> bool:
    """Whether a constant is the present, as a number since 1970 or as a timestamp of today."""
    now = time.time()
    if any(abs(int(seconds) - now) < _SECONDS_SINCE_PLANNING for seconds in _EPOCH_SECONDS.findall(expressions)):
        return True
    return bool(re.search(f"({_today_pattern()}){_TIME_WITH_SECONDS}", expressions))


def may_come_from_clock(expressions: str) -> bool:
    """Whether a constant is today's date, or any timestamp with milliseconds, as `now() - INTERVAL 30 DAYS` leaves.

    This raises more false alarms than `has_present_time`, so it is only for columns that the logical plan does not
    print.
    """
    return bool(re.search(f"{_today_pattern()}|{_TIME_WITH_MILLISECONDS}", expressions))


def _today_pattern() -> str:
    """A pattern for today's date in any time zone."""
    today = datetime.date.today()
    return "|".join(str(today + datetime.timedelta(days=shift)) for shift in (-1, 0, 1))
