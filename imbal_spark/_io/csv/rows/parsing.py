"""Splitting well-formed records into cells, with Spark's CSV parser."""

from collections import defaultdict

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._io.csv.rows.heads import Structure
from imbal_spark._io.csv.rows.records import Dialect
from imbal_spark._io.csv.rows.scan import RECORD_COLUMNS
from imbal_spark._spark.frames import union_all

ORIGIN_COLUMNS = ("file", "line", "text")
"""The columns that stay before a row's cells, so that a message can say where the row stands."""


def parse_cells(records: DataFrame, structure: Structure, null_value: str) -> DataFrame:
    """Return the `ORIGIN_COLUMNS`, and then the cells as text in the columns `c0`, `c1` and so on.

    The cells are in the order of the first file's columns, and the values of any partition folders follow them.
    """
    paths_by_names = defaultdict(list)
    for path, layout in structure.layouts.items():
        paths_by_names[tuple(name.lower() for name in layout.names)].append(path)
    refs = {name.lower(): f"c{position}" for position, name in enumerate(structure.names)}
    partition_refs = records.columns[len(RECORD_COLUMNS) :]
    partition_cells = [f"{ref} AS c{position}" for position, ref in enumerate(partition_refs, start=len(refs))]
    options = _parser_options(structure.dialect, null_value)

    frames = []
    for names, paths in paths_by_names.items():
        selected = records if len(paths_by_names) == 1 else records.where(F.col("file").isin(paths))
        schema = ", ".join(f"{refs[name]} STRING" for name in names)
        cells = F.from_csv("text", schema, options)
        # Spark moves no filter below `inline`. Below a plain `select`, a filter parses the row anew for each mention.
        parsed = selected.select("*", F.inline(F.array(cells)))
        frames.append(parsed.selectExpr(*ORIGIN_COLUMNS, *refs.values(), *partition_cells))
    return union_all(frames)


def cell_refs(parsed: DataFrame) -> list[str]:
    """Return the names of the columns that hold the cells, in a result of `parse_cells`."""
    return parsed.columns[len(ORIGIN_COLUMNS) :]


def _parser_options(dialect: Dialect, null_value: str) -> dict[str, str]:
    return {
        "sep": dialect.sep.replace("\\", "\\\\"),
        "quote": dialect.quote,
        # Whatever the file's own escape is, the quotes inside a record's cells are doubled by now.
        "escape": dialect.quote,
        "nullValue": null_value,
        "ignoreLeadingWhiteSpace": "true",
        # A null value is known only once it is trimmed. Otherwise that waits, as an escaped formula may end in a tab.
        "ignoreTrailingWhiteSpace": "true" if null_value else "false",
    }
