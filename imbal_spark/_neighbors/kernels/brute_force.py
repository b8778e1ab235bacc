"""Neighbour candidates from comparing all pairs.

Scores are computed in tiles that fit the cache, and only the least of each group of reference rows is kept. The k-th
least of those gives a limit that no true neighbour's score exceeds. Only groups under the limit are looked at again.

Array code: no Spark.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from imbal_spark._neighbors.kernels.product import TILE_ROWS, Product, Scores, product_of
from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Bools, Ints, batch_pairs

GROUP = 64
_TILE_QUERIES = 512
_QUERIES_AT_ONCE = 1 << 16


def brute_force_candidates(
    queries: Points, reference: Points, k: int, most: int, farthest: bool
) -> Iterator[tuple[Ints, Ints]]:
    """Batches of about `most` pairs (query, row). Every query's k nearest, and all rows tied with them, are there."""
    group = min(GROUP, 1 << max(0, (len(reference) // (8 * k)).bit_length() - 1))
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        pending = np.arange(start, min(len(queries), start + _QUERIES_AT_ONCE))
        # Where float32 cannot tell many groups apart, float64 looks again.
        for dtype, crowd in ((np.float32, crowd_for(k)), (np.float64, len(reference) + TILE_ROWS)):
            if len(pending):
                product = product_of(queries[pending], reference, dtype, farthest)
                crowded, limits = np.zeros(len(pending), bool), np.empty(len(pending), product.rows.dtype)
                groups = _promising_groups(product, group, k, crowd, crowded, limits)
                for query, row in rows_under(product, groups, limits, group, len(reference), most):
                    yield pending[query], row
                pending = pending[crowded]


def crowd_for(k: int) -> int:
    return 4 * k + 8


def rows_under(
    product: Product, groups: Iterable[tuple[Ints, Ints]], limits: Scores, size: int, rows: int, most: int
) -> Iterator[tuple[Ints, Ints]]:
    """From pairs (query, group), batches of the pairs (query, row) whose score is within the query's limit."""

    def by_group() -> Iterator[tuple[Ints, Ints]]:
        for queries, each in batch_pairs(groups, most):
            order = np.argsort(each)
            names, firsts = np.unique(each[order], return_index=True)
            for group, members in zip(names, np.split(queries[order], firsts[1:]), strict=False):
                scores = product.scores(members, slice(group * size, min(rows, (group + 1) * size)))
                query, row = np.divmod(np.flatnonzero(scores <= limits[members, None]), max(1, scores.shape[1]))
                yield members[query], group * size + row

    return batch_pairs(by_group(), most)


def _promising_groups(
    product: Product, size: int, k: int, crowd: int, crowded: Bools, limits: Scores
) -> Iterator[tuple[Ints, Ints]]:
    """Fills in `limits`. A query with more than `crowd` groups to look at gets none, and is marked `crowded`."""
    for start in range(0, len(limits), _TILE_QUERIES):
        block = np.arange(start, min(len(limits), start + _TILE_QUERIES))
        minima = _group_minima(product, block, size)
        limits[block] = product.limits(block, np.partition(minima, k - 1, axis=1)[:, k - 1])
        query, group = np.divmod(np.flatnonzero(minima <= limits[block, None]), minima.shape[1])
        crowded[block] = np.bincount(query, minlength=len(block)) > crowd
        clear = ~crowded[start + query]
        yield start + query[clear], group[clear]
        if crowded[block].mean() > 0.5:  # the others would fare no better
            crowded[block[-1] + 1 :] = True
            return


def _group_minima(product: Product, queries: Ints, size: int) -> Scores:
    """The least score in each group, a row for each query."""
    dense = np.ascontiguousarray(product.queries[queries].T)
    rest = product.sparse_queries[queries].T.tocsr() if product.sparse_rows.nnz else None
    tile = np.empty((TILE_ROWS, len(queries)), product.rows.dtype)
    groups = tile.reshape(-1, size, len(queries))
    minima = np.empty((len(product.rows) // TILE_ROWS, len(groups), len(queries)), tile.dtype)
    for number, rows in enumerate(product.rows.reshape(len(minima), TILE_ROWS, -1)):
        np.matmul(rows, dense, out=tile)
        if rest is not None:
            tile += (product.sparse_rows[number * TILE_ROWS : (number + 1) * TILE_ROWS] @ rest).toarray()
        np.minimum.reduce(groups, axis=1, out=minima[number])
    return np.ascontiguousarray(minima.reshape(-1, len(queries)).T)
