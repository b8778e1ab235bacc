"""Finding the columns whose types mislead, from their names and a summary of their values.

- An **identifier** is a string column with nearly unique values, or nearly unique whole numbers under a name like an
  id's. It is not used as a feature, because a model could only memorise it.
- A **code** is a column of whole numbers that repeat, under a name that clearly says id or code. It is a category.
- A string column that mostly holds numbers is refused. As a category it would silently lose their order.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.code_names import is_code_name, is_id_name
from imbal_spark._spark.frames import aggregate_as_text
from imbal_spark._spark.table import Field, Table, is_text
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError

_NUMBER_PATTERN = r"^[\s(\p{Sc}]*[-+]?\p{Sc}?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?[\s)%\p{Sc}]*$"
"""A number as people write it, perhaps with thousands separators, a currency sign, a percent sign or brackets."""

_DIGIT_CODE_PATTERN = r"^\s*(0\d+|\d{19,})\s*$"
"""Digits that are kept as text for a reason: they have a leading zero, or may be too many for a long."""

_DISTINCT_COUNT_ERROR = 0.03
"""The relative standard deviation of the estimate of distinct values. A smaller one needs a larger sketch."""

_NEARLY_UNIQUE_SHARE = 0.8
"""The share of distinct values from which a column is an identifier. It leaves room for that error and some repeats."""

_MIN_VALUES_TO_JUDGE = 20
"""So few values may all differ in a real category too. Below this, an identifier must also be named like one."""


class IdentifiersAndCodes(NamedTuple):
    """Columns by their `Field.ref`."""

    identifiers: set[str]
    codes: set[str]


class _ValueSummary(NamedTuple):
    """Counts of a column's values. All are None if the table has no rows."""

    filled: int
    distinct: int
    numbers: int
    digit_codes: int
    non_number_example: str | None
    fractions: int


def find_identifiers_and_codes(
    table: Table, fields: Sequence[Field], *, allows_numbers_as_text: bool = False
) -> IdentifiersAndCodes:
    """Judge `fields`, and raise for numbers that are held as strings. One Spark action, if any field is in doubt."""
    found = IdentifiersAndCodes(identifiers=set(), codes=set())
    candidates = [field for field in fields if _may_be_identifier(field) or may_be_code(field)]
    if not candidates:
        return found
    for field, summary in zip(candidates, _summarize_values(table, candidates), strict=True):
        if summary.filled is None or summary.fractions:
            continue
        if summary.numbers > summary.filled / 2 and not summary.digit_codes and not allows_numbers_as_text:
            raise _numbers_as_text_error(field, summary)
        is_nearly_unique = summary.distinct >= _NEARLY_UNIQUE_SHARE * summary.filled
        if is_nearly_unique and (summary.filled >= _MIN_VALUES_TO_JUDGE or is_id_name(field.name)):
            found.identifiers.add(field.ref)
        elif may_be_code(field):
            found.codes.add(field.ref)
    return found


def find_whole_numbers(table: Table, fields: Sequence[Field]) -> set[str]:
    """The `Field.ref` of each numeric column without a fraction. One Spark action, unless the types decide it."""
    whole = {field.ref for field in fields}
    in_doubt = [field.ref for field in fields if _can_hold_fractions(field.type)]
    if not in_doubt:
        return whole
    counts = table.df.selectExpr(*(f"count_if({_is_fraction_sql(ref)})" for ref in in_doubt)).collect()[0]
    return whole - {ref for ref, n_fractions in zip(in_doubt, counts, strict=True) if n_fractions}


def may_be_code(field: Field) -> bool:
    """Whether its type and name allow it. Floats count too, because pandas holds integers with gaps as doubles."""
    return isinstance(field.type, T.NumericType) and is_code_name(field.name)


def _may_be_identifier(field: Field) -> bool:
    return is_text(field.type) or (_is_integer_type(field.type) and is_id_name(field.name))


def _summarize_values(table: Table, fields: Sequence[Field]) -> list[_ValueSummary]:
    """One Spark action, in which `col` is a value as text and `pos` is the position of its field."""
    text = F.col("col")
    non_blank = F.nullif(F.trim(text), F.lit(""))
    # Patterns are slow, and nothing depends on them in a column that is named like an id.
    pattern_positions = [position for position, field in enumerate(fields) if not is_id_name(field.name)]
    needs_patterns = F.col("pos").isin(pattern_positions)
    fraction_positions = [position for position, field in enumerate(fields) if _can_hold_fractions(field.type)]
    is_fraction = F.col("pos").isin(fraction_positions) & F.expr(_is_fraction_sql("try_cast(col AS DOUBLE)"))

    measures = {
        "filled": F.count(non_blank),
        "distinct": F.approx_count_distinct(text, _DISTINCT_COUNT_ERROR),
        "numbers": F.count_if(needs_patterns & text.rlike(_NUMBER_PATTERN)),
        "digit_codes": F.count_if(needs_patterns & text.rlike(_DIGIT_CODE_PATTERN)),
        "non_number_example": F.min(F.when(needs_patterns & ~non_blank.rlike(_NUMBER_PATTERN), non_blank)),
        "fractions": F.count_if(is_fraction),
    }
    rows = aggregate_as_text(table.df, fields, [measures[name] for name in _ValueSummary._fields])
    return [_ValueSummary(*row) for row in rows]


def _numbers_as_text_error(field: Field, summary: _ValueSummary) -> DataError:
    message = (
        f"{quote(field.name)} is a string column, but {summary.numbers:,} of its {summary.filled:,} values are "
        "numbers. Cast it to a number, or list it in categorical_cols if they are codes, or in exclude_cols."
    )
    if summary.non_number_example:
        message += (
            f" If {quote(summary.non_number_example)} marks a gap, make it null: for a CSV input, with "
            "--input-options and nullValue."
        )
    return DataError(message)


def _is_fraction_sql(number: str) -> str:
    """NaN and infinity, whose remainder is NaN, are no fractions."""
    return f"nanvl({number} % 1, 0D) != 0"


def _is_integer_type(data_type: T.DataType) -> bool:
    return isinstance(data_type, T.IntegralType) or (isinstance(data_type, T.DecimalType) and data_type.scale == 0)


def _can_hold_fractions(data_type: T.DataType) -> bool:
    return isinstance(data_type, T.NumericType) and not _is_integer_type(data_type)
