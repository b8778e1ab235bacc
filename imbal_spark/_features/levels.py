"""The levels of a categorical feature, which are its distinct values.

A batch may give a column another type than it had in training: a code that was an integer comes as a double from
pandas, or as text from a CSV file. So each level has one spelling as text, whatever type it comes in.
"""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Literal

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import encode_in_spark
from imbal_spark._spark.frames import project

LevelType = Literal["text", "number", "boolean"]

_WORDS_AS_NUMBERS = dict.fromkeys(("true", "t", "yes", "y"), "1") | dict.fromkeys(("false", "f", "no", "n"), "0")
_NUMBERS_AS_BOOLEANS: dict[str | None, str] = {"1": "true", "0": "false"}

_MAX_EXPONENT = 400
"""This is beyond a double's range. Without a limit, text such as 1e999999 would be spelled out digit by digit."""


def level_type_of(data_type: T.DataType) -> LevelType:
    if isinstance(data_type, T.BooleanType):
        return "boolean"
    if isinstance(data_type, T.NumericType):
        return "number"
    return "text"


def spell_level(text: str | None, given_type: T.DataType, trained_type: LevelType | None) -> str | None:
    """The level for a value that Spark has cast from `given_type` to text. None is the missing level.

    A code is the same whether it comes as 7, 7.0 or "7", and so is a flag as true, "True" or 1. Any other word in a
    column that held numbers or booleans in training is missing.
    """
    if text is None:
        return None
    if trained_type == "text":
        # Text stays as it is, so "07" is not "7". Only the ".0" that a fractional type has added is taken off.
        if isinstance(given_type, T.FractionalType):
            return _spell_number(text) or text
        return text
    number = _spell_number(_WORDS_AS_NUMBERS.get(text.strip().lower(), text))
    if trained_type == "boolean":
        return _NUMBERS_AS_BOOLEANS.get(number)
    return number


def _spell_number(text: str) -> str | None:
    """The number without an exponent or trailing zeros, or None if the text is not a number."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    if number.is_nan() or abs(number.adjusted()) > _MAX_EXPONENT:
        return None
    digits = f"{number:f}"
    if "." in digits:
        return digits.rstrip("0").rstrip(".")
    return digits


def count_levels(
    df: DataFrame, features: Sequence[Feature], trained_types: Sequence[LevelType | None], max_values: int
) -> list[Counter[str | None]]:
    """For each feature, the rows of its `max_values` commonest values, by level and commonest first.

    One Spark action, if there are features.
    """
    if not features:
        return []
    # Stacking gives a row for each cell, with its feature's position in `pos` and its text in `col`.
    cells = project(df, *encode_in_spark(features)).selectExpr("posexplode(array(*))")
    counted = cells.groupBy("pos", "col").count()
    rank = F.row_number().over(Window.partitionBy("pos").orderBy(F.desc("count"), "col"))
    commonest = counted.select("pos", rank.alias("rank"), "col", "count").where(F.col("rank") <= max_values)

    counts: list[Counter[str | None]] = [Counter() for _ in features]
    for position, _, text, rows in sorted(commonest.collect()):
        level = spell_level(text, features[position].field.type, trained_types[position])
        counts[position][level] += rows
    return counts
