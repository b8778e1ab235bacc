"""What the cleaning methods share. They drop rows by their neighbours, so they have no target counts."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._neighbors.blocks import BlockedPoints, RowIds
from imbal_spark._utils.params import Label, param
from imbal_spark._utils.text import pluralize
from imbal_spark.samplers.distance import DistanceSampler, drop_rows
from imbal_spark.samplers.request import CountedRows, SamplingRequest
from imbal_spark.samplers.targets import CLEANING_STRATEGY, resolve_strategy_name

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Cleaner(DistanceSampler):
    """A sampler that drops rows by their neighbours."""

    direction = "under"

    sampling_strategy: str | Sequence[Label] = param(  # type: ignore[assignment]
        "auto",
        CLEANING_STRATEGY,
        "the classes to clean: a name, or a list",
        'The names are "majority", "not minority", "not majority" and "all", and "auto" is all but the smallest class.',
    )

    @abstractmethod
    def _find_rows_to_drop(self, points: BlockedPoints, classes: Sequence[int]) -> RowIds:
        """Return the rows to drop, all of which are of these classes. They are given as positions, not labels.

        A rule loops over `points.search(points.of_classes(classes), k)`, collects `RowIds.of(rows, is_dropped)`, and
        returns their `RowIds.union`. A row is not its own neighbour. In a small stratum it may have fewer than k, which
        `Neighbors.is_filled` shows.
        """

    def _resample(self, request: SamplingRequest) -> CountedRows:
        labels = self._choose_classes(request.groups.counts)
        if not labels:
            return CountedRows(request.unchanged_rows(), request.groups.counts)
        with self._load_points(request, self._choose_features(request)) as loaded:
            dropped = self._find_rows_to_drop(loaded.points, request.positions_of(labels))
        log.info("%s drops %s", type(self).__name__, pluralize(len(dropped.keys)))
        return drop_rows(request, loaded, dropped, labels)

    def _choose_classes(self, counts: Counts) -> list[Label]:
        considered = self._without_skipped(counts)
        if not isinstance(self.sampling_strategy, str):
            return [find_class(label, considered, "sampling_strategy") for label in self.sampling_strategy]
        return resolve_strategy_name(considered, self.sampling_strategy, "under") if considered else []

    def _choose_targets(self, counts: Counts) -> Counts:
        return counts

    @property
    def _counts_decide_the_plan(self) -> bool:
        return False
