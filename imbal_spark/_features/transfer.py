"""Features on their way from Spark to NumPy. Only doubles and strings cross, which pandas cannot alter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from scipy import sparse

from imbal_spark._features.choice import Feature
from imbal_spark._features.columns import Categories, FeatureColumn, Numbers, Vectors
from imbal_spark._spark.table import is_text
from imbal_spark._utils.arrays import Floats, Ints, expand_runs
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError

_DOUBLE_DIGITS = 15
_LARGEST = 1e150
"""Squares of larger values overflow."""
_MOST: dict[type, float] = {
    T.ByteType: 127.0,
    T.ShortType: 32767.0,
    T.IntegerType: 2.0**31 - 1,
    T.LongType: 2.0**63 - 1024,
    T.FloatType: 3.4e38,
}


@dataclass(frozen=True)
class FeatureProfile:
    """What the making of new rows must know of a feature, over all rows."""

    size: int
    """Of an array or vector; 0 if all are null."""
    has_gaps: bool
    """Whether a new row may need its base row's own missing value, which pandas cannot tell from another kind."""
    beyond_doubles: bool

    @classmethod
    def of(cls, feature: Feature, column: FeatureColumn) -> "FeatureProfile":
        data_type = element_type(feature)
        if isinstance(column, Categories):
            return cls(1, isinstance(data_type, T.FloatType | T.DoubleType) and bool((column.codes < 0).any()), False)
        if isinstance(column, Vectors):
            return cls(column.values.shape[1], False, False)
        exact_below = 10.0 ** (_DOUBLE_DIGITS - getattr(data_type, "scale", 0))
        return cls(
            int(np.prod(column.values.shape[1:])),
            bool(np.isnan(column.values).any()) or not column.values.size,
            isinstance(data_type, T.LongType | T.DecimalType) and bool((np.abs(column.values) >= exact_below).any()),
        )

    @classmethod
    def merge(cls, feature: Feature, parts: Sequence["FeatureProfile"]) -> "FeatureProfile":
        size = _one_width(feature, np.array([part.size for part in parts if part.size]))
        return cls(size, any(part.has_gaps for part in parts), any(part.beyond_doubles for part in parts))


def values_per_row(df: DataFrame, features: Sequence[Feature]) -> int:
    """The mean number of stored values. One Spark action if there are arrays or vectors."""
    nested = [
        F.size(feature.field.col if feature.kind == "array" else F.unwrap_udt(feature.field.col)["values"])
        for feature in features
        if feature.kind in ("array", "vector")
    ]
    if not nested:
        return len(features)
    rows, *values = df.select(F.count("*"), *(F.sum(F.greatest(size, F.lit(0))) for size in nested)).collect()[0]
    return len(features) + sum(values) // rows


def element_type(feature: Feature) -> T.DataType:
    data_type = feature.field.type
    return data_type.elementType if isinstance(data_type, T.ArrayType) else data_type


def value_range(feature: Feature) -> tuple[float, float]:
    """Doubles between which the feature's type holds all."""
    data_type = element_type(feature)
    if isinstance(data_type, T.DecimalType):
        most = 10.0 ** (data_type.precision - data_type.scale) * (1 - 10.0 ** -min(_DOUBLE_DIGITS, data_type.precision))
    else:
        most = _MOST.get(type(data_type), _LARGEST)
    return -most, most


def encode_in_spark(features: Sequence[Feature]) -> list[str | Column]:
    """The columns that `decode` reads, for `project`."""
    columns: list[str | Column] = []
    for feature in features:
        ref = feature.field.ref
        if feature.kind == "vector":
            parts = F.unwrap_udt(feature.field.col)
            columns += [parts[part].alias(f"{ref}_{part}") for part in ("size", "indices", "values")]
        elif feature.kind == "category":
            is_float = isinstance(feature.field.type, T.FloatType | T.DoubleType)
            columns.append(f"CAST({f'nanvl({ref} + 0, NULL)' if is_float else ref} AS STRING) AS {ref}")
        elif is_text(feature.field.type):
            columns.append(f"coalesce(try_cast({ref} AS DOUBLE), double(try_cast({ref} AS BOOLEAN))) AS {ref}")
        else:
            columns.append(f"CAST({ref} AS {'ARRAY<DOUBLE>' if feature.kind == 'array' else 'DOUBLE'}) AS {ref}")
    return columns


