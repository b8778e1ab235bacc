"""Cells around centres, for the linear mode. A row belongs to its nearest centre.

They bound no distance, as the cells of a tree do, but a row's nearest centres hold far more of its neighbours.

Array code: no Spark.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from imbal_spark._neighbors.cells import CellTree
from imbal_spark._neighbors.coordinates import Coordinates
from imbal_spark._neighbors.neighbors import NO_KEY, Neighbors
from imbal_spark._neighbors.points import KeyedPoints, Points
from imbal_spark._neighbors.search import find_neighbors
from imbal_spark._utils.arrays import Floats, Ints, run_offsets

NO_CELL = -1
"""Fills a list of cells where there are too few."""

_KMEANS_ROUNDS = 3
"""From the centres of a tree's cells. On the credit card fraud data, further rounds gain less than 1% of recall."""

_MAX_OVERSIZE = 3
"""A centre with this many times its share of the rows, as among identical rows, divides them at random among cells."""


@dataclass(frozen=True)
class VoronoiCells:
    """Cells are numbered from 0, so that near cells mostly have near numbers."""

    coordinates: Coordinates
    centres: Floats
    cells_per_centre: Ints

    @classmethod
    def fit(cls, sample: Points, keys: Ints, n_cells: int, min_rows: int) -> "VoronoiCells":
        """About `n_cells` cells. Each centre is the nearest of at least `min_rows` rows of the sample."""
        tree = CellTree.fit(sample, keys, n_cells, min_rows)
        values = tree.coordinates.of(sample)
        cells = tree.assign_cells(sample, keys)
        for _ in range(_KMEANS_ROUNDS):
            centres = _find_means(values, cells)
            cells = find_nearest_centres(values, centres).keys[:, 0]

        sizes = np.bincount(cells, minlength=len(centres))
        is_kept = sizes >= min(min_rows, sizes.max())
        max_size = _MAX_OVERSIZE * len(sample) // tree.n_cells
        return cls(tree.coordinates, centres[is_kept], sizes[is_kept] // max_size + 1)

    @property
    def n_cells(self) -> int:
        return int(self.cells_per_centre.sum())

    def assign_cells(self, points: Points, keys: Ints) -> Ints:
        return self.find_nearest_cells(points, keys, 1)[:, 0]

    def find_nearest_cells(self, points: Points, keys: Ints, n_nearest: int) -> Ints:
        """For each row its own cell, and then one of each next nearest centre, or `NO_CELL`."""
        nearest = find_nearest_centres(self.coordinates.of(points), self.centres, n_nearest).keys
        cells = run_offsets(self.cells_per_centre)[nearest] + keys[:, None] % self.cells_per_centre[nearest]
        return np.where(nearest == NO_KEY, NO_CELL, cells)


def find_nearest_centres(values: Floats, centres: Floats, k: int = 1) -> Neighbors:
    """A centre's key is its position. Unlike scikit-learn's, the result is the same in any batch."""
    rows = KeyedPoints.of(Points.of(values), len(centres) + np.arange(len(values)))
    return find_neighbors(rows, KeyedPoints.of(Points.of(centres), np.arange(len(centres))), k)


def _find_means(values: Floats, cells: Ints) -> Floats:
    """Of the cells that have rows, in their order."""
    _, cells, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    is_member = sparse.csr_matrix((np.ones(len(cells)), (cells, np.arange(len(cells)))))
    return (is_member @ values) / sizes[:, None]
