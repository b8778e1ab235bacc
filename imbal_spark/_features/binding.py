"""A model's features among the columns of a Spark table: what Spark must send, and how a batch of that is read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import Column
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature, kind_of
from imbal_spark._features.columns import Categories, FeatureColumn, FeatureKind
from imbal_spark._features.encoder import BLOCK, FeatureEncoder, absent_columns_error, level_keys
from imbal_spark._features.levels import is_fractional
from imbal_spark._features.spelling import spell_level
from imbal_spark._features.statistics import NO_BLOCK
from imbal_spark._features.times import is_time
from imbal_spark._features.transfer import decode_feature, encode_in_spark
from imbal_spark._spark.table import Table, is_text
from imbal_spark._utils.arrays import Ints, Matrix


@dataclass(frozen=True)
class BoundEncoder:
    """An encoder together with the columns of one table that hold its inputs."""

    encoder: FeatureEncoder
    features: Sequence[Feature]
    """The table's column for each of `encoder.inputs`."""

    def columns(self) -> list[str | Column]:
        """What to select from the table, so that `decode` and `matrix` can read it."""
        return encode_in_spark(self.features)

    def decode(self, frame: pd.DataFrame, *, refuses_large: bool = False) -> list[FeatureColumn]:
        """The features in a batch of `columns()`, as the encoder takes them."""
        return [self._decode(frame, position, refuses_large) for position in range(len(self.features))]

    def matrix(self, frame: pd.DataFrame, *, infinity_is_missing: bool = False, held_out: int = NO_BLOCK) -> Matrix:
        """The encoder's matrix for a batch of `columns()`. By default, a value too large to train on is an error."""
        blocks = frame[BLOCK].to_numpy(np.int64) if BLOCK in frame else None
        return self.encoder.matrix(self.decode(frame, refuses_large=not infinity_is_missing), blocks, held_out)

    def level_hashes(self, frame: pd.DataFrame, position: int) -> Ints:
        """The hash of each row's level of the category at this position."""
        column = self._decode(frame, position, refuses_large=False)
        assert isinstance(column, Categories)
        return level_keys(column)

    def _decode(self, frame: pd.DataFrame, position: int, refuses_large: bool) -> FeatureColumn:
        feature = self.features[position]
        column = decode_feature(feature, frame, refuses_large=refuses_large)
        if not isinstance(column, Categories):
            return column
        level_type = self.encoder.inputs[position].level_type
        fractional = is_fractional(feature)
        levels = [spell_level(name, level_type, is_fractional=fractional) for name in column.names]
        return Categories(column.codes, np.array(levels, object))


def bind(encoder: FeatureEncoder, table: Table, *, parse_text: bool = False) -> BoundEncoder:
    """Find the features in a table, by name. With `parse_text`, a number may come as text, read cell by cell."""
    absent = [learnt.name for learnt in encoder.inputs if not table.has(learnt.name)]
    if absent:
        raise absent_columns_error(absent)
    features = []
    for learnt in encoder.inputs:
        field = table.find(learnt.name, "The model")
        if not _can_be_read_as(learnt.kind, field.type, parse_text=parse_text):
            article = "an" if learnt.kind == "array" else "a"
            raise field.wrong_type("The feature", f"{article} {learnt.kind}, as in training")
        features.append(Feature(field, learnt.kind, learnt.time_zone))
    return BoundEncoder(encoder, features)


def _can_be_read_as(kind: FeatureKind, data_type: T.DataType, *, parse_text: bool) -> bool:
    """Whether a column of this type can stand for a feature that was of this kind in training."""
    if data_type == T.NullType():
        return kind != "vector"  # Spark can cast null to the other kinds, but can unwrap only a real vector.
    if kind == "category":
        return kind_of(data_type) in ("number", "category")
    if kind == "time":
        return is_time(data_type) or is_text(data_type)
    if kind == "number" and (data_type == T.BooleanType() or (parse_text and is_text(data_type))):
        return True
    return kind_of(data_type) == kind
