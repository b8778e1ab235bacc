"""The types of CSV columns. A column gets a type only if every value fits it, and none looks like a code."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from imbal_spark._io.csv.rows.parsing import ORIGIN_COLUMNS, cell_refs
from imbal_spark._io.csv.settings import CsvSettings
from imbal_spark._io.csv.settings import Role as Role
from imbal_spark._io.csv.values import dates
from imbal_spark._io.csv.values.columns import TextColumn, TextTable
from imbal_spark._io.csv.values.date_columns import date_orders, date_sql
from imbal_spark._io.csv.values.kinds import GAP_KINDS, count_kinds, count_kinds_with_sample, trimmed_sql
from imbal_spark._io.csv.values.labels import read_classes
from imbal_spark._io.csv.values.number_columns import FORCEABLE_KINDS, fitting_marks, forced_number_sql, number_sql
from imbal_spark._io.csv.values.stray_cells import report_stray_cells
from imbal_spark._utils import limits
from imbal_spark._utils.text import did_you_mean, quote
from imbal_spark.errors import ParameterError


@dataclass(frozen=True)
class ParsedRows:
    """The rows of a CSV input, split into cells of text."""

    df: DataFrame
    """A result of `parse_cells`."""
    names: Sequence[str]
    sep: str
    locate: Callable[[Row], str]
    """Says where a row stands, for a message."""
    n_plain_rows: int
    """The number of rows, if a pattern can read each row's cells off its `text` in their order. Otherwise it is 0."""


class TypedRows(NamedTuple):
    """An input whose columns have their types."""

    df: DataFrame
    missing: Sequence[int] | None = None
    """The number of nulls in each column, if reading has counted them, as it does for CSV. In a label of text, marks
    such as N/A are not counted."""


def assign_types(parsed: ParsedRows, roles: Mapping[str, Role], settings: CsvSettings) -> TypedRows:
    """Give each column its name and its type.

    This takes one pass over the rows, and more for a label of text, codes, dates that are not ISO, and stray cells.
    """
    roles = {**roles, **_roles_from_column_types(settings, parsed.names)}
    table = _count_cell_kinds(parsed, roles, settings)
    rows = table.rows
    selections = []
    missing = []
    for column in table.columns:
        typed = _typed_sql(column, table)
        if typed is None and column.role == "label":
            rows = rows.withColumn(column.ref, read_classes(rows, F.col(column.ref), column.name))
        selections.append(f"{typed or column.ref} AS {column.ref}")
        missing.append(_count_nulls(column, stays_text=typed is None))
    return TypedRows(rows.selectExpr(*selections).toDF(*parsed.names), missing)


def _roles_from_column_types(settings: CsvSettings, names: Sequence[str]) -> dict[str, Role]:
    known_names = {name.lower() for name in names}
    roles = {}
    for name, role in (settings.column_types or {}).items():
        if name.lower() not in known_names:
            hint = did_you_mean(name, names)
            raise ParameterError(f"--column-types names {quote(name)}, which the input does not have. {hint}")
        roles[name.lower()] = role
    return roles


def _count_cell_kinds(parsed: ParsedRows, roles: Mapping[str, Role], settings: CsvSettings) -> TextTable:
    """Return the table of trimmed cells, with the counts of each column's kinds."""
    refs = cell_refs(parsed.df)
    column_roles = [roles.get(name.lower()) for name in parsed.names]
    keep_apostrophes = settings.keep_apostrophes
    if parsed.n_plain_rows >= limits.CSV_SAMPLING_ROWS:
        counts = count_kinds_with_sample(
            parsed.df,
            refs,
            n_rows=parsed.n_plain_rows,
            sep=parsed.sep,
            may_be_text=[ref for ref, role in zip(refs, column_roles, strict=True) if role != "number"],
            keep_apostrophes=keep_apostrophes,
        )
    else:
        counts = count_kinds(parsed.df, refs, keep_apostrophes=keep_apostrophes)

    columns = [TextColumn(*fields) for fields in zip(parsed.names, refs, column_roles, counts, strict=True)]
    trimmed_cells = [f"{trimmed_sql(ref, keep_apostrophes=keep_apostrophes)} AS {ref}" for ref in refs]
    rows = parsed.df.selectExpr(*ORIGIN_COLUMNS, *trimmed_cells)
    return TextTable(rows, columns, parsed.sep, settings, parsed.locate)


def _typed_sql(column: TextColumn, table: TextTable) -> str | None:
    """Return the SQL for the column with its type, or None if it stays text."""
    if column.role == "text":
        return None
    if column.role == "number":
        return forced_number_sql(column, table)
    if fitting_marks(column):
        return number_sql(column, table)
    if len(column.kinds) == 1 and column.kinds <= {"boolean", *dates.ISO_KINDS}:
        (type_name,) = column.kinds  # These kinds are named for their types.
        return f"try_cast({column.ref} AS {type_name})"
    if column.kinds == {"date", "timestamp_ntz"}:
        return f"try_cast({column.ref} AS timestamp_ntz)"
    if date_orders(column) and table.settings.date_order != "text":
        return date_sql(column, table)
    if column.role is None and table.settings.uses_every_column:
        report_stray_cells(column, table)
    return None


def _count_nulls(column: TextColumn, *, stays_text: bool) -> int:
    if stays_text:
        return column.count_cells(["blank"])
    if column.role == "number":
        return column.counts.total() - column.count_cells(FORCEABLE_KINDS)
    return column.count_cells(GAP_KINDS)
