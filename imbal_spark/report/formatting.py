"""Figures as a report writes them."""

from imbal_spark.report.intervals import Interval

_WHOLE_NUMBERS_FROM = 100
"""From here on, decimals are less than a hundredth of a figure, and would only clutter a table."""


def format_number(value: float) -> str:
    """A count, a sum of weights or an amount. Only a small one that is not whole gets decimals."""
    if abs(value) >= _WHOLE_NUMBERS_FROM or value == round(value):
        return f"{value:,.0f}"
    return f"{value:,.2f}"


def format_share_interval(interval: Interval) -> str:
    return f"{interval.low:.1%} to {interval.high:.1%}"


def format_count_interval(interval: Interval, total: float) -> str:
    """The interval of a share of `total`, in whole numbers."""
    low = round(interval.low * total)
    high = round(interval.high * total)
    return f"{format_number(low)} to {format_number(high)}"
