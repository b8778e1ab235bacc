"""Neighbour candidates for points that spread along a few directions, or lie in clusters far apart.

The reference is sorted so that each tile holds rows that are near each other, and has a bounding box (see `tile_tree`).
A query is then searched in three steps:

1. The tree leads it to its home tile. Its k-th least score there gives a limit that no true neighbour's score exceeds
   (see `product`).
2. The limit, as a distance, is a radius around the query. Every tile whose bounding box is outside it is skipped.
3. The rows within the limit, in the home tile and in the tiles that are left, are the candidates.

A bounding box covers only the dense features. Sparse and categorical ones can only add to a distance, so the skipping
is still safe. Scores are in float64, since clusters far from the origin would leave float32 too few digits.

In a round cloud of many dimensions hardly a tile is skipped. So a few queries are tried before the search is chosen.

Array code: no Spark.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imbal_spark._neighbors.kernels.product import TILE_ROWS, DistanceProduct, Scores, make_product
from imbal_spark._neighbors.kernels.tile_tree import TileNode, build_tile_tree, principal_axes
from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Floats, Ints, batch_pairs, true_cells

_MIN_ROWS = 2048
"""Fewer reference rows make too few tiles to skip any, and fewer queries do not repay building the tree."""

_MIN_PAIRS = 1 << 26
"""Comparing fewer pairs takes a fraction of a second, so the tree and the trial could save little."""

_MAX_NEIGHBORS = 64
"""The home tile gives a tight limit only if k is a small part of its rows."""

_TRIAL_QUERIES = 128
"""More would estimate the cost better, but the trial is wasted work. It must not exceed `_MIN_ROWS`."""

_PAIR_COST = 3
"""The estimated cost of scoring a pair here, in float64 and in small products, where brute force pays 1."""

_CANDIDATE_COST = 300
"""The estimated cost of a candidate in the same unit. The caller computes its exact distance and sorts it."""

_QUERIES_PER_TILE = 256
"""Their float64 scores for one tile take 1 MiB, which fits a CPU's cache."""

_RADIUS_TOLERANCE = 1e-9
"""A radius is widened by this fraction. That is far more than the rounding of the axes and of the test of a box."""

_COORDINATE_TOLERANCE = 1e-12
"""A radius is also widened by this fraction of the coordinates' size, as their rounding errors grow with that."""


class _TileResult(NamedTuple):
    """The candidates, as pairs (query, row), that one matrix product gave, and the number of pairs that it scored."""

    queries: Ints
    rows: Ints
    n_scored: int


@dataclass(frozen=True)
class PrunedSearch:
    """A search that is ready to run. Make one with `if_quicker`.

    Attributes
    ----------
    product
        The scores, with the reference rows in the order of the tree.
    row_order
        For each row of the product, its position in the caller's reference.
    tree
        The root of the tree over the tiles.
    query_coordinates
        A row for each axis of the tree, and a column for each query.
    """

    product: DistanceProduct
    row_order: Ints
    tree: TileNode
    query_coordinates: Floats
    k: int

    @classmethod
    def if_quicker(cls, queries: Points, reference: Points, k: int) -> "PrunedSearch | None":
        """The search, or None if comparing all pairs is likely to cost less."""
        n_features = reference.dense.shape[1]
        is_large = min(len(queries), len(reference)) >= _MIN_ROWS and len(queries) * len(reference) >= _MIN_PAIRS
        if not is_large or k > _MAX_NEIGHBORS or n_features == 0:
            return None

        product = make_product(queries, reference, np.float64)
        query_features, padded_row_features = product.dense_features(n_features)
        row_features = padded_row_features[: len(reference)]
        axes = principal_axes(row_features)
        tree, row_order = build_tile_tree(axes @ row_features.T)
        search = cls(product.with_row_order(row_order), row_order, tree, axes @ query_features.T, k)
        return search if search._beats_brute_force() else None

    def candidates(self, batch_size: int) -> Iterator[tuple[Ints, Ints]]:
        """Yield batches of about `batch_size` pairs (query, row) that include each query's k nearest and their ties."""
        results = self._search(np.arange(self._n_queries))
        pairs = ((result.queries, result.rows) for result in results)
        for queries, rows in batch_pairs(pairs, batch_size):
            is_real = rows < len(self.row_order)  # the others are padding
            yield queries[is_real], self.row_order[rows[is_real]]

    @property
    def _n_queries(self) -> int:
        return len(self.product.queries)

    def _beats_brute_force(self) -> bool:
        """Search for a sample of the queries, and stop as soon as that has cost more than comparing all their pairs."""
        sample = np.arange(0, self._n_queries, self._n_queries // _TRIAL_QUERIES)
        brute_force_cost = len(sample) * len(self.row_order)
        cost = 0
        for result in self._search(sample):
            cost += _PAIR_COST * result.n_scored + _CANDIDATE_COST * len(result.queries)
            if cost > brute_force_cost:
                return False
        return True

    def _search(self, queries: Ints) -> Iterator[_TileResult]:
        """Take the three steps of this module's docstring."""
        score_limits = np.empty(self._n_queries)
        home_tiles = np.empty(self._n_queries, np.int64)
        last_full_tile = len(self.row_order) // TILE_ROWS - 1

        for leaf, leaf_queries in self.tree.route(queries, self.query_coordinates):
            tile = min(leaf, last_full_tile)  # a padded tile may have fewer than k rows, and so give no limit
            home_tiles[leaf_queries] = tile
            for batch, scores in self._score_tile(leaf_queries, tile):
                kth_scores = np.partition(scores, self.k - 1, axis=1)[:, self.k - 1]
                score_limits[batch] = self.product.score_limits(batch, kth_scores)
                yield _pairs_within_limits(batch, tile, scores, score_limits)

        squared_radii = np.square(self._radii(queries, score_limits[queries]))
        for tile, near_queries in self.tree.tiles_within(queries, self.query_coordinates[:, queries], squared_radii):
            from_other_tiles = near_queries[home_tiles[near_queries] != tile]
            for batch, scores in self._score_tile(from_other_tiles, tile):
                yield _pairs_within_limits(batch, tile, scores, score_limits)

    def _score_tile(self, queries: Ints, tile: int) -> Iterator[tuple[Ints, Scores]]:
        """Yield batches of the queries, each with its scores for the rows of the tile."""
        rows = slice(tile * TILE_ROWS, (tile + 1) * TILE_ROWS)
        for start in range(0, len(queries), _QUERIES_PER_TILE):
            batch = queries[start : start + _QUERIES_PER_TILE]
            yield batch, self.product.scores(batch, rows)

    def _radii(self, queries: Ints, score_limits: Floats) -> Floats:
        """For each query, a distance along the tree's axes within which its neighbours lie, despite rounding."""
        offsets = self.product.offsets[queries]
        radii = np.sqrt(np.maximum(0, score_limits + offsets))
        coordinate_sizes = np.sqrt(offsets) + np.abs([self.tree.low, self.tree.high]).sum()
        return radii * (1 + _RADIUS_TOLERANCE) + _COORDINATE_TOLERANCE * coordinate_sizes


def _pairs_within_limits(queries: Ints, tile: int, scores: Scores, score_limits: Floats) -> _TileResult:
    query_index, row_index = true_cells(scores <= score_limits[queries, None])
    return _TileResult(queries[query_index], tile * TILE_ROWS + row_index, n_scored=scores.size)
