"""The feature matrix: how a model turns its features into numbers, in the same way in training and in scoring.

A number is one column of the matrix, an array or a vector has a column for each position, and a category is one-hot
encoded. `FeatureEncoder` is this layout, which is learnt from the training rows and saved with the model. Bound to a
table, it says which columns Spark must send, and fills the matrix from each batch of them.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature, FeatureKind, kind_of
from imbal_spark._features.columns import Categories, Numbers, Vectors
from imbal_spark._features.levels import LevelType, count_levels, level_type_of, spell_level
from imbal_spark._features.missing import count_missing
from imbal_spark._features.sizes import find_largest_sizes, find_most_used_positions
from imbal_spark._features.transfer import decode_feature, encode_in_spark
from imbal_spark._spark.table import Table, is_text
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Floats
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_FLOAT32_MAX = float(np.finfo(np.float32).max)
"""scikit-learn's trees work in float32, and refuse larger values."""

_UNSEEN = -1
"""Stands for the matrix column of a level that has none."""


@dataclass(frozen=True)
class ModelFeature:
    """What a model remembers of one feature. These fields are saved with the model."""

    name: str
    kind: FeatureKind
    size: int = 1
    """The length of an array or a vector."""
    levels: tuple[Any, ...] = ()
    """For a category, the values that have a column each; None is the missing value. For a vector, the positions that
    have a column each; if there are none, all positions do."""
    level_type: LevelType | None = None
    """What a category's values were in training, which decides how those of a batch are read."""
    missing_share: float = 1.0
    """The share of the training rows in which it is missing. At the default of 1, no batch can be worse."""
    unseen_share: float = 1.0
    """Likewise, the share of a category's filled rows that can be expected to have none of `levels`."""

    @property
    def width(self) -> int:
        """The number of its columns in the matrix."""
        return len(self.levels) or self.size


@dataclass(frozen=True)
class FeatureEncoder:
    """The layout of a model's feature matrix."""

    inputs: Sequence[ModelFeature]

    @classmethod
    def fit(cls, df: DataFrame, features: Sequence[Feature]) -> "FeatureEncoder":
        """Learn the layout from the training rows.

        It runs one Spark action for the missing values, one if there are categories, one if there are arrays or
        vectors, and one for each very long vector.
        """
        counts = count_missing(df, features)
        sizes = find_largest_sizes(df, features)
        categories = [feature for feature in features if feature.kind == "category"]
        level_types = [level_type_of(feature.field.type) for feature in categories]
        # One level more than is kept shows that some are left out.
        level_counts = iter(count_levels(df, categories, level_types, limits.MAX_CATEGORY_LEVELS + 1))

        inputs = []
        for feature, missing_rows in zip(features, counts.missing, strict=True):
            field = feature.field
            size = sizes.get(field.ref, 1)
            learnt = ModelFeature(field.name, feature.kind, size, missing_share=missing_rows / counts.rows)
            if feature.kind == "category":
                learnt = _with_levels(learnt, level_type_of(field.type), next(level_counts), counts.rows - missing_rows)
            elif feature.kind == "vector" and size > limits.MAX_VECTOR_POSITIONS:
                learnt = replace(learnt, levels=find_most_used_positions(df, feature))
            inputs.append(learnt)

        encoder = cls(inputs)
        if not 0 < encoder.width <= limits.MAX_MODEL_COLUMNS:
            raise DataError(
                f"The features make {encoder.width:,} columns, but a model takes from 1 to "
                f"{limits.MAX_MODEL_COLUMNS:,}. Choose others with feature_cols."
            )
        return encoder

    @property
    def width(self) -> int:
        """The number of columns in the matrix."""
        return sum(learnt.width for learnt in self.inputs)

    def bind(self, table: Table, *, parse_text: bool = False) -> "BoundEncoder":
        """Find the features in a table, by name. With `parse_text`, a number may come as text, read cell by cell."""
        absent = [learnt.name for learnt in self.inputs if not table.has(learnt.name)]
        if absent:
            raise DataError(f"The model needs columns that the input does not have: {quote_all(absent)}. Add them.")
        features = []
        for learnt in self.inputs:
            field = table.find(learnt.name, "The model")
            if not _can_be_read_as(learnt.kind, field.type, parse_text=parse_text):
                article = "an" if learnt.kind == "array" else "a"
                raise field.wrong_type("The feature", f"{article} {learnt.kind}, as in training")
            features.append(Feature(field, learnt.kind))
        return BoundEncoder(self, features)


