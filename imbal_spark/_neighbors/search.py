"""The exact neighbour search. A kernel proposes candidates, and float64 distances rank them.

Every kernel proposes at least each query's k nearest rows and all rows tied with them, so the choice of kernel changes
the time and never the result. Memory is linear in the rows, however many ties there are.

Array code: no Spark.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from imbal_spark._neighbors.kernels.brute_force import brute_force_candidates
from imbal_spark._neighbors.kernels.kd_tree import suits_a_tree, tree_candidates
from imbal_spark._neighbors.kernels.pruned import PrunedSearch
from imbal_spark._neighbors.kernels.symmetric import suits_symmetric_search, symmetric_candidates
from imbal_spark._neighbors.neighbors import NO_KEY, Neighbors
from imbal_spark._neighbors.points import KeyedPoints, Points, drop_unused_sparse_columns
from imbal_spark._utils.arrays import Ints

Candidates = Iterator[tuple[Ints, Ints]]
"""Batches of pairs, as the positions of a query and of a reference row."""

_SYMMETRIC_SHARE = 0.7
"""The symmetric kernel costs a little over half of comparing all pairs. It pays if this share of them is needed."""

_CANDIDATES_AT_ONCE = 1 << 19
"""Pairs that are ranked together: enough to make NumPy's overhead small, in a few tens of MB."""


def find_neighbors(queries: KeyedPoints, reference: KeyedPoints, k: int, *, farthest: bool = False) -> Neighbors:
    """Each query's k nearest reference rows, or its k farthest.

    A query that is in the reference set finds itself; see `Neighbors.without_self`. If the reference set has fewer
    than k rows, the last places stay empty.
    """
    if not len(queries) or not len(reference):
        return Neighbors.empty(len(queries), k)

    # The kernels break ties by position, which is then the order of the keys.
    reference = reference.sorted_by_key()
    in_reference = np.isin(queries.keys, reference.keys)
    if farthest or not prefers_symmetric_search(reference.points, int(in_reference.sum()), k):
        return _search_distinct_rows(queries.points, reference, k, farthest)

    positions = np.searchsorted(reference.keys, queries.keys[in_reference])
    found = Neighbors.empty(len(queries), k)
    found.merge(search_symmetrically(reference, k)[positions], np.flatnonzero(in_reference))
    outside = np.flatnonzero(~in_reference)
    return found.merge(find_neighbors(queries[outside], reference, k), outside)


def prefers_symmetric_search(points: Points, n_queries: int, k: int) -> bool:
    """Whether, for that many of the points as queries, nothing is quicker than computing each pair of them once."""
    if n_queries < _SYMMETRIC_SHARE * len(points) or suits_a_tree(points) or not suits_symmetric_search(points, k):
        return False
    _, n_before = points.find_duplicates()
    distinct_share = (n_before == 0).mean()
    return distinct_share >= _SYMMETRIC_SHARE and PrunedSearch.if_quicker(points, points, k) is None


def search_symmetrically(rows: KeyedPoints, k: int, task: int = 0, n_tasks: int = 1) -> Neighbors:
    """The k nearest of every row among `rows`, by one task's share of the pairs. Merge the results of all tasks."""
    candidates = symmetric_candidates(rows.points, k, _CANDIDATES_AT_ONCE, task, n_tasks)
    return _rank_candidates(rows.points, rows, k, candidates, farthest=False)


def _search_distinct_rows(queries: Points, reference: KeyedPoints, k: int, farthest: bool) -> Neighbors:
    """Search once for identical queries, and among no more than k of any identical reference rows."""
    queries, reference_points = drop_unused_sparse_columns(queries, reference.points)
    _, n_before = reference_points.find_duplicates()
    reference = KeyedPoints(reference_points, reference.keys, reference.classes)[n_before < k]

    first_identical, n_before = queries.find_duplicates()
    distinct = np.flatnonzero(n_before == 0)
    queries = queries[distinct]

    candidates = _propose_candidates(queries, reference.points, min(k, len(reference)), farthest)
    found = _rank_candidates(queries, reference, k, candidates, farthest=farthest)
    return found[np.searchsorted(distinct, first_identical)]


def _propose_candidates(queries: Points, reference: Points, k: int, farthest: bool) -> Candidates:
    if not farthest:
        if suits_a_tree(reference):
            return tree_candidates(queries, reference, k, _CANDIDATES_AT_ONCE)
        if pruned_search := PrunedSearch.if_quicker(queries, reference, k):
            return pruned_search.candidates(_CANDIDATES_AT_ONCE)
    return brute_force_candidates(queries, reference, k, _CANDIDATES_AT_ONCE, farthest)


def _rank_candidates(
    queries: Points, reference: KeyedPoints, k: int, candidates: Candidates, *, farthest: bool
) -> Neighbors:
    # Positions stand in for the keys until the end, as small numbers sort faster.
    found = Neighbors.empty(len(queries), k)
    for query, row in candidates:
        distance = queries.squared_distances(query, reference.points, row)
        found.add_candidates(query, -distance if farthest else distance, row, reference.classes.take(row))
    # An empty place has the position -1, which takes the appended value.
    return replace(found, keys=np.append(reference.keys, NO_KEY).take(found.keys))
