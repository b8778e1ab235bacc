"""What a well-formed record is, and the error for any other. Spark's parser would mend such a record in silence."""

import re

from pyspark.sql import Column
from pyspark.sql import functions as F

from imbal_spark._io.csv.rows.layout import Layout
from imbal_spark._io.csv.rows.records import Dialect, split_cells
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError


def is_blank(dialect: Dialect) -> Column:
    """Return whether a record's `text` has nothing but white space, separators and empty quotes."""
    sep = re.escape(dialect.sep)
    quote = re.escape(dialect.quote)
    return F.col("text").rlike(rf"\A(?:[\s\p{{Z}}]|{sep}|{quote}\s*{quote})*+\z")


def is_well_formed(dialect: Dialect, n_columns: int, n_cells: int) -> Column:
    """Return whether `text` has `n_columns` cells with proper quotes, and then empty ones up to at least `n_cells`."""
    text = F.col("text")
    # In a record without quotes it is enough to count the separators, which is quicker than the pattern.
    separator_bytes = F.octet_length(text) - F.octet_length(F.replace(text, F.lit(dialect.sep)))
    has_all_separators = separator_bytes == (n_columns - 1) * len(dialect.sep.encode())
    is_plain = F.lit(n_cells <= n_columns) & ~text.contains(dialect.quote or "\n") & has_all_separators
    return is_plain | text.rlike(_record_pattern(dialect, n_columns, n_cells))


def _record_pattern(dialect: Dialect, n_columns: int, n_cells: int) -> str:
    """Return a Java pattern. Its possessive quantifiers (`*+`) and its atomic group (`(?>`) never backtrack."""
    sep = re.escape(dialect.sep)
    quote = re.escape(dialect.quote)
    cell = rf"[^{sep}\n]*+" if len(dialect.sep) == 1 else rf"(?:(?!{sep})[^\n])*+"
    if quote:
        quoted_cell = rf"{quote}[^{quote}]*+(?:{quote}{quote}[^{quote}]*+)*+{quote}"
        unquoted_cell = rf"(?!{quote}){cell}"
        cell = rf"(?> *+(?:{quoted_cell} *+|{unquoted_cell}))"
    empty_cell = rf" *+(?:{quote}{quote})?+ *+"
    other_columns = rf"(?:{sep}{cell}){{{n_columns - 1}}}+"
    trailing_cells = rf"(?:{sep}{empty_cell}){{{max(0, n_cells - n_columns)},}}+"
    return rf"\A{cell}{other_columns}{trailing_cells}\z"


def malformed_row_error(text: str, location: str, dialect: Dialect, layout: Layout) -> DataError:
    """Return the error for a record that is not well formed, with the likeliest cause and its remedy."""
    n_columns = len(layout.names)
    n_found = len(split_cells(text, dialect))
    expected = f"the table has {n_columns} columns"
    if layout.n_cells > n_columns:
        expected += " and a separator at the end"

    has_unpaired_quote = dialect.quote != "" and text.count(dialect.quote) % 2 == 1
    if n_found == n_columns or has_unpaired_quote:
        cause = (
            'its quotes do not match. Close them, and double those inside a cell. If the file writes them as \\", add '
            "--input-options '{escape: \\}'; if they are plain text, add --input-options \"{quote: ''}\"."
        )
    elif n_found >= max(n_columns, layout.n_cells):
        cause = f"it has {n_found} cells, but {expected}. Put a cell that holds {quote(dialect.sep)} in quotes."
    else:
        noun = "cell" if n_found == 1 else "cells"
        cause = f"it has {n_found} {noun}, but {expected}. Complete or delete it, or check --sep."
    return DataError(f"{location} is a malformed row: {cause}")
