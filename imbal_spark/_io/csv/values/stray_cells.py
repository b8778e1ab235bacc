"""Naming the cell that keeps a column of numbers from being numeric.

Such a column would silently become a category. A few words in it are taken for mistakes, and are an error. Many words,
or codes, may well be meant, and get a warning.
"""

import logging
from collections import Counter
from typing import NamedTuple

from imbal_spark._io.csv.values import numbers
from imbal_spark._io.csv.values.columns import TextColumn, TextTable
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_MAX_SHARE_OF_MISTAKES = 0.2
"""Up to this share, words among numbers are mistakes. Above it they are more likely levels, as in 2, 3, 4, 5more."""


class _NumberFormat(NamedTuple):
    mark: str
    unit: str


def report_stray_cells(column: TextColumn, table: TextTable) -> None:
    """Raise or warn if a column that stays text is mostly numbers. That costs Spark actions, to find the cell."""
    cells_by_format = _count_cells_by_format(column)
    if not cells_by_format:
        return
    usual = max(sorted(cells_by_format), key=cells_by_format.__getitem__)
    strays = [
        (kind, unit)
        for kind, unit in column.filled_counts
        if kind not in numbers.KINDS_FITTING[usual.mark] or unit != usual.unit
    ]
    n_numbers = cells_by_format[usual]
    n_filled = column.count_cells(column.kinds)
    is_mostly_text = n_numbers <= n_filled / 2 and not column.kinds <= numbers.ALL_KINDS
    is_identifier = column.kinds <= {*numbers.DIGITS_ONLY_KINDS, "digits of a code"}
    if not strays or n_numbers == 0 or is_mostly_text or is_identifier:
        return

    n_strays = n_filled - n_numbers
    n_codes = column.count_cells(["code", "digits of a code"])
    are_mistakes = n_strays <= _MAX_SHARE_OF_MISTAKES * n_filled and n_codes < n_strays / 2
    if are_mistakes:
        strays = [(kind, unit) for kind, unit in strays if kind != "code"]

    row = table.find_example(column, strays)
    cause = f"{table.locate(row)} has {quote(row.cell)} in {quote(column.name)}"
    cause += f", unlike {pluralize(n_numbers, 'number')} there"
    remedy = f"--column-types {quote(column.name + ':number')} reads each number, and any other cell as missing"
    if are_mistakes:
        raise DataError(f"{cause}. Mend it, or give a type: {remedy}; {quote(column.name + ':text')} is text.")
    log.warning("%s, so the column stays text. %s", cause, remedy)


def _count_cells_by_format(column: TextColumn) -> Counter[_NumberFormat]:
    """Count the cells that each decimal mark and unit would read as numbers. One cell may count for both marks."""
    cells_by_format: Counter[_NumberFormat] = Counter()
    for (kind, unit), n_cells in column.counts.items():
        for mark in numbers.MARKS:
            if kind in numbers.KINDS_FITTING[mark]:
                cells_by_format[_NumberFormat(mark, unit)] += n_cells
    return cells_by_format
