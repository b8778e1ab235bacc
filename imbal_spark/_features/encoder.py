"""The feature matrix: how a model turns its features into numbers, in the same way in training and in scoring.

A number is one column of the matrix, and an array or a vector has a column for each position. A time has one for each
of its `calendar` parts. A small category is one-hot encoded, and a large one is replaced by its target `statistics`,
whose columns come last. `FeatureEncoder` is this layout, which `layout` learns and which is saved with the model. Bound
to a table, it says which columns Spark must send, and fills the matrix from each batch of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column
from pyspark.sql import types as T
from scipy import sparse

from imbal_spark._features.calendar import calendar_parts
from imbal_spark._features.choice import Feature, FeatureKind, kind_of
from imbal_spark._features.columns import Categories, Numbers, Vectors
from imbal_spark._features.levels import LevelType, spell_level
from imbal_spark._features.statistics import NO_BLOCK, LevelCounts, LevelTable, combine_keys, find_keys
from imbal_spark._features.times import is_time
from imbal_spark._features.transfer import decode_feature, encode_in_spark
from imbal_spark._spark.table import Table, is_text
from imbal_spark._utils.arrays import Bools, Floats, Ints, Matrix
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError

BLOCK = "block"
"""The column of a batch of training rows that has each row's block, for its target statistics."""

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
    """For a category, the values that have a column each; None is the missing value. For a time, its parts. For a
    vector, the positions that have a column each; if there are none, all positions do."""
    level_type: LevelType | None = None
    """What a category's values were in training, which decides how those of a batch are read."""
    missing_share: float = 1.0
    """The share of the training rows in which it is missing. At the default of 1, no batch can be worse."""
    unseen_share: float = 1.0
    """Likewise, the share of a category's filled rows that can be expected to have a level that is not known."""
    has_statistics: bool = False
    """Whether it is a category that target statistics stand for."""
    time_zone: str = "UTC"
    """The clock on which a time is read."""

    @property
    def width(self) -> int:
        """The number of its own columns in the matrix."""
        return 0 if self.has_statistics else len(self.levels) or self.size

    @cached_property
    def positions(self) -> Ints:
        """The positions of a vector that have a column each."""
        return np.array(self.levels) if self.levels else np.arange(self.size)


