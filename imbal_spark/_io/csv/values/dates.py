"""Dates and times as people write them, and the SQL that turns them into ISO 8601. The patterns are Java's."""

import datetime

_MONTH_ABBREVIATIONS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH = r"(?:0?[1-9]|1[0-2])"

_MONTH_NAME = rf"(?:{'|'.join(_MONTH_ABBREVIATIONS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
"""Matches jan, january and sept."""

_YEAR = r"(?:1[6-9]|2\d|99)\d\d"
"""Matches 1600 to 2999, and years such as 9999 that stand for no end."""

_TIME = r"(?:,? |T)(\d\d?)(:\d\d(?::\d\d(?:\.\d{1,6})?)?) ?([ap]m)?"
"""Matches " 3:04 pm" and "T15:04:05.123" after a date. The groups are the hour, the rest, and am or pm."""

_DATE_FIELDS = r"^(\w+)\W+(\w+)\W+(\d+)"
"""Matches the three fields of any date below, in the order in which they are written."""

_YEARS_BACK = 50
"""A year of two digits is the one nearest to today, so it lies at most half a century back."""

_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_DATE_AND_TIME = _ISO_DATE + r"[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_ISO_ZONE = r"(?:Z|[-+]\d\d:\d\d)"

ISO_KINDS = {"date": _ISO_DATE, "timestamp_ntz": _ISO_DATE_AND_TIME, "timestamp": _ISO_DATE_AND_TIME + _ISO_ZONE}
"""The kinds that Spark's cast reads, named for the type that it reads them as."""

_DATES = {
    # 2024/01/31, 31 Jan 2024 and Jan 31, 2024
    "unambiguous": (
        rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}|{_DAY}[- ]{_MONTH_NAME}[- ]{_YEAR}|{_MONTH_NAME} {_DAY},? {_YEAR}"
    ),
    # 01/02/2024
    "ambiguous": rf"{_MONTH}[-/]{_MONTH}[-/]{_YEAR}",
    # 31/01/2024, and any date with points, such as 01.02.2024
    "dmy": rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
    # 01/31/2024
    "mdy": rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}",
    # 01/02/24
    "ambiguous, short year": rf"{_MONTH}/{_MONTH}/\d\d",
    # 31/01/24, 01.02.24 and 31-Jan-24. With points the day and the month need two digits, as 1.2.24 is a version.
    "dmy, short year": rf"{_DAY}/{_MONTH}/\d\d|(?=\d\d\.\d\d\.){_DAY}\.{_MONTH}\.\d\d|{_DAY}-{_MONTH_NAME}-\d\d",
    # 01/31/24
    "mdy, short year": rf"{_MONTH}/{_DAY}/\d\d",
}

KINDS = {
    **{kind: f"(?i:{date})" for kind, date in _DATES.items()},
    **{f"{kind}, time": f"(?i:(?:{date}){_TIME})" for kind, date in _DATES.items()},
}
"""The other kinds of dates, such as "dmy, short year, time". A cell is of the first kind that it matches."""


def order_of(kind: str) -> str:
    """Return "dmy", "mdy", "ambiguous" or "unambiguous" for one of the `KINDS`."""
    order, _, _ = kind.partition(",")
    return order


def has_short_year(kind: str) -> bool:
    return "short year" in kind


def has_time(kind: str) -> bool:
    """Return whether a kind of this module has a time of day. The ISO timestamps do too."""
    return "time" in kind


def iso_sql(cell: str, *, day_first: bool) -> str:
    """Return the SQL for a cell of one of the `KINDS` as ISO text. `day_first` decides for 01/02/2024."""
    first, second, third = (f"regexp_extract(lower({cell}), r'{_DATE_FIELDS}', {group})" for group in (1, 2, 3))
    starts_with_year = rf"{cell} RLIKE r'^\d{{4}}'"
    # Even where the month comes first as a rule, a number before the name of a month is a day.
    after_day = "" if day_first else "[a-zA-Z]"
    starts_with_day = rf"{cell} RLIKE r'^\d\d?\W{after_day}'"

    year = f"try_cast(IF({starts_with_year}, {first}, {third}) AS INT)"
    earliest_year = datetime.date.today().year - _YEARS_BACK
    full_year = f"IF({year} < 100, {earliest_year} + pmod({year} - {earliest_year}, 100), {year})"

    month = f"IF({starts_with_year} OR {starts_with_day}, {second}, {first})"
    month_by_name = f"find_in_set(left({month}, 3), '{','.join(_MONTH_ABBREVIATIONS)}')"
    month_number = f"coalesce(try_cast({month} AS INT), {month_by_name})"

    day = f"CASE WHEN {starts_with_year} THEN {third} WHEN {starts_with_day} THEN {first} ELSE {second} END"
    return f"concat({full_year}, '-', {month_number}, '-', {day}, {_time_sql(cell)})"


def _time_sql(cell: str) -> str:
    """Return the SQL for a space and the cell's time on the 24-hour clock, or for "" if it has no time."""
    hour_text, rest, am_or_pm = (f"regexp_extract(lower({cell}), r'(?i){_TIME}$', {group})" for group in (1, 2, 3))
    hour = f"try_cast({hour_text} AS INT)"
    full_hour = f"CASE {am_or_pm} WHEN 'am' THEN {hour} % 12 WHEN 'pm' THEN {hour} % 12 + 12 ELSE {hour} END"
    return f"coalesce(concat(' ', {full_hour}, {rest}), '')"
