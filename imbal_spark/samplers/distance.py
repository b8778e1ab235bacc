"""What the samplers share that look at the features, and those that measure distances between rows."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from pyspark.sql import DataFrame

from imbal_spark._features.choice import Feature, FeatureParams
from imbal_spark._labels.classes import Counts
from imbal_spark._neighbors.across_classes import LoadedPoints, load_points
from imbal_spark._neighbors.blocks import RowIds
from imbal_spark._neighbors.metric import DistanceMetric
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import FLAG, Label, param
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
        selection, classes, _ = request.select_labelled()
        with load_points(selection, classes, request.groups.strata, features, self.standardize) as loaded:
            warn_of_dominant_feature(features, [loaded.metric])
            yield loaded


def keep_rows(request: SamplingRequest, loaded: LoadedPoints, kept: RowIds, labels: Sequence[Label]) -> CountedRows:
    """The input, with only these rows left of the classes `labels`."""
    counts = _count_by_class(request, loaded, kept, labels)
    return _replace_classes(request, loaded.rows_with_keys(kept.keys), counts)


def drop_rows(request: SamplingRequest, loaded: LoadedPoints, dropped: RowIds, labels: Sequence[Label]) -> CountedRows:
    """The input without these rows, which are of the classes `labels`."""
    n_dropped = _count_by_class(request, loaded, dropped, labels)
    counts = {label: request.groups.counts[label] - size for label, size in n_dropped.items()}
    return _replace_classes(request, loaded.rows_without_keys(dropped.keys), counts)


def _count_by_class(request: SamplingRequest, loaded: LoadedPoints, rows: RowIds, labels: Sequence[Label]) -> Counts:
    sizes = np.bincount(loaded.reader.group_classes[rows.groups], minlength=len(request.groups.classes))
    return dict(zip(labels, sizes[request.positions_of(labels)].tolist(), strict=True))


def _replace_classes(request: SamplingRequest, rows: DataFrame, counts: Counts) -> CountedRows:
    """The input, with the classes in `counts` taken from `rows`."""
    labels = list(counts)
    after = request.groups.counts | counts
    emptied = [label for label, size in after.items() if not size]
    if emptied:
        log.warning("No row is left of %s: %s", pluralize(len(emptied), "class", "classes"), quote_all(emptied))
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
