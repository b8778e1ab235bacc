"""The result of a neighbour search, and the one way to merge such results.

Array code: no Spark.
"""

from dataclasses import dataclass

import numpy as np

from imbal_spark._utils.arrays import Bools, Floats, Ints, run_offsets

NO_KEY = -1
"""The key and the class in a place that no row has filled. Real ones are never negative."""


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

    def __getitem__(self, queries: Ints | Bools) -> "Neighbors":
        return Neighbors(self.distances[queries], self.keys[queries], self.classes[queries])

    @property
    def is_filled(self) -> Bools:
        return self.keys != NO_KEY

    def is_other_class(self, query_classes: Ints) -> Bools:
        """Which places hold a row of another class than their query's."""
        return self.is_filled & (self.classes != query_classes[:, None])

    def without_self(self, query_keys: Ints) -> "Neighbors":
        """The k - 1 nearest rows other than the query itself."""
        is_dropped = self.keys == query_keys[:, None]
        # Identical rows with lower keys can push a query out of its own list. The last place goes then.
        is_dropped[:, -1] |= ~is_dropped.any(axis=1)
        shape = (len(query_keys), self.keys.shape[1] - 1)
        return Neighbors(*(values[~is_dropped].reshape(shape) for values in vars(self).values()))

    def merge(self, other: "Neighbors", queries: Ints | None = None) -> "Neighbors":
        """Add another result for `queries`, by default for all. Changes this object, and returns it."""
        queries = np.arange(len(self.keys)) if queries is None else queries
        if (self.keys[queries, 0] == NO_KEY).all():  # the usual first merge has nothing to sort
            for values, new_values in zip(vars(self).values(), vars(other).values(), strict=True):
                values[queries, : new_values.shape[1]] = new_values
        else:
            query = np.repeat(queries, other.keys.shape[1])
            self.add_candidates(query, other.distances.ravel(), other.keys.ravel(), other.classes.ravel())
        return self

    def add_candidates(self, query: Ints, distance: Floats, key: Ints, row_class: np.ndarray) -> None:
        """Keep the k best of the present rows and these candidates, of which a query may have any number.

        The four arrays have an entry for each candidate. A row that is offered twice counts once.
        """
        worst = self.distances[query, -1]
        is_better = (distance < worst) | ((distance == worst) & (key < self.keys[query, -1]))
        changed_queries = np.flatnonzero(np.bincount(query[is_better]))
        held_row, held_place = np.nonzero(self.keys[changed_queries] != NO_KEY)
        held = (changed_queries[held_row], held_place)

        query = np.concatenate([held[0], query[is_better]])
        distance = np.concatenate([self.distances[held], distance[is_better]])
        key = np.concatenate([self.keys[held], key[is_better]])
        row_class = np.concatenate([self.classes[held], row_class[is_better]])

        order = _rank_distinct(query, distance, key)
        query = query[order]
        place = np.arange(len(query)) - run_offsets(np.bincount(query))[query]
        is_kept = place < self.keys.shape[1]
        target = (query[is_kept], place[is_kept])
        kept = order[is_kept]
        self.distances[target] = distance[kept]
        self.keys[target] = key[kept]
        self.classes[target] = row_class[kept]


def _rank_distinct(query: Ints, distance: Floats, key: Ints) -> Ints:
    """The positions of the distinct candidates, sorted by query, then distance, then key."""
    # Complex numbers sort by their real part and then their imaginary part, far faster than `lexsort` sorts two arrays.
    # That sort is quicker still on input that is in the order of the queries.
    order = np.argsort(query)
    rank = (query + 1j * distance)[order]
    by_rank = np.argsort(rank, kind="stable")
    order = order[by_rank]
    rank = rank[by_rank]

    ties_previous = np.append(False, rank[1:] == rank[:-1])[: len(rank)]
    if not ties_previous.any():
        return order
    tied = np.flatnonzero(ties_previous | np.roll(ties_previous, -1))
    tie_number = np.cumsum(~ties_previous)[tied]
    key_rank = np.unique(key[order[tied]], return_inverse=True)[1]
    order[tied] = order[tied][np.argsort(tie_number * len(tied) + key_rank)]

    sorted_keys = key[order]
    is_repeat = ties_previous & (sorted_keys == np.roll(sorted_keys, 1))
    return order[~is_repeat]
