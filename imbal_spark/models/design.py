"""The design matrix: how a model turns its features into numbers, the same way in training and scoring."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._kernels.arrays import Floats
from imbal_spark._kernels.columns import Categories, Vectors
from imbal_spark._spark.encoding import decode, encoded
from imbal_spark._spark.features import Feature, FeatureKind, kind_of
from imbal_spark._spark.frames import project
from imbal_spark._spark.table import Table, is_text
from imbal_spark._text import listing, show
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

MAX_CATEGORIES = 100
MAX_POSITIONS = 2048
MAX_WIDTH = 20_000
_FLOAT32 = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Input:
    """A feature. A category has a column of 0 and 1 for each of `levels`, in which None is the missing category.

    An array or vector has `size` values, of which the positions in `levels` are used, or all if there are none.
    """

    name: str
    kind: FeatureKind
    size: int = 1
    levels: tuple[Any, ...] = ()

    @property
    def width(self) -> int:
        return len(self.levels) or self.size


@dataclass(frozen=True)
class Design:
    inputs: Sequence[Input]

    @classmethod
    def of(cls, df: DataFrame, features: Sequence[Feature]) -> "Design":
        """A Spark action for the categories, one for the arrays and vectors, and one for each very wide vector."""
        levels, sizes = _categories(df, [each for each in features if each.kind == "category"]), _sizes(df, features)
        for feature in features:
            if feature.kind == "vector" and sizes[feature.field.ref] > MAX_POSITIONS:
                levels[feature.field.ref] = _busiest_positions(df, feature)
        refs = [feature.field.ref for feature in features]
        design = cls(
            [
                Input(feature.field.name, feature.kind, sizes.get(ref, 1), levels.get(ref, ()))
                for feature, ref in zip(features, refs, strict=True)
            ]
        )
        if not 0 < design.width <= MAX_WIDTH:
            raise DataError(
                f"The features make {design.width:,} columns, but a model takes from 1 to {MAX_WIDTH:,}. "
                "Choose others with feature_cols."
            )
        return design

    @property
    def width(self) -> int:
        return sum(each.width for each in self.inputs)

    def bind(self, table: Table) -> "Encoder":
        """Find the features in a table, by name."""
        if missing := [each.name for each in self.inputs if not table.has(each.name)]:
            raise DataError(f"The model needs columns that the input does not have: {listing(missing)}. Add them.")
        features = []
        for each in self.inputs:
            field = table.find(each.name, "The model")
            fits = ("number", "category") if each.kind == "category" else (each.kind,)
            if kind_of(field.type) not in fits and (field.type != T.NullType() or each.kind == "vector"):
                raise field.wrong_type("The feature", f"a{'n' * (each.kind == 'array')} {each.kind}, as in training")
            features.append(Feature(field, each.kind))
        return Encoder(self, features)


@dataclass(frozen=True)
class Encoder:
    design: Design
    features: Sequence[Feature]

    def columns(self) -> list[str | Column]:
        return encoded(self.features)

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """From a frame of `columns()`. Missing numbers are NaN, and an unseen category has no 1."""
        x, start = np.empty((len(frame), self.design.width), order="F"), 0
        for each, feature in zip(self.design.inputs, self.features, strict=True):
            part, column = x[:, start : start + each.width], decode(feature, frame)
            start += each.width
            if isinstance(column, Categories):
                position = {level: index for index, level in enumerate(each.levels)}
                known = np.array([position.get(_level(name, feature), -1) for name in column.names])
                part[:] = known[column.codes, None] == np.arange(each.width)
                continue
            values = column.values
            size = 1 if values.ndim == 1 else values.shape[1]
            if size not in (0, each.size):
                raise DataError(f"The feature {show(each.name)} has {size} values a row, but {each.size} in training.")
            if not size:
                part[:] = np.nan
            elif isinstance(column, Vectors):
                part[:] = (column.values[:, list(each.levels)] if each.levels else column.values).toarray()
                part[column.is_null] = np.nan
            else:
                part[:] = values.reshape(part.shape)
        return np.clip(x, -_FLOAT32, _FLOAT32, out=x)  # scikit-learn's trees refuse more


def _level(text: str | None, feature: Feature) -> str | None:
    """A code has one spelling, whether it comes as 7, 7.0 or 7.00."""
    if text is None or is_text(feature.field.type) or not isinstance(feature.field.type, T.FractionalType):
        return text
    plain = f"{Decimal(text):f}"
    return plain.rstrip("0").rstrip(".") if "." in plain else plain


def _categories(df: DataFrame, features: Sequence[Feature]) -> dict[str, tuple[Any, ...]]:
    if not features:
        return {}
    counted = project(df, *encoded(features)).selectExpr("posexplode(array(*))").groupBy("pos", "col").count()
    rank = F.row_number().over(Window.partitionBy("pos").orderBy(F.desc("count"), "col"))
    found = sorted(
        counted.select("pos", rank.alias("rank"), "col").where(F.col("rank") <= MAX_CATEGORIES + 1).collect()
    )
    levels: dict[str, tuple[Any, ...]] = dict.fromkeys((feature.field.ref for feature in features), ())
    for position, place, text in found:
        feature = features[position]
        if place > MAX_CATEGORIES:
            log.warning(
                "Only the %d commonest categories of %s are told apart", MAX_CATEGORIES, show(feature.field.name)
            )
        else:
            levels[feature.field.ref] += (_level(text, feature),)
    return levels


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
    found = counted.limit(MAX_POSITIONS + 1).collect()
    if len(found) > MAX_POSITIONS:
        log.warning("Only the %d most used positions of %s are features", MAX_POSITIONS, show(feature.field.name))
    return tuple(sorted(row[0] for row in found[:MAX_POSITIONS])) or (0,)
