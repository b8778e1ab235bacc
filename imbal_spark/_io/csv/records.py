"""From bytes to records, in Python: for the head of a file, and for a file whose rows are not lines of UTF-8."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from imbal_spark._utils import limits
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError

# Python's parser takes a separator of one character, so this control character stands for any.
_STAND_IN = "\x1f"
# An address may have two lines and three commas. Six in just the places of the table's own are no chance.
_SEPARATORS_OF_MERGED_ROWS = 6
# A return that begins an escaped formula is part of its text.
_RETURN = re.compile(r"""("'+\r)|\r\n?""")


class Record(NamedTuple):
    line: int
    text: str
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    sep: str
    encoding: str = "utf-8"
    skip_rows: int = 0
    quote: str = '"'
    escape: str = '"'
    comment: str = ""
    trusts_line_breaks: bool = False

    @property
    def escaped(self) -> str:
        """Matches an escaped escape character as group 1, and an escaped quote as group 2."""
        escape = re.escape(self.escape)
        return f"{escape}({escape})|{escape}({re.escape(self.quote)})"


def decode_lines(batches: Iterable[Sequence[bytes]], encoding: str, file: str) -> Iterator[str]:
    """`batches` hold the file's bytes, cut at each line feed."""
    decoder = codecs.getincrementaldecoder(encoding)()
    rest = ""
    done = 0
    for batch in batches:
        try:
            text = rest + decoder.decode(b"\n".join(batch) + b"\n")
            if "\0" in text:  # as in UTF-16, whose bytes are valid UTF-8 too
                raise UnicodeDecodeError(encoding, text.encode(), text.encode().index(0), 0, "")
        except UnicodeError as error:
            line = done + 1 + getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
            raise DataError(
                f"Line {line:,} of {file} is not {encoding.upper()} text. Give the file's encoding with --encoding, "
                "such as gbk, cp1252 or utf-16."
            ) from None
        end = text.rfind("\n") + 1
        rest = text[end:]
        lines = _split_lines(text[:end])[:-1]
        done += len(lines)
        yield from lines
    if rest:
        yield from _split_lines(rest)


def _split_lines(text: str) -> list[str]:
    return [line.removeprefix("\ufeff") for line in _RETURN.sub(lambda found: found[1] or "\n", text).split("\n")]


def join_records(lines: Iterable[str], dialect: Dialect, file: str) -> Iterator[Record]:
    """The rows that are not empty, each with all of its lines. Quotes inside a cell come out doubled."""
    held: list[str] = []

    def prepare(line: str) -> str:
        if dialect.comment and not held and line.startswith(dialect.comment):
            line = ""
        if dialect.escape != dialect.quote:
            line = re.sub(dialect.escaped, r"\1\2\2", line)
        held.append(line)
        return line.replace(dialect.sep, _STAND_IN) + "\n"

    csv.field_size_limit(limits.MAX_CSV_CELL_CHARACTERS)
    reader = csv.reader(
        map(prepare, islice(lines, dialect.skip_rows, None)),
        delimiter=_STAND_IN,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    line = dialect.skip_rows + 1
    try:
        for cells in reader:
            if _are_merged_rows(held, len(cells), dialect):
                raise DataError(
                    f"A quote joins lines {line:,} to {line + len(held) - 1:,} of {file}, but each looks like a row. "
                    "If quotes are plain text in this file, add --input-options \"{quote: ''}\". If that is one row, "
                    "add --input-options '{multiLine: true}'."
                )
            if any(map(str.strip, cells)):
                yield Record(line, "\n".join(held), [cell.replace(_STAND_IN, dialect.sep).strip() for cell in cells])
            line += len(held)
            held.clear()
    except csv.Error as error:
        raise DataError(f"Line {line:,} of {file} starts a malformed row: {error}. Close its quotes.") from None


def split_cells(text: str, dialect: Dialect) -> list[str]:
    """The cells of a record's text."""
    plain = Dialect(dialect.sep, quote=dialect.quote, escape=dialect.quote, trusts_line_breaks=True)
    return [cell for record in join_records(text.split("\n"), plain, "a record") for cell in record.cells]


def _are_merged_rows(lines: list[str], width: int, dialect: Dialect) -> bool:
    """Two stray quotes in one column make a well-formed cell of all the rows between them."""
    if len(lines) == 1 or dialect.trusts_line_breaks:
        return False
    least = 1 if dialect.sep == "\t" else _SEPARATORS_OF_MERGED_ROWS
    return (len(lines) - 1) * (width - 1) >= least and all(line.count(dialect.sep) == width - 1 for line in lines)


def row_pattern(dialect: Dialect, width: int, cells: int) -> str:
    """A Java pattern for `width` cells with proper quotes, and then empty ones up to at least `cells`.

    Spark's parser would mend any other row in silence.
    """
    sep = re.escape(dialect.sep)
    quote = re.escape(dialect.quote)
    cell = rf"[^{sep}\n]*+" if len(dialect.sep) == 1 else rf"(?:(?!{sep})[^\n])*+"
    if quote:
        cell = rf"(?> *+(?:{quote}[^{quote}]*+(?:{quote}{quote}[^{quote}]*+)*+{quote} *+|(?!{quote}){cell}))"
    empty = rf" *+(?:{quote}{quote})?+ *+"
    return rf"\A{cell}(?:{sep}{cell}){{{width - 1}}}+(?:{sep}{empty}){{{max(0, cells - width)},}}+\z"


def malformed(text: str, place: str, dialect: Dialect, width: int, cells: int) -> DataError:
    """The error for a record that does not match `row_pattern`."""
    found = len(split_cells(text, dialect))
    expected = f"the table has {width} columns" + (" and a separator at the end" if cells > width else "")
    if found == width or (dialect.quote and text.count(dialect.quote) % 2):
        cause = (
            'its quotes do not match. Close them, and double those inside a cell. If the file writes them as \\", add '
            "--input-options '{escape: \\}'; if they are plain text, add --input-options \"{quote: ''}\"."
        )
    elif found >= max(width, cells):
        cause = f"it has {found} cells, but {expected}. Put a cell that holds {quote(dialect.sep)} in quotes."
    else:
        cause = f"it has {found} cell{'s' * (found != 1)}, but {expected}. Complete or delete it, or check --sep."
    return DataError(f"{place} is a malformed row: {cause}")
