"""Hart's rule, which the condensing methods share: keep the rows that the prototypes so far would misclassify.

A class is condensed against the minority. The prototypes start as all minority rows and a few random rows of the class,
and its other rows are the candidates.

Array code: no Spark.
"""

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset, State
from imbal_spark._neighbors.join import search_blocks
from imbal_spark._neighbors.lowest_scores import select_lowest
from imbal_spark._neighbors.neighbors import NO_KEY, Neighbors, vote
from imbal_spark._neighbors.nominations import NOMINATOR, Nominations, find_nominees, nominate
from imbal_spark._neighbors.scoped_search import Search

_IS_CANDIDATE = "is a candidate"
_IS_NEW = "is a new prototype"
_IS_MISCLASSIFIED = "is misclassified"
_HAS_TWIN = "is identical to a prototype of its class"
_DISTANCES = "distances of the nearest prototypes"
_KEYS = "keys of the nearest prototypes"
_CLASSES = "classes of the nearest prototypes"


class Condenser:
    """Classifies the candidates of one class by the vote of their k nearest prototypes.

    Attributes
    ----------
    candidates
        The rows of the class that are no prototypes.
    misclassified
        Those of them that the vote gives to the minority.
    """

    def __init__(self, points: BlockedPoints, class_index: int, minority: int, n_seeds: int, k: int) -> None:
        self._points = points
        self._k = k
        self._n_prototypes = 0
        self.candidates = points.of_classes([class_index])
        points.assign(lambda block: _as_state(Neighbors.empty(len(block), k), np.zeros(len(block), bool)))
        n_per_group = np.full(len(points.sizes), n_seeds)
        seeds = select_lowest(points, self.candidates, lambda block: block.draw_uniform(), n_per_group)
        self.add_prototypes(seeds.plus(points.of_classes([minority])))

    def add_prototypes(self, rows: RowSubset) -> None:
        """Only the new prototypes are compared with the candidates, which remember their nearest so far."""
        is_new = rows.contains
        was_candidate = self.candidates.contains
        self._points.assign(
            lambda block: {_IS_NEW: is_new(block), _IS_CANDIDATE: was_candidate(block) & ~is_new(block)}
        )
        self._n_prototypes += rows.size
        n_candidates = np.maximum(0, self.candidates.sizes - rows.sizes)
        self.candidates = RowSubset(lambda block: block.state[_IS_CANDIDATE], n_candidates)

        new_prototypes = RowSubset(lambda block: block.state[_IS_NEW], rows.sizes)
        search_blocks(self._points, self.candidates, Search(self._k, keeps_self=True), _classify, new_prototypes)
        self.misclassified = self._points.flagged(_IS_MISCLASSIFIED)

    def find_representatives(self) -> RowSubset:
        """For each prototype, the nearest of the misclassified rows whose nearest prototype it is."""

        def nominate_prototype(block: PointBlock) -> Nominations:
            nominations = Nominations(block.state[_KEYS][:, 0], block.state[_DISTANCES][:, 0], block.keys)
            return nominations.take(np.flatnonzero(block.state[_IS_MISCLASSIFIED]))

        def nominate_representative(block: PointBlock) -> Nominations:
            return Nominations.of(block.state[NOMINATOR][block.state[NOMINATOR] != NO_KEY])

        max_nominees = min(self._n_prototypes, self.misclassified.size)
        nominate(self._points, nominate_prototype, max_nominees)
        return find_nominees(self._points, nominate_representative, max_nominees)


def _classify(rows: PointBlock, found: Neighbors) -> State:
    nearest = Neighbors(rows.state[_DISTANCES], rows.state[_KEYS], rows.state[_CLASSES]).merge(found)
    # Where identical rows are of both classes, no further copy would change the vote for good.
    has_twin = rows.state[_HAS_TWIN] | ((found.distances == 0) & ~found.is_other_class(rows.classes)).any(axis=1)
    return {**_as_state(nearest, has_twin), _IS_MISCLASSIFIED: (vote(nearest.classes) != rows.classes) & ~has_twin}


def _as_state(nearest: Neighbors, has_twin: np.ndarray) -> State:
    return {_DISTANCES: nearest.distances, _KEYS: nearest.keys, _CLASSES: nearest.classes, _HAS_TWIN: has_twin}
