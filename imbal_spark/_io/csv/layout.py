"""Where a CSV file's table starts, and what its columns are called, from the file's first records."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from imbal_spark._io.csv.formulas import unescape_name
from imbal_spark._io.csv.kinds import MISSING
from imbal_spark._io.csv.records import Record
from imbal_spark._io.csv.settings import CsvSettings, Role
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
_AMOUNT = re.compile(r"\W*\d[\d.,\s]*(e[-+]?\d+)?\W*", re.IGNORECASE)
# Above a column of numbers, these are values and no units: NA, 12 kg, EUR 5.
_VALUE = re.compile(rf"^{MISSING}$|^\d|\s\d")
_BY_POSITION = re.compile(r"_c\d+")


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    has_header: bool
    cells: int
    """What a row has as a rule, with any empty ones at its end."""
    above: Sequence[Record]
    """The title, the header and a row of units."""
    rows: Sequence[Record]


def find_layout(head: Sequence[Record], file: str, roles: Mapping[str, Role], settings: CsvSettings) -> Layout:
    """The names in `roles`, which are in lower case, help to tell a header from a title."""
    rows = [record.cells for record in head]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        raise DataError(f"{file} has one column only, {quote(rows[0][0][:80])}. Give its separator with --sep.")
    usual_width = widths.most_common(1)[0][0]
    if settings.header is False or (settings.column_names and settings.header is None):
        first = _first_row(rows)
        has_header = _repeats_names(head[first:], file, settings)
    else:
        used = max(_span(cells) for cells in rows if len(cells) == usual_width)
        first = _header_row(rows, used, roles)
        has_header = settings.header or not _is_data(rows[first], rows[first + 1 :], roles)
        if not has_header and not all(map(_BY_POSITION.fullmatch, roles)):
            raise DataError(
                f"{file} seems to have no header: line {head[first].line} is {quote_all(rows[first], 5)}. Name its "
                f"columns with --column-names, or add --header false to call them _c0 to _c{used - 1}. If that "
                "line is the header, add --header true; if it is a title, add --skip-rows."
            )
        if not has_header:
            first = _first_row(rows)
    if first:
        log.warning("Skipping %s above the table in %s", pluralize(head[first].line - 1, "line"), file)

    header = [""] * len(rows[first])
    if has_header:
        # A separator at the end of each line makes no column.
        spans = [_span(cells) for cells in rows[first + 1 :] if len(cells) == len(header)]
        header = rows[first][: max(_span(rows[first]), median_low(spans or [0]))]
    start = first + has_header
    if has_header and _starts_with_units(rows[start:], "label" in roles.values()):
        log.warning("Skipping line %s of %s, a row of units: %s", head[start].line, file, quote(head[start].text[:80]))
        start += 1
    names = _column_names(header, file, roles, settings)
    return Layout(names, has_header, min(usual_width, len(rows[first])), head[:start], head[start:])


def _repeats_names(head: Sequence[Record], file: str, settings: CsvSettings) -> bool:
    """Whether the first record is --column-names. Another header must not become a row."""
    if [cell.lower() for cell in head[0].cells] == [name.lower() for name in settings.column_names]:
        return True
    has_numbers = [any(map(_NUMBER.fullmatch, record.cells)) for record in head]
    if settings.header is None and len(head) > 1 and not has_numbers[0] and all(has_numbers[1:]):
        raise DataError(
            f"Line {head[0].line} of {file} looks like a header: {quote_all(head[0].cells, 5)}. Add --header true to "
            "replace its names by --column-names, or --header false if it is a row."
        )
    return False


def _span(cells: list[str]) -> int:
    return max(place + 1 for place, cell in enumerate(cells) if cell)


def _first_row(rows: list[list[str]]) -> int:
    return next(place for place, cells in enumerate(rows) if len(cells) > 1)


def _header_row(rows: list[list[str]], width: int, wanted: Collection[str]) -> int:
    """The first row that reaches across the table, as a title does not; or an earlier one that has a wanted name."""
    full = (place for place, cells in enumerate(rows) if _span(cells) >= width and cells.count("") <= len(cells) / 2)
    last = next(full, _first_row(rows))
    named = [place for place in range(last + 1) if _span(rows[place]) > 1 and _has_any(rows[place], wanted)]
    return max(named, key=lambda place: len(rows[place]) - rows[place].count(""), default=last)


def _has_any(cells: list[str], wanted: Collection[str]) -> bool:
    return any(unescape_name(cell).lower() in wanted for cell in cells)


def _recurring(cells: list[str], below: list[list[str]]) -> list[str]:
    """The cells that stand again further down in their column."""
    others = [row for row in below if row != cells]
    return [
        cell for place, cell in enumerate(cells) if cell and any(row[place : place + 1] == [cell] for row in others)
    ]


def _is_data(cells: list[str], below: list[list[str]], wanted: Collection[str]) -> bool:
    """Names may be numbers, and a class may be called as its column. A row with both, or no wanted name, is data."""
    if cells == list(map(str, range(len(cells)))):  # as pandas names columns
        return not _has_any(cells, wanted)
    has_number = any(map(_NUMBER.fullmatch, cells))
    if _has_any(cells, wanted):
        return has_number and _has_any(_recurring(cells, below), wanted)
    return has_number or bool(_recurring(cells, below))


def _starts_with_units(rows: list[list[str]], needs_label: bool) -> bool:
    """Whether the first row has no number and nothing that recurs, but words above the columns of numbers."""
    if len(rows) < 2 or any(map(_AMOUNT.fullmatch, rows[0])) or _recurring(rows[0], rows[1:]):
        return False
    units: set[str] = set()
    others: set[str] = set()
    for cell, *below in zip(*rows, strict=False):
        is_numeric = sum(bool(_AMOUNT.fullmatch(each)) for each in below) > sum(map(bool, below)) / 2
        if cell and not (is_numeric and _VALUE.search(cell)):
            (units if is_numeric else others).add(cell)
    # One word may be a bad cell in a row that is to be scored. Without a label, such a row is of no use.
    return len(units) > 1 or (len(units) == 1 and not others and needs_label)


def _column_names(header: list[str], file: str, roles: Mapping[str, Role], settings: CsvSettings) -> tuple[str, ...]:
    """Blank and repeated names get their position, as in Spark, but never another column's name."""
    if given := settings.column_names:
        if len(given) != len(header):
            raise DataError(
                f"--column-names has {pluralize(len(given), 'name')}, but {file} has {len(header)} columns."
            )
        return tuple(given)
    names = [name if settings.keep_apostrophes else unescape_name(name) for name in header]
    times = Counter(name.lower() for name in names)
    for place, name in enumerate(names):
        if name and times[name.lower()] == 1:
            continue
        if name.lower() in roles:
            raise DataError(
                f"{times[name.lower()]} columns of {file} are called {quote(name)}, and the job needs one. Rename the "
                "others, or name all columns with --column-names and --header true."
            )
        made = f"{name or '_c'}{place}"
        while times[made.lower()]:
            made += "_"
        times[made.lower()] = 1
        names[place] = made
    return tuple(names)
