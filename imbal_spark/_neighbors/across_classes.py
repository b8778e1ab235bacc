"""The Spark side of the search across classes: loading all labelled rows into blocks."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import encode_in_spark, values_per_row
from imbal_spark._neighbors.blocks import BlockedPoints, Capacity, PointBlock
from imbal_spark._neighbors.feature_reader import MIN_SAMPLE_ROWS, FeatureReader, max_closure_values
from imbal_spark._neighbors.loaded import GroupedRows, LoadedPoints
from imbal_spark._neighbors.metric import DistanceMetric
from imbal_spark._selection.selection import GROUP, KEY
from imbal_spark._spark.frames import project, repartition_if_small, run_on_executors
from imbal_spark._spark.pinning.policy import CheckpointChain
from imbal_spark._spark.plans import parallelism
from imbal_spark._spark.pool import MemoryPool, Pool
from imbal_spark._spark.spark_pool import SparkPool, pack_blocks
from imbal_spark._utils import limits


@contextmanager
def load_points(
    grouped: GroupedRows, features: Sequence[Feature], *, standardize: bool, exact: bool
) -> Iterator[LoadedPoints]:
    """Turn the rows into points under one metric. They are kept until the block ends, where Spark allows that.

    A table that fits a closure is collected, in one Spark action. A larger one stays on the executors.
    """
    selection = grouped.selection
    spark = selection.table.df.sparkSession
    n_rows = int(selection.sizes.sum())
    width = values_per_row(selection.table.df, features)
    capacity = Capacity(width, max_closure_values(spark), parallelism(spark))
    sample_share = max(MIN_SAMPLE_ROWS, limits.TABLE_METRIC_SAMPLE_VALUES // width) / n_rows
    reader = FeatureReader(features, selection.ids, grouped.classes, np.full(len(selection.ids), sample_share))

    with closing(CheckpointChain(may_shuffle=True)) as checkpoints:
        pool: Pool[Any]
        if capacity.fits_closure(n_rows):
            frame, rows = selection.collect(*encode_in_spark(features))
            pool = MemoryPool([frame])
            del frame
            capacity = replace(capacity, run_on_executors=partial(run_on_executors, spark))
        else:
            rows = selection.with_keys_shuffling_repeats_only()
            encoded = repartition_if_small(project(rows, GROUP, KEY, *encode_in_spark(features)), n_rows)
            pool = SparkPool(
                pack_blocks(encoded, lambda frame: frame, capacity.block_rows), checkpoints, keep_source=True
            )

        # The pool holds pandas frames until the metric is known, and points from then on.
        summary = reader.merge_summaries(pool.gather(reader.summarize), n_rows)
        metric = DistanceMetric.fit(reader.decode(summary.sample), standardize)
        group_strata = grouped.strata

        def to_block(frame: pd.DataFrame) -> PointBlock:
            points = metric.to_points(reader.decode(frame), len(frame))
            return reader.to_block(frame, points, group_strata).sorted_by_key()

        pool.update(to_block)
        points = BlockedPoints(pool, grouped.classes, grouped.strata, selection.sizes, capacity, exact)
        yield LoadedPoints(points, rows, reader, summary.profiles, {0: metric}, grouped.source)
