"""Finding the dummy columns among the features, from their values and from MLlib's attribute metadata."""

import logging
from collections.abc import Collection, Sequence

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.metric import DenseStatistics, DistanceMetric
from imbal_spark._spark.table import Field, Table
from imbal_spark._synthesis.dummies import Dummies, find_grouped, may_be_binary
from imbal_spark._utils.arrays import Bools, Ints
from imbal_spark._utils.text import quote_all

log = logging.getLogger(__name__)

_WORD_BITS = 63
"""The bits of a long without its sign."""
_DISCRETE = ("binary", "nominal")
"""The types of attribute that OneHotEncoder and StringIndexer record, and VectorAssembler passes on."""


def find_dummies(
    table: Table,
    features: Sequence[Feature],
    metrics: Collection[DistanceMetric],
    reserved: Sequence[Field | None],
    *,
    is_interpolated: bool,
) -> Dummies:
    """The features that new rows must copy from their base row. `reserved` columns belong to no group of dummies.

    Those are the columns of a group of which no row has two set, any other column of 0 and 1 that would get a third
    value, and what MLlib has encoded. One Spark action decides that on all rows, unless the types and the statistics
    in `metrics` already rule it out.
    """
    columns = {position for position, feature in enumerate(features) if _is_encoded_category(feature)}
    columns |= _find_by_values(table, features, metrics, reserved, is_interpolated)
    if columns:
        names = [features[position].field.name for position in sorted(columns)]
        log.info("Copied from the base row, as dummies: %s", quote_all(names))

    slots = {}
    for position, feature in enumerate(features):
        if feature.kind == "vector" and len(discrete := _find_discrete_slots(feature)):
            slots[position] = discrete
    return Dummies(frozenset(columns), slots)


def _find_by_values(
    table: Table,
    features: Sequence[Feature],
    metrics: Collection[DistanceMetric],
    reserved: Sequence[Field | None],
    is_interpolated: bool,
) -> set[int]:
    """The positions of the features whose values show them to be dummies."""
    suspects = [position for position, feature in enumerate(features) if _may_be_dummy(feature, position, metrics)]
    would_blend = [_would_blend(features[position], is_interpolated) for position in suspects]

    # Some columns of a group may be left out of the features.
    taken = {feature.field.ref for feature in features} | {field.ref for field in reserved if field}
    others = [field for field in table.fields if field.ref not in taken and not field.role and _has_dummy_type(field)]
    fields = [*(features[position].field for position in suspects), *others]
    may_form_a_group = bool(suspects) and len(fields) > 1
    if not may_form_a_group and not any(would_blend):
        return set()

    set_together, is_binary = _count_patterns(table.df, fields)
    is_grouped = find_grouped(set_together, is_binary)
    return {
        position
        for index, position in enumerate(suspects)
        if is_grouped[index] or (is_binary[index] and would_blend[index])
    }


def _has_dummy_type(field: Field) -> bool:
    return isinstance(field.type, T.BooleanType | T.NumericType)


def _may_be_dummy(feature: Feature, position: int, metrics: Collection[DistanceMetric]) -> bool:
    if feature.kind != "number":
        return _has_dummy_type(feature.field)
    by_class = [metric.statistics[position] for metric in metrics]
    return all(isinstance(found, DenseStatistics) and may_be_binary(found.median, found.std) for found in by_class)


def _would_blend(feature: Feature, is_interpolated: bool) -> bool:
    """Whether a column of 0 and 1 could get a third value. A category cannot, nor an integer between the two."""
    return feature.kind == "number" and (not is_interpolated or not isinstance(feature.field.type, T.IntegralType))


def _is_encoded_category(feature: Feature) -> bool:
    return feature.kind == "number" and feature.field.metadata.get("ml_attr", {}).get("type") in _DISCRETE


def _find_discrete_slots(feature: Feature) -> Ints:
    attributes = feature.field.metadata.get("ml_attr", {}).get("attrs", {})
    return np.array([slot["idx"] for kind in _DISCRETE for slot in attributes.get(kind, ())], np.int64)


def _count_patterns(df: DataFrame, fields: Sequence[Field]) -> tuple[Bools, Bools]:
    """Which pairs of columns some row has both set, and which columns hold only 0, 1 and missing values.

    A row becomes a set of bits: one for each column that is 1, and then one for each that is neither 0 nor 1. The
    rows that have a bit are merged by OR, so the work grows with the columns, not with their pairs.
    """
    values = [f"nanvl(CAST({field.ref} AS DOUBLE), 0D)" for field in fields]
    conditions = [f"{value} = 1" for value in values] + [f"{value} NOT IN (0D, 1D)" for value in values]
    n_bits = len(conditions)

    words = {}
    for start in range(0, n_bits, _WORD_BITS):
        bits = enumerate(conditions[start : start + _WORD_BITS])
        words[f"word{start}"] = " | ".join(f"IF({condition}, {1 << bit}L, 0L)" for bit, condition in bits)
    patterns = df.selectExpr(*(f"{value} AS {name}" for name, value in words.items())).distinct()

    has_bit = f"getbit(array({', '.join(words)})[int(b DIV {_WORD_BITS})], b % {_WORD_BITS}) = 1"
    by_bit = patterns.selectExpr("*", f"explode(filter(sequence(0, {n_bits - 1}), b -> {has_bit})) AS bit")
    merged = by_bit.groupBy("bit").agg(*(F.bit_or(name) for name in words)).collect()

    together = np.zeros((n_bits, n_bits), bool)
    word_of_bit, place_in_word = np.divmod(np.arange(n_bits), _WORD_BITS)
    for bit, *merged_words in merged:
        together[bit] = (np.array(merged_words, np.int64)[word_of_bit] >> place_in_word) & 1
    n_columns = len(fields)
    has_other_value = together.diagonal()[n_columns:]
    return together[:n_columns, :n_columns], ~has_other_value
