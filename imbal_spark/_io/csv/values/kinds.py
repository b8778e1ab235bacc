"""What kind of value each cell holds, and how many cells of each kind a column has. The patterns are Java's."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._io.csv import formulas
from imbal_spark._io.csv.values import dates, numbers

MISSING = r"(?i:na|n/a|#n/a|#div/0!|#value!|#num!|#ref!|#name\?|#null!|nan|null|\?)"
"""Matches what R, pandas, databases and spreadsheets write for no value. Python's `re` can use it too."""

GAP_KINDS = ("blank", "missing")
"""The kinds of cells that hold no value."""

_PATTERNS = {
    **numbers.PLAIN_KINDS,
    "missing": MISSING,
    "boolean": "(?i:true|false)",
    # Text without digits, but for infinity and for one or two capitals, which are a code
    "word": r"(?![-+]?(?i:inf|infinity)$|[A-Z]{1,2}$)[^0-9\uff10-\uff19]++",
    **dates.ISO_KINDS,
    **numbers.KINDS,
    **dates.KINDS,
    # C536 and AB-12/3
    "code": r"[A-Z\d][-+./_A-Z\d]*+",
}
"""A cell is of the first kind that it matches, and a "word" if it matches none. For speed the commonest kinds come
first, and "word" lets most text leave before the long patterns."""

_KINDS = ["blank", *_PATTERNS]
"""In SQL, a kind is its position in this list."""

_PLAIN_EXAMPLES = {"plain point": "0.5", "plain whole": "0", "plain point or thousands": "1.234"}
"""One cell of each plain kind of number."""

_VALID_ISO_DATE = (
    r"\d{4}-(?:"
    r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"  # days 1 to 28 of any month
    r"|(?:0[13-9]|1[0-2])-(?:29|30)"  # days 29 and 30, but for February, which is left to Spark's calendar
    r"|(?:0[13578]|1[02])-31)"  # day 31 of the long months
)
_VALID_ISO_TIME = r"[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,6})?)?"

_CONCLUSIVE_PATTERNS = {
    **numbers.PLAIN_KINDS,
    "boolean": _PATTERNS["boolean"],
    "date": _VALID_ISO_DATE,
    "timestamp_ntz": _VALID_ISO_DATE + _VALID_ISO_TIME,
}
"""A cell that matches one of these is of that kind, without trying the other patterns or a cast."""

_NEVER_MATCHES = "(?!)"

_SAMPLE_ROWS = 500
"""A sample of this size shows every kind that more than about one row in a hundred has."""

KindAndUnit = tuple[str, str]
"""The kind of a cell, and its unit, such as "$". The unit is "" if the cell has none or is no number."""

KindCounts = Counter[KindAndUnit]
"""The number of a column's cells by kind and unit."""


def trimmed_sql(cell: str, *, keep_apostrophes: bool) -> str:
    """Return the SQL for a cell without the white space at its ends, or null if that is all that it has.

    An escaped formula loses its apostrophe instead, and is otherwise kept exactly.
    """
    trimmed = f"nullif(btrim({cell}, ' \\t\\n\\r\u00a0'), '')"
    if keep_apostrophes:
        return trimmed
    apostrophe = ord("'")
    # The first test spares nearly all cells the pattern.
    is_escaped = f"ascii({cell}) = {apostrophe} AND {cell} RLIKE r'{formulas.ESCAPING_APOSTROPHE}'"
    return f"IF({is_escaped}, substring({cell}, 2), {trimmed})"


def count_kinds(rows: DataFrame, refs: Sequence[str], *, keep_apostrophes: bool) -> list[KindCounts]:
    """Count the kinds in each of the columns `refs`. One Spark action."""
    # The cells are stacked in one column, so that Spark compiles the patterns once, not for each column.
    cells = rows.selectExpr(f"posexplode(array({', '.join(refs)}))")

    # One example stands for all plain numbers of its kind, and the other patterns see each distinct text once.
    to_examples = [
        rf"WHEN col RLIKE r'\A{numbers.PLAIN_KINDS[kind]}\z' THEN '{example}'"
        for kind, example in _PLAIN_EXAMPLES.items()
    ]
    cells = cells.selectExpr("pos", f"CASE {' '.join(to_examples)} ELSE col END AS col")
    distinct_cells = cells.groupBy("pos", "col").count()

    trimmed = trimmed_sql("col", keep_apostrophes=keep_apostrophes)
    texts = distinct_cells.selectExpr("pos", "count", f"{trimmed} AS text")
    kinds = texts.selectExpr("pos", "count", "text", f"{_kind_sql('text')} AS kind")
    units = kinds.selectExpr("pos", "count", "kind", f"{_unit_sql('text', 'kind')} AS unit")

    counts: list[KindCounts] = [Counter() for _ in refs]
    for position, kind_number, unit, n_cells in units.groupBy("pos", "kind", "unit").sum("count").collect():
        counts[position][_KINDS[kind_number], unit] = n_cells
    return counts


