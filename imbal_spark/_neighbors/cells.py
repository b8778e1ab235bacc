"""Cutting points into cells of bounded size, so that near rows stay together.

The cells are the leaves of a tree, each of whose nodes cuts its rows across their widest direction. The cuts are made
in a few of the coordinates. No distance is longer there than in all coordinates, so a cell that is out of a query's
reach there is out of its reach altogether.

Array code: no Spark.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.coordinates import Coordinates
from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Floats, Ints

_DIRECTION_SAMPLE_ROWS = 4000
"""Rows that a node's direction is fitted to. A rough direction only makes the cut a little less useful."""

_POWER_ITERATIONS = 12
"""Enough where one direction is clearly the widest. Where none is, any will do."""

_RELATIVE_SLACK = 1e-9
"""Widens a query's radius far beyond its rounding error, so that no cell is skipped by rounding."""

_PROJECTION_SLACK = 1e-12
"""The same for the rounding error of a projection, which grows with the size of the coordinates."""


@dataclass(frozen=True)
class CellTree:
    """Divides the space into `n_cells` cells, numbered from 0 so that near cells have near numbers.

    Nodes are numbered too, with the cells first and the root last. Each array has an entry for each node. A row goes
    to a node's first child if it lies below the node's level along its direction. Rows at that level go by key, which
    parts identical rows too. A cell is both of its own children, and every row lies infinitely far below its level.
    """

    n_cells: int
    coordinates: Coordinates
    directions: Floats
    levels: Floats
    keys: Ints
    children: Ints

    @classmethod
    def fit(cls, sample: Points, keys: Ints, n_cells: int, min_rows: int) -> "CellTree":
        """Up to `n_cells` cells of equal size, each with at least `min_rows` rows of the sample."""
        coordinates = Coordinates.fit(sample)
        values = coordinates.of(sample)
        n_cells = max(1, min(n_cells, len(sample) // min_rows))
        nodes = [(np.zeros(values.shape[1]), np.inf, 0, (cell, cell)) for cell in range(n_cells)]

        def grow(rows: Ints, first_cell: int, n_leaves: int) -> int:
            if n_leaves == 1:
                return first_cell
            direction = _find_widest_direction(values[rows[:: len(rows) // _DIRECTION_SAMPLE_ROWS + 1]])
            levels = _project(values[rows], direction)
            order = np.lexsort((keys[rows], levels))
            left_leaves = n_leaves // 2
            left_rows = len(rows) * left_leaves // n_leaves
            left = grow(rows[order[:left_rows]], first_cell, left_leaves)
            right = grow(rows[order[left_rows:]], first_cell + left_leaves, n_leaves - left_leaves)
            nodes.append((direction, levels[order[left_rows]], keys[rows[order[left_rows]]], (left, right)))
            return len(nodes) - 1

        grow(np.arange(len(sample)), 0, n_cells)
        return cls(n_cells, coordinates, *map(np.array, zip(*nodes, strict=True)))

    def assign_cells(self, points: Points, keys: Ints) -> Ints:
        """The cell that each row belongs to."""
        values = self.coordinates.of(points)
        nodes = np.full(len(keys), len(self.levels) - 1)
        while nodes.max(initial=0) >= self.n_cells:
            offsets = _project(values, self.directions[nodes]) - self.levels[nodes]
            goes_right = (offsets > 0) | ((offsets == 0) & (keys >= self.keys[nodes]))
            nodes = self.children[nodes, goes_right.astype(np.int64)]
        return nodes

    def find_cells_within(self, queries: Points, radii: Floats) -> Iterator[tuple[int, Ints]]:
        """Each cell that may have a row within the radius of some queries, with those queries."""
        values = self.coordinates.of(queries)
        reach = radii * (1 + _RELATIVE_SLACK) + _PROJECTION_SLACK * np.abs(values).sum(axis=1)
        pending = [(len(self.levels) - 1, np.arange(len(radii)))]
        while pending:
            node, rows = pending.pop()
            if not len(rows):
                continue
            if node < self.n_cells:
                yield node, rows
            else:
                offset = _project(values[rows], self.directions[node]) - self.levels[node]
                left, right = self.children[node].tolist()
                pending.append((left, rows[offset <= reach[rows]]))
                pending.append((right, rows[-offset <= reach[rows]]))


def _project(values: Floats, direction: Floats) -> Floats:
    # A BLAS product rounds a row differently at different places in a batch, which could move it to another cell.
    return np.multiply(values, direction, order="C").sum(axis=1)


def _find_widest_direction(values: Floats) -> Floats:
    """Roughly the first principal component, by power iteration. Its length is 1, or 0 if all rows are alike."""
    centred = values - values.mean(axis=0)
    centred /= np.abs(centred).max(initial=0) or 1
    direction = centred[np.square(centred).sum(axis=1).argmax()]
    for _ in range(_POWER_ITERATIONS):
        direction = np.einsum("i,ij->j", _project(centred, direction), centred)
        direction /= np.sqrt(np.square(direction).sum()) or 1
    return direction
