"""Neighbour candidates from comparing all pairs.

Scores (see `product`) are computed a tile at a time, and each tile is reduced to the minima of its groups (see
`groups`) while it is still in the CPU's cache. The full matrix of scores never exists.

The search runs in float32 first. The queries for which that leaves too many groups are searched again in float64.

Array code: no Spark.
"""

import math
from collections.abc import Iterator

import numpy as np

from imbal_spark._neighbors.kernels.groups import (
    GROUP_ROWS,
    MIN_GROUPS_PER_NEIGHBOR,
    candidates_in_groups,
    is_mostly_ambiguous,
    max_unambiguous_groups,
)
from imbal_spark._neighbors.kernels.product import TILE_ROWS, DistanceProduct, Precision, Scores, make_product
from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Ints, true_cells

_QUERIES_PER_TILE = 512
"""More queries make a matrix product more efficient, until their scores for one tile no longer fit the CPU's cache."""

_QUERIES_PER_PRODUCT = 1 << 16
"""Each product encodes the whole reference anew, so it should serve many queries. But it also holds a copy of them."""


def brute_force_candidates(
    queries: Points, reference: Points, k: int, batch_size: int, farthest: bool
) -> Iterator[tuple[Ints, Ints]]:
    """Yield batches of about `batch_size` pairs (query, row) that include each query's k nearest rows and their ties.

    With `farthest`, they include the k farthest rows instead.
    """
    group_rows = _choose_group_rows(len(reference), k)
    # There is no precision after float64, so it takes every query, however many groups that leaves.
    attempts: list[tuple[Precision, float]] = [(np.float32, max_unambiguous_groups(k)), (np.float64, math.inf)]
    for start in range(0, len(queries), _QUERIES_PER_PRODUCT):
        unsettled = np.arange(start, min(len(queries), start + _QUERIES_PER_PRODUCT))
        for dtype, max_groups in attempts:
            product = make_product(queries[unsettled], reference, dtype, farthest=farthest)
            group_filter = _GroupFilter(product, k, group_rows, max_groups)
            candidates = candidates_in_groups(
                product,
                group_filter.groups_within_limits(),
                group_filter.score_limits,
                group_rows=group_rows,
                n_rows=len(reference),
                batch_size=batch_size,
            )
            for query_index, rows in candidates:
                yield unsettled[query_index], rows
            unsettled = unsettled[group_filter.is_ambiguous]
            if not len(unsettled):
                break


def _choose_group_rows(n_rows: int, k: int) -> int:
    """The largest size of a group that leaves enough groups. It is a power of two, so that it divides a tile."""
    largest_size = max(1, n_rows // (MIN_GROUPS_PER_NEIGHBOR * k))
    power_of_two = 1 << (largest_size.bit_length() - 1)
    return min(GROUP_ROWS, power_of_two)


class _GroupFilter:
    """Finds the groups that may hold a query's neighbours.

    `score_limits` and `is_ambiguous` have an entry for each query, and are filled in as `groups_within_limits`
    advances.
    """

    def __init__(self, product: DistanceProduct, k: int, group_rows: int, max_groups: float) -> None:
        self._product = product
        self._k = k
        self._group_rows = group_rows
        self._max_groups = max_groups
        self.score_limits = np.empty(len(product.queries), product.rows.dtype)
        self.is_ambiguous = np.zeros(len(product.queries), bool)

    def groups_within_limits(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield batches of pairs (query, group). An ambiguous query is in none of them."""
        n_queries = len(self._product.queries)
        for start in range(0, n_queries, _QUERIES_PER_TILE):
            stop = min(n_queries, start + _QUERIES_PER_TILE)
            queries = np.arange(start, stop)
            minima = _group_minima(self._product, queries, self._group_rows)
            kth_minima = np.partition(minima, self._k - 1, axis=1)[:, self._k - 1]
            limits = self._product.score_limits(queries, kth_minima)

            query_index, groups = true_cells(minima <= limits[:, None])
            is_ambiguous = np.bincount(query_index, minlength=len(queries)) > self._max_groups
            self.score_limits[start:stop] = limits
            self.is_ambiguous[start:stop] = is_ambiguous

            is_kept = ~is_ambiguous[query_index]
            yield start + query_index[is_kept], groups[is_kept]
            if is_mostly_ambiguous(is_ambiguous):
                self.is_ambiguous[stop:] = True
                return


def _group_minima(product: DistanceProduct, queries: Ints, group_rows: int) -> Scores:
    """The least score in each group, as a matrix with a row for each query and a column for each group."""
    # A tile has the queries as its columns. A group's minimum is then taken across whole rows, which NumPy vectorises.
    query_columns = np.ascontiguousarray(product.queries[queries].T)
    sparse_query_columns = product.sparse_queries[queries].T.tocsr() if product.has_sparse_part else None

    n_tiles = len(product.rows) // TILE_ROWS
    scores = np.empty((TILE_ROWS, len(queries)), product.rows.dtype)
    scores_by_group = scores.reshape(-1, group_rows, len(queries))  # a view of the same buffer
    minima = np.empty((n_tiles, len(scores_by_group), len(queries)), scores.dtype)
    for tile in range(n_tiles):
        rows = slice(tile * TILE_ROWS, (tile + 1) * TILE_ROWS)
        np.matmul(product.rows[rows], query_columns, out=scores)
        if sparse_query_columns is not None:
            scores += (product.sparse_rows[rows] @ sparse_query_columns).toarray()
        np.minimum.reduce(scores_by_group, axis=1, out=minima[tile])
    return np.ascontiguousarray(minima.reshape(-1, len(queries)).T)