def count_kinds_with_sample(
    rows: DataFrame,
    refs: Sequence[str],
    *,
    n_rows: int,
    sep: str,
    may_be_text: Collection[str],
    keep_apostrophes: bool,
) -> list[KindCounts]:
    """Count as `count_kinds` does, but quicker for many rows, most of which are never parsed.

    A sample shows the usual kinds of each column. One pattern then passes over each row whose `text` has only such
    cells, and these count for their columns' commonest kinds. So the kinds that occur and the numbers of gaps are
    exact, and other counts are rough. A column in `may_be_text` that is mostly words in the sample is text whatever
    else it holds, so any cell that is not blank is usual there.
    """
    cells = rows.select(*refs)
    sample = rows.sparkSession.createDataFrame(cells.take(_SAMPLE_ROWS), cells.schema)
    sample_counts = count_kinds(sample, refs, keep_apostrophes=keep_apostrophes)

    separator = re.escape(sep)
    usual_kinds = []
    usual_row = r"\A"
    for ref, counts in zip(refs, sample_counts, strict=True):
        is_mostly_words = counts["word", ""] + counts["code", ""] > counts.total() / 2
        if ref in may_be_text and is_mostly_words:
            kinds = ["word"]
            usual_cell = _filled_cell_pattern(separator)
        else:
            kinds = [kind for (kind, _), _ in counts.most_common() if kind in _CONCLUSIVE_PATTERNS]
            usual_cell = "|".join(_CONCLUSIVE_PATTERNS[kind] for kind in kinds) or _NEVER_MATCHES
        usual_kinds.append(kinds)
        # Each cell is matched once, with the separator after it, so a row that fails does so without backtracking.
        usual_row += rf"(?>(?:{usual_cell})(?:{separator}|\z))"

    unusual_rows = rows.where(~F.col("text").rlike(usual_row))
    column_counts = count_kinds(unusual_rows, refs, keep_apostrophes=keep_apostrophes)
    for counts, kinds in zip(column_counts, usual_kinds, strict=True):
        n_usual_rows = max(0, n_rows - counts.total())
        for kind in kinds:
            # Of the rarer kinds it is only known that they occur.
            counts[kind, ""] += n_usual_rows if kind == kinds[0] else 1
    return column_counts


def is_among_sql(text: str, wanted: Iterable[KindAndUnit]) -> str:
    """Return the SQL for whether a trimmed cell is of one of these kinds and units."""
    # A unit is one that `numbers.UNIT` has matched, so it is safe in SQL.
    keys = ", ".join(f"'{_KINDS.index(kind)}{unit}'" for kind, unit in wanted)
    kind_number = _kind_sql(text)
    return f"concat({kind_number}, {_unit_sql(text, kind_number)}) IN ({keys})"


def _filled_cell_pattern(separator: str) -> str:
    """Match a cell that starts with no white space, and has no doubled quote if it is in quotes."""
    unquoted = rf'[^\s\h"{separator}][^{separator}]*+'
    quoted = r'"[^\s\h"][^"]*+"'
    return f"{unquoted}|{quoted}"


def _kind_sql(text: str) -> str:
    """Return the SQL for the number of a trimmed cell's kind."""
    branches = [f"WHEN cell IS NULL THEN {_KINDS.index('blank')}"]
    for kind, pattern in _PATTERNS.items():
        condition = rf"cell RLIKE r'\A(?:{pattern})\z'"
        if kind in dates.ISO_KINDS:
            condition += f" AND try_cast(cell AS {kind}) IS NOT NULL"  # 2024-02-30 matches, but is no date.
        branches.append(f"WHEN {condition} THEN {_KINDS.index(kind)}")
    kind_of_cell = f"CASE {' '.join(branches)} ELSE {_KINDS.index('word')} END"
    # Inside `transform`, Spark interprets the patterns. As one generated method they are too long for Java's JIT.
    return f"transform(array({text}), cell -> {kind_of_cell})[0]"


def _unit_sql(text: str, kind_number: str) -> str:
    """Return the SQL for a trimmed cell's unit. The kinds that can have one stand together in `_KINDS`."""
    with_units = [_KINDS.index(kind) for kind in numbers.KINDS]
    can_have_unit = f"{kind_number} BETWEEN {min(with_units)} AND {max(with_units)}"
    return f"IF({can_have_unit}, regexp_extract({text}, r'({numbers.UNIT})'), '')"
