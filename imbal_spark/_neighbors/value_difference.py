"""The value difference metric (Stanfill and Waltz, 1986), as coordinates for a Euclidean search.

Array code: no Spark.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imbal_spark._features.columns import Categories, FeatureColumn
from imbal_spark._features.encoder import level_keys
from imbal_spark._features.statistics import LevelTable
from imbal_spark._neighbors.metric import DistanceMetric
from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Floats, Ints

_OFFSET_PER_KEY = 1e-10 / 2**53
"""Moves each level by its 53-bit key: far less than one row changes a share, and far more than a double's rounding.

Rare levels often have equal shares. Without the offset their rows would all tie, so the same k rows would be everyone's
neighbours, and every new row would get the same level."""


@dataclass(frozen=True)
class ValueDifferenceMetric(DistanceMetric):
    """Two levels of a category are as far apart as their class shares. Other features count as in `DistanceMetric`.

    All categories are scaled by one factor, which gives the average one the variance of the median number.
    """

    class_shares: Sequence[LevelTable]
    """For each category."""
    share_variance: float
    """The variance of a category's shares in the fitted rows, averaged over the categories."""

    @classmethod
    def fit_with_shares(
        cls, columns: Sequence[FeatureColumn], class_shares: Sequence[LevelTable], standardize: bool
    ) -> "ValueDifferenceMetric":
        variance = 0.0
        for table in class_shares:
            shares = table.look_up(_keys_of(columns, table), blocks=None)
            # Without the shift, rounding would give constant shares a variance above 0.
            variance += float((shares - shares[0]).var(axis=0).sum()) / len(class_shares)
        return cls(DistanceMetric.fit(columns, standardize).statistics, standardize, class_shares, variance or 1.0)

    def to_points(self, columns: Sequence[FeatureColumn], n_rows: int) -> Points:
        points = super().to_points(columns, n_rows)
        scale = np.sqrt(points.penalty / self.share_variance)
        coordinates = [scale * _place_levels(columns, table) for table in self.class_shares]
        return replace(points, dense=np.hstack([points.dense, *coordinates]), codes=np.empty((n_rows, 0), np.int64))


def _place_levels(columns: Sequence[FeatureColumn], table: LevelTable) -> Floats:
    keys = _keys_of(columns, table)
    return table.look_up(keys, blocks=None) + _OFFSET_PER_KEY * keys[:, None]


def _keys_of(columns: Sequence[FeatureColumn], table: LevelTable) -> Ints:
    column = columns[table.inputs[0]]
    assert isinstance(column, Categories)
    return level_keys(column)
