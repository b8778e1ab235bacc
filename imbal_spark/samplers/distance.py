"""What the samplers share that look at the features, and those that measure distances between rows."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from imbal_spark._features.choice import Feature, FeatureParams
from imbal_spark._neighbors.across_classes import load_points
from imbal_spark._neighbors.loaded import LoadedPoints
from imbal_spark._neighbors.metric import DistanceMetric
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import FLAG, choice, param
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.samplers.base import Sampler
from imbal_spark.samplers.request import CountedRows, SamplingRequest

log = logging.getLogger(__name__)

_DOMINANT_VARIANCE_SHARE = 0.9
"""A feature with this share of the variance moves a distance three times as much as all others together."""


@dataclass(frozen=True, kw_only=True)
class FeatureSampler(FeatureParams, Sampler):
    """A sampler that looks at the features."""

    def _check_columns(self, table: Table) -> None:
        self.check_feature_columns(table)

    def _choose_features(self, request: SamplingRequest) -> list[Feature]:
        reserved = [request.groups.label, request.id_field, *request.groups.strata]
        features, _ = self.choose_features(request.table, reserved)
        return features


@dataclass(frozen=True, kw_only=True)
class DistanceSampler(FeatureSampler):
    """A sampler that measures distances between rows."""

    standardize: bool = param(
        False,
        FLAG,
        "measure distances in standard deviations of each feature",
        "Without it, a feature in large units, such as an amount of money, decides alone which rows are neighbours.",
    )

    @contextmanager
    def _load_points(self, request: SamplingRequest, features: Sequence[Feature]) -> Iterator[LoadedPoints]:
        """All labelled rows, ready for searches across classes. The groups are those of `request.select_labelled`."""
        labelled = request.select_labelled()
        with load_points(labelled, features, standardize=self.standardize, exact=self._is_exact) as loaded:
            warn_of_dominant_feature(features, list(loaded.metrics.values()))
            yield loaded

    @property
    def _is_exact(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class NeighborSampler(DistanceSampler):
    """A sampler that searches for nearest neighbours."""

    neighbors: str = param(
        "exact",
        choice("exact", "partition"),
        "exact, or partition for a search among millions of rows",
        'With "partition", a row\'s neighbours are sought in the few cells of near rows around it. That takes linear '
        "time, and the log gives the share of the true neighbours that it finds.",
    )

    @property
    def _is_exact(self) -> bool:
        return self.neighbors == "exact"


def remaining_rows(request: SamplingRequest, loaded: LoadedPoints) -> CountedRows:
    """The input without the rows that were dropped from the points."""
    before = request.groups.counts
    after = dict(zip(before, loaded.points.class_sizes.tolist(), strict=True))
    labels = [label for label in before if after[label] != before[label]]
    if not labels:
        return CountedRows(request.unchanged_rows(), after)
    emptied = [label for label in labels if not after[label]]
    if emptied:
        log.warning("No row is left of %s: %s", pluralize(len(emptied), "class", "classes"), quote_all(emptied))

    rows = loaded.remaining_rows(request.positions_of(labels), sum(before[label] for label in labels))
    replacement = rows.where(request.groups.in_classes(labels)).selectExpr(*request.table.refs)
    return CountedRows(request.table.restore(request.rows_outside(labels).union(replacement)), after)


def warn_of_dominant_feature(features: Sequence[Feature], metrics: Sequence[DistanceMetric]) -> None:
    shares = np.mean([metric.variance_shares() for metric in metrics], axis=0)
    widest = features[int(shares.argmax())]
    if shares.max() > _DOMINANT_VARIANCE_SHARE and np.count_nonzero(shares) > 1 and widest.kind == "number":
        log.warning(
            "%s has %.0f%% of the features' variance, so it all but decides who is a neighbour. "
            "Consider standardize=True.",
            quote(widest.field.name),
            100 * shares.max(),
        )
