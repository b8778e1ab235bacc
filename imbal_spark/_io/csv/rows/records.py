"""From bytes to records, in Python: for the head of a file, and for a file whose rows are not lines of UTF-8."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from imbal_spark._utils import limits
from imbal_spark.errors import DataError

_STAND_IN_SEPARATOR = "\x1f"
"""Python's parser takes a separator of one character only, so this control character stands in for any."""

_SEPARATORS_OF_MERGED_ROWS = 6
"""A cell with an address may have two lines and three commas. If it has this many separators, spread over its lines
just as the table's own are, it is taken for rows that stray quotes have merged."""

_CARRIAGE_RETURN = re.compile(r"""(?P<formula>"'+\r)|\r\n?""")
"""Matches a line ending with a carriage return, or one that begins an escaped formula and so is part of its text."""

BYTE_ORDER_MARK = "\ufeff"
"""It may start any line, because files that were joined each bring their own."""


class Record(NamedTuple):
    """The text of one row, and its cells without their quotes and the spaces around them."""

    line: int
    """The number of its first line in the file, from 1."""
    text: str
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    """How the records of a file are written."""

    sep: str
    encoding: str = "utf-8"
    skip_rows: int = 0
    quote: str = '"'
    """Empty if quotes are plain text."""
    escape: str = '"'
    """What stands before a quote inside a quoted cell: as a rule another quote."""
    comment: str = ""
    """What starts a line that is to be ignored. Empty if the file has no comments."""
    trusts_line_breaks: bool = False
    """Whether a quoted cell is one cell even if each of its lines looks like a row."""

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @property
    def escape_pattern(self) -> str:
        """A pattern that matches an escaped escape character as group 1, and an escaped quote as group 2."""
        escape = re.escape(self.escape)
        return f"{escape}({escape})|{escape}({re.escape(self.quote)})"


def decode_lines(batches: Iterable[Sequence[bytes]], encoding: str, file: str) -> Iterator[str]:
    """Yield a file's lines. `batches` hold its bytes, cut at each line feed byte, which may be inside a character."""
    decoder = codecs.getincrementaldecoder(encoding)()
    unfinished_line = ""
    n_lines_done = 0
    for batch in batches:
        try:
            text = unfinished_line + decoder.decode(b"\n".join(batch) + b"\n")
            if "\0" in text:  # This is the sign of UTF-16, whose bytes may be valid UTF-8 too.
                content = text.encode()
                raise UnicodeDecodeError(encoding, content, content.index(0), 0, "")
        except UnicodeError as error:
            line = n_lines_done + _count_lines_before(error) + 1
            raise DataError(
                f"Line {line:,} of {file} is not {encoding.upper()} text. Give the file's encoding with --encoding, "
                "such as gbk, cp1252 or utf-16."
            ) from None
        end = text.rfind("\n") + 1
        unfinished_line = text[end:]
        *lines, _ = _split_lines(text[:end])
        n_lines_done += len(lines)
        yield from lines
    if unfinished_line:
        yield from _split_lines(unfinished_line)


def _count_lines_before(error: UnicodeError) -> int:
    """Return the number of line feeds before the wrong byte, or 0 if the error does not say where that is."""
    if isinstance(error, UnicodeDecodeError):
        return error.object[: error.start].count(b"\n")
    return 0


def _split_lines(text: str) -> list[str]:
    with_line_feeds = _CARRIAGE_RETURN.sub(lambda match: match["formula"] or "\n", text)
    return [line.removeprefix(BYTE_ORDER_MARK) for line in with_line_feeds.split("\n")]


def join_records(lines: Iterable[str], dialect: Dialect, file: str) -> Iterator[Record]:
    """Yield the records that are not empty. In their text, a quote inside a cell is doubled whatever the dialect."""
    # Python's parser gives cells only. It asks for lines one by one, so the text of its record is gathered here.
    record_lines: list[str] = []

    def prepare_line(line: str) -> str:
        if dialect.comment and not record_lines and line.startswith(dialect.comment):
            line = ""
        if dialect.escape != dialect.quote:
            line = re.sub(dialect.escape_pattern, r"\1\2\2", line)
        record_lines.append(line)
        return line.replace(dialect.sep, _STAND_IN_SEPARATOR) + "\n"

    csv.field_size_limit(limits.MAX_CSV_CELL_CHARACTERS)
    parser = csv.reader(
        map(prepare_line, islice(lines, dialect.skip_rows, None)),
        delimiter=_STAND_IN_SEPARATOR,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    first_line = dialect.skip_rows + 1
    try:
        for parsed_cells in parser:
            if _are_merged_rows(record_lines, len(parsed_cells), dialect):
                last_line = first_line + len(record_lines) - 1
                raise DataError(
                    f"A quote joins lines {first_line:,} to {last_line:,} of {file}, but each looks like a row. "
                    "If quotes are plain text in this file, add --input-options \"{quote: ''}\". If that is one row, "
                    "add --input-options '{multiLine: true}'."
                )
            if any(map(str.strip, parsed_cells)):
                cells = [cell.replace(_STAND_IN_SEPARATOR, dialect.sep).strip() for cell in parsed_cells]
                yield Record(first_line, "\n".join(record_lines), cells)
            first_line += len(record_lines)
            record_lines.clear()
    except csv.Error as error:
        raise DataError(f"Line {first_line:,} of {file} starts a malformed row: {error}. Close its quotes.") from None


def split_cells(text: str, dialect: Dialect) -> list[str]:
    """Return the cells of a record's text."""
    record_dialect = Dialect(dialect.sep, quote=dialect.quote, escape=dialect.quote, trusts_line_breaks=True)
    records = join_records(text.split("\n"), record_dialect, "a record")
    return [cell for record in records for cell in record.cells]


def _are_merged_rows(lines: list[str], n_cells: int, dialect: Dialect) -> bool:
    """Return whether a record's lines are really rows. Two stray quotes in a column make one cell of all between."""
    if len(lines) == 1 or dialect.trusts_line_breaks:
        return False
    separators_of_row = n_cells - 1
    separators_in_quotes = (len(lines) - 1) * separators_of_row
    # Unlike commas, tabs are rare in text, so a single one is a sign.
    separators_needed = 1 if dialect.sep == "\t" else _SEPARATORS_OF_MERGED_ROWS
    if separators_in_quotes < separators_needed:
        return False
    return all(line.count(dialect.sep) == separators_of_row for line in lines)
