"""Where a CSV file's table starts, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from imbal_spark._text import count, listing, show
from imbal_spark.cli.csv.records import Record
from imbal_spark.errors import DataError

HEAD_ROWS = 200

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")
_BY_POSITION = re.compile(r"_c\d+")


@dataclass(frozen=True)
class Layout:
    """`wanted` are the names, in lower case, that the job will look for. They help to tell a header from a title."""

    names: list[str]
    has_header: bool
    wanted: Collection[str]
    line: int
    cells: int
    """What a row has as a rule, with any empty ones at its end."""

    @classmethod
    def of(
        cls, head: Sequence[Record], file: str, wanted: Collection[str], header: bool | None, names: Sequence[str] = ()
    ) -> "Layout":
        rows = [[cell.strip() for cell in cells] for _, cells in head]
        width = Counter(len(cells) for cells in rows if len(cells) > 1).most_common(1)
        if not width:
            raise DataError(f"{file} has one column only, {show(rows[0][0][:80])}. Give its separator with --sep.")
        if header is False or (names and header is None):
            first = _first_row(rows)
            has_header = [cell.lower() for cell in rows[first]] == [name.lower() for name in names]
            has_numbers = [any(map(_NUMBER.fullmatch, cells)) for cells in rows[first:]]
            if header is None and not has_header and not has_numbers[0] and has_numbers[1:] and all(has_numbers[1:]):
                raise DataError(
                    f"Line {head[first][0]} of {file} looks like a header: {listing(rows[first], 5)}. Add --header "
                    "true to replace its names by --column-names, or --header false if it is a row."
                )
        else:
            used = max(_span(cells) for cells in rows if len(cells) == width[0][0])
            first = _header_row(rows, used, wanted)
            has_header = header or not _is_data(rows[first], rows[first + 1 :], wanted)
            if not has_header and not all(map(_BY_POSITION.fullmatch, wanted)):
                raise DataError(
                    f"{file} seems to have no header: line {head[first][0]} is {listing(rows[first], 5)}. Name its "
                    f"columns with --column-names, or add --header false to call them _c0 to _c{used - 1}. If that "
                    "line is the header, add --header true; if it is a title, add --skip-rows."
                )
            if not has_header:
                first = _first_row(rows)
        # A separator at the end of each line makes no column.
        spans = sorted(_span(cells) for cells in rows[first + 1 :] if len(cells) == len(rows[first]))
        last = max([_span(rows[first]), *spans[len(spans) // 2 - 1 + len(spans) % 2 :][:1]])
        found = _unique(rows[first][:last] if has_header else [""] * len(rows[first]))
        if names and len(names) != len(found):
            raise DataError(f"--column-names has {count(len(names), 'name')}, but {file} has {len(found)} columns.")
        return cls(list(names) or found, has_header, wanted, head[first][0], min(width[0][0], len(rows[first])))


@dataclass(frozen=True)
class Columns:
    """Brings the rows of any file into the columns of the first."""

    first: Layout
    first_file: str
    header: bool | None
    names: Sequence[str]
    """The user's, which go by position."""

    def rows(self, records: Iterator[Record], file: str) -> Iterator[list[str]]:
        if not (head := list(islice(records, HEAD_ROWS))):
            return
        own = Layout.of(head, file, self.first.wanted, self.header if self.names else self.first.has_header, self.names)
        width, order = len(self.first.names), None if self.names or not own.has_header else self._order(own, file)
        header = dict(head)[own.line] if own.has_header else None
        for line, cells in chain((record for record in head if record[0] >= own.line), records):
            if cells == header:  # it stands again in files that were joined
                continue
            if len(cells) < max(width, own.cells) or (len(cells) > width and any(map(str.strip, cells[width:]))):
                raise DataError(
                    f"Line {line:,} of {file} is a malformed row: it has {count(len(cells), 'cell')}, but the table "
                    f"has {width} columns{' and a separator at the end' * (own.cells > width)}. "
                    "Mend it, or check --sep."
                )
            yield [cells[place] for place in order] if order else cells[:width]

    def _order(self, own: Layout, file: str) -> list[int] | None:
        ours, theirs = ([name.lower() for name in layout.names] for layout in (self.first, own))
        if odd := sorted(set(ours) ^ set(theirs)):
            raise DataError(
                f"{file} and {self.first_file} do not have the same columns: only one has {listing(odd, 5)}. Give "
                "them the same header and separator, or narrow --input."
            )
        return None if ours == theirs else [theirs.index(name) for name in ours]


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
    return any(cell.lower() in wanted for cell in cells)


def _is_data(cells: list[str], below: list[list[str]], wanted: Collection[str]) -> bool:
    """Names may be numbers, and a class may be called as its column. A row with both, or no wanted name, is data."""
    if cells == list(map(str, range(len(cells)))):  # as pandas names columns
        return not _has_any(cells, wanted)
    has_number = any(map(_NUMBER.fullmatch, cells))
    recurring = [
        cell
        for place, cell in enumerate(cells)
        if cell and any(row[place : place + 1] == [cell] for row in below if row != cells)
    ]
    if _has_any(cells, wanted):
        return has_number and _has_any(recurring, wanted)
    return has_number or bool(recurring)


def _unique(names: list[str]) -> list[str]:
    """As Spark names blank and repeated columns."""
    times = Counter(name.lower() for name in names)
    return [
        f"_c{place}" if not name else f"{name}{place}" if times[name.lower()] > 1 else name
        for place, name in enumerate(names)
    ]
