"""Text that a spreadsheet would run as a formula, and the apostrophe that keeps it text.

Apostrophes that already stand before such text get one more, so taking one away always gives the original back.
"""

import re

from pyspark.sql import Column
from pyspark.sql import functions as F

_APOSTROPHE = r"\x27"
"""Written by its code, so that a pattern can stand between apostrophes in SQL."""

_FORMULA = rf"{_APOSTROPHE}*[-=+@\t\r]"
"""Matches the start of `=A1`, `+49 30` and `''@x`."""

_BEFORE_FORMULA = rf"^(?={_FORMULA})"

ESCAPING_APOSTROPHE = rf"^{_APOSTROPHE}(?={_FORMULA})"
"""Matches the first character of `'=A1`, but not that of `'tis`."""


def escape_name(name: str) -> str:
    return re.sub(_BEFORE_FORMULA, "'", name)


def unescape_name(name: str) -> str:
    return re.sub(ESCAPING_APOSTROPHE, "", name)


def escape_cell(text: Column) -> Column:
    return F.regexp_replace(text, _BEFORE_FORMULA, "'")
