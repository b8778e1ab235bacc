"""Points as a dense matrix of bounded width, for what cannot work on sparse vectors and category codes.

Array code: no Spark.
"""

from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Floats, Ints

_MAX_EXTRA_COORDINATES = 64
"""The commonest sparse positions that are used, and the commonest categories. Each becomes a dense column."""


@dataclass(frozen=True)
class Coordinates:
    """All dense coordinates, and the commonest sparse positions and categories. No distance is longer in these."""

    sparse_positions: Ints
    categories: Ints
    """Pairs of a column and a code."""

    @classmethod
    def fit(cls, sample: Points) -> "Coordinates":
        positions, position_counts = np.unique(sample.sparse.indices, return_counts=True)
        columns = np.tile(np.arange(sample.codes.shape[1]), len(sample))
        categories = np.column_stack([columns, sample.codes.ravel()])
        if len(categories):
            categories = _commonest(*np.unique(categories, axis=0, return_counts=True))
        return cls(_commonest(positions, position_counts), categories)

    def of(self, points: Points) -> Floats:
        # Two rows of different categories differ in two one-hot columns, which together make the penalty.
        one_hot = (points.codes[:, self.categories[:, 0]] == self.categories[:, 1]) * np.sqrt(points.penalty / 2)
        values = np.hstack([points.dense, points.sparse[:, self.sparse_positions].toarray(), one_hot])
        return values if values.shape[1] else np.zeros((len(points), 1))  # scikit-learn needs a column


def _commonest(values: Ints, counts: Ints) -> Ints:
    return values[np.argsort(-counts, kind="stable")[:_MAX_EXTRA_COORDINATES]]
