"""A k-d tree whose leaves are the tiles of a matrix product.

The tree works on coordinates along a few principal axes. They are given as a matrix with a row for each axis and a
column for each point. The axes are orthonormal, so two points are at least as far apart as their coordinates are, and a
point is at least as far from any row of a node as its coordinates are from the node's bounding box.

Array code: no Spark.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.kernels.product import TILE_ROWS, Scores
from imbal_spark._utils.arrays import Floats, Ints, ceil_div

_MAX_AXES = 10
"""More axes give tighter bounds on a distance, but make the test of each bounding box cost more."""

_MAX_PCA_FEATURES = 64
"""The axes are sought among the features that vary most, as an eigendecomposition takes cubic time in their number."""

_PCA_SAMPLE_ROWS = 2048
"""The rows that the axes are fitted to. Rough axes only prune less; they never lose a neighbour."""

_SPLIT_SAMPLE_ROWS = 256
"""The rows from which a node's widest axis is estimated. It must not exceed `TILE_ROWS`, the size of a leaf."""


def principal_axes(rows: Scores) -> Floats:
    """The directions in which the rows vary most, as the orthonormal rows of a matrix."""
    sample = rows[:: len(rows) // _PCA_SAMPLE_ROWS + 1]
    centred = sample - sample.mean(axis=0)
    widest_features = np.argsort(-np.square(centred).sum(axis=0))[:_MAX_PCA_FEATURES]
    scatter = centred[:, widest_features].T @ centred[:, widest_features]
    _, eigenvectors = np.linalg.eigh(scatter)  # in ascending order of their eigenvalues
    components = eigenvectors[:, ::-1][:, :_MAX_AXES]

    axes = np.zeros((components.shape[1], rows.shape[1]))
    axes[:, widest_features] = components.T
    return axes


@dataclass(frozen=True)
class TileNode:
    """A run of successive tiles. A leaf is one tile, and has no children.

    Attributes
    ----------
    low, high
        The corners of the bounding box of the node's rows.
    first_tile
        The number of the node's first tile.
    children, split_axis, split_value
        The rows below the value on that axis are in the first child, and those above it in the second.
    """

    low: Floats
    high: Floats
    first_tile: int
    children: "tuple[TileNode, ...]" = ()
    split_axis: int = 0
    split_value: float = 0.0

    def route(self, queries: Ints, all_coordinates: Floats) -> Iterator[tuple[int, Ints]]:
        """Yield tiles, each with those of `queries` that the splits lead to it. `queries` index `all_coordinates`."""
        if not self.children:
            yield self.first_tile, queries
        elif len(queries):
            lower, upper = self.children
            is_above = all_coordinates[self.split_axis, queries] >= self.split_value
            yield from lower.route(queries[~is_above], all_coordinates)
            yield from upper.route(queries[is_above], all_coordinates)

    def tiles_within(self, queries: Ints, coordinates: Floats, squared_radii: Floats) -> Iterator[tuple[int, Ints]]:
        """Yield tiles, each with the queries whose radius reaches its bounding box. The arguments are aligned."""
        gaps = np.clip(coordinates, self.low[:, None], self.high[:, None])
        gaps -= coordinates
        reaching = np.flatnonzero(np.einsum("ij,ij->j", gaps, gaps) <= squared_radii)
        if not len(reaching):
            return
        queries = queries[reaching]
        if not self.children:
            yield self.first_tile, queries
            return
        coordinates = coordinates.take(reaching, axis=1)
        squared_radii = squared_radii[reaching]
        for child in self.children:
            yield from child.tiles_within(queries, coordinates, squared_radii)


def build_tile_tree(coordinates: Floats) -> tuple[TileNode, Ints]:
    """The root of a tree over these rows, and the order of the rows in which each leaf is one tile."""
    order = np.arange(coordinates.shape[1])
    root = _build_node(coordinates, order, first_tile=0)
    return root, order


def _build_node(coordinates: Floats, order: Ints, first_tile: int) -> TileNode:
    """Halve the rows along their widest axis, at a tile's edge. `order` lists them, and is rearranged in place."""
    n_rows = len(order)
    if n_rows <= TILE_ROWS:
        return TileNode(coordinates.min(axis=1), coordinates.max(axis=1), first_tile)

    sample = coordinates[:, :: n_rows // _SPLIT_SAMPLE_ROWS]
    axis = int(sample.var(axis=1).argmax())
    lower_tiles = ceil_div(n_rows, TILE_ROWS) // 2
    split = lower_tiles * TILE_ROWS
    lower_first = np.argpartition(coordinates[axis], split)
    order[:] = order[lower_first]
    coordinates = coordinates.take(lower_first, axis=1)

    lower = _build_node(coordinates[:, :split], order[:split], first_tile)
    upper = _build_node(coordinates[:, split:], order[split:], first_tile + lower_tiles)
    return TileNode(
        low=np.minimum(lower.low, upper.low),
        high=np.maximum(lower.high, upper.high),
        first_tile=first_tile,
        children=(lower, upper),
        split_axis=axis,
        split_value=coordinates[axis, split],
    )
