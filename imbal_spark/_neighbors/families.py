"""Rows with their encoded features in pandas, as the driver and the executors both handle them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from imbal_spark._features.choice import Feature
from imbal_spark._features.columns import FeatureColumn
from imbal_spark._features.transfer import FeatureProfile, decode_feature
from imbal_spark._neighbors.metric import Metric
from imbal_spark._neighbors.points import Points
from imbal_spark._selection.selection import GROUP, KEY
from imbal_spark._spark.pinning.policy import input_changed_error
from imbal_spark._spark.table import INTERNAL
from imbal_spark._synthesis.synthesis import Family
from imbal_spark._utils.arrays import Floats, Ints, run_starts

USES = f"{INTERNAL}uses"


class Maker(Protocol):
    def batches(self, family: Family) -> int: ...

    def make(self, family: Family, batch: int) -> Mapping[str, Any]: ...


def made(maker: Maker, family: Family) -> Iterator[pd.DataFrame]:
    return (pd.DataFrame(maker.make(family, batch), copy=False) for batch in range(maker.batches(family)))


Inspection = tuple[pd.DataFrame, list[FeatureProfile], int]


@dataclass(frozen=True)
class FeatureFrames:
    """Works on frames of `GROUP`, `KEY` and the encoded features. The arrays have an entry for each group."""

    features: Sequence[Feature]
    ids: Ints
    class_of: Ints
    sample_share: Floats

    def group_of(self, frame: pd.DataFrame) -> Ints:
        return pd.Index(self.ids).get_indexer(frame[GROUP])

    def sizes(self, frame: pd.DataFrame) -> Ints:
        return np.bincount(self.group_of(frame), minlength=len(self.ids))

    def ordered(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.take(np.lexsort((frame[KEY], self.group_of(frame))))

    def sample(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame[KEY].to_numpy() / 2.0**63 <= self.sample_share[self.group_of(frame)]]

    def columns(self, frame: pd.DataFrame) -> list[FeatureColumn]:
        return [decode_feature(feature, frame) for feature in self.features]

    def inspect(self, frame: pd.DataFrame) -> Inspection:
        """Checks every row."""
        traits = [FeatureProfile.of(*pair) for pair in zip(self.features, self.columns(frame), strict=True)]
        return self.sample(frame), traits, len(frame)

    def inspected(self, parts: Sequence[Inspection], expected_rows: int) -> tuple[pd.DataFrame, list[FeatureProfile]]:
        """The sample and the traits of all rows."""
        if sum(rows for _, _, rows in parts) != expected_rows:
            raise input_changed_error()
        samples, traits, _ = zip(*parts, strict=True)
        merged = [FeatureProfile.merge(feature, each) for feature, *each in zip(self.features, *traits, strict=True)]
        return self.ordered(pd.concat([sample for sample in samples if len(sample)])), merged

    def metrics(self, sample: pd.DataFrame, standardize: bool) -> dict[int, Metric]:
        """One for each class."""
        classes = sample.groupby(self.class_of[self.group_of(sample)])
        return {int(index): Metric.fit(self.columns(rows), standardize) for index, rows in classes}

    def points(self, frame: pd.DataFrame, metrics: Mapping[int, Metric]) -> Iterator[tuple[int, slice, Points]]:
        """Each group of an ordered frame, its rows, and their points."""
        groups = self.group_of(frame)
        for whole in _runs(self.class_of[groups]):
            rows = frame.iloc[whole]
            points = metrics[self.class_of[groups[whole.start]]].points(self.columns(rows), len(rows))
            for part in _runs(groups[whole]):
                place = slice(whole.start + part.start, whole.start + part.stop)
                yield int(groups[place.start]), place, points[part]

    def family(self, frame: pd.DataFrame, neighbours: np.ndarray) -> Family:
        class_of, ends = self.class_of[self.group_of(frame)].astype(np.int32), np.cumsum(frame[USES].to_numpy())
        return Family(self.columns(frame), frame[KEY].to_numpy(), class_of, neighbours, ends)


def _runs(values: Ints) -> list[slice]:
    first = run_starts(values).tolist()
    return [slice(*ends) for ends in zip(first, [*first[1:], len(values)], strict=False)]
