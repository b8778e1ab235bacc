"""Dates and times that are not written as ISO 8601 has them."""

import datetime

_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_NAME = rf"(?:{_MONTHS.replace(' ', '|')})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_YEAR = r"(?:1[6-9]|2\d|99)\d\d"
_TIME = r"(?:,? |T)(\d\d?)(:\d\d(?::\d\d(?:\.\d{1,6})?)?) ?([ap]m)?"
_ISO_DAY = r"\d{4}-\d\d-\d\d"
_ISO_MOMENT = _ISO_DAY + r"[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"

ISO_KINDS = {"date": _ISO_DAY, "timestamp_ntz": _ISO_MOMENT, "timestamp": _ISO_MOMENT + r"(?:Z|[-+]\d\d:\d\d)"}
"""Named for the type that Spark's cast reads them as."""

_DAYS = {
    "clear": rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}|{_DAY}[- ]{_NAME}[- ]{_YEAR}|{_NAME} {_DAY},? {_YEAR}",
    "open": rf"{_MONTH}[-/]{_MONTH}[-/]{_YEAR}",
    "dmy": rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
    "mdy": rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}",
    "open, short year": rf"{_MONTH}/{_MONTH}/\d\d",
    # With points, both have two digits, as 1.2.24 is a version.
    "dmy, short year": rf"{_DAY}/{_MONTH}/\d\d|(?=\d\d\.\d\d\.){_DAY}\.{_MONTH}\.\d\d|{_DAY}-{_NAME}-\d\d",
    "mdy, short year": rf"{_MONTH}/{_DAY}/\d\d",
}
KINDS = {
    **{kind: f"(?i:{day})" for kind, day in _DAYS.items()},
    **{f"{kind}, time": f"(?i:(?:{day}){_TIME})" for kind, day in _DAYS.items()},
}
"""A cell is of the first kind that it matches."""


def iso_sql(cell: str, day_first: bool) -> str:
    """A cell of one of the kinds, as ISO text."""
    first, second, third = (rf"regexp_extract(lower({cell}), r'^(\w+)\W+(\w+)\W+(\d+)', {n})" for n in (1, 2, 3))
    starts_with_year = rf"{cell} RLIKE r'^\d{{4}}'"
    starts_with_day = rf"{cell} RLIKE r'^\d\d?\W{'' if day_first else '[a-zA-Z]'}'"
    year = f"try_cast(IF({starts_with_year}, {first}, {third}) AS INT)"
    month = f"IF({starts_with_year} OR {starts_with_day}, {second}, {first})"
    day = f"CASE WHEN {starts_with_year} THEN {third} WHEN {starts_with_day} THEN {first} ELSE {second} END"
    earliest = datetime.date.today().year - 50
    full_year = f"IF({year} < 100, {earliest} + pmod({year} - {earliest}, 100), {year})"
    month_number = f"coalesce(try_cast({month} AS INT), find_in_set(left({month}, 3), '{_MONTHS.replace(' ', ',')}'))"
    hour, rest, half = (f"regexp_extract(lower({cell}), r'(?i){_TIME}$', {n})" for n in (1, 2, 3))
    hours = f"try_cast({hour} AS INT)"
    full_hour = f"CASE {half} WHEN 'am' THEN {hours} % 12 WHEN 'pm' THEN {hours} % 12 + 12 ELSE {hours} END"
    return f"concat({full_year}, '-', {month_number}, '-', {day}, coalesce(concat(' ', {full_hour}, {rest}), ''))"
