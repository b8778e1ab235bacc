"""Exact nearest neighbours: a fast search proposes candidates, and float64 distances rank them. Ties go by row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.kernels.brute_force import brute_force_candidates
from imbal_spark._neighbors.kernels.kd_tree import suits_a_tree, tree_candidates
from imbal_spark._neighbors.kernels.pruned import PrunedSearch
from imbal_spark._neighbors.kernels.symmetric import suits_symmetric_search, symmetric_candidates
from imbal_spark._neighbors.points import Points, without_unused_positions
from imbal_spark._utils.arrays import Bools, Floats, Ints, run_offsets

_NEARLY_ALL = 0.7
_CANDIDATES_AT_ONCE = 1 << 19


def nearest(queries: Points, reference: Points, k: int, farthest: bool = False) -> tuple[Floats, Ints]:
    """Squared distances and rows of each query's k nearest reference rows, nearest first.

    For the `farthest` rows the distances are negated. Memory is linear in the rows, whatever the ties.
    `k` is at most the number of reference rows.
    """
    queries, reference = without_unused_positions(queries, reference)
    original, earlier = queries.copies()
    distinct = np.flatnonzero(earlier == 0)
    useful = np.flatnonzero(reference.copies()[1] < k)
    queries, reference = queries[distinct], reference[useful]

    distances, rows = _ranked(queries, reference, k, _candidates(queries, reference, k, farthest), farthest)
    back = np.searchsorted(distinct, original)
    return distances[back], useful[rows[back]]


def nearest_others(points: Points, rows: Ints, k: int) -> Ints:
    """For each of `rows`, its k nearest among the other points."""
    if is_all_pairs(points, len(rows), k + 1):
        return without_self(among_themselves(points, k + 1).keys[rows], rows)
    return without_self(nearest(points[rows], points, k + 1)[1], rows)


def is_all_pairs(points: Points, queries: int, k: int) -> bool:
    """Whether nothing is quicker for that many of the points than to compute each pair once."""
    if queries < _NEARLY_ALL * len(points) or suits_a_tree(points) or not suits_symmetric_search(points, k):
        return False
    return (points.copies()[1] == 0).mean() >= _NEARLY_ALL and PrunedSearch.if_quicker(points, points, k) is None


def among_themselves(points: Points, k: int, job: int = 0, jobs: int = 1) -> "Nearest":
    """Each point's k nearest by one job's share of the pairs. Two jobs may name the same row."""
    distances, rows = _ranked(points, points, k, symmetric_candidates(points, k, _CANDIDATES_AT_ONCE, job, jobs), False)
    return Nearest(distances, rows, np.zeros(rows.shape, np.int16))


def without_self(found: Ints, selves: Ints) -> Ints:
    return found[_is_other(found, selves)].reshape(len(found), found.shape[1] - 1)


def _is_other(found: Ints, selves: Ints) -> Bools:
    drop = found == selves[:, None]
    drop[:, -1] |= ~drop.any(axis=1)  # earlier copies of a row can crowd it out of its own list
    return ~drop


@dataclass(frozen=True)
class Nearest:
    """The best found so far for each query, nearest first and ties by key. An empty place is infinitely far."""

    distances: Floats
    keys: Ints
    classes: np.ndarray

    @classmethod
    def none(cls, queries: int, k: int) -> "Nearest":
        return cls(np.full((queries, k), np.inf), np.full((queries, k), -1), np.full((queries, k), -1, np.int16))

    def add(self, queries: Ints, distances: Floats, keys: Ints, classes: np.ndarray | int = 0) -> None:
        """Merge in more rows for some queries."""
        more = distances, keys, np.broadcast_to(classes, keys.shape)
        both = [np.hstack([own[queries], new]) for own, new in zip(vars(self).values(), more, strict=True)]
        best = np.lexsort((both[1], both[0]))[:, : self.keys.shape[1]]
        for own, each in zip(vars(self).values(), both, strict=True):
            own[queries] = np.take_along_axis(each, best, axis=1)

    def merged(self, other: "Nearest") -> "Nearest":
        self.add(np.arange(len(self.keys)), *vars(other).values())
        return self

    def without(self, selves: Ints) -> "Nearest":
        kept, shape = _is_other(self.keys, selves), (len(selves), self.keys.shape[1] - 1)
        return Nearest(*(each[kept].reshape(shape) for each in vars(self).values()))

    def foreign(self, classes: Ints) -> Bools:
        """Which places hold a row of another class than the query's."""
        return (self.classes != classes[:, None]) & (self.keys >= 0)


def _ranked(
    queries: Points, reference: Points, k: int, candidates: Iterator[tuple[Ints, Ints]], farthest: bool
) -> tuple[Floats, Ints]:
    distances, rows = np.full((len(queries), k), np.inf), np.full((len(queries), k), len(reference))
    for query, row in candidates:
        _merge(distances, rows, query, row, queries.squared_distances(query, reference, row) * (-1 if farthest else 1))
    return distances, rows


def _candidates(queries: Points, reference: Points, k: int, farthest: bool) -> Iterator[tuple[Ints, Ints]]:
    if not farthest and suits_a_tree(reference):
        return tree_candidates(queries, reference, k, _CANDIDATES_AT_ONCE)
    if not farthest and (boxes := PrunedSearch.if_quicker(queries, reference, k)):
        return boxes.candidates(_CANDIDATES_AT_ONCE)
    return brute_force_candidates(queries, reference, k, _CANDIDATES_AT_ONCE, farthest)


def _merge(distances: Floats, rows: Ints, query: Ints, row: Ints, distance: Floats) -> None:
    """Put new candidates into the lists of the best so far, in place."""
    k = rows.shape[1]
    worst = distances[query, -1]
    better = (distance < worst) | ((distance == worst) & (row < rows[query, -1]))
    touched = np.flatnonzero(np.bincount(query[better]))
    held_query, held_place = np.nonzero(np.isfinite(distances[touched]))
    held = touched[held_query], held_place
    query = np.concatenate([held[0], query[better]])
    row, distance = np.concatenate([rows[held], row[better]]), np.concatenate([distances[held], distance[better]])

    # Complex numbers sort by their real part and then their imaginary part, far faster than lexsort does.
    by_row = np.argsort(query * (row.max(initial=0) + 1) + row)
    order = by_row[np.argsort((query + 1j * distance)[by_row], kind="stable")]
    query = query[order]
    place = np.arange(len(query)) - run_offsets(np.bincount(query))[query]
    kept = place < k
    target = query[kept], place[kept]
    distances[target], rows[target] = distance[order[kept]], row[order[kept]]
