"""What kind of value each cell holds, and how many cells of each kind a column has."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._io.csv import dates, formulas, numbers

MISSING = r"(?i:na|n/a|#n/a|#div/0!|#value!|#num!|#ref!|#name\?|#null!|nan|null|\?)"

# A cell is of the first kind that it matches, so the commonest kinds, and quick ways out for text, come first.
_PATTERNS = {
    **numbers.PLAIN_KINDS,
    "missing": MISSING,
    "boolean": "(?i:true|false)",
    "word": r"(?![-+]?(?i:inf|infinity)$|[A-Z]{1,2}$)[^0-9\uff10-\uff19]++",
    **dates.ISO_KINDS,
    **numbers.KINDS,
    **dates.KINDS,
    "code": r"[A-Z\d][-+./_A-Z\d]*+",
}
_KINDS = ["blank", *_PATTERNS]
_EXAMPLES = {"plain point": "0.5", "plain whole": "0", "plain point or thousands": "1.234"}

# These are of their kind whatever else they match. 29 February is left to Spark's calendar.
_SURE_DAY = r"\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_SURE_PATTERNS = {
    **numbers.PLAIN_KINDS,
    "boolean": _PATTERNS["boolean"],
    "date": _SURE_DAY,
    "timestamp_ntz": _SURE_DAY + r"[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,6})?)?",
}
# Shows every kind that more than about one row in a hundred has.
_SAMPLE_ROWS = 500

Kinds = Counter[tuple[str, str]]
"""The number of a column's cells by kind and unit."""


def text_sql(cell: str, keep_apostrophes: bool) -> str:
    """A parsed cell without the blanks at its ends, and null if that is all. An escaped formula is kept exactly."""
    trimmed = f"nullif(btrim({cell}, ' \\t\\n\\r\u00a0'), '')"
    if keep_apostrophes:
        return trimmed
    return f"IF(ascii({cell}) = 39 AND {cell} RLIKE r'{formulas.ESCAPE}', substring({cell}, 2), {trimmed})"


def count_kinds(rows: DataFrame, refs: Sequence[str], keep_apostrophes: bool) -> list[Kinds]:
    """One Spark action. The cells are stacked, so that Spark compiles the patterns once, not for each column."""
    stacked = rows.selectExpr(f"posexplode(array({', '.join(refs)}))")
    # One cell stands for all plain numbers of its kind, so the other patterns see each distinct text once.
    plain = (rf"WHEN col RLIKE r'\A{numbers.PLAIN_KINDS[kind]}\z' THEN '{cell}'" for kind, cell in _EXAMPLES.items())
    distinct = stacked.selectExpr("pos", f"CASE {' '.join(plain)} ELSE col END AS col").groupBy("pos", "col").count()
    texts = distinct.selectExpr("pos", "count", f"{text_sql('col', keep_apostrophes)} AS text")
    kinds = texts.selectExpr("pos", "count", "text", f"{_kind_sql('text')} AS kind")
    units = kinds.selectExpr("pos", "count", "kind", f"{_unit_sql('text', 'kind')} AS unit")
    found: list[Kinds] = [Counter() for _ in refs]
    for place, kind, unit, cells in units.groupBy("pos", "kind", "unit").sum("count").collect():
        found[place][_KINDS[kind], unit] = cells
    return found


def count_kinds_of_many(
    rows: DataFrame, refs: Sequence[str], total: int, sep: str, free: Collection[str], keep_apostrophes: bool
) -> list[Kinds]:
    """As `count_kinds`, but a row whose `text` has only the kinds that a sample has shown is not parsed.

    Its cells count for their columns' commonest kinds. So the kinds and the gaps are exact, other counts rough. Of the
    `free` columns, one that is mostly words in the sample is text, whatever else it holds.
    """
    sample = rows.sparkSession.createDataFrame(rows.select(*refs).take(_SAMPLE_ROWS), rows.select(*refs).schema)
    separator = re.escape(sep)
    patterns = []
    shown = []
    for ref, counts in zip(refs, count_kinds(sample, refs, keep_apostrophes), strict=True):
        kinds = [kind for (kind, _), _ in counts.most_common() if kind in _SURE_PATTERNS]
        pattern = "|".join(_SURE_PATTERNS[kind] for kind in kinds) or "(?!)"
        if ref in free and counts["word", ""] + counts["code", ""] > counts.total() / 2:
            kinds = ["word"]
            pattern = rf'[^\s\h"{separator}][^{separator}]*+|"[^\s\h"][^"]*+"'
        patterns.append(f"(?:{pattern})")
        shown.append(kinds)
    # Each cell is matched once, with the separator after it, so a row that fails does so without backtracking.
    usual = "".join(rf"(?>{pattern}(?:{separator}|\z))" for pattern in patterns)
    found = count_kinds(rows.where(~F.col("text").rlike(rf"\A{usual}")), refs, keep_apostrophes)
    for counts, kinds in zip(found, shown, strict=True):
        unparsed = max(0, total - counts.total())
        counts.update({(kind, ""): unparsed if kind == kinds[0] else 1 for kind in kinds})
    return found


def is_among_sql(text: str, wanted: Iterable[tuple[str, str]]) -> str:
    """Whether a cell is of one of these kinds and units. A unit is one of our own list, so it is safe in SQL."""
    keys = ", ".join(f"'{_KINDS.index(kind)}{unit}'" for kind, unit in wanted)
    return f"concat({_kind_sql(text)}, {_unit_sql(text, _kind_sql(text))}) IN ({keys})"


def _kind_sql(text: str) -> str:
    """Inside `transform`, Spark interprets the patterns. As one generated method they are too long for Java's JIT."""
    branches = []
    for kind, pattern in _PATTERNS.items():
        exists = f" AND try_cast(cell AS {kind}) IS NOT NULL" if kind in dates.ISO_KINDS else ""
        branches.append(rf"WHEN cell RLIKE r'\A(?:{pattern})\z'{exists} THEN {_KINDS.index(kind)}")
    kind_of_cell = f"CASE WHEN cell IS NULL THEN 0 {' '.join(branches)} ELSE {_KINDS.index('word')} END"
    return f"transform(array({text}), cell -> {kind_of_cell})[0]"


def _unit_sql(text: str, kind: str) -> str:
    places = [_KINDS.index(name) for name in numbers.KINDS]
    return f"IF({kind} BETWEEN {min(places)} AND {max(places)}, regexp_extract({text}, r'{numbers.UNIT}'), '')"
