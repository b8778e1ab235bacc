"""What the cleaning methods share. They drop rows by their neighbours, so they have no target counts."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._neighbors.blocks import BlockedPoints
from imbal_spark._utils.arrays import Ints
from imbal_spark._utils.params import Label, param
from imbal_spark._utils.text import pluralize
from imbal_spark.samplers.distance import NeighborSampler, remaining_rows
from imbal_spark.samplers.request import CountedRows, SamplingRequest
from imbal_spark.samplers.targets import CLEANING_STRATEGY, resolve_strategy_name

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassRoles:
    """What a cleaning rule must know of the classes, which it names by their positions."""

    labels: list[Label]
    considered: list[int]
    """All classes that are not skipped."""
    strategy: str | Sequence[Label]
    first_sizes: Ints

    @property
    def to_clean(self) -> list[int]:
        return self.choose(self.first_sizes)

    @property
    def minority(self) -> int:
        return self.considered[self.first_sizes[self.considered].argmin()]

    def choose(self, sizes: Ints, strategy: str | Sequence[Label] | None = None) -> list[int]:
        """The classes to clean when they have these sizes. A name such as "majority" may pass to another class."""
        strategy = self.strategy if strategy is None else strategy
        counts = {self.labels[index]: int(sizes[index]) for index in self.considered}
        if isinstance(strategy, str):
            labels = resolve_strategy_name(counts, strategy, "under") if counts else []
        else:
            labels = [find_class(label, counts, "sampling_strategy") for label in strategy]
        return [self.labels.index(label) for label in labels]

    def has_too_small_class(self, sizes: Ints, min_rows: int) -> bool:
        """Whether the minority is gone, or another class has fewer rows than that, which ends a rule's rounds."""
        others = [index for index in self.considered if index != self.minority]
        return not sizes[self.minority] or bool((sizes[others] < min_rows).any())


@dataclass(frozen=True, kw_only=True)
class Cleaner(NeighborSampler):
    """A sampler that drops rows by their neighbours."""

    direction = "under"

    sampling_strategy: str | Sequence[Label] = param(  # type: ignore[assignment]
        "auto",
        CLEANING_STRATEGY,
        "the classes to clean: a name, or a list",
        'The names are "majority", "not minority", "not majority" and "all", and "auto" is all but the smallest class.',
    )

    @abstractmethod
    def _clean(self, points: BlockedPoints, classes: ClassRoles) -> None:
        """Drop rows from the points.

        A rule calls `search_blocks` with a function that flags rows by their neighbours, and then
        `points.drop(points.flagged(name))`.
        """

    def _resample(self, request: SamplingRequest) -> CountedRows:
        counts = request.groups.counts
        considered = request.positions_of(self._without_skipped(counts))
        classes = ClassRoles(list(counts), considered, self.sampling_strategy, np.array(list(counts.values())))
        if not classes.to_clean:
            return CountedRows(request.unchanged_rows(), counts)
        with self._load_points(request, self._choose_features(request)) as loaded:
            n_before = loaded.points.rows.size
            self._clean(loaded.points, classes)
            log.info("%s drops %s", type(self).__name__, pluralize(n_before - loaded.points.rows.size))
            return remaining_rows(request, loaded)

    def _choose_targets(self, counts: Counts) -> Counts:
        return counts

    @property
    def _counts_decide_the_plan(self) -> bool:
        return False
