"""Finding rows of totals, which a spreadsheet puts under a table and which are no observations.

The pass that checks the records also collects each file's candidates: its last record, and those that are titled, which
means that they start with a word such as "Total". Only if a candidate is suspect does another pass sum the columns.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from imbal_spark._io.csv.rows.heads import Structure
from imbal_spark._io.csv.rows.layout import Layout
from imbal_spark._io.csv.rows.parsing import cell_refs, parse_cells
from imbal_spark._io.csv.rows.records import Dialect, split_cells
from imbal_spark._io.csv.settings import Role
from imbal_spark._io.csv.values import numbers

_TITLES = "total[es]?|sum|summe|gesamt|totaal|suma|somme|average|mean|合计|总计|合計|總計|합계"

_STARTS_WITH_TITLE = (
    r"(?i)^[\s\x22,;|]*"  # any empty cells, and an opening quote
    rf"(grand |sub-?)?({_TITLES})[ :]*"
    r"([\x22,;|\t(]|$)"  # the end of the cell, or a bracket
)
"""Matches the start of `,"Grand total:",190` and `Sum (EUR);5`, but not of `Total Energy,12`."""

_DECIMAL_COMMA = re.compile(r"\d,\d\d?(\D|$)")
"""Finds the comma in 1,5 and 1.200,50, but not in 1,200."""

_MIN_SUMMANDS = 5
"""A sum of fewer numbers may equal the next number by chance."""

_RELATIVE_TOLERANCE = 1e-4
"""Totals are often of numbers that the file shows rounded, so they need only be this close to the sum."""


class _ComparedCell(NamedTuple):
    """A cell of a candidate, beside the same column of the first rows."""

    text: str
    is_label: bool
    recurs: bool
    """Whether one of the first rows has the same cell."""


def candidate_aggregates() -> list[Column]:
    """Return the aggregates over a file's records that give `last_text`, and up to two `titled_texts`."""
    titled_text = F.when(F.col("text").rlike(_STARTS_WITH_TITLE), F.col("text"))
    return [
        F.max_by("text", "position").alias("last_text"),
        F.array(F.min(titled_text), F.max(titled_text)).alias("titled_texts"),
    ]


def find_totals(
    records: DataFrame, summaries: Sequence[Row], structure: Structure, null_value: str, roles: Mapping[str, Role]
) -> Iterator[Row]:
    """Yield the `file`, `line` and `text` of each row of totals. `summaries` hold each file's candidates."""
    dialect = structure.dialect
    suspects = set()
    for summary in summaries:
        suspects |= _find_suspects(summary, structure.layouts[summary.file], dialect, roles)
    if not suspects:
        return

    parsed = parse_cells(records, structure, null_value)
    positions = range(len(cell_refs(parsed)))
    statistics = _column_statistics(parsed, suspects, dialect)
    for summary in summaries:
        layout = structure.layouts[summary.file]
        other_rows = [statistics.get((summary.file, None, position)) for position in positions]
        for text in sorted(suspects & {summary.last_text, *summary.titled_texts}):
            suspect = [statistics[summary.file, text, position] for position in positions]
            evidence = _weigh_evidence(split_cells(text, dialect), suspect, other_rows)
            if text in summary.titled_texts:
                is_usual = _is_like_first_rows(text, layout, dialect, roles)
                is_unusual_last_row = text == summary.last_text and evidence.stands_out and not is_usual
                is_totals = evidence.has_sum or is_unusual_last_row
            else:
                is_totals = evidence.is_enough_without_title
            if is_totals:
                yield suspect[0]


def _find_suspects(summary: Row, layout: Layout, dialect: Dialect, roles: Mapping[str, Role]) -> set[str]:
    """Return the candidates worth a pass: the titled ones, and a last row with a gap or a label new to the file."""
    suspects = {text for text in summary.titled_texts if text}
    last_cells = _compare_with_first_rows(summary.last_text, layout, dialect, roles)
    if any(not cell.recurs and (not cell.text or cell.is_label) for cell in last_cells):
        suspects.add(summary.last_text)
    return suspects


