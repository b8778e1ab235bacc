"""From feature columns to points: what stands in for gaps, how features are scaled, and what a category costs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from imbal_spark._features.columns import Categories, FeatureColumn, Numbers, Vectors
from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Floats, Ints

_DENSE_WIDTH = 32
_DENSE_SHARE = 0.1


@dataclass(frozen=True)
class _Dense:
    fill: Floats
    spread: Floats


@dataclass(frozen=True)
class _Sparse:
    size: int
    used: Ints
    spread: Floats
    """Of the used positions."""


@dataclass(frozen=True)
class Metric:
    """A missing number counts as its feature's median, and a missing category as the commonest one.

    A differing category adds the square of the numeric features' median standard deviation (SMOTE-NC). A row's point
    does not depend on the rows beside it.
    """

    parts: Sequence[_Dense | _Sparse | int]
    """For a category, the commonest one's identity."""
    standardize: bool

    @classmethod
    def fit(cls, columns: Sequence[FeatureColumn], standardize: bool) -> "Metric":
        return cls([_fit(column) for column in columns], standardize)

    def variance_shares(self) -> Floats:
        """Each column's share of the numeric features' variance."""
        variances = np.array(
            [0 if isinstance(part, int) else np.square(self._spread(part)).sum() for part in self.parts]
        )
        return variances / (variances.sum() or 1)

    def deviations(self, column: int, positions: Ints) -> Floats:
        """The standard deviation at these positions of a numeric column."""
        part = self.parts[column]
        assert not isinstance(part, int)
        used = part.used if isinstance(part, _Sparse) else np.arange(len(part.spread))
        return _at(used, part.spread, positions, 0)

    @property
    def numeric_width(self) -> int:
        return sum(
            0 if isinstance(part, int) else part.size if isinstance(part, _Sparse) else len(part.fill)
            for part in self.parts
        )

    def points(self, columns: Sequence[FeatureColumn], rows: int) -> Points:
        dense, thin, codes = [np.empty((rows, 0))], [sparse.csr_matrix((rows, 0))], [np.empty((rows, 0), np.int64)]
        for part, column in zip(self.parts, columns, strict=True):
            if isinstance(column, Categories):
                assert isinstance(part, int)
                codes.append(np.where(column.codes < 0, part, column.identities())[:, None])
            elif isinstance(part, _Dense):
                values = _as_matrix(column)
                if values.shape[1] != len(part.fill):  # only nulls here, or where the metric was fitted
                    values = np.full((rows, len(part.fill)), np.nan)
                dense.append(np.where(np.isnan(values), part.fill, values) / self._unit(part))
            elif isinstance(part, _Sparse):
                given = sparse.csr_matrix(column.values)
                unit = _at(part.used, self._unit(part), given.indices, 1)
                thin.append(
                    sparse.csr_matrix(
                        (np.nan_to_num(given.data) / unit, given.indices, given.indptr), (rows, part.size)
                    )
                )
        return Points(
            np.ascontiguousarray(np.hstack(dense)), sparse.hstack(thin, "csr"), np.hstack(codes), self._penalty()
        )

    def _unit(self, part: _Dense | _Sparse) -> Floats:
        return np.where(self.standardize & (part.spread > 0), part.spread, 1)

    def _spread(self, part: _Dense | _Sparse) -> Floats:
        return part.spread / self._unit(part)

    def _penalty(self) -> float:
        spread = np.concatenate(
            [np.empty(0), *(self._spread(part) for part in self.parts if not isinstance(part, int))]
        )
        if not spread.any():
            return 1.0
        unused = sum(part.size - len(part.used) for part in self.parts if isinstance(part, _Sparse))
        # A median of 0 would make the categories count for nothing.
        median = np.median(np.append(spread, np.zeros(min(unused, len(spread) + 1))))
        return float(median or np.median(spread[spread > 0])) ** 2


def _at(used: Ints, values: Floats, positions: Ints, otherwise: float) -> Floats:
    place = np.searchsorted(used, positions)
    return np.where(np.append(used, -1)[place] == positions, np.append(values, otherwise)[place], otherwise)


def _as_matrix(column: Numbers | Vectors) -> Floats:
    if isinstance(column, Vectors):
        return np.where(column.is_null[:, None], np.nan, column.values.toarray())
    return column.values if column.values.ndim == 2 else column.values[:, None]


def _fit(column: FeatureColumn) -> _Dense | _Sparse | int:
    if isinstance(column, Categories):
        known, counts = np.unique(column.identities()[column.codes >= 0], return_counts=True)
        return int(known[counts.argmax()]) if len(known) else 0
    if isinstance(column, Vectors):
        rows, size = column.values.shape
        if size > _DENSE_WIDTH and column.values.nnz < _DENSE_SHARE * rows * size:
            used, place = np.unique(column.values.indices, return_inverse=True)
            data = np.nan_to_num(column.values.data)
            mean, zeros = np.bincount(place, data) / rows, rows - np.bincount(place)
            return _Sparse(
                size, used, np.sqrt((np.bincount(place, np.square(data - mean[place])) + zeros * mean**2) / rows)
            )
    values = _as_matrix(column)
    values = np.where(np.isnan(values).all(axis=0), 0.0, values)
    fill = np.nanmedian(values, axis=0)
    # Without the shift, rounding would give a constant feature a spread.
    return _Dense(fill, np.nanstd(values - fill, axis=0))
