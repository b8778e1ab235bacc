"""The design matrix: how a model turns its features into numbers, the same way in training and scoring."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature, FeatureKind, kind_of
from imbal_spark._features.columns import Categories, Vectors
from imbal_spark._features.levels import LevelType, count_levels, level_type_of, spell_level
from imbal_spark._features.missing import count_missing
from imbal_spark._features.transfer import decode_feature, encode_in_spark
from imbal_spark._spark.table import Table, is_text
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Floats
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_FLOAT32 = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class ModelFeature:
    """A feature. A category has a column of 0 and 1 for each of `levels`, in which None is the missing category.

    An array or vector has `size` values, of which the positions in `levels` are used, or all if there are none.
    """

    name: str
    kind: FeatureKind
    size: int = 1
    levels: tuple[Any, ...] = ()
    level_type: LevelType | None = None
    """What a category's values were in training, which decides how those of a batch are read."""
    missing_share: float = 1.0
    """The usual share of the rows in which it is missing. At 1, no batch is held against it."""
    unseen_share: float = 1.0
    """Likewise, the usual share of its filled rows whose value is none of `levels`."""

    @property
    def width(self) -> int:
        return len(self.levels) or self.size


@dataclass(frozen=True)
class FeatureEncoder:
    inputs: Sequence[ModelFeature]

    @classmethod
    def of(cls, df: DataFrame, features: Sequence[Feature]) -> "FeatureEncoder":
        """A Spark action each for the gaps, the categories, the arrays and vectors, and each very wide vector."""
        gaps = count_missing(df, features)
        sizes = _sizes(df, features)
        categories = [feature for feature in features if feature.kind == "category"]
        types = [level_type_of(feature.field.type) for feature in categories]
        level_counts = iter(count_levels(df, categories, types, limits.MAX_CATEGORY_LEVELS + 1))
        inputs = []
        for feature, missing in zip(features, gaps.missing, strict=True):
            size = sizes.get(feature.field.ref, 1)
            each = ModelFeature(feature.field.name, feature.kind, size, missing_share=missing / gaps.rows)
            if feature.kind == "category":
                each = _with_levels(each, level_type_of(feature.field.type), next(level_counts), gaps.rows - missing)
            elif feature.kind == "vector" and size > limits.MAX_VECTOR_POSITIONS:
                each = replace(each, levels=_busiest_positions(df, feature))
            inputs.append(each)
        design = cls(inputs)
        if not 0 < design.width <= limits.MAX_MODEL_COLUMNS:
            raise DataError(
                f"The features make {design.width:,} columns, but a model takes from 1 to {limits.MAX_MODEL_COLUMNS:,}. "
                "Choose others with feature_cols."
            )
        return design

    @property
    def width(self) -> int:
        return sum(each.width for each in self.inputs)

    def bind(self, table: Table, *, parse_text: bool = False) -> "BoundEncoder":
        """Find the features in a table, by name. With `parse_text` a number may come as text, read cell by cell."""
        if missing := [each.name for each in self.inputs if not table.has(each.name)]:
            raise DataError(f"The model needs columns that the input does not have: {quote_all(missing)}. Add them.")
        features = []
        for each in self.inputs:
            field = table.find(each.name, "The model")
            if not _can_stand_for(each.kind, field.type, parse_text):
                raise field.wrong_type("The feature", f"a{'n' * (each.kind == 'array')} {each.kind}, as in training")
            features.append(Feature(field, each.kind))
        return BoundEncoder(self, features)


@dataclass(frozen=True)
class BoundEncoder:
    encoder: FeatureEncoder
    features: Sequence[Feature]

    def columns(self) -> list[str | Column]:
        return encode_in_spark(self.features)

    def matrix(self, frame: pd.DataFrame, *, infinity_is_missing: bool = False) -> Floats:
        """From a frame of `columns()`. Missing numbers are NaN, and an unseen category has no 1."""
        x, start = np.empty((len(frame), self.encoder.width), order="F"), 0
        for each, feature in zip(self.encoder.inputs, self.features, strict=True):
            part = x[:, start : start + each.width]
            column = decode_feature(feature, frame, infinity_is_missing=infinity_is_missing)
            start += each.width
            if isinstance(column, Categories):
                position = {level: index for index, level in enumerate(each.levels)}
                levels = (spell_level(name, feature.field.type, each.level_type) for name in column.names)
                known = np.array([position.get(level, -1) for level in levels])
                part[:] = known[column.codes, None] == np.arange(each.width)
                continue
            values = column.values
            size = 1 if values.ndim == 1 else values.shape[1]
            if size not in (0, each.size):
                raise DataError(f"The feature {quote(each.name)} has {size} values a row, but {each.size} in training.")
            if not size:
                part[:] = np.nan
            elif isinstance(column, Vectors):
                part[:] = (column.values[:, list(each.levels)] if each.levels else column.values).toarray()
                part[column.is_null] = np.nan
            else:
                part[:] = values.reshape(part.shape)
        return np.clip(x, -_FLOAT32, _FLOAT32, out=x)  # scikit-learn's trees refuse more


def _can_stand_for(kind: FeatureKind, data_type: T.DataType, parse_text: bool) -> bool:
    if data_type == T.NullType():
        return kind != "vector"
    if kind == "category":
        return kind_of(data_type) in ("number", "category")
    if kind == "number" and (data_type == T.BooleanType() or (parse_text and is_text(data_type))):
        return True
    return kind_of(data_type) == kind


def _with_levels(
    feature: ModelFeature, level_type: LevelType, counts: Counter[str | None], filled_rows: int
) -> ModelFeature:
    if len(counts) > limits.MAX_CATEGORY_LEVELS:
        log.warning(
            "Only the %d commonest categories of %s are told apart", limits.MAX_CATEGORY_LEVELS, quote(feature.name)
        )
    levels = tuple(counts)[: limits.MAX_CATEGORY_LEVELS]
    # Had a row been held out, its level would be known only if another row has it too.
    known_rows = sum(counts[level] for level in levels if level is not None and counts[level] > 1)
    return replace(feature, levels=levels, level_type=level_type, unseen_share=1 - known_rows / max(1, filled_rows))


def _sizes(df: DataFrame, features: Sequence[Feature]) -> dict[str, int]:
    sizes = {}
    for feature in features:
        if feature.kind == "vector":
            parts = F.unwrap_udt(feature.field.col)
            sizes[feature.field.ref] = F.coalesce(parts["size"], F.size(parts["values"]))
        elif feature.kind == "array":
            sizes[feature.field.ref] = F.size(feature.field.col)
    largest = [F.greatest(F.max(size), F.lit(0)).alias(ref) for ref, size in sizes.items()]
    return df.select(*largest).collect()[0].asDict() if sizes else {}


def _busiest_positions(df: DataFrame, feature: Feature) -> tuple[int, ...]:
    parts = F.unwrap_udt(feature.field.col)
    positions = F.coalesce(parts["indices"], F.transform(parts["values"], lambda _, index: index))
    counted = df.select(F.explode(positions)).groupBy("col").count().orderBy(F.desc("count"), "col")
    found = counted.limit(limits.MAX_VECTOR_POSITIONS + 1).collect()
    if len(found) > limits.MAX_VECTOR_POSITIONS:
        log.warning(
            "Only the %d most used positions of %s are features", limits.MAX_VECTOR_POSITIONS, quote(feature.field.name)
        )
    return tuple(sorted(row[0] for row in found[: limits.MAX_VECTOR_POSITIONS])) or (0,)
