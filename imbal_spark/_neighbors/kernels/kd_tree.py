"""Neighbour candidates in a few dimensions, from SciPy's k-d tree.

Array code: no Spark.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Ints

_TREE_FEATURES = 8


def suits_a_tree(points: Points) -> bool:
    return not points.sparse.shape[1] and not points.codes.shape[1] and 0 < points.dense.shape[1] <= _TREE_FEATURES


def tree_candidates(queries: Points, reference: Points, k: int, most: int) -> Iterator[tuple[Ints, Ints]]:
    """Ask a k-d tree for more and more rows, until the last one is clearly farther than the k-th."""
    tree = cKDTree(reference.dense, leafsize=32, balanced_tree=False)
    # Queries that are close in space visit the same nodes, which then stay in the cache.
    pending, ask = cKDTree(queries.dense, leafsize=64, balanced_tree=False, compact_nodes=False).indices, k + 1
    while len(pending):
        tied = []
        for batch in np.array_split(pending, min(len(pending), len(pending) * ask // most + 1)):
            distance, row = tree.query(queries.dense[batch], ask)
            within = distance <= distance[:, k - 1 : k] * (1 + 1e-12)
            settled = ~within[:, -1]
            query, place = np.nonzero(within & settled[:, None])
            yield batch[query], row[query, place]
            tied.append(batch[~settled])
        pending, ask = np.concatenate(tied), min(4 * ask, len(reference) + 1)
