"""Cutting points into cells of bounded size, so that near rows stay together."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Floats, Ints

_AXES = 64
_FIT_ROWS = 4000


@dataclass(frozen=True)
class _Cut:
    """Rows below `level` along `direction` go left. Rows on the plane go by key, so that copies too can be parted."""

    direction: Floats
    level: float
    key: int
    left: "_Cut | int"
    right: "_Cut | int"


@dataclass(frozen=True)
class Cells:
    """A tree of planes. They are drawn in a few of the points' coordinates, where no distance is longer than in all."""

    root: _Cut | int
    count: int
    positions: Ints
    categories: Ints
    """Pairs of a column and a code."""

    @classmethod
    def fit(cls, sample: Points, keys: Ints, cells: int, least: int) -> "Cells":
        """About that many cells of equal size, each with at least `least` rows of the sample."""
        used, counts = np.unique(sample.sparse.indices, return_counts=True)
        pairs = np.column_stack([np.tile(np.arange(sample.codes.shape[1]), len(sample)), sample.codes.ravel()])
        pairs, times = np.unique(pairs, axis=0, return_counts=True) if len(pairs) else (pairs, np.empty(0))
        axes = used[np.argsort(-counts, kind="stable")[:_AXES]], pairs[np.argsort(-times, kind="stable")[:_AXES]]
        values, cells = cls(0, 1, *axes)._coordinates(sample), max(1, min(cells, len(sample) // least))

        def grow(rows: Ints, first: int, leaves: int) -> _Cut | int:
            if leaves == 1:
                return first
            direction = _widest_direction(values[rows[:: len(rows) // _FIT_ROWS + 1]])
            levels = _along(values[rows], direction)
            order, half = np.lexsort((keys[rows], levels)), leaves // 2
            split = len(rows) * half // leaves
            sides = grow(rows[order[:split]], first, half), grow(rows[order[split:]], first + half, leaves - half)
            return _Cut(direction, levels[order[split]], keys[rows[order[split]]], *sides)

        return cls(grow(np.arange(len(sample)), 0, cells), cells, *axes)

    def home(self, points: Points, keys: Ints) -> Ints:
        values, cells = self._coordinates(points), np.empty(len(keys), np.int64)
        pending = [(self.root, np.arange(len(keys)))]
        while pending:
            node, rows = pending.pop()
            if isinstance(node, int):
                cells[rows] = node
            elif len(rows):
                levels = _along(values[rows], node.direction)
                left = (levels < node.level) | ((levels == node.level) & (keys[rows] < node.key))
                pending += [(node.left, rows[left]), (node.right, rows[~left])]
        return cells

    def within(self, points: Points, radii: Floats) -> Iterator[tuple[int, Ints]]:
        """Each cell that may have a row within some points' radii, and those points."""
        values = self._coordinates(points)
        reach = radii * (1 + 1e-9) + 1e-12 * np.abs(values).sum(axis=1)  # the slack covers rounding
        pending = [(self.root, np.arange(len(radii)))]
        while pending:
            node, rows = pending.pop()
            if len(rows) and isinstance(node, int):
                yield node, rows
            elif len(rows) and isinstance(node, _Cut):
                gap = _along(values[rows], node.direction) - node.level
                pending += [(node.left, rows[gap <= reach[rows]]), (node.right, rows[-gap <= reach[rows]])]

    def _coordinates(self, points: Points) -> Floats:
        hot = (points.codes[:, self.categories[:, 0]] == self.categories[:, 1]) * np.sqrt(points.penalty / 2)
        return np.hstack([points.dense, points.sparse[:, self.positions].toarray(), hot])


def _along(values: Floats, direction: Floats) -> Floats:
    # A BLAS product would round a row by its place in the batch.
    return np.multiply(values, direction, order="C").sum(axis=1)


def _widest_direction(values: Floats) -> Floats:
    """Near the first principal component, by power iteration. Its length is 1, or 0 if all rows are alike."""
    centred = values - values.mean(axis=0)
    centred /= np.abs(centred).max(initial=0) or 1
    direction = centred[np.square(centred).sum(axis=1).argmax()]
    for _ in range(12):
        direction = np.einsum("i,ij->j", _along(centred, direction), centred)
        direction /= np.sqrt(np.square(direction).sum()) or 1
    return direction
