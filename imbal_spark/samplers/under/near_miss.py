"""NearMiss."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset, State
from imbal_spark._neighbors.join import search_blocks
from imbal_spark._neighbors.lowest_scores import select_lowest
from imbal_spark._neighbors.neighbors import NO_KEY, Neighbors
from imbal_spark._neighbors.nominations import NOMINATOR, find_nearest_rows
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._utils.arrays import Ints
from imbal_spark._utils.params import Label, ParamType, integer, is_integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError
from imbal_spark.samplers.distance import NeighborSampler, remaining_rows
from imbal_spark.samplers.request import CountedRows, SamplingPlan, SamplingRequest

log = logging.getLogger(__name__)

_SCORE = "sum of distances"
_IS_LISTED = "is on the list"

_VERSION = ParamType("1, 2 or 3", lambda value: is_integer(value) and 1 <= value <= 3, convert=int, parse=int)


@public_api()
@dataclass(frozen=True, kw_only=True)
class NearMiss(NeighborSampler):
    """Keep the rows of each large class by their mean distance to `n_neighbors` rows of the smallest class.

    Notes
    -----
    The large classes are compared with the smallest. That takes one Spark action if the table fits a closure, and about
    eight otherwise.

    References
    ----------
    Mani and Zhang (2003), "kNN approach to unbalanced data distributions: a case study involving information
    extraction".

    Examples
    --------
    >>> smaller = im.NearMiss(version=1, sampling_strategy=0.5, id_col="id").fit_resample(df)
    >>> im.class_counts(smaller).counts
    {0: 200, 1: 100}
    """

    direction = "under"

    version: int = param(
        1,
        _VERSION,
        "for near-miss: 1, 2 or 3",
        "Version 1 keeps the rows that are closest to their nearest minority rows, and version 2 those closest to "
        "their farthest. Version 3 first lists the nearest rows of each minority row, and keeps those on the list that "
        "are farthest from their nearest. A class then ends below its target if the list is shorter.",
    )
    n_neighbors: int = param(3, integer(1), "how many nearest neighbours judge a row")
    n_neighbors_ver3: int = param(3, integer(1), "for near-miss 3: how many rows each minority row puts on the list")

    def _resample(self, request: SamplingRequest) -> CountedRows:
        labels = request.changing_classes
        if not labels:
            return CountedRows(request.unchanged_rows(), request.groups.counts)
        classes = request.positions_of(labels)
        (minority,) = request.positions_of([self._find_minority(request)])
        n_kept = request.changing_targets
        _check_minority_in_each_stratum(request, minority, n_kept)

        with self._load_points(request, self._choose_features(request)) as loaded:
            points = loaded.points
            kept = self._find_rows_to_keep(points, classes, minority, n_kept)
            n_missing = int(n_kept.sum()) - kept.size
            if n_missing:
                log.warning(
                    "The list of version 3 is %s short of the targets. Raise n_neighbors_ver3", pluralize(n_missing)
                )
            points.drop(points.of_classes(classes).minus(kept))
            return remaining_rows(request, loaded)

    def _find_rows_to_keep(
        self, points: BlockedPoints, classes: Sequence[int], minority: int, n_kept: Ints
    ) -> RowSubset:
        """`n_kept[g]` rows of each group g."""
        minority_rows = points.of_classes([minority])
        if self.version == 3:
            candidates = _list_nearest_rows(points, minority_rows, classes, self.n_neighbors_ver3)
        else:
            candidates = points.of_classes(classes)
        sign = -1 if self.version == 3 else 1

        def add_distances(rows: PointBlock, found: Neighbors) -> State:
            # A stratum with too few minority rows leaves places empty, and distances to the farthest are negated.
            return {_SCORE: sign * np.sqrt(np.abs(np.where(found.is_filled, found.distances, 0))).sum(axis=1)}

        search = Search(self.n_neighbors, farthest=self.version == 2, keeps_self=True)
        search_blocks(points, candidates, search, add_distances, minority_rows)
        return select_lowest(points, candidates, lambda block: block.state[_SCORE], n_kept)

    def _find_minority(self, request: SamplingRequest) -> Label:
        counts = self._without_skipped(request.groups.counts)
        return min(counts, key=counts.__getitem__)

    def _plan(self, request: SamplingRequest) -> SamplingPlan:
        if request.changing_classes:
            minority = self._find_minority(request)
            size = request.groups.counts[minority]
            if size < self.n_neighbors:
                raise DataError(
                    f"The smallest class, {quote(minority)}, has {pluralize(size)}, fewer than "
                    f"n_neighbors={self.n_neighbors}. Lower n_neighbors, or name that class in skip_classes."
                )
        return super()._plan(request)

    @property
    def _counts_decide_the_plan(self) -> bool:
        return self.version != 3


def _list_nearest_rows(points: BlockedPoints, minority_rows: RowSubset, classes: Sequence[int], k: int) -> RowSubset:
    """The k nearest rows of each of these classes to each minority row."""

    def add_to_list(block: PointBlock) -> State:
        return {_IS_LISTED: (block.state[NOMINATOR] != NO_KEY) | block.state.get(_IS_LISTED, False)}

    for index in classes:
        find_nearest_rows(points, minority_rows, k, points.of_classes([index]))
        points.assign(add_to_list)
    return points.flagged(_IS_LISTED)


def _check_minority_in_each_stratum(request: SamplingRequest, minority: int, n_kept: Ints) -> None:
    labelled = request.select_labelled()
    stranded = np.flatnonzero((n_kept > 0) & ~np.isin(labelled.strata, labelled.strata[labelled.classes == minority]))
    if len(stranded):
        raise DataError(
            f"{request.describe_labelled_group(stranded[0])} has no row of class "
            f"{quote(request.groups.classes[minority])} in its stratum to be near. Use fewer or coarser strata."
        )
