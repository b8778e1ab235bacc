"""Text that a spreadsheet would run as a formula, and the apostrophe that keeps it text.

Apostrophes that already stand before such text get one more, so taking one away always gives the original back.
"""

import re

from pyspark.sql import Column
from pyspark.sql import functions as F

_FORMULA = r"\x27*[-=+@\t\r]"
_BEFORE_FORMULA = rf"^(?={_FORMULA})"
ESCAPE = rf"^\x27(?={_FORMULA})"


def escape_name(name: str) -> str:
    return re.sub(_BEFORE_FORMULA, "'", name)


def unescape_name(name: str) -> str:
    return re.sub(ESCAPE, "", name)


def escape_cell(text: Column) -> Column:
    return F.regexp_replace(text, _BEFORE_FORMULA, "'")
