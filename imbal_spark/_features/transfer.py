"""Features on their way from Spark to NumPy, and what must be known to bring new values back in the same types.

pandas merges null with NaN, rounds large integers and cannot carry an ML vector. So `encode_in_spark` sends only
doubles and strings: a number as a double, an array as an array of doubles, a category as text, a time as seconds, and a
vector as its size, indices and values. `decode_feature` reads a batch of them into the classes of `columns`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._features.columns import Categories, FeatureColumn, Numbers, Vectors
from imbal_spark._features.stacking import common_size, stack_arrays, stack_vectors
from imbal_spark._features.times import local_seconds
from imbal_spark._spark.table import is_text
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Floats
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError

_DOUBLE_DIGITS = 15
"""The decimal digits that a double always holds exactly."""

_MAX_OF_TYPE: dict[type, float] = {
    T.ByteType: 127.0,
    T.ShortType: 32767.0,
    T.IntegerType: 2.0**31 - 1,
    T.LongType: 2.0**63 - 1024,  # This is the largest double below 2**63.
    T.FloatType: 3.4e38,
}
"""The largest double that can be cast to each type without overflow."""

_VECTOR_PARTS = ("size", "indices", "values")
"""The fields of an unwrapped ML vector. A dense vector has only its values."""


@dataclass(frozen=True)
class FeatureProfile:
    """What must be known of a feature over all rows, to generate new values of it."""

    size: int
    """The length of an array or a vector, or 0 if all are null. It is 1 for the other kinds."""
    has_gaps: bool
    """Whether a value may be missing in a way that pandas blurs, such as null or NaN. A new row must then take its
    base row's own value in Spark."""
    beyond_doubles: bool
    """Whether a long or a decimal has more digits than a double holds exactly."""

    @classmethod
    def of(cls, feature: Feature, column: FeatureColumn) -> "FeatureProfile":
        """The profile of one batch."""
        data_type = element_type(feature)
        if isinstance(column, Categories):
            has_gaps = _is_float_type(data_type) and bool((column.codes < 0).any())
            return cls(size=1, has_gaps=has_gaps, beyond_doubles=False)
        if isinstance(column, Vectors):
            return cls(size=column.values.shape[1], has_gaps=False, beyond_doubles=False)
        values = column.values
        return cls(
            size=1 if values.ndim == 1 else values.shape[1],
            has_gaps=bool(np.isnan(values).any()) or not values.size,
            beyond_doubles=_exceeds_double_precision(values, data_type),
        )

    @classmethod
    def merge(cls, feature: Feature, profiles: Sequence["FeatureProfile"]) -> "FeatureProfile":
        """The profile of all batches. Raises if their arrays or vectors differ in length."""
        return cls(
            size=common_size(feature.field.name, np.array([profile.size for profile in profiles if profile.size])),
            has_gaps=any(profile.has_gaps for profile in profiles),
            beyond_doubles=any(profile.beyond_doubles for profile in profiles),
        )


def element_type(feature: Feature) -> T.DataType:
    """The type of an array's elements, or else the column's own type."""
    data_type = feature.field.type
    return data_type.elementType if isinstance(data_type, T.ArrayType) else data_type


def value_range(feature: Feature) -> tuple[float, float]:
    """The bounds within which any double can be cast to the feature's type."""
    data_type = element_type(feature)
    if isinstance(data_type, T.DecimalType):
        # The largest decimal is all nines. Only as many are used as a double holds, lest it round up past the bound.
        nines = 1 - 10.0 ** -min(_DOUBLE_DIGITS, data_type.precision)
        largest = 10.0 ** (data_type.precision - data_type.scale) * nines
    else:
        largest = _MAX_OF_TYPE.get(type(data_type), limits.MAX_FEATURE_MAGNITUDE)
    return -largest, largest


def values_per_row(df: DataFrame, features: Sequence[Feature]) -> int:
    """About how many values a row sends. One Spark action if there are arrays or vectors."""
    stored_values = []
    for feature in features:
        if feature.kind == "array":
            stored_values.append(feature.field.col)
        elif feature.kind == "vector":
            stored_values.append(F.unwrap_udt(feature.field.col)["values"])
    n_scalars = sum(feature.n_coordinates for feature in features)
    if not stored_values:
        return n_scalars
    sums = [F.sum(F.greatest(F.size(values), F.lit(0))) for values in stored_values]
    rows, *totals = df.select(F.count("*"), *sums).collect()[0]
    return n_scalars + sum(totals) // rows


