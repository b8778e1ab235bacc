"""Dates that are not written as ISO 8601 has them."""

import logging
import re
from collections.abc import Mapping, Set
from functools import lru_cache

import pandas as pd
from dateutil import parser
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._spark.udfs import portable
from imbal_spark._text import show
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_D, _M, _NAME = (
    r"(0?[1-9]|[12]\d|3[01])",
    r"(0?[1-9]|1[0-2])",
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?",
)
_TIME = r"(,? |T)(\d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?(?: ?[ap]m)?)"
_YEAR = r"(1[6-9]|2\d|99)\d\d"
_SHORT_YEAR = rf"\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|{_D}-{_NAME}-\d\d"

_DAYS = {
    "clear": rf"{_YEAR}[-/.]{_M}[-/.]{_D}|{_D}[- ]{_NAME}[- ]{_YEAR}|{_NAME} {_D},? {_YEAR}",
    "dmy": rf"{_D}[-/.]{_M}[-/.]{_YEAR}|{_D}[/.]{_M}[/.]\d\d|{_D}-{_NAME}-\d\d",
    "mdy": rf"{_M}[-/]{_D}[-/]{_YEAR}|{_M}/{_D}/\d\d",
    "short year": _SHORT_YEAR,
}
FORMS = {name: rf"(?:{day})(?:{_TIME})?" for name, day in _DAYS.items()} | {"no time": "[^:]*"}
FORMS["dmy"] = rf"(?!\d\d?\.\d\.\d\d\b|\d\.\d\d\.\d\d\b){FORMS['dmy']}"  # 1.2.24 is a version


def day_order(fits: Mapping[str, Set[str]]) -> str | None:
    """The order for columns that leave it open, from the forms that the file's columns fit."""
    orders = {name: forms & {"dmy", "mdy"} for name, forms in fits.items()}
    shown = {order for each in orders.values() if len(each) == 1 for order in each}
    remedy = "Add --date-order dmy or mdy, or text to keep them as they are."
    for name, each in orders.items():
        if each and "short year" in fits[name]:
            raise DataError(
                f"{show(name)} has dates with years of two digits, which would be taken as nearest to today. {remedy}"
            )
        if len(each) == 2 and len(shown) != 1:
            raise DataError(f"{show(name)} has dates like 01/02/2024, where day or month may come first. {remedy}")
    return shown.pop() if len(shown) == 1 else None


def read(rows: DataFrame, text: Column, forms: Set[str], order: str | None, name: str) -> Column | None:
    """None unless every value is a date of the calendar, which takes a Spark action to tell."""
    if order == "text" or not forms & {"clear", "dmy", "mdy"}:
        return None
    day_first = "dmy" in forms and ("mdy" not in forms or order == "dmy")

    def to_iso(values: pd.Series) -> pd.Series:
        return values.map(lambda value: _iso(value, day_first), na_action="ignore").astype(object)

    iso = F.pandas_udf(portable(to_iso), "string")(text)  # type: ignore[call-overload]
    for row in rows.where(iso == "").select(text).take(1):
        log.warning("%s stays text, because %s is no date", show(name), show(row[0]))
        return None
    return iso.cast("date" if "no time" in forms else "timestamp_ntz")


def _iso(value: str, day_first: bool) -> str:
    time = re.search(_TIME, value, re.IGNORECASE)
    try:
        day = _parsed(value[: time.start()] if time else value, day_first)[:10]
        return day + _parsed(time[2], False)[10:] if time else day
    except ValueError:
        return ""


@lru_cache(1 << 17)
def _parsed(text: str, day_first: bool) -> str:
    return parser.parse(text, dayfirst=day_first).isoformat()
