"""Reading a column of dates that are not ISO, which above all means choosing the order of day and month.

A column's own cells decide if they can. If all of them can be read in either order, as 01/02/2024 can, then
--date-order decides, and otherwise the other columns. What is still in doubt is an error.
"""

import logging

from imbal_spark._io.csv.values import dates
from imbal_spark._io.csv.values.columns import TextColumn, TextTable
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_DEFINITE_ORDERS = {"dmy", "mdy"}

_REMEDY = "Add --date-order dmy or mdy, or text to keep them as they are."

_IS_DATE_NOT_GAP = r"\d.*\d\d"
"""Finds three digits, which every date has and no mark of a gap does, not even #DIV/0!."""


def date_orders(column: TextColumn) -> set[str]:
    """Return the `dates.order_of` its cells. It is empty unless all are dates without a zone, and not all are ISO."""
    if not column.kinds <= {"date", "timestamp_ntz", *dates.KINDS}:
        return set()
    return {dates.order_of(kind) for kind in column.kinds if kind in dates.KINDS}


def date_sql(column: TextColumn, table: TextTable) -> str | None:
    """Return the SQL for the dates of a column that has `date_orders`. One Spark action.

    The result is None if the column must stay text: if it has both orders, or a day that the calendar does not have.
    """
    orders = date_orders(column) & _DEFINITE_ORDERS
    if len(orders) > 1:
        return None
    if table.settings.date_order is None and any(map(dates.has_short_year, column.kinds)):
        raise DataError(
            f"{quote(column.name)} has dates with years of two digits, which would be taken as nearest to today. "
            f"{_REMEDY}"
        )
    if not orders and "ambiguous" in date_orders(column):
        orders = {_choose_order(column, table)}

    type_name = "timestamp_ntz" if any(map(dates.has_time, column.kinds)) else "date"
    iso_text = dates.iso_sql(column.ref, day_first="dmy" in orders)
    date = f"try_cast({iso_text} AS {type_name})"

    is_impossible = f"{date} IS NULL AND {column.ref} RLIKE r'{_IS_DATE_NOT_GAP}'"
    impossible = table.rows.where(is_impossible).select(column.ref).take(1)
    if impossible:
        log.warning("%s stays text, because %s is no date", quote(column.name), quote(impossible[0][0]))
        return None
    return date


def _choose_order(column: TextColumn, table: TextTable) -> str:
    """Choose the order for a column whose own cells fit both."""
    if table.settings.date_order:
        return table.settings.date_order
    shown_orders = set()
    for other in table.columns:
        orders = date_orders(other) & _DEFINITE_ORDERS
        if other.role != "text" and len(orders) == 1:
            shown_orders |= orders
    if len(shown_orders) != 1:
        raise DataError(f"{quote(column.name)} has dates like 01/02/2024, where day or month may come first. {_REMEDY}")
    return shown_orders.pop()