@dataclass(frozen=True)
class BoundEncoder:
    """An encoder together with the columns of one table that hold its inputs."""

    encoder: FeatureEncoder
    features: Sequence[Feature]
    """The table's column for each of `encoder.inputs`."""

    def columns(self) -> list[str | Column]:
        """What to select from the table, so that `matrix` can read it."""
        return encode_in_spark(self.features)

    def matrix(self, frame: pd.DataFrame, *, infinity_is_missing: bool = False) -> Floats:
        """The matrix for a batch of `columns()`. A missing number is NaN, and an unseen category is all zeros."""
        matrix = np.empty((len(frame), self.encoder.width), order="F")
        start = 0
        for learnt, feature in zip(self.encoder.inputs, self.features, strict=True):
            block = matrix[:, start : start + learnt.width]
            column = decode_feature(feature, frame, infinity_is_missing=infinity_is_missing)
            if isinstance(column, Categories):
                _fill_one_hot(block, column, learnt, feature.field.type)
            else:
                _fill_numbers(block, column, learnt)
            start += learnt.width
        return np.clip(matrix, -_FLOAT32_MAX, _FLOAT32_MAX, out=matrix)


def _with_levels(
    feature: ModelFeature, level_type: LevelType, counts: Counter[str | None], filled_rows: int
) -> ModelFeature:
    """The category with its commonest levels, given the rows of each level in descending order."""
    if len(counts) > limits.MAX_CATEGORY_LEVELS:
        log.warning(
            "Only the %d commonest categories of %s are told apart", limits.MAX_CATEGORY_LEVELS, quote(feature.name)
        )
    levels = tuple(counts)[: limits.MAX_CATEGORY_LEVELS]
    # This is a leave-one-out estimate: had a row been held out, its level would be known only if another row has it.
    known_rows = sum(counts[level] for level in levels if level is not None and counts[level] > 1)
    return replace(feature, levels=levels, level_type=level_type, unseen_share=1 - known_rows / max(1, filled_rows))


def _can_be_read_as(kind: FeatureKind, data_type: T.DataType, *, parse_text: bool) -> bool:
    """Whether a column of this type can stand for a feature that was of this kind in training."""
    if data_type == T.NullType():
        return kind != "vector"  # Spark can cast null to the other kinds, but can unwrap only a real vector.
    if kind == "category":
        return kind_of(data_type) in ("number", "category")
    if kind == "number" and (data_type == T.BooleanType() or (parse_text and is_text(data_type))):
        return True
    return kind_of(data_type) == kind


def _fill_one_hot(block: Floats, column: Categories, learnt: ModelFeature, given_type: T.DataType) -> None:
    position_of_level = {level: position for position, level in enumerate(learnt.levels)}
    levels = [spell_level(name, given_type, learnt.level_type) for name in column.names]
    position_of_code = np.array([position_of_level.get(level, _UNSEEN) for level in levels])
    block[:] = position_of_code[column.codes, None] == np.arange(learnt.width)


def _fill_numbers(block: Floats, column: Numbers | Vectors, learnt: ModelFeature) -> None:
    size = 1 if column.values.ndim == 1 else column.values.shape[1]
    if size == 0:  # No row of this batch has a value.
        block[:] = np.nan
    elif size != learnt.size:
        raise DataError(f"The feature {quote(learnt.name)} has {size} values a row, but {learnt.size} in training.")
    elif isinstance(column, Vectors):
        used = column.values[:, list(learnt.levels)] if learnt.levels else column.values
        block[:] = used.toarray()
        block[column.is_null] = np.nan
    else:
        block[:] = column.values.reshape(block.shape)
