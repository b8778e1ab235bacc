"""Values and tables as they appear in messages and summaries."""

import decimal
import difflib
import json
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_LISTED_VALUES = 20
"""How many values a message lists by default. More would bury the remedy that follows them."""

_LISTED_CHOICES = 40
"""A list of valid names is itself the remedy, so it may be longer."""

_THRESHOLD_DIGITS = 4
"""Significant digits of a printed threshold. More are harder to read, and fewer would let more rows past it."""

_THRESHOLD_DIGITS_FROM_ONE = 3
"""Significant digits that are kept of the distance from 1, which is what tells high probabilities apart."""

_THRESHOLD_DECIMALS = 2
"""Decimals that even a large threshold keeps, as scores such as amounts of money differ in them."""

_LARGEST_FRACTIONAL_FLOAT = 2.0**52
"""From here on every float is a whole number, so there are no decimals to cut."""


def quote(value: object) -> str:
    """A label or name as a user would type it: strings in quotes, with control characters escaped."""
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False)
    return str(value)


def quote_all(values: Iterable[object], limit: int = _LISTED_VALUES) -> str:
    """The first `limit` values, quoted and separated by commas, and the number of any others."""
    quoted = [quote(value) for value in values]
    listed = ", ".join(quoted[:limit])
    if len(quoted) > limit:
        return f"{listed} and {len(quoted) - limit:,} more"
    return listed


def did_you_mean(name: str, choices: Sequence[str]) -> str:
    """The sentence that follows "there is no such name"."""
    similar = difflib.get_close_matches(name, choices, n=1)
    if similar:
        return f"Did you mean {quote(similar[0])}?"
    return f"Use one of {quote_all(choices, _LISTED_CHOICES)}."


def pluralize(n: int, noun: str = "row", plural: str | None = None) -> str:
    """A count and its noun, such as "1 row" or "1,200 rows"."""
    if n == 1:
        return f"{n:,} {noun}"
    return f"{n:,} {plural or noun + 's'}"


def format_threshold(threshold: float) -> str:
    """A threshold in a few digits, fit to be copied into `--threshold` or a SQL filter.

    A threshold is usually some row's very score. It is therefore rounded down, so that this row and all that tie with
    it still raise an alert. Rows that score between the printed value and the exact one raise an alert too.

    Four significant digits are kept, and more near 1 and for large scores: 0.361297 gives 0.3612, 0.99996123 gives
    0.9999612, and 15234.567 gives 15234.56. There is no thousands separator, which neither SQL nor a flag would read.
    """
    threshold = float(threshold)
    if not math.isfinite(threshold) or abs(threshold) >= _LARGEST_FRACTIONAL_FLOAT:
        return repr(threshold)
    # A new context shuts out the caller's precision. Starting from the shortest text that reads back as this float
    # keeps 0.3 as it is, where its binary value, 0.29999..., would be rounded down to 0.2999.
    with decimal.localcontext(decimal.Context()):
        exact = decimal.Decimal(repr(threshold))
        decimals = max(
            _decimals_to_keep(exact, _THRESHOLD_DIGITS),
            _decimals_to_keep(1 - exact, _THRESHOLD_DIGITS_FROM_ONE),
            _THRESHOLD_DECIMALS,
        )
        rounded = exact.quantize(decimal.Decimal(10) ** -decimals, rounding=decimal.ROUND_FLOOR)
    return repr(float(rounded)).removesuffix(".0")


def _decimals_to_keep(value: decimal.Decimal, significant_digits: int) -> int:
    leading_digit_exponent = value.adjusted()
    return significant_digits - 1 - leading_digit_exponent


def cell_text(value: object) -> str:
    """A value as a table shows it. Text with control characters is quoted, so that it stays on its line."""
    if isinstance(value, float):
        return f"{value:,.4f}"
    if isinstance(value, int):
        return f"{value:,}"
    return str(value) if str(value).isprintable() else quote(value)


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """A table of aligned columns. The first `left` columns are flush left, and the others flush right."""
    cells_by_row = [[cell_text(value) for value in row] for row in (header, *rows)]
    widths = [max(map(_display_width, column)) for column in zip(*cells_by_row, strict=True)]
    lines = []
    for cells in cells_by_row:
        padded = []
        for position, cell in enumerate(cells):
            padding = " " * (widths[position] - _display_width(cell))
            padded.append(cell + padding if position < left else padding + cell)
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def _display_width(text: str) -> int:
    """The columns that text takes in a terminal, where wide characters, such as Chinese ones, take two."""
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def to_json(data: Mapping[str, Any]) -> str:
    """Indented, strict JSON: NaN and infinity raise, as other programs could not read them."""
    return json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False)
