"""From feature columns to points: missing values, the scale of each feature, and what a category costs.

Array code: no Spark.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from imbal_spark._features.columns import Categories, FeatureColumn, Numbers, Vectors
from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Floats, Ints

_MIN_SPARSE_WIDTH = 33
"""A narrower vector is made dense, however empty: so few columns cost little, and dense kernels are far quicker."""

_MAX_SPARSE_DENSITY = 0.1
"""A fuller vector is made dense too. That takes at most ten times its values, and the search is quicker."""


@dataclass(frozen=True)
class DenseStatistics:
    """The median and the standard deviation at each position of a number, an array or a dense vector."""

    median: Floats
    std: Floats

    @property
    def width(self) -> int:
        return len(self.median)

    @property
    def positions(self) -> Ints:
        return np.arange(self.width)


@dataclass(frozen=True)
class SparseStatistics:
    """The standard deviation at those `positions` of a sparse vector that are ever set."""

    width: int
    positions: Ints
    std: Floats


@dataclass(frozen=True)
class CategoryStatistics:
    mode: int
    """The hash of the commonest category."""


NumericStatistics = DenseStatistics | SparseStatistics


@dataclass(frozen=True)
class DistanceMetric:
    """The distance of SMOTE-NC, fitted to a sample of rows.

    Numbers count by their Euclidean distance. A differing category adds the square of the numeric features' median
    standard deviation. A missing number counts as its feature's median, and a missing category as the commonest one.
    Once the metric is fitted, a row's point does not depend on the rows beside it.
    """

    statistics: Sequence[NumericStatistics | CategoryStatistics]
    """For each feature column."""
    standardize: bool

    @classmethod
    def fit(cls, columns: Sequence[FeatureColumn], standardize: bool) -> "DistanceMetric":
        return cls([_fit_statistics(column) for column in columns], standardize)

    @property
    def numeric_width(self) -> int:
        return sum(statistics.width for statistics in self._numeric_statistics())

    def variance_shares(self) -> Floats:
        """Each column's share of the variance of all numeric features, after any scaling."""
        variances = np.zeros(len(self.statistics))
        for column, statistics in enumerate(self.statistics):
            if not isinstance(statistics, CategoryStatistics):
                variances[column] = np.square(self._scaled_std(statistics)).sum()
        return variances / (variances.sum() or 1)

    def std_at(self, column: int, positions: Ints) -> Floats:
        """The standard deviation at these positions of a numeric column, before any scaling."""
        statistics = self.statistics[column]
        assert not isinstance(statistics, CategoryStatistics)
        return _look_up(statistics.positions, statistics.std, positions, default=0)

    def to_points(self, columns: Sequence[FeatureColumn], n_rows: int) -> Points:
        dense_parts = [np.empty((n_rows, 0))]
        sparse_parts = [sparse.csr_matrix((n_rows, 0))]
        code_parts = [np.empty((n_rows, 0), np.int64)]
        for statistics, column in zip(self.statistics, columns, strict=True):
            if isinstance(column, Categories):
                assert isinstance(statistics, CategoryStatistics)
                code_parts.append(np.where(column.codes < 0, statistics.mode, column.hashes())[:, None])
            elif isinstance(statistics, DenseStatistics):
                dense_parts.append(self._scale_dense(column, statistics, n_rows))
            elif isinstance(statistics, SparseStatistics):
                sparse_parts.append(self._scale_sparse(column, statistics, n_rows))
        return Points(
            dense=np.ascontiguousarray(np.hstack(dense_parts)),
            sparse=sparse.hstack(sparse_parts, "csr"),
            codes=np.hstack(code_parts),
            penalty=self._category_penalty(),
        )

    def _scale_dense(self, column: Numbers | Vectors, statistics: DenseStatistics, n_rows: int) -> Floats:
        values = _as_matrix(column)
        if values.shape[1] != statistics.width:  # a column of only nulls has no width, here or in the fitted sample
            values = np.full((n_rows, statistics.width), np.nan)
        return np.where(np.isnan(values), statistics.median, values) / self._scale(statistics)

    def _scale_sparse(self, column: Numbers | Vectors, statistics: SparseStatistics, n_rows: int) -> sparse.csr_matrix:
        matrix = sparse.csr_matrix(column.values)
        scale = _look_up(statistics.positions, self._scale(statistics), matrix.indices, default=1)
        scaled = np.nan_to_num(matrix.data) / scale
        return sparse.csr_matrix((scaled, matrix.indices, matrix.indptr), (n_rows, statistics.width))

    def _scale(self, statistics: NumericStatistics) -> Floats:
        return np.where(self.standardize & (statistics.std > 0), statistics.std, 1)

    def _scaled_std(self, statistics: NumericStatistics) -> Floats:
        return statistics.std / self._scale(statistics)

    def _numeric_statistics(self) -> list[NumericStatistics]:
        return [statistics for statistics in self.statistics if not isinstance(statistics, CategoryStatistics)]

    def _category_penalty(self) -> float:
        numeric = self._numeric_statistics()
        stds = np.concatenate([np.empty(0), *(self._scaled_std(statistics) for statistics in numeric)])
        if not stds.any():
            return 1.0
        # A sparse position that is never set has a deviation of 0. Once those are the majority, more change nothing.
        n_unused = self.numeric_width - len(stds)
        median = np.median(np.append(stds, np.zeros(min(n_unused, len(stds) + 1))))
        if median == 0:  # categories would then count for nothing
            median = np.median(stds[stds > 0])
        return float(median) ** 2


MetricFitter = Callable[[Sequence[FeatureColumn]], DistanceMetric]
"""Makes a metric from the feature columns of a sample of rows."""


def _look_up(sorted_positions: Ints, values: Floats, positions: Ints, default: float) -> Floats:
    index = np.searchsorted(sorted_positions, positions)
    is_known = np.append(sorted_positions, -1)[index] == positions
    return np.where(is_known, np.append(values, default)[index], default)


def _as_matrix(column: Numbers | Vectors) -> Floats:
    if isinstance(column, Vectors):
        return np.where(column.is_null[:, None], np.nan, column.values.toarray())
    return column.values if column.values.ndim == 2 else column.values[:, None]


def _fit_statistics(column: FeatureColumn) -> NumericStatistics | CategoryStatistics:
    if isinstance(column, Categories):
        hashes, counts = np.unique(column.hashes()[column.codes >= 0], return_counts=True)
        return CategoryStatistics(int(hashes[counts.argmax()]) if len(hashes) else 0)
    if isinstance(column, Vectors):
        n_rows, width = column.values.shape
        if width >= _MIN_SPARSE_WIDTH and column.values.nnz < _MAX_SPARSE_DENSITY * n_rows * width:
            return _fit_sparse_statistics(column.values)
    values = _as_matrix(column)
    values = np.where(np.isnan(values).all(axis=0), 0.0, values)
    median = np.nanmedian(values, axis=0)
    # Without the shift, rounding would give a constant feature a deviation above 0.
    return DenseStatistics(median, np.nanstd(values - median, axis=0))


def _fit_sparse_statistics(matrix: sparse.csr_matrix) -> SparseStatistics:
    n_rows, width = matrix.shape
    positions, index = np.unique(matrix.indices, return_inverse=True)
    values = np.nan_to_num(matrix.data)
    mean = np.bincount(index, values) / n_rows
    n_zeros = n_rows - np.bincount(index)
    sum_of_squares = np.bincount(index, np.square(values - mean[index])) + n_zeros * mean**2
    return SparseStatistics(width, positions, np.sqrt(sum_of_squares / n_rows))
