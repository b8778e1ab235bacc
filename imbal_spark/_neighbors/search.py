"""A search within groups, shared among jobs that each hold all points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imbal_spark._neighbors.exact import Nearest, among_themselves, is_all_pairs, nearest_others, without_self
from imbal_spark._neighbors.kernels.symmetric import LEAST_ROWS
from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Ints, run_offsets

_MOST_PAIR_JOBS = 8


@dataclass(frozen=True)
class Search:
    """The k nearest other rows of ascending `queries`, each in its own group. Rows are numbered through all groups."""

    groups: Sequence[Points]
    queries: Ints
    k: int
    jobs: int = 1
    by_pairs: bool = False

    def pairs(self) -> float:
        sizes, group = self._locate()
        return float(sizes[group].sum(dtype=float))

    def shared(self, jobs: int) -> "Search":
        """To be shared among that many jobs: by pairs if they are few, as each then answers in part for all rows."""
        (points, *others), size = self.groups, len(self.groups[0])
        are_few = not others and 1 < jobs <= min(_MOST_PAIR_JOBS, size // (2 * LEAST_ROWS))
        return replace(self, jobs=jobs, by_pairs=are_few and is_all_pairs(points, len(self.queries), self.k + 1))

    def share(self, job: int) -> "Ints | Nearest":
        """One job's part of the answer. Jobs are about equal in work."""
        if self.by_pairs:
            return among_themselves(self.groups[0], self.k + 1, job, self.jobs)
        sizes, group = self._locate()
        work = run_offsets(sizes[group].astype(float))
        mine = (work * (self.jobs / self.pairs())).astype(np.int64) == job
        names, firsts = np.unique(group[mine], return_index=True)
        offsets = run_offsets(sizes)
        found = [
            offsets[name] + nearest_others(self.groups[name], rows - offsets[name], self.k)
            for name, rows in zip(names, np.split(self.queries[mine], firsts[1:]), strict=False)
        ]
        return np.concatenate([np.empty((0, self.k), np.int64), *found])

    def join(self, shares: Sequence[Any]) -> Ints:
        if not self.by_pairs:
            return np.concatenate(shares)
        found = shares[0]
        for other in shares[1:]:
            other.distances[(other.keys[:, :, None] == found.keys[:, None, :]).any(axis=2)] = np.inf
            found.merged(other)
        return without_self(found.keys[self.queries], self.queries)

    def _locate(self) -> tuple[Ints, Ints]:
        sizes = np.array([len(points) for points in self.groups])
        return sizes, np.searchsorted(np.cumsum(sizes), self.queries, side="right")
