"""Rows that have been loaded into blocks, and the way from the blocks back to a DataFrame."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from imbal_spark._features.transfer import FeatureProfile
from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock
from imbal_spark._neighbors.feature_reader import FeatureReader
from imbal_spark._neighbors.metric import DistanceMetric
from imbal_spark._selection.selection import KEY, Selection
from imbal_spark._spark.frames import local_frame
from imbal_spark._spark.pinning.policy import keep_result
from imbal_spark._spark.spark_pool import SparkPool
from imbal_spark._utils.arrays import Ints


class GroupedRows(NamedTuple):
    """The rows to load. Each array has an entry for each of the selection's groups."""

    selection: Selection
    classes: Ints
    """The position of the group's class."""
    strata: Ints
    targets: Ints
    """The rows that the group should have afterwards."""
    source: DataFrame
    """The whole input, which a sampler makes its result from."""

    @property
    def n_new(self) -> Ints:
        """The rows to add."""
        return self.targets - self.selection.sizes


@dataclass(frozen=True)
class LoadedPoints:
    """A table's rows in two forms with the same keys: as points to search, and as a DataFrame."""

    points: BlockedPoints
    rows: DataFrame
    reader: FeatureReader
    profiles: Sequence[FeatureProfile]
    metrics: Mapping[int, DistanceMetric]
    """The metric of each class, by its position; or a single one for all classes."""
    source: DataFrame
    """What `export` keeps lasts as long as the DataFrames that are made from this one afterwards."""

    def export(self, to_rows: Callable[[PointBlock], Ints], names: list[str], max_rows: int) -> DataFrame:
        """A table of longs, from a matrix for each block. It outlasts the blocks, and is ready to be joined.

        One pass. Few rows are collected. Many stay on the executors, in a copy where Spark allows one.
        """
        pool = self.points.pool
        if isinstance(pool, SparkPool) and not self.points.capacity.fits_closure(max_rows, len(names)):
            schema = ", ".join(f"{name} bigint" for name in names)
            rows = pool.to_rows(lambda block: pd.DataFrame(to_rows(block), columns=names), schema)
            return keep_result(rows, self.source).hint("merge")
        columns = np.concatenate(pool.gather(to_rows)).T
        return local_frame(self.rows.sparkSession, dict(zip(names, columns, strict=True)))

    def remaining_rows(self, classes: Sequence[int], n_before: int) -> DataFrame:
        """The rows without those that were dropped. Only rows of these classes, which had `n_before`, are right.

        The rows are joined with the keys of either the remaining or the dropped ones, whichever are fewer.
        """
        n_remaining = self.points.of_classes(classes).size
        lists_remaining = 2 * n_remaining < n_before

        def list_keys(block: PointBlock) -> Ints:
            return block.keys[np.isin(block.classes, classes) & (block.remains == lists_remaining), None]

        if not n_remaining:
            return self.rows.where("false")
        keys = self.export(list_keys, [KEY], min(n_remaining, n_before - n_remaining))
        return self.rows.join(keys, KEY, "left_semi" if lists_remaining else "left_anti")
