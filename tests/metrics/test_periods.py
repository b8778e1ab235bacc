"""How many periods some times cover."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import imbal_spark as im
from imbal_spark.metrics.periods import Timeline

UNITS = {"hour": "h", "day": "D", "week": "W", "month": "M"}


def count(times, per):
    times = pd.DatetimeIndex(times)
    starts = times.to_period(UNITS[per]).start_time
    starts, seconds = (each.to_numpy().astype("datetime64[s]").astype(np.int64) for each in (starts, times))
    by_period = pd.Series(seconds).groupby(starts).agg(["min", "max", "size"]).reset_index()
    return Timeline(per, *by_period.to_numpy().T).without_placeholders().count_periods()


def between(first, last, step="7min"):
    return pd.date_range(first, last, freq=step)


MARCH = between("2024-03-01 00:03", "2024-03-31 23:59")
DATES = between("2024-03-01", "2024-03-10", "D")


@pytest.mark.parametrize(
    ("times", "per", "expected"),
    [
        (MARCH, "day", 31),
        (MARCH, "week", 31 / 7),
        (MARCH, "month", 1),
        (MARCH[MARCH.day != 9], "day", 30),
        (MARCH[(MARCH.hour >= 9) & (MARCH.hour < 17)], "day", 31),
        (between("2024-03-04 12:00", "2024-03-06 23:59"), "day", 2.5),
        (between("2024-03-04 18:00", "2024-03-05 05:59"), "day", 0.5),
        (between("2024-03-04 12:30", "2024-03-04 15:59", "min"), "hour", 3.5),
        (between("2024-03-04", "2024-03-29", "B"), "week", 4),
        (between("2024-02-01", "2024-04-30", "D"), "month", 3),
        (between("2024-01-01", "2024-06-01", "MS"), "month", 6),
        (between("2024-01-01", "2024-02-01", "MS"), "month", 2),
        (between("2024-01-31", "2024-02-01", "D"), "month", 1 / 31 + 1 / 29),
        (DATES[:1], "month", 1),
        (DATES, "day", 10),
        (DATES, "month", 10 / 31),
        (DATES[:1], "day", 1),
        ([*DATES, pd.Timestamp("1900-01-01"), pd.Timestamp("2200-01-01")], "day", 10),
        ([DATES[0], DATES[0], pd.Timestamp("1900-01-01")], "day", 1),
    ],
)
def test_periods_are_counted_as_a_person_would(times, per, expected):
    assert count(times, per) == pytest.approx(expected)


@given(st.integers(0, 10**6), st.integers(1, 3000), st.sampled_from([("day", 24), ("week", 168)]))
def test_unbroken_hours_count_by_their_length(first_hour, n_hours, period):
    per, hours_per_period = period
    times = pd.to_datetime(3600 * first_hour + 1200 * np.arange(3 * n_hours), unit="s")
    assert count(times, per) == pytest.approx(n_hours / hours_per_period)


def test_per_needs_a_budget_and_a_time():
    with pytest.raises(im.ParameterError, match="Give max_alerts too"):
        im.ThresholdRule(per="day")
    with pytest.raises(im.ParameterError, match="as time_col"):
        im.ThresholdRule(max_alerts=5, per="day").check_times(has_times=False)
