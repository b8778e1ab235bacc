"""The types of CSV columns. A column gets a type only if every value fits it, and none looks like a code."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from imbal_spark._io.csv import dates, numbers
from imbal_spark._io.csv.kinds import Kinds, count_kinds, count_kinds_of_many, is_among_sql, text_sql
from imbal_spark._io.csv.labels import read_classes
from imbal_spark._io.csv.settings import CsvSettings
from imbal_spark._io.csv.settings import Role as Role
from imbal_spark._utils.text import did_you_mean, pluralize, quote
from imbal_spark.errors import DataError, ParameterError

log = logging.getLogger(__name__)

_GAPS = ("blank", "missing")
_NUMERIC = {*numbers.PLAIN_KINDS, *numbers.KINDS}
_DIGITS = {"plain whole", "long", "whole", "number or code"}
# Up to this share, words among numbers are slips. Above it they are more likely levels, as in 2, 3, 4, "5more".
_SHARE_OF_SLIPS = 0.2
# Below this, a sample costs more time than it saves.
MANY_ROWS = 50_000


@dataclass(frozen=True)
class Cells:
    rows: DataFrame
    """`file`, `line` and `text`, then the cells as `c0`, `c1` and so on."""
    names: Sequence[str]
    sep: str
    place: Callable[[Row], str]
    """Where a row stands, for a message."""
    plain_rows: int
    """How many rows there are, if the cells of each can be read off its `text` in their order; or else 0."""


class TypedRows(NamedTuple):
    df: DataFrame
    missing: Sequence[int] | None = None
    """For each column, if reading has counted them. Gaps among the classes of a label are left out."""


@dataclass(frozen=True)
class _Column:
    name: str
    ref: str
    role: Role | None
    counts: Kinds

    @property
    def kinds(self) -> set[str]:
        return {kind for kind, _ in self.counts if kind not in _GAPS}

    @property
    def units(self) -> set[str]:
        return {unit for kind, unit in self.counts if kind not in _GAPS}

    def count(self, kinds: Collection[str]) -> int:
        return sum(cells for (kind, _), cells in self.counts.items() if kind in kinds)

    @property
    def marks(self) -> list[str]:
        """The decimal marks with which all of its cells are numbers of one unit."""
        is_code = "number or code" in self.kinds and self.kinds <= _DIGITS
        loses_digits = "long" in self.kinds and not self.kinds <= _DIGITS
        if not self.kinds or len(self.units) > 1 or is_code or loses_digits:
            return []
        return [mark for mark in ".," if self.kinds <= numbers.FITTING[mark]]

    @property
    def orders(self) -> set[str]:
        """The orders of day and month that its cells show, and "open" if some could have either."""
        if not self.kinds <= {"date", "timestamp_ntz", *dates.KINDS}:
            return set()
        return {kind.partition(",")[0] for kind in self.kinds} - {"date", "timestamp_ntz"}


def assign_types(cells: Cells, roles: Mapping[str, Role], settings: CsvSettings) -> TypedRows:
    """One Spark action, and more for a label of text, for codes, for dates that are not ISO, and for odd cells."""
    known = {name.lower() for name in cells.names}
    roles = dict(roles)
    for name, role in (settings.column_types or {}).items():
        if name.lower() not in known:
            hint = did_you_mean(name, cells.names)
            raise ParameterError(f"--column-types names {quote(name)}, which the input does not have. {hint}")
        roles[name.lower()] = role
    refs = cells.rows.columns[3:]
    if cells.plain_rows >= MANY_ROWS:
        free = [ref for ref, name in zip(refs, cells.names, strict=True) if roles.get(name.lower()) != "number"]
        counts = count_kinds_of_many(cells.rows, refs, cells.plain_rows, cells.sep, free, settings.keep_apostrophes)
    else:
        counts = count_kinds(cells.rows, refs, settings.keep_apostrophes)
    columns = [
        _Column(name, ref, roles.get(name.lower()), kinds)
        for name, ref, kinds in zip(cells.names, refs, counts, strict=True)
    ]
    texts = (f"{text_sql(ref, settings.keep_apostrophes)} AS {ref}" for ref in refs)
    typer = _Typer(cells, cells.rows.selectExpr("file", "line", "text", *texts), columns, settings)
    rows = typer.rows
    values = []
    missing = []
    for column in columns:
        value = None if column.role == "text" else typer.value_sql(column)
        if value is None and column.role == "label":
            rows = rows.withColumn(column.ref, read_classes(rows, F.col(column.ref), column.name))
        values.append(value or column.ref)
        lost = {kind for kind, _ in column.counts} - _NUMERIC - {"boolean"} if column.role == "number" else _GAPS
        missing.append(column.count(lost if value else ["blank"]))
    named = (f"{value} AS {ref}" for value, ref in zip(values, refs, strict=True))
    return TypedRows(rows.selectExpr(*named).toDF(*cells.names), missing)


@dataclass(frozen=True)
class _Typer:
    cells: Cells
    rows: DataFrame
    columns: Sequence[_Column]
    settings: CsvSettings

    def value_sql(self, column: _Column) -> str | None:
        """The column with its type, or None if it stays text."""
        if column.role == "number":
            return self._forced_number(column)
        if column.marks:
            return self._number(column)
        if len(column.kinds) == 1 and column.kinds <= {"boolean", *dates.ISO_KINDS}:
            return f"try_cast({column.ref} AS {min(column.kinds)})"
        if column.kinds == {"date", "timestamp_ntz"}:
            return f"try_cast({column.ref} AS timestamp_ntz)"
        if column.orders and self.settings.date_order != "text":
            return self._date(column)
        if column.role is None and self.settings.uses_every_column:
            self._point_out_slips(column)
        return None

    def _number(self, column: _Column) -> str | None:
        if self._may_be_lists(column):
            if self.settings.decimal is None:
                raise _unclear_mark(column, ",")
            if self.settings.decimal == ".":
                return None
        value = _number_sql(column, column.marks[0] if len(column.marks) == 1 else self._open_mark(column))
        if column.role == "code" and not column.kinds <= {"plain whole", "long"}:
            # As numbers, the codes 3.1 and 3.10 would be one. 7.0 is how pandas writes the code 7 beside a gap.
            text = f"IF({value} IS NULL, NULL, {column.ref})"
            alters = rf"count(DISTINCT {text}) > count(DISTINCT {value}) OR bool_or({text} RLIKE r'[.,]\d+0$')"
            return None if self.rows.selectExpr(alters).collect()[0][0] else value
        return value

    def _may_be_lists(self, column: _Column) -> bool:
        """Between commas, "1,5" is as likely a list as a number."""
        return self.cells.sep == "," and column.kinds & numbers.SHOWING[","] == {"comma or list"}

    def _shown_marks(self) -> set[str]:
        sure = (each for each in self.columns if each.role not in ("text", "code") and not self._may_be_lists(each))
        return {each.marks[0] for each in sure if len(each.marks) == 1}

    def _has_usual_points(self, unclear: list[str]) -> bool:
        """Between commas, 1.234 has a decimal point, unless the file shows decimal commas and no point."""
        return self.cells.sep == "," and unclear == ["."] and self._shown_marks() != {","}

    def _open_mark(self, column: _Column) -> str:
        """For a column whose own cells fit both marks."""
        unclear = [mark for mark in ".," if column.kinds & numbers.UNCLEAR[mark]]
        if self.settings.decimal or not unclear:
            return self.settings.decimal or "."
        if self._has_usual_points(unclear):
            return "."
        shown = self._shown_marks() | ({"."} if column.units <= set(numbers.POINT_CURRENCIES) else set())
        if len(shown) != 1:
            raise _unclear_mark(column, unclear[0])
        (mark,) = shown
        if unclear != [mark] and column.units == {""}:
            log.warning(
                "Reading 1%s234 in %s as 1234, by the other columns. See --decimal", unclear[0], quote(column.name)
            )
        return mark

    def _forced_number(self, column: _Column) -> str:
        """Other rows can make a cell such as 1,234 an error, but never another number: only --decimal can do that."""
        unclear = [mark for mark in ".," if column.kinds & numbers.UNCLEAR[mark]]
        if unclear and self.settings.decimal is None:
            own = {mark for mark in ".," if column.kinds & numbers.SHOWING[mark]}
            units = {unit for kind, unit in column.counts if kind in numbers.UNCLEAR["."] | numbers.UNCLEAR[","]}
            is_usual = self._has_usual_points(unclear) or units <= set(numbers.POINT_CURRENCIES)
            if not is_usual and (own or self._shown_marks()) != {"."}:
                raise _unclear_mark(column, unclear[0])
        if odd := [key for key in column.counts if key[0] not in (*_NUMERIC, *_GAPS, "boolean")]:
            cells = pluralize(sum(column.counts[key] for key in odd), "cell")
            example = quote(self._first_row(column, odd).cell)
            log.warning("%s has %s with no number, such as %s, read as missing", quote(column.name), cells, example)
        number = _number_sql(column, self.settings.decimal or ".")
        if "boolean" in column.kinds:
            return f"CASE lower({column.ref}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {number} END"
        return number

    def _date(self, column: _Column) -> str | None:
        """None unless every value is a day of the calendar."""
        order = column.orders & {"dmy", "mdy"}
        if len(order) > 1:
            return None
        remedy = "Add --date-order dmy or mdy, or text to keep them as they are."
        if self.settings.date_order is None and any("short year" in kind for kind in column.kinds):
            raise DataError(
                f"{quote(column.name)} has dates with years of two digits, which would be taken as nearest to today. "
                + remedy
            )
        if not order and "open" in column.orders:
            shown = (each.orders & {"dmy", "mdy"} for each in self.columns if each.role != "text")
            order = {self.settings.date_order} if self.settings.date_order else {min(o) for o in shown if len(o) == 1}
            if len(order) != 1:
                raise DataError(
                    f"{quote(column.name)} has dates like 01/02/2024, where day or month may come first. {remedy}"
                )
        type_name = "timestamp_ntz" if any("time" in kind for kind in column.kinds) else "date"
        value = f"try_cast({dates.iso_sql(column.ref, order == {'dmy'})} AS {type_name})"
        impossible = self.rows.where(rf"{value} IS NULL AND {column.ref} RLIKE r'\d.*\d\d'").select(column.ref).take(1)
        if impossible:
            log.warning("%s stays text, because %s is no date", quote(column.name), quote(impossible[0][0]))
            return None
        return value

    def _point_out_slips(self, column: _Column) -> None:
        """Names the cell that keeps a column of numbers text. A few words are an error; codes may well be meant."""
        readings: Counter[tuple[str, str]] = Counter()
        for (kind, unit), cells in column.counts.items():
            readings.update({(mark, unit): cells for mark in ".," if kind in numbers.FITTING[mark]})
        filled = column.count(column.kinds)
        (mark, unit), fitting = max(sorted(readings.items()), key=lambda item: item[1], default=((".", ""), 0))
        odd = [key for key in column.counts if key[0] not in _GAPS]
        odd = [key for key in odd if key[0] not in numbers.FITTING[mark] or key[1] != unit]
        is_mostly_text = fitting <= filled / 2 and not column.kinds <= _NUMERIC
        if not odd or not fitting or is_mostly_text or column.kinds <= {*_DIGITS, "digits of a code"}:
            return
        codes = column.count(["code", "digits of a code"])
        is_slip = filled - fitting <= _SHARE_OF_SLIPS * filled and codes < (filled - fitting) / 2
        row = self._first_row(column, [key for key in odd if key[0] != "code"] if is_slip else odd)
        cause = f"{self.cells.place(row)} has {quote(row.cell)} in {quote(column.name)}, unlike {pluralize(fitting, 'number')}"
        remedy = f"--column-types {quote(column.name + ':number')} reads each number, and any other cell as missing"
        if is_slip:
            raise DataError(
                f"{cause} there. Mend it, or give a type: {remedy}; {quote(column.name + ':text')} is text."
            )
        log.warning("%s there, so the column stays text. %s", cause, remedy)

    def _first_row(self, column: _Column, kinds: Sequence[tuple[str, str]]) -> Row:
        rows = self.rows.where(is_among_sql(column.ref, kinds))
        return rows.selectExpr("file", "line", "text", f"{column.ref} AS cell").take(1)[0]


def _number_sql(column: _Column, mark: str) -> str:
    numeric = column.kinds & _NUMERIC
    type_name = "BIGINT" if numeric and numeric <= numbers.WHOLE[mark] else "DOUBLE"
    if mark == "." and column.kinds <= {*numbers.PLAIN_KINDS, "long"}:
        cast = f"try_cast({column.ref} AS {type_name})"
        return cast if type_name == "BIGINT" else f"nanvl({cast}, NULL)"
    return numbers.value_sql(column.ref, mark, type_name)


def _unclear_mark(column: _Column, mark: str) -> DataError:
    return DataError(
        f'{quote(column.name)} has numbers like 1{mark}234, where "{mark}" may or may not mark decimals. '
        'Add --decimal "." or --decimal ",".'
    )
