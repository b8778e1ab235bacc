"""Where a CSV file's table starts, judged from the file's first records.

Above its rows a file may have a title, a header and a row of units, in that order. Each of them may be absent. The
names of the columns that the job uses, which are the keys of `roles` and in lower case, help to tell them apart.
"""

import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

from imbal_spark._io.csv.formulas import unescape_name
from imbal_spark._io.csv.rows.column_names import name_columns
from imbal_spark._io.csv.rows.records import Record
from imbal_spark._io.csv.settings import CsvSettings, Role
from imbal_spark._io.csv.values.kinds import MISSING
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_PLAIN_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
"""Matches 7, -1.5 and 0,25."""

_AMOUNT = re.compile(r"\W*\d[\d.,\s]*(e[-+]?\d+)?\W*", re.IGNORECASE)
"""Matches a number that may have groups and symbols, such as $1,200.50, (3) or 5 %."""

_VALUE_NOT_UNIT = re.compile(rf"^{MISSING}$|^\d|\s\d")
"""Finds what is a value and no unit above a column of numbers: NA, 12 kg and EUR 5, but not m2."""

_POSITIONAL_NAME = re.compile(r"_c\d+")
"""Matches the names that columns get without a header. A job that uses only such names expects none."""

_CHARACTERS_SHOWN = 80
"""Enough of a line in a message to recognise it by."""

_CELLS_SHOWN = 5
"""Enough cells in a message to see whether they are names or values."""

Cells = list[str]
"""The cells of one record."""


@dataclass(frozen=True)
class Layout:
    """How the table lies in one file."""

    names: tuple[str, ...]
    has_header: bool
    n_cells: int
    """The cells that a row has as a rule. They are more than the names if each line ends with a separator."""
    above_rows: Sequence[Record]
    """The title, the header and the row of units."""
    first_rows: Sequence[Record]
    """The other records of the file's head."""

    @property
    def starts_with_header_alone(self) -> bool:
        """Whether the header is the file's first line, and the rows follow it directly."""
        return self.has_header and len(self.above_rows) == 1 and self.above_rows[0].line == 1


class _TableStart(NamedTuple):
    position: int
    """That of the first record after the title."""
    has_header: bool


def find_layout(head: Sequence[Record], file: str, roles: Mapping[str, Role], settings: CsvSettings) -> Layout:
    """Return the layout of a file whose first records are `head`, or refuse a file that leaves it in doubt."""
    rows = [record.cells for record in head]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        first_cell = rows[0][0][:_CHARACTERS_SHOWN]
        raise DataError(f"{file} has one column only, {quote(first_cell)}. Give its separator with --sep.")
    usual_width, _ = widths.most_common(1)[0]

    expects_no_header = settings.header is False or (settings.column_names and settings.header is None)
    if expects_no_header:
        start, has_header = _find_start_without_header(head, file, settings)
    else:
        start, has_header = _find_start_with_header(head, usual_width, file, roles, settings)
    if start > 0:
        log.warning("Skipping %s above the table in %s", pluralize(head[start].line - 1, "line"), file)

    header = [""] * len(rows[start])
    first_row = start
    if has_header:
        header = _trim_header(rows[start], rows[start + 1 :])
        first_row += 1
        if _starts_with_units(rows[first_row:], needs_label="label" in roles.values()):
            units = head[first_row]
            text = quote(units.text[:_CHARACTERS_SHOWN])
            log.warning("Skipping line %s of %s, a row of units: %s", units.line, file, text)
            first_row += 1

    return Layout(
        names=name_columns(header, file, roles, settings),
        has_header=has_header,
        n_cells=min(usual_width, len(rows[start])),
        above_rows=head[:first_row],
        first_rows=head[first_row:],
    )


def _find_start_without_header(head: Sequence[Record], file: str, settings: CsvSettings) -> _TableStart:
    """Accept a header that repeats --column-names. Any other header must not become a row, so it is refused."""
    start = _first_with_several_cells([record.cells for record in head])
    first, *others = head[start:]
    if [cell.lower() for cell in first.cells] == [name.lower() for name in settings.column_names]:
        return _TableStart(start, has_header=True)

    alone_has_no_number = not _has_number(first.cells) and all(_has_number(record.cells) for record in others)
    if settings.header is None and others and alone_has_no_number:
        raise DataError(
            f"Line {first.line} of {file} looks like a header: {quote_all(first.cells, _CELLS_SHOWN)}. Add --header "
            "true to replace its names by --column-names, or --header false if it is a row."
        )
    return _TableStart(start, has_header=False)


