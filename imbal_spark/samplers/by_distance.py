"""What the samplers that measure distances share."""

import logging
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from imbal_spark._features.choice import Feature
from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._neighbors.metric import Metric
from imbal_spark._neighbors.placed import Placed, placed
from imbal_spark._neighbors.space import Space
from imbal_spark._utils.params import FLAG, Label, param
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.samplers.base import FeatureSampler, Outcome, Request
from imbal_spark.samplers.targets import CLEANING, classes_named
from imbal_spark.samplers.under.cleaning import Chosen

log = logging.getLogger(__name__)

_DOMINANT_SHARE = 0.9


@dataclass(frozen=True, kw_only=True)
class DistanceSampler(FeatureSampler):
    standardize: bool = param(False, FLAG, "measure distances in standard deviations of each feature")

    @contextmanager
    def _placed(self, request: Request, features: Sequence[Feature]) -> Iterator[Placed]:
        """Its groups are those of the labelled rows, in their order."""
        groups = request.groups
        selection, labelled = request.only(groups.classes)
        with placed(selection, groups.class_of[labelled], groups.strata, features, self.standardize) as rows:
            point_out_dominance(features, [rows.metric])
            yield rows

    def _outcome(self, request: Request, rows: Placed, chosen: Chosen, among: Sequence[Label], keep: bool) -> Outcome:
        """The rows of the classes `among` are only the chosen ones, or all but those."""
        groups, (keys, group) = request.groups, chosen
        found = np.bincount(rows.frames.class_of[group], minlength=len(groups.classes)).tolist()
        after = groups.counts | {
            label: size if keep else groups.counts[label] - size
            for label, size in zip(groups.classes, found, strict=True)
            if label in among
        }
        if emptied := [label for label, size in after.items() if not size]:
            log.warning("No row is left of %s: %s", pluralize(len(emptied), "class", "classes"), quote_all(emptied))
        left = rows.with_keys(keys, keep=keep).where(groups.in_classes(among)).selectExpr(*request.table.refs)
        return Outcome(request.table.restore(request.without(among).union(left)), after)


@dataclass(frozen=True, kw_only=True)
class Cleaner(DistanceSampler):
    """Drops rows by their neighbours, so it has no target count, and `plan` runs the whole search."""

    direction = "under"

    sampling_strategy: str | Sequence[Label] = param("auto", CLEANING, "the classes to clean: a name, or a list")  # type: ignore[assignment]

    @property
    def _counts_tell_the_plan(self) -> bool:
        return False

    def _targets(self, counts: Counts) -> Counts:
        self._classes(counts)
        return counts

    def _classes(self, counts: Counts) -> list[Label]:
        considered = self._considered(counts)
        if isinstance(self.sampling_strategy, str):
            return classes_named(considered, self.sampling_strategy, "under") if considered else []
        return [find_class(label, considered, "sampling_strategy") for label in self.sampling_strategy]

    def _resample(self, request: Request) -> Outcome:
        groups = request.groups
        if not (labels := self._classes(groups.counts)):
            return Outcome(request.table.restore(request.table.df), groups.counts)
        with self._placed(request, self._features(request)) as rows:
            dropped = self._dropped(rows.space, [groups.classes.index(label) for label in labels])
        log.info("%s drops %s", type(self).__name__, pluralize(len(dropped[0])))
        return self._outcome(request, rows, dropped, labels, keep=False)

    @abstractmethod
    def _dropped(self, space: Space, classes: Sequence[int]) -> Chosen: ...


def point_out_dominance(features: Sequence[Feature], metrics: Sequence[Metric]) -> None:
    shares = np.mean([metric.variance_shares() for metric in metrics], axis=0)
    widest = features[int(shares.argmax())]
    if shares.max() > _DOMINANT_SHARE and np.count_nonzero(shares) > 1 and widest.kind == "number":
        log.warning(
            "%s has %.0f%% of the features' variance, so it all but decides who is a neighbour. "
            "Consider standardize=True.",
            quote(widest.field.name),
            100 * shares.max(),
        )
