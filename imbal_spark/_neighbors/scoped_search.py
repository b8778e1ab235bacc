"""The neighbour search between two blocks, in which a row meets only the rows of its own scope.

Array code: no Spark.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset
from imbal_spark._neighbors.neighbors import Neighbors
from imbal_spark._neighbors.points import KeyedPoints
from imbal_spark._neighbors.search import find_neighbors
from imbal_spark._utils.arrays import Floats, Ints, split_by_value


@dataclass(frozen=True)
class Search:
    """What is sought for each query. A scope is a stratum or, with `same_class`, a group."""

    k: int
    same_class: bool = False
    farthest: bool = False
    keeps_self: bool = False
    """Whether a query that is among the reference rows counts as its own neighbour."""
    class_penalties: Floats | None = None
    """With `same_class`, what a differing category costs in each class, if each has a metric of its own."""

    @property
    def n_places(self) -> int:
        """The length of a list of neighbours before `finish`."""
        return self.k if self.keeps_self else self.k + 1

    def run(self, queries: PointBlock, reference: PointBlock) -> Neighbors:
        """The result for one part of the reference. Merge those of all parts, and then `finish`."""
        reference_rows = dict(split_by_value(self.scopes_of(reference)))
        found = Neighbors.empty(len(queries), self.n_places)
        for scope, rows, points in self.iter_scopes(queries):
            if scope in reference_rows:
                in_scope = self._take(reference, reference_rows[scope])
                found.merge(find_neighbors(points, in_scope, self.n_places, farthest=self.farthest), rows)
        return found

    def finish(self, found: Neighbors, query_keys: Ints) -> Neighbors:
        return found if self.keeps_self else found.without_self(query_keys)

    def scopes_of(self, block: PointBlock) -> Ints:
        return block.groups if self.same_class else block.strata

    def iter_scopes(self, block: PointBlock) -> Iterator[tuple[int, Ints, KeyedPoints]]:
        """Each scope, with the positions of its rows and their points."""
        for scope, rows in split_by_value(self.scopes_of(block)):
            yield scope, rows, self._take(block, rows)

    def group_scopes(self, points: BlockedPoints) -> Ints:
        return np.arange(len(points.sizes)) if self.same_class else points.group_strata

    def count_by_scope(self, points: BlockedPoints, subset: RowSubset) -> Ints:
        return np.bincount(self.group_scopes(points), subset.sizes).astype(np.int64)

    def _take(self, block: PointBlock, rows: Ints) -> KeyedPoints:
        """Some rows of one scope, given in ascending order."""
        taken = KeyedPoints(block.points, block.keys, block.classes)
        if len(rows) < len(block):
            taken = taken[rows]
        if self.class_penalties is None:
            return taken
        return replace(taken, points=replace(taken.points, penalty=self.class_penalties[taken.classes[0]]))
