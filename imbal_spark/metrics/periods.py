"""Calendar periods, and how many of them some rows cover. A budget such as "100 alerts a day" is divided by that.

Times are seconds since 1970 on the local clock, on which every day has 24 hours.

Array code: no Spark.
"""

from dataclasses import dataclass

import numpy as np

from imbal_spark._utils.arrays import Bools, Ints
from imbal_spark._utils.params import choice
from imbal_spark.errors import ParameterError

PERIODS = ("hour", "day", "week", "month")
PERIOD = choice(*PERIODS)

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

FIXED_LENGTHS = {"hour": HOUR, "day": DAY, "week": 7 * DAY}
"""In seconds. Months differ in length."""

_PLACEHOLDER_GAP = 366 * DAY
"""A lone time further than this from all others stands for "unknown", as 1900-01-01 does. No season is that long."""

_NAME_UNITS = {"hour": "m", "day": "D", "week": "D", "month": "M"}
"""The last of NumPy's units of time that a period's name shows."""


@dataclass(frozen=True)
class Timeline:
    """The periods that have rows, in ascending order. Each array has an entry for each of them."""

    per: str
    starts: Ints
    first_times: Ints
    last_times: Ints
    rows: Ints

    def without_placeholders(self) -> "Timeline":
        """Leave out each period whose rows all have one time that is far from all others, but never every period."""
        is_far = self.first_times[1:] - self.last_times[:-1] > _PLACEHOLDER_GAP
        is_placeholder: Bools = np.append(True, is_far) & np.append(is_far, True)
        is_placeholder &= self.first_times == self.last_times
        if is_placeholder.all():
            is_placeholder[self.rows.argmax()] = False
        kept = ~is_placeholder
        return Timeline(self.per, self.starts[kept], self.first_times[kept], self.last_times[kept], self.rows[kept])

    @property
    def resolution(self) -> int:
        """The longest step, up to a day, that leads to all the first and last times. It is a day for plain dates."""
        distances = np.append(self.first_times, self.last_times) - self.first_times[0]
        return int(np.gcd.reduce(np.append(distances, DAY)))

    def count_periods(self) -> float:
        """The periods that have rows, of which the first and the last count by the part that their rows cover.

        That part is measured against what the periods between them usually cover, so that Monday to Friday is a whole
        week where weekends have no rows. With no period between them, it is measured against the calendar.
        """
        if self._is_snapshots():
            return float(len(self.starts))
        # Times are rounded outwards, so that rows from 00:03 to 23:58 cover a whole day.
        step = max(self.resolution, MINUTE if self.per == "hour" else HOUR)
        covered = (self.last_times // step - self.first_times // step + 1) * step
        whole = self._lengths().astype(float)
        if len(covered) > 2:
            whole = np.minimum(whole, np.median(covered[1:-1]))
        shares = np.minimum(covered / whole, 1.0)
        shares[1:-1] = 1.0
        return float(shares.sum())

    def _is_snapshots(self) -> bool:
        """Whether each period's rows have one time, as in a monthly table. The two days around a month's end do not."""
        are_apart = np.diff(self.first_times) > self._lengths()[:-1] / 2
        return bool((self.first_times == self.last_times).all() and are_apart.all())

    def _lengths(self) -> Ints:
        if self.per in FIXED_LENGTHS:
            return np.full(len(self.starts), FIXED_LENGTHS[self.per])
        next_months = self.starts.astype("datetime64[s]").astype("datetime64[M]") + 1
        return next_months.astype("datetime64[s]").astype(np.int64) - self.starts


def period_name(start: int, per: str) -> str:
    """Text such as "2024-03-31 12:00", "2024-03-31" or "2024-03". A week has the name of its Monday."""
    return str(np.datetime64(start, "s").astype(f"datetime64[{_NAME_UNITS[per]}]")).replace("T", " ")


def missing_time_col_error(per: str) -> ParameterError:
    return ParameterError(f"Figures per {per} need each row's time. Name a column of timestamps or dates as time_col.")
