"""From the bytes of a CSV file to its records.

Spark's own reader cannot skip a title or read most encodings, and it garbles wrong bytes and stray quotes.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from imbal_spark.errors import DataError

Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""

_CELL_CHARACTERS = 1 << 24
_STAND_IN = "\x1f"


@dataclass(frozen=True)
class Dialect:
    sep: str
    encoding: str = "utf-8"
    skip_rows: int = 0
    quote: str = '"'
    escape: str = '"'
    comment: str = ""


def text_lines(batches: Iterable[Sequence[bytes]], encoding: str, file: str) -> Iterator[str]:
    """`batches` hold the file's bytes, cut at each line feed."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    rest, done = "", 0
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
        *lines, rest = text.split("\n")
        done += len(lines)
        yield from (line.removeprefix("\ufeff") + "\n" for line in lines)
    if rest:
        yield rest.removeprefix("\ufeff")


def records(lines: Iterable[str], dialect: Dialect, file: str) -> Iterator[Record]:
    """The rows that are not empty. Cells may still have spaces around them."""
    sep = dialect.sep if len(dialect.sep) == 1 else _STAND_IN  # the parser takes one character
    quote = re.escape(dialect.quote)
    padded_quote = re.compile(rf"(?<!{quote})({quote}(?:{quote}{quote})*) +(?={re.escape(sep)}|$)")

    escaped, is_new_row = re.compile(rf"{re.escape(dialect.escape)}({quote}|{re.escape(dialect.escape)})"), True

    def prepared(line: str) -> str:
        nonlocal is_new_row
        if dialect.comment and is_new_row and line.startswith(dialect.comment):
            return "\n"
        is_new_row, line = False, line if sep == dialect.sep else line.replace(dialect.sep, sep)
        if dialect.escape != dialect.quote:  # the parser would drop the escape character before any other too
            line = escaped.sub(lambda found: found[1] * (1 + (found[1] == dialect.quote)), line)
        return padded_quote.sub(r"\1", line) if dialect.quote and f"{dialect.quote} " in line else line

    csv.field_size_limit(_CELL_CHARACTERS)
    reader = csv.reader(
        map(prepared, islice(lines, dialect.skip_rows, None)),
        delimiter=sep,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = dialect.skip_rows + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells if sep == dialect.sep else [cell.replace(sep, dialect.sep) for cell in cells]
            line, is_new_row = dialect.skip_rows + reader.line_num + 1, True
    except csv.Error as error:
        raise DataError(
            f"Line {line:,} of {file} starts a malformed row: {error}. Close its quotes, and double those inside a "
            "cell. If the file writes them as \\\", add --input-options '{escape: \\}'."
        ) from None