def as_struct(values: Sequence[str | Column]) -> Column:
    if all(isinstance(value, str) for value in values):
        return F.expr(f"struct({', '.join(map(str, values))})")
    return F.struct(*(F.expr(value) if isinstance(value, str) else value for value in values))


def decode_feature(feature: Feature, frame: pd.DataFrame, *, infinity_is_missing: bool = False) -> FeatureColumn:
    """A feature of a frame of `encoded` columns. By default, a value too large to compute with is an error."""
    check = _infinity_as_nan if infinity_is_missing else partial(_measurable, feature)
    ref = feature.field.ref
    if feature.kind == "category":
        codes, names = pd.factorize(frame[ref].to_numpy(object), sort=True)
        return Categories(codes.astype(np.int64), np.array([*names, None], object))
    if feature.kind == "vector":
        return _vectors(feature, frame, check)
    values = _matrix(feature, frame[ref]) if feature.kind == "array" else frame[ref].to_numpy(float, na_value=np.nan)
    return Numbers(check(values), isinstance(element_type(feature), T.IntegralType))


def _lengths(arrays: pd.Series) -> Ints:
    return np.array([-1 if array is None else len(array) for array in arrays], np.int64)


def _joined(arrays: pd.Series, dtype: type) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *(np.asarray(array, dtype) for array in arrays if array is not None)])


def _matrix(feature: Feature, arrays: pd.Series) -> Floats:
    lengths = _lengths(arrays)
    present = lengths >= 0
    matrix = np.full((len(arrays), _one_width(feature, lengths[present])), np.nan)
    matrix[present] = _joined(arrays, float).reshape(int(present.sum()), matrix.shape[1])
    return matrix


def _vectors(feature: Feature, frame: pd.DataFrame, check: Callable[[Floats], Floats]) -> Vectors:
    size, indices, values = (frame[f"{feature.field.ref}_{part}"] for part in ("size", "indices", "values"))
    lengths, is_sparse = _lengths(values), size.notna().to_numpy()
    is_null, stored = lengths < 0, np.maximum(lengths, 0)
    width = _one_width(feature, np.where(is_sparse, size.to_numpy(float, na_value=0), lengths)[~is_null])
    positions = expand_runs(stored)[1]
    positions[np.repeat(is_sparse, stored)] = _joined(indices[is_sparse], np.int64)
    data = check(_joined(values, float))
    matrix = sparse.csr_matrix((data, positions, np.append(0, np.cumsum(stored))), (len(frame), width))
    matrix.eliminate_zeros()
    return Vectors(matrix, is_sparse, is_null)


def _one_width(feature: Feature, widths: np.ndarray) -> int:
    if len(widths) and widths.min() != widths.max():
        raise DataError(
            f"The feature {quote(feature.field.name)} has from {widths.min():.0f} to {widths.max():.0f} values a row, "
            "but needs the same number in each. Pad it, or list it in exclude_cols."
        )
    return int(widths.max(initial=0))


def _infinity_as_nan(values: Floats) -> Floats:
    return np.where(np.isinf(values), np.nan, values)


def _measurable(feature: Feature, values: Floats) -> Floats:
    if (wild := values[np.abs(values) > _LARGEST]).size:
        raise DataError(
            f"The feature {quote(feature.field.name)} holds {'infinity' if np.isinf(wild[0]) else wild[0]}, which is "
            "too large to compute with. Replace such values with null, or list the column in exclude_cols."
        )
    return values
