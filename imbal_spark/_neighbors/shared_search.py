"""A search within groups, shared among tasks that each hold all the rows.

Array code: no Spark.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from imbal_spark._neighbors.kernels.symmetric import MIN_ROWS
from imbal_spark._neighbors.neighbors import Neighbors
from imbal_spark._neighbors.points import KeyedPoints, Points
from imbal_spark._neighbors.search import find_neighbors, prefers_symmetric_search, search_symmetrically
from imbal_spark._utils.arrays import Ints, run_offsets

_MAX_TASKS_SPLITTING_PAIRS = 8
"""A task that takes a share of the pairs returns a list for every row, so the driver gets this many such results."""


@dataclass(frozen=True)
class SharedSearch:
    """The k nearest other rows of each query, within the query's own group.

    Rows are numbered through all groups, and a row's number is its key.
    """

    groups: Sequence[Points]
    queries: Ints
    """Row numbers in ascending order."""
    k: int
    n_tasks: int = 1
    splits_pairs: bool = False
    """Whether tasks share the pairs of one symmetric search, which is half the work. Otherwise they share queries."""

    def count_pairs(self) -> float:
        return float(self._group_sizes()[self._group_of_queries()].sum(dtype=float))

    def split_into(self, n_tasks: int) -> "SharedSearch":
        """The same search, for that many tasks."""
        points = self.groups[0]
        max_tasks = min(_MAX_TASKS_SPLITTING_PAIRS, len(points) // (2 * MIN_ROWS))
        splits_pairs = (
            len(self.groups) == 1
            and 1 < n_tasks <= max_tasks
            and prefers_symmetric_search(points, len(self.queries), self.k + 1)
        )
        return replace(self, n_tasks=n_tasks, splits_pairs=splits_pairs)

    def run_task(self, task: int) -> Ints | Neighbors:
        """One task's result, for `combine`. Tasks compare about equally many pairs."""
        if self.splits_pairs:
            rows = KeyedPoints.of(self.groups[0], np.arange(len(self.groups[0])))
            return search_symmetrically(rows, self.k + 1, task, self.n_tasks)

        sizes = self._group_sizes()
        group_of_query = self._group_of_queries()
        pairs_before = run_offsets(sizes[group_of_query].astype(float))
        in_task = (pairs_before * (self.n_tasks / self.count_pairs())).astype(np.int64) == task
        groups, group_starts = np.unique(group_of_query[in_task], return_index=True)
        queries_by_group = np.split(self.queries[in_task], group_starts[1:])

        offsets = run_offsets(sizes)
        results = [np.empty((0, self.k), np.int64)]
        for group, queries in zip(groups, queries_by_group, strict=False):
            reference = KeyedPoints.of(self.groups[group], offsets[group] + np.arange(sizes[group]))
            found = find_neighbors(reference[queries - offsets[group]], reference, self.k + 1)
            results.append(found.without_self(queries).keys)
        return np.concatenate(results)

    def combine(self, results: Sequence[Any]) -> Ints:
        """The row numbers of each query's neighbours, from the results of all tasks in their order."""
        if not self.splits_pairs:
            return np.concatenate(results)
        found: Neighbors = reduce(Neighbors.merge, results)
        return found[self.queries].without_self(self.queries).keys

    def _group_sizes(self) -> Ints:
        return np.array([len(points) for points in self.groups])

    def _group_of_queries(self) -> Ints:
        return np.searchsorted(np.cumsum(self._group_sizes()), self.queries, side="right")
