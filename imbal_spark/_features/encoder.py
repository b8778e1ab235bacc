"""The feature matrix: how a model turns its features into numbers, in the same way in training and in scoring.

A number is one column of the matrix, and an array or a vector has a column for each position. A time has one for each
of its `calendar` parts. A small category is one-hot encoded, and a large one is replaced by its target `statistics`,
whose columns come last. `FeatureEncoder` is this layout, which `layout` learns and which is saved with the model. It
fills the matrix from a batch of features, which `binding` reads from Spark and `pandas_input` from pandas.

Array code: no Spark.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from imbal_spark._features.calendar import calendar_parts
from imbal_spark._features.columns import Categories, FeatureColumn, FeatureKind, Numbers, Vectors
from imbal_spark._features.spelling import LevelType
from imbal_spark._features.statistics import NO_BLOCK, LevelCounts, LevelTable, combine_keys, find_keys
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

    def knows_levels(self, position: int, column: Categories) -> Bools:
        """Whether the category at this position had each row's level in training."""
        learnt = self.inputs[position]
        if not learnt.has_statistics:
            return np.array([level in learnt.levels for level in column.names], bool)[column.codes]
        (table,) = (table for table in self.tables if table.inputs == (position,))
        return find_keys(table.keys, level_keys(column)) < len(table.keys)

    def matrix(self, columns: Sequence[FeatureColumn], blocks: Ints | None = None, held_out: int = NO_BLOCK) -> Matrix:
        """The matrix for a batch, which has a column for each of `inputs`, with its levels in their one spelling.

        A missing or infinite number is NaN, and an unseen category is all zeros. Training rows come with their
        `blocks`, and `held_out` is a block whose labels the target statistics leave out.
        """
        is_sparse = self.sparse_row_values is not None
        keys = {}
        pieces = []
        for position, (learnt, column) in enumerate(zip(self.inputs, columns, strict=True)):
            if isinstance(column, Categories) and learnt.has_statistics:
                keys[position] = level_keys(column)
            else:
                pieces.append(_own_columns(column, learnt, keeps_sparse=is_sparse))
        for table in self.tables:
            pieces.append(table.look_up(combine_keys([keys[position] for position in table.inputs]), blocks, held_out))

        if is_sparse:
            matrix = sparse.hstack([sparse.csr_matrix(piece) for piece in pieces], format="csr", dtype=float)
            _limit_in_place(matrix.data)
            return matrix
        matrix = np.empty((len(pieces[0]), sum(piece.shape[1] for piece in pieces)), order="F")
        _limit_in_place(np.concatenate(pieces, axis=1, out=matrix))
        return matrix


def level_keys(column: Categories) -> Ints:
    """The hash of each row's level. The prefix keeps the missing level apart from the text "None"."""
    names = np.array([level and f"={level}" for level in column.names], object)
    return Categories(column.codes, names).hashes()


def absent_columns_error(names: Sequence[str]) -> DataError:
    return DataError(f"The model needs columns that the input does not have: {quote_all(names)}. Add them.")


def _limit_in_place(values: Floats) -> None:
    values[np.isinf(values)] = np.nan
    np.clip(values, -_FLOAT32_MAX, _FLOAT32_MAX, out=values)


def _own_columns(column: FeatureColumn, learnt: ModelFeature, *, keeps_sparse: bool) -> Matrix:
    if isinstance(column, Categories):
        column_of_level = {level: number for number, level in enumerate(learnt.levels)}
        column_of_code = np.array([column_of_level.get(level, _UNSEEN) for level in column.names])
        return column_of_code[column.codes, None] == np.arange(learnt.width)
    if learnt.kind == "time":
        return calendar_parts(column.values, learnt.levels)
    return _number_columns(column, learnt, keeps_sparse=keeps_sparse)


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
