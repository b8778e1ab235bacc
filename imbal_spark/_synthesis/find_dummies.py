"""Finding the dummy columns among the features, from their values and from MLlib's attribute metadata."""

import logging
from collections.abc import Collection, Sequence

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.metric import Metric
from imbal_spark._spark.table import Field, Table
from imbal_spark._synthesis.dummies import Dummies, in_a_group, may_be_binary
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
    metrics: Collection[Metric],
    reserved: Sequence[Field | None],
    adds_noise: bool,
) -> Dummies:
    """The features that new rows must copy from their base row. `reserved` columns belong to no group.

    Those are the columns of a group of which no row has two set, and any other column of 0 and 1 that would get a third
    value. One Spark action decides that on all rows, unless the types and `metrics` already rule it out.
    """
    suspects = {
        position: feature for position, feature in enumerate(features) if _is_suspect(feature, position, metrics)
    }
    # The rest of a group may be left out of the features.
    taken = {feature.field.ref for feature in features} | {field.ref for field in reserved if field}
    others = [field for field in table.fields if field.ref not in taken and not field.role and _has_dummy_type(field)]
    fields = [*(feature.field for feature in suspects.values()), *others]
    would_blend = [_would_blend(feature, adds_noise) for feature in suspects.values()]

    columns = {position for position, feature in enumerate(features) if _is_encoded_category(feature)}
    if any(would_blend) or (suspects and len(fields) > 1):
        set_together, is_binary = _count_patterns(table.df, fields)
        is_grouped = in_a_group(set_together, is_binary)
        for place, position in enumerate(suspects):
            if is_grouped[place] or (is_binary[place] and would_blend[place]):
                columns.add(position)
    if columns:
        log.info(
            "Copied from the base row, as dummies: %s", quote_all(features[at].field.name for at in sorted(columns))
        )
    slots = {
        position: _discrete_slots(feature) for position, feature in enumerate(features) if feature.kind == "vector"
    }
    return Dummies(frozenset(columns), {position: each for position, each in slots.items() if len(each)})


def _has_dummy_type(field: Field) -> bool:
    return isinstance(field.type, T.BooleanType | T.NumericType)


def _is_suspect(feature: Feature, position: int, metrics: Collection[Metric]) -> bool:
    if feature.kind != "number":
        return _has_dummy_type(feature.field)
    parts = [metric.parts[position] for metric in metrics]
    return all(may_be_binary(part.fill, part.spread) for part in parts)  # type: ignore[union-attr]


def _would_blend(feature: Feature, adds_noise: bool) -> bool:
    """A category takes a real value, and an integer between 0 and 1 is rounded to one of them."""
    return feature.kind == "number" and (adds_noise or not isinstance(feature.field.type, T.IntegralType))


def _is_encoded_category(feature: Feature) -> bool:
    return feature.kind == "number" and feature.field.metadata.get("ml_attr", {}).get("type") in _DISCRETE


def _discrete_slots(feature: Feature) -> Ints:
    attributes = feature.field.metadata.get("ml_attr", {}).get("attrs", {})
    return np.array([each["idx"] for kind in _DISCRETE for each in attributes.get(kind, ())], np.int64)


def _count_patterns(df: DataFrame, fields: Sequence[Field]) -> tuple[Bools, Bools]:
    """Which pairs of columns some row has both set, and which columns hold only 0, 1 and missing values.

    A row becomes a set of bits: one for each column that is 1, and then one for each that is neither 0 nor 1. The
    rows that have a bit are merged by OR, so the work grows with the columns, not with their pairs.
    """
    values = [f"nanvl(CAST({field.ref} AS DOUBLE), 0D)" for field in fields]
    conditions = [f"{value} = 1" for value in values] + [f"{value} NOT IN (0D, 1D)" for value in values]
    words = {}
    for start in range(0, len(conditions), _WORD_BITS):
        bits = enumerate(conditions[start : start + _WORD_BITS])
        words[f"word{start}"] = " | ".join(f"IF({condition}, {1 << bit}L, 0L)" for bit, condition in bits)
    patterns = df.selectExpr(*(f"{value} AS {name}" for name, value in words.items())).distinct()

    has_bit = f"getbit(array({', '.join(words)})[int(b DIV {_WORD_BITS})], b % {_WORD_BITS}) = 1"
    by_bit = patterns.selectExpr("*", f"explode(filter(sequence(0, {len(conditions) - 1}), b -> {has_bit})) AS bit")
    merged = by_bit.groupBy("bit").agg(*(F.bit_or(name) for name in words)).collect()

    together = np.zeros((len(conditions), len(conditions)), bool)
    word, place = np.divmod(np.arange(len(conditions)), _WORD_BITS)
    for bit, *seen_with in merged:
        together[bit] = np.array(seen_with, np.int64)[word] >> place & 1
    width = len(fields)
    return together[:width, :width], ~together.diagonal()[width:]
