"""Values and tables as they appear in messages and summaries."""

import difflib
import json
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def quote(value: object) -> str:
    """A label or name as a user would type it: strings in quotes, with control characters escaped."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)


def quote_all(values: Iterable[object], most: int = 20) -> str:
    shown = [quote(value) for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def did_you_mean(name: str, choices: Sequence[str]) -> str:
    """The sentence that follows "there is no such name"."""
    close = difflib.get_close_matches(name, choices, n=1)
    return f"Did you mean {quote(close[0])}?" if close else f"Use one of {quote_all(choices, 40)}."


def pluralize(n: int, noun: str = "row", plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """Aligned columns, the first `left` of them flush left."""
    lines = [[cell_text(value) for value in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

    def pad(position: int, cell: str) -> str:
        gap = " " * (widths[position] - _width(cell))
        return cell + gap if position < left else gap + cell

    return "\n".join("  ".join(pad(*cell) for cell in enumerate(line)).rstrip() for line in lines)


def cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.4f}"
    if isinstance(value, int):
        return f"{value:,}"
    return str(value) if str(value).isprintable() else quote(value)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def to_json(data: Mapping[str, Any]) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False)
