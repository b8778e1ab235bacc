"""Neighbour candidates in a few dimensions, from SciPy's k-d tree.

The tree breaks ties in its own way, and rounds distances in its own way. So it is asked for one row more than k. If
that row is clearly farther than the k-th, no row that the tree left out can be a neighbour, and the query is settled.
The other queries ask again for more rows, until the last row is clearly farther.

Array code: no Spark.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Ints

MAX_TREE_FEATURES = 8
"""With each further feature a k-d tree rules out fewer rows, until a matrix product over all pairs is quicker."""

_REFERENCE_LEAF_ROWS = 32
"""Larger leaves make the tree quicker to build and to descend, but leave more rows to compare in each."""

_QUERY_LEAF_ROWS = 64
"""The tree over the queries only puts them in a rough order, so its leaves can be larger."""

_TIE_TOLERANCE = 1e-12
"""Distances within this fraction count as tied. The tree's rounding error is a few times 1e-16."""

_GROWTH_FACTOR = 4
"""How many times more rows a tied query asks for next. A larger factor saves rounds, but fetches more rows in vain."""


def suits_a_tree(points: Points) -> bool:
    """Whether the points have a few dense features and nothing else."""
    is_only_dense = points.sparse.shape[1] == 0 and points.codes.shape[1] == 0
    return is_only_dense and 0 < points.dense.shape[1] <= MAX_TREE_FEATURES


def tree_candidates(queries: Points, reference: Points, k: int, batch_size: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield batches of about `batch_size` pairs (query, row) that include each query's k nearest and their ties."""
    tree = cKDTree(reference.dense, leafsize=_REFERENCE_LEAF_ROWS, balanced_tree=False)
    unsettled = _order_by_location(queries)
    n_requested = k + 1
    while len(unsettled):
        still_tied = []
        n_batches = min(len(unsettled), len(unsettled) * n_requested // batch_size + 1)
        for batch in np.array_split(unsettled, n_batches):
            distances, rows = tree.query(queries.dense[batch], n_requested)
            kth_distances = distances[:, k - 1 : k]
            is_candidate = distances <= kth_distances * (1 + _TIE_TOLERANCE)
            is_settled = ~is_candidate[:, -1]
            in_batch, rank = np.nonzero(is_candidate & is_settled[:, None])
            yield batch[in_batch], rows[in_batch, rank]
            still_tied.append(batch[~is_settled])
        unsettled = np.concatenate(still_tied)
        # Asked for one row more than it has, the tree adds an infinite distance, which settles every query.
        n_requested = min(_GROWTH_FACTOR * n_requested, len(reference) + 1)


def _order_by_location(queries: Points) -> Ints:
    """An order in which successive queries are close, so that the nodes that they visit stay in the CPU's cache."""
    return cKDTree(queries.dense, leafsize=_QUERY_LEAF_ROWS, balanced_tree=False, compact_nodes=False).indices
