"""Weight columns, and other columns that must hold finite numbers."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._labels.classes import is_name_of_class
from imbal_spark._labels.column import label_literal, label_sql
from imbal_spark._spark.table import Field, Table, is_text
from imbal_spark._utils.params import COLUMN, Label, optional
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError

CLASS_FACTORS = "imbal_spark.class_factors"
"""The metadata key under which a weight column records what ClassWeighter multiplied into it, by class."""


def numeric_column(table: Table, name: str | None, parameter: str) -> Field | None:
    """The numeric column that the setting `parameter` names, or None if `name` is None."""
    field = table.find_optional(optional(COLUMN).check(parameter, name), parameter)
    if field and not isinstance(field.type, T.NumericType):
        raise field.wrong_type(parameter, "a number")
    return field


def weight_value(weight: Field | None) -> Column:
    """Each row's weight as a double, which is 1 without a weight column."""
    return weight.col.cast("double") if weight else F.lit(1.0)


def factor_by_class(factors: Mapping[Label, float], label: Field) -> Column:
    """The factor of each row's class, and null for a row without a label."""
    keys_and_values = []
    for name, factor in factors.items():
        keys_and_values += [label_literal(name, label), F.lit(factor)]
    return F.try_element_at(F.create_map(*keys_and_values), F.expr(label_sql(label)))


def is_finite(value: Column) -> Column:
    """Whether the value is neither null, NaN nor infinite. One comparison does, as Spark orders NaN above infinity."""
    return F.coalesce(F.abs(value) < float("inf"), F.lit(False))


def is_weight(value: Column) -> Column:
    """Whether the value is a valid weight: finite, and not negative."""
    return is_finite(value) & (value >= 0)


def check_weights(field: Field | None, bad_rows: int) -> None:
    """Raise if any rows were counted for which `is_weight` does not hold."""
    if field and bad_rows:
        raise DataError(
            f"weight_col {quote(field.name)} is missing, negative or infinite in {pluralize(bad_rows)}. "
            "Fill in weights of 0 or more, or drop those rows."
        )


def real_weight(label: Field, weight: Field | None) -> Column:
    """Each row's weight without ClassWeighter's factors, which steer training but are no part of the base rate."""
    recorded_factors = weight.metadata.get(CLASS_FACTORS, {}) if weight else {}
    factor_cases = [F.when(label.col == _parse_label(name, label), factor) for name, factor in recorded_factors.items()]
    return weight_value(weight) / F.coalesce(*factor_cases, F.lit(1.0))


def recorded_class_factor(weight: Field | None, label: Label) -> float:
    """What ClassWeighter has multiplied into the weights of this class."""
    recorded_factors = weight.metadata.get(CLASS_FACTORS, {}) if weight else {}
    return next((factor for name, factor in recorded_factors.items() if is_name_of_class(name, label)), 1.0)


def _parse_label(text: str, label: Field) -> Column:
    """A label that metadata holds as text, in the type of the label column, or null if it is no value of that type."""
    sql_type = "string" if is_text(label.type) else label.type.simpleString()
    # Only SQL text has try_cast on Spark 3.5. In hexadecimal, the user's label cannot be taken for SQL.
    return F.expr(f"try_cast(string(X'{text.encode().hex()}') AS {sql_type})")


def without_class_factors(df: DataFrame, label_col: str, weight_col: str | None) -> DataFrame:
    """`df` with its weight column divided by any factors that ClassWeighter multiplied into it."""
    table = Table.of(df)
    label = table.find(label_col, "label_col")
    weight = table.find_optional(weight_col, "weight_col")
    if weight is None or CLASS_FACTORS not in weight.metadata:
        return df
    return table.restore(table.df.withColumn(weight.ref, real_weight(label, weight)))
