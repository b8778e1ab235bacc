"""Cutting points into cells of bounded size, so that near rows stay together.

The cells are the leaves of a tree, each of whose nodes cuts its rows across their widest direction. The cuts are made
in a few of the coordinates. No distance is longer there than in all coordinates, so a cell that is out of a query's
reach there is out of its reach altogether.

Array code: no Spark.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Floats, Ints

_MAX_EXTRA_COORDINATES = 64
"""The commonest sparse positions, and the commonest categories, that cuts may use. Each becomes a dense column."""

_DIRECTION_SAMPLE_ROWS = 4000
"""Rows that a node's direction is fitted to. A rough direction only makes the cut a little less useful."""

_POWER_ITERATIONS = 12
"""Enough where one direction is clearly the widest. Where none is, any will do."""

_RELATIVE_SLACK = 1e-9
"""Widens a query's radius far beyond its rounding error, so that no cell is skipped by rounding."""

_PROJECTION_SLACK = 1e-12
"""The same for the rounding error of a projection, which grows with the size of the coordinates."""


@dataclass(frozen=True)
class _Split:
    """Rows below `level` along `direction` go left. Rows at that level go by key, which parts identical rows too."""

    direction: Floats
    level: float
    key: int
    left: "_Split | int"
    right: "_Split | int"
    """Each side is another split, or the number of a cell."""


@dataclass(frozen=True)
class _Coordinates:
    """The coordinates that cuts use: all dense ones, and the commonest sparse positions and categories."""

    sparse_positions: Ints
    categories: Ints
    """Pairs of a column and a code."""

    @classmethod
    def fit(cls, sample: Points) -> "_Coordinates":
        positions, position_counts = np.unique(sample.sparse.indices, return_counts=True)
        columns = np.tile(np.arange(sample.codes.shape[1]), len(sample))
        categories = np.column_stack([columns, sample.codes.ravel()])
        if len(categories):
            categories = _commonest(*np.unique(categories, axis=0, return_counts=True))
        return cls(_commonest(positions, position_counts), categories)

    def of(self, points: Points) -> Floats:
        # Two rows of different categories differ in two one-hot columns, which together make the penalty.
        one_hot = (points.codes[:, self.categories[:, 0]] == self.categories[:, 1]) * np.sqrt(points.penalty / 2)
        return np.hstack([points.dense, points.sparse[:, self.sparse_positions].toarray(), one_hot])


@dataclass(frozen=True)
class CellTree:
    """Divides the space into `n_cells` cells, numbered from 0."""

    root: _Split | int
    n_cells: int
    coordinates: _Coordinates

    @classmethod
    def fit(cls, sample: Points, keys: Ints, n_cells: int, min_rows: int) -> "CellTree":
        """Up to `n_cells` cells of equal size, each with at least `min_rows` rows of the sample."""
        coordinates = _Coordinates.fit(sample)
        values = coordinates.of(sample)
        n_cells = max(1, min(n_cells, len(sample) // min_rows))

        def grow(rows: Ints, first_cell: int, n_leaves: int) -> _Split | int:
            if n_leaves == 1:
                return first_cell
            direction = _find_widest_direction(values[rows[:: len(rows) // _DIRECTION_SAMPLE_ROWS + 1]])
            levels = _project(values[rows], direction)
            order = np.lexsort((keys[rows], levels))
            left_leaves = n_leaves // 2
            left_rows = len(rows) * left_leaves // n_leaves
            first_right = order[left_rows]
            return _Split(
                direction=direction,
                level=levels[first_right],
                key=keys[rows[first_right]],
                left=grow(rows[order[:left_rows]], first_cell, left_leaves),
                right=grow(rows[order[left_rows:]], first_cell + left_leaves, n_leaves - left_leaves),
            )

        return cls(grow(np.arange(len(sample)), 0, n_cells), n_cells, coordinates)

    def assign_cells(self, points: Points, keys: Ints) -> Ints:
        """The cell that each row belongs to."""
        values = self.coordinates.of(points)
        cells = np.empty(len(keys), np.int64)
        pending = [(self.root, np.arange(len(keys)))]
        while pending:
            node, rows = pending.pop()
            if isinstance(node, int):
                cells[rows] = node
            elif len(rows):
                levels = _project(values[rows], node.direction)
                goes_left = (levels < node.level) | ((levels == node.level) & (keys[rows] < node.key))
                pending.append((node.left, rows[goes_left]))
                pending.append((node.right, rows[~goes_left]))
        return cells

    def find_cells_within(self, queries: Points, radii: Floats) -> Iterator[tuple[int, Ints]]:
        """Each cell that may have a row within the radius of some queries, with those queries."""
        values = self.coordinates.of(queries)
        reach = radii * (1 + _RELATIVE_SLACK) + _PROJECTION_SLACK * np.abs(values).sum(axis=1)
        pending = [(self.root, np.arange(len(radii)))]
        while pending:
            node, rows = pending.pop()
            if not len(rows):
                continue
            if isinstance(node, int):
                yield node, rows
            else:
                offset = _project(values[rows], node.direction) - node.level
                pending.append((node.left, rows[offset <= reach[rows]]))
                pending.append((node.right, rows[-offset <= reach[rows]]))


def _commonest(values: Ints, counts: Ints) -> Ints:
    return values[np.argsort(-counts, kind="stable")[:_MAX_EXTRA_COORDINATES]]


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