def _find_start_with_header(
    head: Sequence[Record], usual_width: int, file: str, roles: Mapping[str, Role], settings: CsvSettings
) -> _TableStart:
    """Find the header. If it looks like a row, refuse the file, unless the job names its columns by position."""
    rows = [record.cells for record in head]
    n_columns = max(_filled_width(cells) for cells in rows if len(cells) == usual_width)
    start = _find_header(rows, n_columns, roles)
    if settings.header or not _looks_like_data(rows[start], rows[start + 1 :], roles):
        return _TableStart(start, has_header=True)

    if not all(map(_POSITIONAL_NAME.fullmatch, roles)):
        raise DataError(
            f"{file} seems to have no header: line {head[start].line} is {quote_all(rows[start], _CELLS_SHOWN)}. Name "
            f"its columns with --column-names, or add --header false to call them _c0 to _c{n_columns - 1}. If that "
            "line is the header, add --header true; if it is a title, add --skip-rows."
        )
    return _TableStart(_first_with_several_cells(rows), has_header=False)


def _find_header(rows: list[Cells], n_columns: int, used_names: Collection[str]) -> int:
    """Return the position of the first row that reaches across the table, as a title does not.

    But if that row or an earlier one has a name that the job uses, the fullest such row is the header.
    """
    first_full = _first_with_several_cells(rows)
    for position, cells in enumerate(rows):
        if _filled_width(cells) >= n_columns and _count_filled(cells) >= len(cells) / 2:
            first_full = position
            break
    named_positions = [
        position
        for position, cells in enumerate(rows[: first_full + 1])
        if _filled_width(cells) > 1 and _has_any_name(cells, used_names)
    ]
    return max(named_positions, key=lambda position: _count_filled(rows[position]), default=first_full)


def _looks_like_data(cells: Cells, rows_below: list[Cells], used_names: Collection[str]) -> bool:
    """Return whether a supposed header is a row. Numbers, and cells that recur in their column, are signs of that."""
    is_numbered_as_by_pandas = cells == [str(position) for position in range(len(cells))]
    if is_numbered_as_by_pandas:
        return not _has_any_name(cells, used_names)
    recurring = _recurring_cells(cells, rows_below)
    if _has_any_name(cells, used_names):
        # Names may be numbers, and a class may be called as its column is. So it takes both signs.
        return _has_number(cells) and _has_any_name(recurring, used_names)
    return _has_number(cells) or bool(recurring)


def _trim_header(header: Cells, rows_below: list[Cells]) -> Cells:
    """Drop the empty cells at the end of the header, if most rows have none there: they come from a last separator."""
    row_widths = [_filled_width(cells) for cells in rows_below if len(cells) == len(header)]
    n_columns = max(_filled_width(header), median_low(row_widths or [0]))
    return header[:n_columns]


def _starts_with_units(rows: list[Cells], *, needs_label: bool) -> bool:
    """Return whether the first row has no number and nothing that recurs, but words above the columns of numbers."""
    if len(rows) < 2 or any(map(_AMOUNT.fullmatch, rows[0])) or _recurring_cells(rows[0], rows[1:]):
        return False
    units = set()
    other_words = set()
    for cell, *cells_below in zip(*rows, strict=False):
        if not cell:
            continue
        if not _are_mostly_amounts(cells_below):
            other_words.add(cell)
        elif not _VALUE_NOT_UNIT.search(cell):
            units.add(cell)
    if len(units) == 1:
        # One word may be a bad cell in a row that is to be scored. But a job that needs a label loses nothing by
        # dropping a row that has none.
        return needs_label and not other_words
    return len(units) > 1


def _are_mostly_amounts(column: Sequence[str]) -> bool:
    n_amounts = sum(1 for cell in column if _AMOUNT.fullmatch(cell))
    return n_amounts > _count_filled(column) / 2


def _recurring_cells(cells: Cells, rows_below: list[Cells]) -> Cells:
    """Return the cells that stand again further down in their column. A repeat of the whole row does not count."""
    other_rows = [row for row in rows_below if row != cells]
    recurring = []
    for position, cell in enumerate(cells):
        if cell and any(position < len(row) and row[position] == cell for row in other_rows):
            recurring.append(cell)
    return recurring


def _first_with_several_cells(rows: list[Cells]) -> int:
    return next(position for position, cells in enumerate(rows) if len(cells) > 1)


def _filled_width(cells: Cells) -> int:
    """Return the number of cells up to the last one that is not empty."""
    return max(position + 1 for position, cell in enumerate(cells) if cell)


def _count_filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def _has_number(cells: Cells) -> bool:
    return any(map(_PLAIN_NUMBER.fullmatch, cells))


def _has_any_name(cells: Cells, names: Collection[str]) -> bool:
    return any(unescape_name(cell).lower() in names for cell in cells)
