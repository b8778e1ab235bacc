"""Neighbour candidates for points that spread along a few directions, or lie in clusters far apart.

The reference is cut into tiles of near rows, each with a box around it in the main directions. A query's own tile gives
a distance within which its neighbours lie, and the query then skips every tile whose box is farther away.

Array code: no Spark.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.kernels.product import TILE_ROWS, Product, product_of
from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Floats, Ints, batch_pairs

_AXES, _COLUMNS, _FIT_ROWS = 10, 64, 2048
_LEAST_ROWS, _LEAST_PAIRS, _MOST_NEIGHBOURS = 2048, 1 << 26, 64
_TRIAL_QUERIES = 128
_QUERIES_AT_ONCE = 256
_PAIR_COST, _CANDIDATE_COST = 3, 300
"""In units of what a pair costs when all are compared."""


@dataclass(frozen=True)
class _Node:
    """The tiles from `first` on. A query's home is in the second half if it is at `level` or above on `axis`."""

    low: Floats
    high: Floats
    first: int
    halves: "tuple[_Node, ...]" = ()
    axis: int = 0
    level: float = 0.0


@dataclass(frozen=True)
class PrunedSearch:
    product: Product
    order: Ints
    root: _Node
    places: Floats
    """Of the queries, with a row for each axis."""
    k: int

    @classmethod
    def if_quicker(cls, queries: Points, reference: Points, k: int) -> "PrunedSearch | None":
        """None if a trial shows that comparing all pairs costs less."""
        width = reference.dense.shape[1]
        fewer, more = sorted((len(queries), len(reference)))
        if fewer < _LEAST_ROWS or fewer * more < _LEAST_PAIRS or k > _MOST_NEIGHBOURS or not width:
            return None
        product = product_of(queries, reference, np.float64)
        rows, asked = product.rows[: len(reference), 1 : width + 1], product.queries[:, 1 : width + 1]
        axes = _main_directions(rows[:: len(rows) // _FIT_ROWS + 1])
        order = np.arange(len(rows))
        root = _grow(axes @ rows.T, order, 0)
        boxes = cls(product.in_order(order), order, root, axes @ asked.T / -2, k)
        trial, cost = np.arange(0, len(queries), len(queries) // _TRIAL_QUERIES), 0
        for pairs, query, _ in boxes._search(trial):
            if (cost := cost + _PAIR_COST * pairs + _CANDIDATE_COST * len(query)) > len(trial) * len(reference):
                return None
        return boxes

    def candidates(self, most: int) -> Iterator[tuple[Ints, Ints]]:
        """Batches of about `most` pairs (query, row). Every query's k nearest, and their ties, are there."""
        found = self._search(np.arange(self.places.shape[1]))
        for query, row in batch_pairs(((query, row) for _, query, row in found), most):
            real = row < len(self.order)
            yield query[real], self.order[row[real]]

    def _search(self, queries: Ints) -> Iterator[tuple[int, Ints, Ints]]:
        """For each product: its size, and the pairs in it that are under their query's limit."""
        product, limits = self.product, np.empty(self.places.shape[1])
        home = np.empty(len(limits), np.int64)

        def under(part: Ints, tile: int, is_home: bool) -> Iterator[tuple[int, Ints, Ints]]:
            for start in range(0, len(part), _QUERIES_AT_ONCE):
                some = part[start : start + _QUERIES_AT_ONCE]
                scores = product.scores(some, slice(tile * TILE_ROWS, (tile + 1) * TILE_ROWS))
                if is_home:
                    limits[some] = product.limits(some, np.partition(scores, self.k - 1, axis=1)[:, self.k - 1])
                query, row = np.divmod(np.flatnonzero(scores <= limits[some, None]), TILE_ROWS)
                yield scores.size, some[query], tile * TILE_ROWS + row

        for tile, part in self._homes(self.root, queries):
            home[part] = tile
            yield from under(part, tile, True)
        # The slack covers the rounding of the places.
        slack = 1e-12 * (np.sqrt(product.constant[queries]) + np.abs([self.root.low, self.root.high]).sum())
        reach = np.sqrt(np.maximum(0, limits[queries] + product.constant[queries])) * (1 + 1e-9) + slack
        for tile, part in self._within(self.root, queries, self.places[:, queries], np.square(reach)):
            yield from under(part[home[part] != tile], tile, False)

    def _homes(self, node: _Node, queries: Ints) -> Iterator[tuple[int, Ints]]:
        if not node.halves:
            # The last tile may have too few rows to give a limit.
            yield min(node.first, len(self.order) // TILE_ROWS - 1), queries
        elif len(queries):
            is_above = self.places[node.axis, queries] >= node.level
            yield from self._homes(node.halves[0], queries[~is_above])
            yield from self._homes(node.halves[1], queries[is_above])

    def _within(self, node: _Node, queries: Ints, places: Floats, reach: Floats) -> Iterator[tuple[int, Ints]]:
        gaps = np.clip(places, node.low[:, None], node.high[:, None])
        gaps -= places
        near = np.flatnonzero(np.einsum("ij,ij->j", gaps, gaps) <= reach)
        if len(near) and not node.halves:
            yield node.first, queries[near]
        elif len(near):
            queries, places, reach = queries[near], places.take(near, axis=1), reach[near]
            for half in node.halves:
                yield from self._within(half, queries, places, reach)


def _main_directions(sample: np.ndarray) -> Floats:
    """Orthonormal rows: the first principal components of the widest columns."""
    centred = sample - sample.mean(axis=0)
    columns = np.argsort(-np.square(centred).sum(axis=0))[:_COLUMNS]
    vectors = np.linalg.eigh(centred[:, columns].T @ centred[:, columns])[1][:, ::-1][:, :_AXES]
    axes = np.zeros((vectors.shape[1], sample.shape[1]))
    axes[:, columns] = vectors.T
    return axes


def _grow(places: Floats, order: Ints, first: int) -> _Node:
    """Rearranges `order`, which has the rows of these `places`, so that each tile has near rows."""
    if len(order) <= TILE_ROWS:
        return _Node(places.min(axis=1), places.max(axis=1), first)
    axis, tiles = int(places[:, :: len(order) // 256].var(axis=1).argmax()), -(-len(order) // TILE_ROWS) // 2
    split = tiles * TILE_ROWS
    arranged = np.argpartition(places[axis], split)
    order[:], places = order[arranged], places.take(arranged, axis=1)
    left, right = _grow(places[:, :split], order[:split], first), _grow(places[:, split:], order[split:], first + tiles)
    low, high = np.minimum(left.low, right.low), np.maximum(left.high, right.high)
    return _Node(low, high, first, (left, right), axis, places[axis, split])
