"""A row of totals under a table, which is no observation."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from imbal_spark._io.csv import numbers
from imbal_spark._io.csv.layout import Layout
from imbal_spark._io.csv.records import Dialect, split_cells
from imbal_spark._io.csv.settings import Role

_WORDS = "total[es]?|sum|summe|gesamt|totaal|suma|somme|average|mean|合计|总计|合計|總計|합계"
_STARTS_WITH_WORD = rf"(?i)^[\s\x22,;|]*(grand |sub-?)?({_WORDS})[ :]*([\x22,;|\t(]|$)"
# A sum of fewer numbers may equal the next one by chance.
_LEAST_SUMMANDS = 5
# Totals are often of numbers that the file shows rounded.
_TOLERANCE = 1e-4


def candidates() -> list[Column]:
    """Aggregates over a file's records: the last one, and up to two that start with a word such as "Total"."""
    worded = F.when(F.col("text").rlike(_STARTS_WITH_WORD), F.col("text"))
    return [F.max_by("text", "position").alias("last"), F.array(F.min(worded), F.max(worded)).alias("worded")]


def suspects(ends: Row, layout: Layout, dialect: Dialect, roles: Mapping[str, Role]) -> set[str]:
    """The candidates that are worth a pass over the file: those with the word, or a last row unlike the first rows."""
    found = {text for text in ends.worded if text}
    first_rows = [record.cells for record in layout.rows if record.text != ends.last]
    for name, cell, *above in zip(layout.names, split_cells(ends.last, dialect), *first_rows, strict=False):
        if cell not in above and (not cell or roles.get(name.lower()) == "label"):
            found.add(ends.last)
    return found


def _is_like_the_first_rows(text: str, layout: Layout, dialect: Dialect, roles: Mapping[str, Role]) -> bool:
    """Whether they have its label too, or its word, as in a column of the ratings Good, Average and Poor."""
    first_rows = [record.cells for record in layout.rows if record.text != text]
    return any(
        cell and cell in above and (roles.get(name.lower()) == "label" or re.match(_STARTS_WITH_WORD, cell))
        for name, cell, *above in zip(layout.names, split_cells(text, dialect), *first_rows, strict=False)
    )


def confirmed(
    cells: DataFrame,
    ends: Sequence[Row],
    texts: set[str],
    layouts: Mapping[str, Layout],
    dialect: Dialect,
    roles: Mapping[str, Role],
) -> Iterator[Row]:
    """The `file`, `line` and `text` of the suspects that are totals. `cells` has these columns first."""
    refs = cells.columns[3:]
    has_commas = any(re.search(r"\d,\d\d?(\D|$)", cell) for text in texts for cell in split_cells(text, dialect))
    value = (
        numbers.value_sql("col", ",")
        if has_commas
        else f"coalesce(try_cast(col AS DOUBLE), {numbers.value_sql('col', '.')})"
    )
    is_suspect = F.col("text").isin(list(texts))
    stacked = cells.select(
        "file", F.when(is_suspect, F.col("text")).alias("text"), "line", F.posexplode(F.array(*refs))
    )
    measures = ("sum(value) AS sum", "max(value) AS most", "count_if(value <> 0) AS summands", "min(line) AS line")
    values = stacked.selectExpr("*", f"nanvl({value}, NULL) AS value")
    rows = values.groupBy("file", "text", "pos").agg(*map(F.expr, measures)).collect()
    found = {(row.file, row.text, row.pos): row for row in rows}
    for end in ends:
        for text in sorted(texts & {end.last, *end.worded}):
            columns = [(found[end.file, text, pos], found.get((end.file, None, pos))) for pos in range(len(refs))]
            pairs = [(own, rest) for own, rest in columns if own.most and rest and rest.summands]
            sums = [rest for own, rest in pairs if math.isclose(own.most, rest.sum, rel_tol=_TOLERANCE)]
            summands = [rest.summands for rest in sums if rest.summands > 1]
            has_gap = "" in split_cells(text, dialect)[: len(refs)]
            if text in end.worded:
                stands_out = has_gap or any(own.most > rest.most for own, rest in pairs)
                is_usual = _is_like_the_first_rows(text, layouts[end.file], dialect, roles)
                is_totals = bool(summands) or (text == end.last and stands_out and not is_usual)
            else:
                is_totals = max(summands, default=0) >= _LEAST_SUMMANDS and (has_gap or len(summands) > 1)
            if is_totals:
                yield columns[0][0]