def encode_in_spark(features: Sequence[Feature]) -> list[str | Column]:
    """The columns that `decode_feature` reads, for `project`. Most are SQL text, which is quicker to build."""
    columns: list[str | Column] = []
    for feature in features:
        if feature.kind == "vector":
            parts = F.unwrap_udt(feature.field.col)
            columns += [parts[part].alias(vector_part_name(feature, part)) for part in _VECTOR_PARTS]
        elif feature.kind == "time":
            columns.append(local_seconds(feature.field, feature.time_zone).alias(feature.field.ref))
        else:
            columns.append(f"{_encoding_sql(feature)} AS {feature.field.ref}")
    return columns


def vector_part_name(feature: Feature, part: str) -> str:
    """The name of the encoded column with a vector's "size", "indices" or "values"."""
    return f"{feature.field.ref}_{part}"


def as_struct(values: Sequence[str | Column]) -> Column:
    """Encoded columns as one struct, which a pandas UDF receives as a DataFrame."""
    if all(isinstance(value, str) for value in values):
        return F.expr(f"struct({', '.join(map(str, values))})")
    columns = [F.expr(value) if isinstance(value, str) else value for value in values]
    return F.struct(*columns)


def decode_feature(feature: Feature, frame: pd.DataFrame, *, refuses_large: bool = True) -> FeatureColumn:
    """Read a feature from a batch of encoded columns. By default, a value too large to compute with is an error."""
    ref = feature.field.ref
    if feature.kind == "category":
        codes, names = pd.factorize(frame[ref].to_numpy(object), sort=True)
        return Categories(codes.astype(np.int64), np.array([*names, None], object))

    column: Numbers | Vectors
    if feature.kind == "vector":
        sizes, indices, values = (frame[vector_part_name(feature, part)] for part in _VECTOR_PARTS)
        column = stack_vectors(
            feature.field.name, sizes.to_numpy(float, na_value=np.nan), indices.tolist(), values.tolist()
        )
    else:
        is_integer = isinstance(element_type(feature), T.IntegralType)
        if feature.kind == "array":
            column = Numbers(stack_arrays(feature.field.name, frame[ref].tolist()), is_integer)
        else:
            column = Numbers(frame[ref].to_numpy(float, na_value=np.nan), is_integer)
    if refuses_large:
        _refuse_large_values(feature, column.values.data if isinstance(column, Vectors) else column.values)
    return column


def _encoding_sql(feature: Feature) -> str:
    ref = feature.field.ref
    if feature.kind == "category":
        # NaN is the missing category, and adding 0 turns -0.0 into 0.0. Under ANSI an integer 0 would widen a float.
        value = f"nanvl({ref} + 0F, float(NULL))" if _is_float_type(feature.field.type) else ref
        return f"CAST({value} AS STRING)"
    if is_text(feature.field.type):
        # A number has come as text. A word such as "true" counts as 1 or 0, and any other is missing.
        return f"coalesce(try_cast({ref} AS DOUBLE), double(try_cast({ref} AS BOOLEAN)))"
    if feature.kind == "array":
        return f"CAST({ref} AS ARRAY<DOUBLE>)"
    return f"CAST({ref} AS DOUBLE)"


def _refuse_large_values(feature: Feature, values: Floats) -> None:
    too_large = values[np.abs(values) > limits.MAX_FEATURE_MAGNITUDE]
    if too_large.size:
        example = "infinity" if np.isinf(too_large[0]) else too_large[0]
        raise DataError(
            f"The feature {quote(feature.field.name)} holds {example}, which is too large to compute with. "
            "Replace such values with null, or list the column in exclude_cols."
        )


def _is_float_type(data_type: T.DataType) -> bool:
    return isinstance(data_type, T.FloatType | T.DoubleType)


def _exceeds_double_precision(values: Floats, data_type: T.DataType) -> bool:
    if not isinstance(data_type, T.LongType | T.DecimalType):
        return False
    scale = data_type.scale if isinstance(data_type, T.DecimalType) else 0
    return bool((np.abs(values) >= 10.0 ** (_DOUBLE_DIGITS - scale)).any())