@dataclass(frozen=True)
class FeatureEncoder:
    """The layout of a model's feature matrix."""

    inputs: Sequence[ModelFeature]
    tables: Sequence[LevelCounts | LevelTable] = ()
    """The target statistics of each large category, and of some pairs of them."""
    sparse_row_values: int | None = None
    """If the matrix is sparse, about how many values a row stores."""

    @property
    def width(self) -> int:
        """The number of columns in the matrix."""
        return sum(learnt.width for learnt in self.inputs) + sum(table.width for table in self.tables)

    @property
    def row_values(self) -> int:
        """The memory that a row of the matrix takes, in doubles. A sparse one stores an index beside each value."""
        return self.width if self.sparse_row_values is None else 2 * self.sparse_row_values

    @property
    def has_statistics(self) -> bool:
        return any(learnt.has_statistics for learnt in self.inputs)

    @property
    def has_statistics_by_fold(self) -> bool:
        return any(isinstance(table, LevelCounts) and not table.is_ordered for table in self.tables)

    def for_new_rows(self) -> "FeatureEncoder":
        """The encoder without the counts by block, which only training rows need."""
        return replace(self, tables=tuple(table.for_new_rows() for table in self.tables))

    def all_one_hot(self) -> "FeatureEncoder":
        """Before the levels are counted: the layout in which large categories have their commonest levels one-hot."""
        return FeatureEncoder([replace(learnt, has_statistics=False) for learnt in self.inputs])

    def knows_levels(self, position: int, levels: Sequence[str | None]) -> Bools:
        """Whether the category at this position had each of these levels in training."""
        learnt = self.inputs[position]
        if not learnt.has_statistics:
            return np.array([level in learnt.levels for level in levels], bool)
        (table,) = (table for table in self.tables if table.inputs == (position,))
        return find_keys(table.keys, _hash_levels(levels)) < len(table.keys)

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
            features.append(Feature(field, learnt.kind, learnt.time_zone))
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

    def matrix(self, frame: pd.DataFrame, *, infinity_is_missing: bool = False, held_out: int = NO_BLOCK) -> Matrix:
        """The matrix for a batch of `columns()`. A missing number is NaN, and an unseen category is all zeros.

        `held_out` is a block whose labels the target statistics leave out.
        """
        pieces = [
            self._own_columns(frame, position, infinity_is_missing)
            for position, learnt in enumerate(self.encoder.inputs)
            if not learnt.has_statistics
        ]
        pieces += self._statistics_columns(frame, held_out)
        if self.encoder.sparse_row_values is not None:
            matrix = sparse.hstack([sparse.csr_matrix(piece) for piece in pieces], format="csr", dtype=float)
            np.clip(matrix.data, -_FLOAT32_MAX, _FLOAT32_MAX, out=matrix.data)
            return matrix

        matrix = np.empty((len(frame), self.encoder.width), order="F")
        start = 0
        for piece in pieces:
            end = start + piece.shape[1]
            matrix[:, start:end] = piece.toarray() if sparse.issparse(piece) else piece
            start = end
        return np.clip(matrix, -_FLOAT32_MAX, _FLOAT32_MAX, out=matrix)

    def level_hashes(self, frame: pd.DataFrame, position: int) -> Ints:
        """The hash of each row's level of the category at this position."""
        levels, codes = self._read_levels(frame, position)
        return _hash_levels(levels)[codes]

    def _read_levels(self, frame: pd.DataFrame, position: int) -> tuple[list[str | None], Ints]:
        """The levels that the batch has, and each row's position among them."""
        feature = self.features[position]
        column = decode_feature(feature, frame)
        assert isinstance(column, Categories)
        level_type = self.encoder.inputs[position].level_type
        return [spell_level(name, feature.field.type, level_type) for name in column.names], column.codes

    def _own_columns(self, frame: pd.DataFrame, position: int, infinity_is_missing: bool) -> Matrix:
        learnt = self.encoder.inputs[position]
        if learnt.kind == "category":
            levels, codes = self._read_levels(frame, position)
            column_of_level = {level: number for number, level in enumerate(learnt.levels)}
            column_of_code = np.array([column_of_level.get(level, _UNSEEN) for level in levels])
            return column_of_code[codes, None] == np.arange(learnt.width)

        column = decode_feature(self.features[position], frame, infinity_is_missing=infinity_is_missing)
        assert not isinstance(column, Categories)
        if learnt.kind == "time":
            return calendar_parts(column.values, learnt.levels)
        return _number_columns(column, learnt, keeps_sparse=self.encoder.sparse_row_values is not None)

    def _statistics_columns(self, frame: pd.DataFrame, held_out: int) -> list[Floats]:
        tables = self.encoder.tables
        positions = {position for table in tables for position in table.inputs}
        hashes = {position: self.level_hashes(frame, position) for position in positions}
        blocks = frame[BLOCK].to_numpy(np.int64) if BLOCK in frame else None
        return [
            table.look_up(combine_keys([hashes[each] for each in table.inputs]), blocks, held_out) for table in tables
        ]


def _hash_levels(levels: Sequence[str | None]) -> Ints:
    """The prefix keeps the missing level apart from the text "None"."""
    names = np.array([level and f"={level}" for level in levels], object)
    return Categories(np.arange(len(names)), names).hashes()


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


def _number_columns(column: Numbers | Vectors, learnt: ModelFeature, *, keeps_sparse: bool) -> Matrix:
    """A null array or vector is missing at every position. In a sparse matrix it is empty instead."""
    n_rows = column.values.shape[0]
    size = 1 if column.values.ndim == 1 else column.values.shape[1]
    if size not in (0, learnt.size):
        raise DataError(f"The feature {quote(learnt.name)} has {size} values a row, but {learnt.size} in training.")
    if isinstance(column, Numbers):
        # The size is 0 if no row of this batch has a value.
        return column.values.reshape(n_rows, size) if size else np.full((n_rows, learnt.width), np.nan)

    stored = column.values.tocoo()
    columns = find_keys(learnt.positions, stored.col)
    is_used = columns < learnt.width
    used = sparse.csr_matrix((stored.data[is_used], (stored.row[is_used], columns[is_used])), (n_rows, learnt.width))
    if keeps_sparse:
        return used
    dense = used.toarray()
    dense[column.is_null] = np.nan
    return dense
