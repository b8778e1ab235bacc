"""The rows within the margin of an SVM, which is fitted to a bounded sample near the border between classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset, State
from imbal_spark._neighbors.coordinates import Coordinates
from imbal_spark._neighbors.nominations import find_nearest_rows

_IS_WITHIN_MARGIN = "is within the margin"

_SVM_ROWS = 6000
"""The rows that an SVM is fitted to. Its time grows faster than their square, and is seconds for these."""

_CLASS_SHARE = 1 / 3
"""The growing class's share of those rows in a larger table. The others are the nearest to each of them."""

_MAX_NEAREST = 50
"""Rows of other classes for each row of a very small class. Farther ones hardly move the border."""

_MARGIN = 1.001
"""A support vector's signed decision value is 1 at most, plus the tolerance at which scikit-learn's solver stops."""


def find_margin_rows(points: BlockedPoints, classes: Sequence[int], svm: Any) -> RowSubset:
    """The rows of these classes that lie within or beyond the margin that parts their class from all others."""
    points.assign(lambda block: {_IS_WITHIN_MARGIN: np.zeros(len(block), bool)})
    for class_index in classes:
        _flag_margin_rows(points, class_index, clone(svm))
    return points.flagged(_IS_WITHIN_MARGIN)


def _flag_margin_rows(points: BlockedPoints, class_index: int, svm: Any) -> None:
    sample = _collect_border(points, class_index)
    coordinates = Coordinates.fit(sample.points)
    svm.fit(coordinates.of(sample.points), sample.classes == class_index)

    def flag(block: PointBlock) -> State:
        is_within = block.state[_IS_WITHIN_MARGIN].copy()
        rows = np.flatnonzero(block.classes == class_index)
        if len(rows):
            is_within[rows] = svm.decision_function(coordinates.of(block.points[rows])) <= _MARGIN
        return {_IS_WITHIN_MARGIN: is_within}

    points.assign(flag)


def _collect_border(points: BlockedPoints, class_index: int) -> PointBlock:
    """All rows of a small table, or else a sample of the class with the nearest rows of other classes."""
    max_rows = points.capacity.limit_sample(_SVM_ROWS)
    if points.rows.size <= max_rows:
        return points.collect(points.rows)
    own = points.of_classes([class_index])
    sample = own.sample(_CLASS_SHARE * max_rows / own.size)
    k = max(1, min(_MAX_NEAREST, (max_rows - sample.size) // sample.size))
    nearest = find_nearest_rows(points, sample, k, points.rows.minus(own))
    if not nearest.size:  # no stratum has both
        nearest = points.rows.minus(own).sample(sample.size / (points.rows.size - own.size), draw=1)
    return points.collect(sample.plus(nearest))