def _is_like_first_rows(text: str, layout: Layout, dialect: Dialect, roles: Mapping[str, Role]) -> bool:
    """Return whether they have its label too, or its title, as in a column of the ratings Good, Average and Poor."""
    cells = _compare_with_first_rows(text, layout, dialect, roles)
    recurring = [cell for cell in cells if cell.text and cell.recurs]
    return any(cell.is_label or re.match(_STARTS_WITH_TITLE, cell.text) for cell in recurring)


def _compare_with_first_rows(
    text: str, layout: Layout, dialect: Dialect, roles: Mapping[str, Role]
) -> Iterator[_ComparedCell]:
    first_rows = [record.cells for record in layout.first_rows if record.text != text]
    for name, cell, *cells_above in zip(layout.names, split_cells(text, dialect), *first_rows, strict=False):
        yield _ComparedCell(cell, is_label=roles.get(name.lower()) == "label", recurs=cell in cells_above)


def _column_statistics(
    parsed: DataFrame, suspects: set[str], dialect: Dialect
) -> dict[tuple[str, str | None, int], Row]:
    """Return the `sum`, `largest` and `n_summands` of the numbers in each column. One Spark action.

    A key is a file, a suspect's text or None for all the file's other rows together, and the column's position.
    """
    suspect_cells = [cell for text in suspects for cell in split_cells(text, dialect)]
    if any(map(_DECIMAL_COMMA.search, suspect_cells)):
        number = numbers.value_sql("col", ",")
    else:
        number = f"coalesce(try_cast(col AS DOUBLE), {numbers.value_sql('col', '.')})"

    suspect_text = F.when(F.col("text").isin(list(suspects)), F.col("text"))
    cells = parsed.select("file", suspect_text.alias("text"), "line", F.posexplode(F.array(*cell_refs(parsed))))
    values = cells.selectExpr("*", f"nanvl({number}, NULL) AS value")
    statistics = values.groupBy("file", "text", "pos").agg(
        F.expr("sum(value) AS sum"),
        F.expr("max(value) AS largest"),
        F.expr("count_if(value <> 0) AS n_summands"),
        F.expr("min(line) AS line"),
    )
    return {(row.file, row.text, row.pos): row for row in statistics.collect()}


class _Evidence(NamedTuple):
    """What speaks for a suspect being a row of totals."""

    summand_counts: list[int]
    """For each cell that is the sum of several numbers in its column, how many they are."""
    has_gap: bool
    has_largest_number: bool
    """Whether one of its numbers is larger than all others in that column."""

    @property
    def has_sum(self) -> bool:
        return bool(self.summand_counts)

    @property
    def stands_out(self) -> bool:
        return self.has_gap or self.has_largest_number

    @property
    def is_enough_without_title(self) -> bool:
        """Whether it has a long sum, and a gap or a second sum besides."""
        has_long_sum = any(count >= _MIN_SUMMANDS for count in self.summand_counts)
        return has_long_sum and (self.has_gap or len(self.summand_counts) > 1)


def _weigh_evidence(cells: list[str], suspect: list[Row], other_rows: list[Row | None]) -> _Evidence:
    """Compare the statistics of a suspect with those of the other rows, column by column."""
    summand_counts = []
    has_largest_number = False
    for cell, column in zip(suspect, other_rows, strict=True):
        number = cell.largest
        if not number or column is None or column.n_summands == 0:
            continue
        if column.n_summands > 1 and math.isclose(number, column.sum, rel_tol=_RELATIVE_TOLERANCE):
            summand_counts.append(column.n_summands)
        if number > column.largest:
            has_largest_number = True
    has_gap = "" in cells[: len(suspect)]
    return _Evidence(summand_counts, has_gap, has_largest_number)
