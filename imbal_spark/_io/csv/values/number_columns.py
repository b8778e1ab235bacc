"""Reading a column as numbers, which above all means choosing its decimal mark.

A column's own cells decide if they can. If all of them can be read with either mark, as 1,234 can, then --decimal
decides, and otherwise the separator, the currency and the other columns. What is still in doubt is an error.
"""

import logging

from imbal_spark._io.csv.values import numbers
from imbal_spark._io.csv.values.columns import TextColumn, TextTable
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

FORCEABLE_KINDS = {*numbers.ALL_KINDS, "boolean"}
"""The kinds that give a value in a column with the role "number"."""

_TRAILING_ZERO = r"[.,]\d+0$"
"""Finds the end of 3.10, which a number would lose. It passes 7.0, which is how pandas writes 7 beside a gap."""


def fitting_marks(column: TextColumn) -> list[str]:
    """Return the decimal marks with which all of its cells are numbers of one unit. Without any, it is not numeric."""
    kinds = column.kinds
    has_only_digits = kinds <= numbers.DIGITS_ONLY_KINDS
    is_code = "number or code" in kinds and has_only_digits
    would_lose_digits = "long" in kinds and not has_only_digits  # Beside a fraction, a long becomes a double.
    if not kinds or len(column.units) > 1 or is_code or would_lose_digits:
        return []
    return [mark for mark in numbers.MARKS if kinds <= numbers.KINDS_FITTING[mark]]


def number_sql(column: TextColumn, table: TextTable) -> str | None:
    """Return the SQL for the numbers of a column that has `fitting_marks`, or None if it must stay text after all."""
    if _may_be_lists(column, table):
        if table.settings.decimal is None:
            raise _ambiguous_mark_error(column, ",")
        if table.settings.decimal == ".":
            return None
    marks = fitting_marks(column)
    mark = marks[0] if len(marks) == 1 else _choose_mark(column, table)
    number = _cast_sql(column, mark)
    if column.role == "code" and _would_alter_codes(column, table, number):
        return None
    return number


def forced_number_sql(column: TextColumn, table: TextTable) -> str:
    """Return the SQL for a column with the role "number", in which each cell is read by itself.

    Other rows can make a cell such as 1,234 an error, but never another number. Only --decimal can do that.
    """
    if table.settings.decimal is None:
        _check_point_is_decimal_mark(column, table)

    unreadable = [(kind, unit) for kind, unit in column.filled_counts if kind not in FORCEABLE_KINDS]
    if unreadable:
        cells = pluralize(sum(column.counts[key] for key in unreadable), "cell")
        example = quote(table.find_example(column, unreadable).cell)
        log.warning("%s has %s with no number, such as %s, read as missing", quote(column.name), cells, example)

    number = _cast_sql(column, table.settings.decimal or ".")
    if "boolean" in column.kinds:
        return f"CASE lower({column.ref}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {number} END"
    return number


def _choose_mark(column: TextColumn, table: TextTable) -> str:
    """Choose the decimal mark of a column whose own cells fit both."""
    if table.settings.decimal:
        return table.settings.decimal
    ambiguous_marks = _ambiguous_marks(column)
    if not ambiguous_marks or _has_usual_points(column, table):
        return "."

    shown_marks = _marks_shown_by(table)
    if column.units <= numbers.POINT_CURRENCIES:
        shown_marks.add(".")
    if len(shown_marks) != 1:
        raise _ambiguous_mark_error(column, ambiguous_marks[0])
    (mark,) = shown_marks

    is_read_as_thousands = ambiguous_marks != [mark]
    if is_read_as_thousands and column.units == {""}:
        name = quote(column.name)
        log.warning("Reading 1%s234 in %s as 1234, by the other columns. See --decimal", ambiguous_marks[0], name)
    return mark


def _check_point_is_decimal_mark(column: TextColumn, table: TextTable) -> None:
    """Refuse cells such as 1,234 and 1.234, unless something shows that the decimal mark is a point."""
    ambiguous_marks = _ambiguous_marks(column)
    if not ambiguous_marks:
        return
    ambiguous_units = {unit for kind, unit in column.counts if kind in numbers.AMBIGUOUS_KINDS}
    if _has_usual_points(column, table) or ambiguous_units <= numbers.POINT_CURRENCIES:
        return
    marks_in_column = {mark for mark in numbers.MARKS if column.kinds & numbers.KINDS_SHOWING[mark]}
    shown_marks = marks_in_column or _marks_shown_by(table)
    if shown_marks != {"."}:
        raise _ambiguous_mark_error(column, ambiguous_marks[0])


def _ambiguous_marks(column: TextColumn) -> list[str]:
    """Return the characters that may mark decimals or group thousands in some of its cells."""
    return [mark for mark in numbers.MARKS if column.kinds & numbers.KINDS_AMBIGUOUS_IN[mark]]


def _has_usual_points(column: TextColumn, table: TextTable) -> bool:
    """In a file separated by commas, 1.234 has a decimal point, unless the file shows decimal commas and no point."""
    return table.sep == "," and _ambiguous_marks(column) == ["."] and _marks_shown_by(table) != {","}


def _may_be_lists(column: TextColumn, table: TextTable) -> bool:
    """In a file separated by commas, "1,5" is as likely a list as a number, unless another cell shows which."""
    kinds_showing_comma = column.kinds & numbers.KINDS_SHOWING[","]
    return table.sep == "," and kinds_showing_comma == {"comma or list"}


def _marks_shown_by(table: TextTable) -> set[str]:
    """Return the decimal marks of the columns that can have only one."""
    shown_marks = set()
    for column in table.columns:
        if column.role in ("text", "code") or _may_be_lists(column, table):
            continue
        marks = fitting_marks(column)
        if len(marks) == 1:
            shown_marks.add(marks[0])
    return shown_marks


def _would_alter_codes(column: TextColumn, table: TextTable, number: str) -> bool:
    """Return whether numbers would merge codes, such as 3.1 and 3.10, or shorten one. At most one Spark action."""
    if column.kinds <= {"plain whole", "long"}:
        return False
    code = f"IF({number} IS NULL, NULL, {column.ref})"
    merges = f"count(DISTINCT {code}) > count(DISTINCT {number})"
    shortens = f"bool_or({code} RLIKE r'{_TRAILING_ZERO}')"
    return bool(table.rows.selectExpr(f"{merges} OR {shortens}").collect()[0][0])


def _cast_sql(column: TextColumn, mark: str) -> str:
    """Return the SQL for the column as longs if no cell has a fraction, and otherwise as doubles."""
    numeric_kinds = column.kinds & numbers.ALL_KINDS
    is_whole = bool(numeric_kinds) and numeric_kinds <= numbers.WHOLE_KINDS[mark]
    type_name = "BIGINT" if is_whole else "DOUBLE"
    spark_can_cast = mark == "." and column.kinds <= {*numbers.PLAIN_KINDS, "long"}
    if not spark_can_cast:
        return numbers.value_sql(column.ref, mark, type_name)
    cast = f"try_cast({column.ref} AS {type_name})"
    # The cell NaN is a gap like any other.
    return cast if is_whole else f"nanvl({cast}, NULL)"


def _ambiguous_mark_error(column: TextColumn, mark: str) -> DataError:
    return DataError(
        f'{quote(column.name)} has numbers like 1{mark}234, where "{mark}" may or may not mark decimals. '
        'Add --decimal "." or --decimal ",".'
    )
