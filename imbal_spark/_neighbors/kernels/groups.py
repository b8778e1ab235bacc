"""Ruling out whole groups of reference rows by their least score.

Picking the k least of a query's scores takes far longer than computing the scores. Taking a minimum is cheap. So the
reference is cut into groups of successive rows, and a search keeps only each group's least score:

1. The k least of those minima belong to k different rows. The k-th of them therefore gives a limit that no true
   neighbour's score exceeds (`DistanceProduct.score_limits`).
2. A group whose minimum is above the limit holds no neighbour. Usually about k groups are left.
3. Their scores are computed again, and the rows within the limit are the candidates.

If far more than k groups are left, the query has many ties, or its distances differ by less than float32's error. Such
a query is called ambiguous, and is searched again in float64.

Array code: no Spark.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from imbal_spark._neighbors.kernels.product import DistanceProduct, Scores
from imbal_spark._utils.arrays import Bools, Ints, batch_pairs, true_cells

GROUP_ROWS = 64
"""Larger groups leave fewer minima to pick from, but more rows to score again. It must divide `TILE_ROWS`."""

MIN_GROUPS_PER_NEIGHBOR = 8
"""With fewer groups, neighbours often share one, which loosens the limit, and much of the reference is scored again."""

_AMBIGUOUS_GROUPS_PER_NEIGHBOR = 4
"""A query may have this many times the k groups that it needs. More would waste work; fewer would waste float32."""

_AMBIGUOUS_GROUPS_MARGIN = 8
"""Further groups that any query may have, so that with a small k a few ties do not make it ambiguous."""

_HOPELESS_SHARE = 0.5
"""If more of a batch of queries are ambiguous, the rest are likely to be so too, and float32 is not tried on them."""


def max_unambiguous_groups(k: int) -> int:
    """The most groups that may be within a query's limit before the query counts as ambiguous."""
    return _AMBIGUOUS_GROUPS_PER_NEIGHBOR * k + _AMBIGUOUS_GROUPS_MARGIN


def is_mostly_ambiguous(is_ambiguous: Bools) -> bool:
    """Whether so many of these queries are ambiguous that float32 should be given up."""
    return bool(is_ambiguous.mean() > _HOPELESS_SHARE)


def candidates_in_groups(
    product: DistanceProduct,
    query_group_pairs: Iterable[tuple[Ints, Ints]],
    score_limits: Scores,
    *,
    group_rows: int,
    n_rows: int,
    batch_size: int,
) -> Iterator[tuple[Ints, Ints]]:
    """From pairs (query, group), make batches of the pairs (query, row) whose score is within the query's limit.

    `n_rows` counts the reference rows without padding. `score_limits` has an entry for each query of the product, which
    is not read before a pair with that query has arrived.
    """

    def score_each_group() -> Iterator[tuple[Ints, Ints]]:
        for queries, groups in batch_pairs(query_group_pairs, batch_size):
            for group, group_queries in _queries_by_group(queries, groups):
                first_row = group * group_rows
                scores = product.scores(group_queries, slice(first_row, min(n_rows, first_row + group_rows)))
                query_index, row_index = true_cells(scores <= score_limits[group_queries, None])
                yield group_queries[query_index], first_row + row_index

    return batch_pairs(score_each_group(), batch_size)


def _queries_by_group(queries: Ints, groups: Ints) -> Iterator[tuple[int, Ints]]:
    """Each group with all its queries, so that one matrix product scores them."""
    order = np.argsort(groups)
    distinct_groups, starts = np.unique(groups[order], return_index=True)
    return zip(distinct_groups, np.split(queries[order], starts[1:]), strict=True)
