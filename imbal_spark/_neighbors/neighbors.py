"""The result of a neighbour search, and the one way to merge such results.

Array code: no Spark.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._utils.arrays import Bools, Floats, Ints, expand_runs, run_offsets, run_starts

NO_KEY = -1
"""The key and the class in a place that no row has filled. Real ones are never negative."""

_PACKED_KEYS = 1 << 31
"""Keys below this fit one long together with the position of their query. Larger ones are replaced by their ranks."""


@dataclass(frozen=True)
class Neighbors:
    """The k nearest rows found so far. Each array has a row for each query, and k columns.

    The nearest comes first, and ties go to the lower key. An empty place has an infinite distance and `NO_KEY`.
    """

    distances: Floats
    """Squared distances. In a search for the farthest rows they are negated."""
    keys: Ints
    classes: np.ndarray

    @classmethod
    def empty(cls, n_queries: int, k: int) -> "Neighbors":
        shape = (n_queries, k)
        return cls(np.full(shape, np.inf), np.full(shape, NO_KEY), np.full(shape, NO_KEY, np.int32))

    @classmethod
    def concatenate(cls, parts: Sequence["Neighbors"]) -> "Neighbors":
        """The queries of one part after those of another."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, queries: Ints) -> "Neighbors":
        return Neighbors(*(values.take(queries, axis=0) for values in vars(self).values()))

    @property
    def is_filled(self) -> Bools:
        return self.keys != NO_KEY

    def is_other_class(self, query_classes: Ints) -> Bools:
        """Which places hold a row of another class than their query's."""
        return self.is_filled & (self.classes != query_classes[:, None])

    def nearest(self, k: int) -> "Neighbors":
        """The first k places."""
        return Neighbors(*(values[:, :k] for values in vars(self).values()))

    def without_self(self, query_keys: Ints) -> "Neighbors":
        """The k - 1 nearest rows other than the query itself."""
        is_dropped = self.keys == query_keys[:, None]
        # Identical rows with lower keys can push a query out of its own list. The last place goes then.
        is_dropped[:, -1] |= ~is_dropped.any(axis=1)
        kept = np.flatnonzero(~is_dropped).reshape(len(query_keys), self.keys.shape[1] - 1)
        return Neighbors(*(values.take(kept) for values in vars(self).values()))

    def merge(self, other: "Neighbors", queries: Ints | None = None) -> "Neighbors":
        """Add another result for `queries`, by default for all. Changes this object, and returns it."""
        queries = np.arange(len(self.keys)) if queries is None else queries
        if (self.keys[queries, 0] == NO_KEY).all():  # the usual first merge has nothing to sort
            for values, new_values in zip(vars(self).values(), vars(other).values(), strict=True):
                values[queries] = new_values
        else:
            is_near = np.flatnonzero(other.distances[:, 0] <= self.distances[:, -1].take(queries))
            self._merge_lists(other[is_near], queries[is_near])
        return self

    def _merge_lists(self, other: "Neighbors", queries: Ints) -> None:
        """Sorting each query's two lists by distance is several times quicker than `add_candidates`, but for ties."""
        both = [np.hstack(pair) for pair in zip(vars(self[queries]).values(), vars(other).values(), strict=True)]
        k = self.keys.shape[1]
        order = np.argsort(both[0], axis=1, kind="stable")[:, : k + 1] + 2 * k * np.arange(len(queries))[:, None]
        distances = both[0].take(order)
        has_tie = ((distances[:, 1:] == distances[:, :-1]) & np.isfinite(distances[:, 1:])).any(axis=1)
        for values, all_values in zip(vars(self).values(), both, strict=True):
            values[queries[~has_tie]] = all_values.take(order[~has_tie, :k])
        if has_tie.any():
            self.add_candidates(*other[np.flatnonzero(has_tie)]._as_candidates(queries[has_tie]))

    def add_candidates(self, query: Ints, distance: Floats, key: Ints, row_class: np.ndarray) -> None:
        """Keep the k best of the present rows and these candidates, of which a query may have any number.

        The four arrays have an entry for each candidate. A row that is offered twice counts once, and its distance
        must be the same both times.
        """
        k = self.keys.shape[1]
        candidates = [query, distance, key, row_class]
        is_offered = np.zeros(len(self.keys), bool)
        is_offered[query] = True
        with_rows = np.flatnonzero(is_offered & (self.keys[:, 0] != NO_KEY))
        if len(with_rows):
            candidates = self._with_present_rows(candidates, with_rows)
        query, distance, key, row_class = candidates

        order = _rank_distinct(query, distance, key)
        # Sorted, each query's candidates stand together, and its first k go to its places.
        n_candidates = np.bincount(query.take(order))
        first = run_offsets(n_candidates)
        target_query, place = expand_runs(np.minimum(n_candidates, k))
        kept = order.take(first.take(target_query) + place)
        target = target_query * k + place
        self.distances.put(target, distance.take(kept))
        self.keys.put(target, key.take(kept))
        self.classes.put(target, row_class.take(kept))

    def _with_present_rows(self, candidates: list[np.ndarray], queries: Ints) -> list[np.ndarray]:
        """The rows that these queries have now, and those candidates that beat their query's k-th row."""
        query, distance, key, _ = candidates
        worst = self.distances[:, -1].take(query)
        better = np.flatnonzero((distance < worst) | ((distance == worst) & (key < self.keys[:, -1].take(query))))
        present = self[queries]._as_candidates(queries)
        return [np.concatenate([old, new.take(better)]) for old, new in zip(present, candidates, strict=True)]

    def _as_candidates(self, queries: Ints) -> list[np.ndarray]:
        """The filled places, as the arguments of `add_candidates`. `queries` gives each row's query."""
        is_filled = self.is_filled
        return [np.repeat(queries, is_filled.sum(axis=1)), *(values[is_filled] for values in vars(self).values())]


def vote(classes: np.ndarray) -> np.ndarray:
    """The commonest class in each row of `Neighbors.classes`. A tie goes to the lowest class, as in scikit-learn."""
    votes = (classes[:, :, None] == classes[:, None, :]).sum(axis=2) * (classes != NO_KEY)
    is_commonest = votes == votes.max(axis=1, keepdims=True)
    return np.where(is_commonest, classes, np.iinfo(classes.dtype).max).min(axis=1)


def _rank_distinct(query: Ints, distance: Floats, key: Ints) -> Ints:
    """The positions of the distinct candidates, sorted by query, then distance, then key."""
    # `lexsort` is several times slower than these two sorts. The first packs the query and the key into one integer.
    key_rank = key if key.max(initial=0) < _PACKED_KEYS else np.unique(key, return_inverse=True)[1]
    packed = query * _PACKED_KEYS + key_rank
    order = np.argsort(packed)
    order = order.take(run_starts(packed.take(order)))
    # Complex numbers sort by their real part and then their imaginary part.
    return order.take(np.argsort((query + 1j * distance).take(order), kind="stable"))
