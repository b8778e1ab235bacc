"""The levels of a categorical feature: one spelling for each, whatever type a batch gives the column."""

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
_NUMBERS_AS_BOOLEANS = {"1": "true", "0": "false"}
# Beyond a double's range. Text such as 1e999999 would otherwise be spelled out digit by digit.
_LARGEST_EXPONENT = 400


def level_type_of(data_type: T.DataType) -> LevelType:
    if isinstance(data_type, T.BooleanType):
        return "boolean"
    return "number" if isinstance(data_type, T.NumericType) else "text"


def spell_level(text: str | None, given_type: T.DataType, trained_type: LevelType | None) -> str | None:
    """The level for a value that Spark has cast from `given_type` to text. None is the missing level.

    A code is the same whether it comes as 7, 7.0 or "7", and so is a flag as true, "True" or 1. A word in a column
    that held numbers or booleans in training is missing.
    """
    if text is None:
        return None
    if trained_type == "text":
        return (_spell_number(text) or text) if isinstance(given_type, T.FractionalType) else text
    number = _spell_number(_WORDS_AS_NUMBERS.get(text.strip().lower(), text))
    return _NUMBERS_AS_BOOLEANS.get(number or "") if trained_type == "boolean" else number


def _spell_number(text: str) -> str | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    if number.is_nan() or abs(number.adjusted()) > _LARGEST_EXPONENT:
        return None
    plain = f"{number:f}"
    return plain.rstrip("0").rstrip(".") if "." in plain else plain


def count_levels(
    df: DataFrame, features: Sequence[Feature], trained_types: Sequence[LevelType | None], most: int
) -> list[Counter[str | None]]:
    """The rows of each feature's `most` commonest values, by level and commonest first. One Spark action."""
    counts: list[Counter[str | None]] = [Counter() for _ in features]
    if not features:
        return counts
    values = project(df, *encode_in_spark(features)).selectExpr("posexplode(array(*))").groupBy("pos", "col").count()
    rank = F.row_number().over(Window.partitionBy("pos").orderBy(F.desc("count"), "col"))
    commonest = values.select("pos", rank.alias("rank"), "col", "count").where(F.col("rank") <= most)
    for position, _, text, rows in sorted(commonest.collect()):
        counts[position][spell_level(text, features[position].field.type, trained_types[position])] += rows
    return counts
