"""Reading the pandas frames in which rows travel, on the driver and on executors alike.

A frame has the columns `GROUP` and `KEY`, and the features as `encode_in_spark` gives them. A group is one class in one
stratum.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

from imbal_spark._features.choice import Feature
from imbal_spark._features.columns import FeatureColumn
from imbal_spark._features.transfer import FeatureProfile, decode_feature
from imbal_spark._neighbors.blocks import PointBlock
from imbal_spark._neighbors.graph import NeighborGraph
from imbal_spark._neighbors.metric import DistanceMetric, MetricFitter
from imbal_spark._neighbors.points import KeyedPoints, Points
from imbal_spark._selection.selection import GROUP, KEY
from imbal_spark._spark.pinning.policy import input_changed_error
from imbal_spark._spark.table import INTERNAL, is_connect
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Floats, Ints, run_starts

N_NEW = f"{INTERNAL}n_new"
"""The column that says how many new rows a row is the base of."""

MIN_SAMPLE_ROWS = 1000
"""However wide the rows, a metric is fitted to this many. That gives a standard deviation to about 2%."""

_KEY_RANGE = 2.0**63
"""Keys are uniform from 0 up to this."""


class FrameSummary(NamedTuple):
    sample: pd.DataFrame
    profiles: list[FeatureProfile]
    n_rows: int


class GroupPoints(NamedTuple):
    group: int
    rows: slice
    """Where the group's rows are in the frame."""
    points: KeyedPoints


@dataclass(frozen=True)
class FeatureReader:
    """Each array has an entry for each group, and a group is named by its position in them."""

    features: Sequence[Feature]
    group_ids: Ints
    """The values of the column `GROUP`."""
    group_classes: Ints
    sample_shares: Floats
    """The share of the rows that a metric is fitted to."""

    def groups_of(self, frame: pd.DataFrame) -> Ints:
        return pd.Index(self.group_ids).get_indexer(frame[GROUP])

    def classes_of(self, frame: pd.DataFrame) -> Ints:
        return self.group_classes[self.groups_of(frame)]

    def sort(self, frame: pd.DataFrame) -> pd.DataFrame:
        """By group, and then by key."""
        return frame.take(np.lexsort((frame[KEY], self.groups_of(frame))))

    def sample(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows of lowest key, which are the same rows however the table is partitioned."""
        return frame[frame[KEY].to_numpy() / _KEY_RANGE <= self.sample_shares[self.groups_of(frame)]]

    def decode(self, frame: pd.DataFrame) -> list[FeatureColumn]:
        """The feature columns. Raises a `DataError` for a value that no distance can be computed from."""
        return [decode_feature(feature, frame) for feature in self.features]

    def profile(self, columns: Sequence[FeatureColumn]) -> list[FeatureProfile]:
        return [FeatureProfile.of(feature, column) for feature, column in zip(self.features, columns, strict=True)]

    def summarize(self, frame: pd.DataFrame) -> FrameSummary:
        """Decodes every row, so that bad values are reported at once and not when a lazy result is read."""
        return FrameSummary(self.sample(frame), self.profile(self.decode(frame)), len(frame))

    def merge_summaries(self, summaries: Sequence[FrameSummary], expected_rows: int) -> FrameSummary:
        if sum(summary.n_rows for summary in summaries) != expected_rows:
            raise input_changed_error()
        sample = pd.concat([summary.sample for summary in summaries if len(summary.sample)])
        profiles = [
            FeatureProfile.merge(feature, [summary.profiles[position] for summary in summaries])
            for position, feature in enumerate(self.features)
        ]
        return FrameSummary(self.sort(sample), profiles, expected_rows)

    def fit_class_metrics(self, sample: pd.DataFrame, fit_metric: MetricFitter) -> dict[int, DistanceMetric]:
        by_class = sample.groupby(self.classes_of(sample))
        return {int(index): fit_metric(self.decode(rows)) for index, rows in by_class}

    def iter_points(self, frame: pd.DataFrame, metrics: Mapping[int, DistanceMetric]) -> Iterator[GroupPoints]:
        """The points of each group of a sorted frame, under the metric of its class."""
        groups = self.groups_of(frame)
        keys = frame[KEY].to_numpy()
        for class_rows in _slice_runs(self.group_classes[groups]):
            class_frame = frame.iloc[class_rows]
            metric = metrics[self.group_classes[groups[class_rows.start]]]
            class_points = metric.to_points(self.decode(class_frame), len(class_frame))
            for part in _slice_runs(groups[class_rows]):
                rows = slice(class_rows.start + part.start, class_rows.start + part.stop)
                yield GroupPoints(int(groups[rows.start]), rows, KeyedPoints.of(class_points[part], keys[rows]))

    def to_block(self, frame: pd.DataFrame, points: Points, group_strata: Ints) -> PointBlock:
        """The frame's rows, as these points."""
        groups = self.groups_of(frame)
        return PointBlock(points, frame[KEY].to_numpy(), self.group_classes[groups], groups, group_strata[groups])

    def to_graph(self, frame: pd.DataFrame, neighbors: np.ndarray) -> NeighborGraph:
        """`frame` also has `N_NEW`, and `neighbors` are positions in it."""
        return NeighborGraph(
            columns=self.decode(frame),
            keys=frame[KEY].to_numpy(),
            classes=self.classes_of(frame).astype(np.int32),
            neighbors=neighbors,
            new_row_ends=np.cumsum(frame[N_NEW].to_numpy()),
        )


def find_positions(frame: pd.DataFrame, keys: Ints) -> Ints:
    """Where the row of each key is in the frame, in the shape of `keys`."""
    return pd.Index(frame[KEY]).get_indexer(keys.ravel()).reshape(keys.shape)


def max_closure_values(spark: SparkSession) -> int:
    """How many feature values may travel to tasks in a closure."""
    return limits.CONNECT_CLOSURE_VALUES if is_connect(spark) else limits.CLOSURE_VALUES


def _slice_runs(values: Ints) -> list[slice]:
    """A slice for each run of equal values."""
    bounds = [*run_starts(values).tolist(), len(values)]
    return [slice(start, stop) for start, stop in pairwise(bounds)]
