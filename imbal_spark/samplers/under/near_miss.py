"""NearMiss (Mani and Zhang, 2003)."""

import logging
from dataclasses import dataclass

import numpy as np

from imbal_spark._utils.params import Label, ParamType, integer, is_integer, param
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError
from imbal_spark.samplers.base import Outcome, Request, SamplingPlan
from imbal_spark.samplers.by_distance import DistanceSampler
from imbal_spark.samplers.under.cleaning import near_miss

log = logging.getLogger(__name__)

_VERSION = ParamType("1, 2 or 3", lambda value: is_integer(value) and 1 <= value <= 3, int, int)


@dataclass(frozen=True, kw_only=True)
class NearMiss(DistanceSampler):
    """Keep the rows of each large class by their mean distance to `n_neighbors` rows of the smallest class.

    Version 1 keeps those closest to their nearest, and version 2 those closest to their farthest. Version 3 lists the
    `n_neighbors_ver3` nearest rows of each minority row, and keeps those of them that are farthest from their nearest;
    a class ends below its target if the list is shorter.

    Runs about five Spark actions; the driver holds a bounded batch of the minority, and the keys of the kept rows.
    """

    direction = "under"

    version: int = param(1, _VERSION, "for near-miss: 1, 2 or 3")
    n_neighbors: int = param(3, integer(1), "how many nearest neighbours judge a row")
    n_neighbors_ver3: int = param(3, integer(1), "for near-miss 3: how many rows each minority row puts on the list")

    @property
    def _counts_tell_the_plan(self) -> bool:
        return self.version < 3

    def _minority(self, request: Request) -> Label:
        counts = self._considered(request.groups.counts)
        return min(counts, key=counts.__getitem__)

    def _plan(self, request: Request) -> SamplingPlan:
        if request.changing and (rows := request.groups.counts[label := self._minority(request)]) < self.n_neighbors:
            raise DataError(
                f"The smallest class, {quote(label)}, has {pluralize(rows)}, fewer than n_neighbors={self.n_neighbors}. "
                "Lower n_neighbors, or name that class in skip_classes."
            )
        return super()._plan(request)

    def _resample(self, request: Request) -> Outcome:
        groups, labels = request.groups, request.changing
        if not labels:
            return Outcome(request.table.restore(request.table.df), groups.counts)
        classes = [groups.classes.index(label) for label in labels]
        wanted = (request.group_targets * np.isin(groups.class_of, classes))[groups.class_of >= 0]
        with self._placed(request, self._features(request)) as rows:
            minority = groups.classes.index(self._minority(request))
            for group in np.intersect1d(rows.space.without(minority), np.flatnonzero(wanted)) if groups.strata else ():
                raise DataError(
                    f"{groups.describe(request.table, int(np.flatnonzero(groups.class_of >= 0)[group]))} has no row of "
                    f"class {quote(groups.classes[minority])} in its stratum to be near. Use fewer or coarser strata."
                )
            kept = near_miss(
                rows.space, classes, minority, wanted, self.version, self.n_neighbors, self.n_neighbors_ver3
            )
        if missing := int(wanted.sum()) - len(kept[0]):
            log.warning("The list of version 3 is %s short of the targets. Raise n_neighbors_ver3", pluralize(missing))
        return self._outcome(request, rows, kept, labels, keep=True)
