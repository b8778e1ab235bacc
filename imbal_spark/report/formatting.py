"""Figures as a report writes them."""

import math

from imbal_spark.metrics.intervals import Interval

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


def format_share(share: float) -> str:
    """A percentage, or a blank for NaN."""
    return "" if math.isnan(share) else f"{share:.1%}"


def format_area(area: float) -> str:
    """An area under a curve, or a blank for NaN."""
    return "" if math.isnan(area) else f"{area:.3f}"


def format_area_interval(interval: Interval) -> str:
    return f"{format_area(interval.low)} to {format_area(interval.high)}"


def scrolling(table: str) -> str:
    """A table that may be wider than the page, and then scrolls by itself."""
    return f'<div style="overflow-x:auto">{table}</div>'
