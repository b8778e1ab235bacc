"""The neighbour join within each class, as SMOTE needs it. This module picks the route; both give the same rows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import encode_in_spark, values_per_row
from imbal_spark._neighbors.blocks import BlockedPoints, Capacity, PointBlock, RowSubset
from imbal_spark._neighbors.feature_reader import MIN_SAMPLE_ROWS, N_NEW, FeatureReader, max_closure_values
from imbal_spark._neighbors.graph import NeighborGraph, RowGenerator
from imbal_spark._neighbors.graph_join import NEIGHBOR_KEYS, join_neighborhoods
from imbal_spark._neighbors.join import search_blocks
from imbal_spark._neighbors.loaded import GroupedRows, LoadedPoints
from imbal_spark._neighbors.metric import DistanceMetric, MetricFitter
from imbal_spark._neighbors.neighborhoods import Neighborhoods, generate_frames
from imbal_spark._neighbors.planning import estimate_core_seconds, warn_if_long
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._neighbors.shared_search import SharedSearch
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import GROUP, KEY, PART
from imbal_spark._spark.frames import (
    count_tasks,
    generate_on_executors,
    project,
    repartition_if_small,
    run_on_executors,
)
from imbal_spark._spark.pinning.policy import CheckpointChain, input_changed_error
from imbal_spark._spark.plans import parallelism
from imbal_spark._spark.spark_pool import SparkPool, pack_blocks
from imbal_spark._spark.udfs import collect_pickles, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Floats, Ints, expand_runs
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)

_QUERIES_PER_TASK = 500_000
"""Bounds a task's result where each query has few pairs, as with many small strata."""


def find_neighborhoods(
    growing: GroupedRows, features: Sequence[Feature], k: int, *, fit_metric: MetricFitter, exact: bool
) -> Neighborhoods:
    """Spread each group's new rows evenly over its rows as bases, and find the k nearest of every base row.

    If the rows fit a closure and the search is exact, they are collected. Otherwise they stay on the executors, in
    blocks. With k = 0 nothing is searched.
    """
    selection = growing.selection
    spark = selection.table.df.sparkSession
    sizes = selection.sizes
    n_rows = int(sizes.sum())
    width = values_per_row(selection.table.df, features)
    exact = exact or bool(sizes.max() <= limits.EXACT_PARTNERS)
    sample_shares = _choose_sample_shares(sizes, growing.classes, width)
    reader = FeatureReader(features, selection.ids, growing.classes, sample_shares)

    log.info("Reading the features of %s", pluralize(n_rows))
    if k and exact and n_rows * width <= max_closure_values(spark):
        return _search_collected_rows(growing, reader, k, fit_metric, width)

    # Every row is a base equally often, and a random choice of the rows once more.
    n_for_all, n_extra = divmod(growing.n_new, sizes)
    rows = selection.assign_parts(Quotas.take(sizes, n_extra), unique_keys=True)
    rows = selection.add_group_values(rows, **{N_NEW: n_for_all})
    encoded = project(rows, GROUP, KEY, f"{N_NEW} + {PART} AS {N_NEW}", *encode_in_spark(features))
    summary = reader.merge_summaries(collect_pickles(pack_blocks(encoded, reader.summarize)), n_rows)
    metrics = reader.fit_class_metrics(summary.sample, fit_metric)
    n_new = int(growing.n_new.sum())
    if not k:
        generate_rows = partial(_generate_without_neighbors, encoded, reader, count_tasks(spark, n_new))
        return Neighborhoods(rows, n_rows, summary.profiles, metrics, generate_rows)

    capacity = Capacity(width, max_closure_values(spark), parallelism(spark))
    class_points = _ClassPoints.fit(reader, metrics, summary.sample, growing.strata)
    with closing(CheckpointChain(may_shuffle=True)) as checkpoints:
        blocks = pack_blocks(repartition_if_small(encoded, n_rows), class_points.to_block, capacity.block_rows)
        points = BlockedPoints(SparkPool(blocks, checkpoints), growing.classes, growing.strata, sizes, capacity, exact)
        bases = RowSubset(lambda block: block.state[N_NEW] > 0, np.minimum(sizes, growing.n_new))
        search = Search(k, same_class=True, class_penalties=class_points.penalties)
        search_blocks(points, bases, search, lambda _, found: {NEIGHBOR_KEYS: found.keys})
        loaded = LoadedPoints(points, rows.drop(N_NEW), reader, summary.profiles, metrics, growing.source)
        return join_neighborhoods(loaded, loaded.rows, bases.size, n_new, k)


@dataclass(frozen=True)
class _ClassPoints:
    """Puts rows into one block, although each class has a metric of its own, whose points may be narrower."""

    reader: FeatureReader
    metrics: Mapping[int, DistanceMetric]
    group_strata: Ints
    n_dense: int
    n_sparse: int
    penalties: Floats

    @classmethod
    def fit(
        cls, reader: FeatureReader, metrics: Mapping[int, DistanceMetric], sample: pd.DataFrame, group_strata: Ints
    ) -> "_ClassPoints":
        by_class = sample.groupby(reader.classes_of(sample))
        examples = [metrics[index].to_points(reader.decode(rows), len(rows)) for index, rows in by_class]
        penalties = np.ones(max(metrics) + 1)
        penalties[list(metrics)] = [points.penalty for points in examples]
        n_dense = max(points.dense.shape[1] for points in examples)
        n_sparse = max(points.sparse.shape[1] for points in examples)
        return cls(reader, metrics, group_strata, n_dense, n_sparse, penalties)

    def to_block(self, frame: pd.DataFrame) -> PointBlock:
        blocks = []
        for index, rows in frame.groupby(self.reader.classes_of(frame)):
            points = self.metrics[index].to_points(self.reader.decode(rows), len(rows))
            block = self.reader.to_block(rows, points.widened(self.n_dense, self.n_sparse), self.group_strata)
            blocks.append(block.with_state({N_NEW: rows[N_NEW].to_numpy()}))
        return PointBlock.concatenate(blocks)


def _choose_sample_shares(sizes: Ints, group_classes: Ints, width: int) -> np.ndarray:
    """The share of each group that its class's metric is fitted to. It is the same on every route."""
    class_sizes = np.bincount(group_classes, sizes)
    rows_per_class = limits.CLASS_METRIC_SAMPLE_VALUES // width // int(np.count_nonzero(class_sizes))
    return max(MIN_SAMPLE_ROWS, rows_per_class) / class_sizes[group_classes]


def _search_collected_rows(
    growing: GroupedRows, reader: FeatureReader, k: int, fit_metric: MetricFitter, width: int
) -> Neighborhoods:
    """The small route: one Spark action collects the rows, and at most one more searches them."""
    spark = growing.source.sparkSession
    sizes = growing.selection.sizes
    frame, rows = growing.selection.collect(*encode_in_spark(reader.features))
    frame = reader.sort(frame)
    if (np.bincount(reader.groups_of(frame), minlength=len(sizes)) != sizes).any():
        raise input_changed_error()

    # As on the large route, the rows of lowest key are a base once more than the others.
    n_for_all, n_extra = divmod(growing.n_new, sizes)
    group, place = expand_runs(sizes)
    frame = frame.assign(**{N_NEW: n_for_all[group] + (place < n_extra[group])})
    bases = np.flatnonzero(frame[N_NEW])

    metrics = reader.fit_class_metrics(reader.sample(frame), fit_metric)
    groups = [group.points.points for group in reader.iter_points(frame, metrics)]
    log.info("Finding %d neighbours for each of %s", k, pluralize(len(bases)))
    neighbors = np.zeros((len(frame), k), np.int32)
    neighbors[bases] = _run_search(spark, SharedSearch(groups, bases, k), width)

    graph = reader.to_graph(frame, neighbors)
    generate_rows = partial(_generate_from_graph, spark, graph)
    return Neighborhoods(rows, len(frame), reader.profile(graph.columns), metrics, generate_rows)


def _run_search(spark: SparkSession, search: SharedSearch, width: int) -> Ints:
    """On the driver if that is quicker than a Spark action, and otherwise in tasks that each get all the rows."""
    pairs = search.count_pairs()
    seconds = estimate_core_seconds(pairs, width)
    if seconds <= limits.DRIVER_SEARCH_SECONDS:
        return search.combine([search.run_task(0)])

    warn_if_long(pairs, width, parallelism(spark))
    load = max(seconds / limits.SEARCH_TASK_SECONDS, len(search.queries) / _QUERIES_PER_TASK)
    split = search.split_into(min(len(search.queries), count_tasks(spark, load, 1)))
    return split.combine(run_on_executors(spark, split.run_task, split.n_tasks))


def _generate_from_graph(
    spark: SparkSession, graph: NeighborGraph, generator: RowGenerator, schema: T.StructType
) -> DataFrame:
    """Every task gets the whole graph, and generates some of its batches."""
    n_tasks = count_tasks(spark, graph.n_new_rows)
    generate_batch = partial(generator.generate_batch, graph)
    return generate_on_executors(spark, generator.count_batches(graph), n_tasks, generate_batch, schema)


def _generate_without_neighbors(
    encoded: DataFrame, reader: FeatureReader, n_tasks: int, generator: RowGenerator, schema: T.StructType
) -> DataFrame:
    def generate(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for frame in frames:
            no_neighbors = np.empty((len(frame), 0), np.int64)
            yield from generate_frames(generator, reader.to_graph(frame, no_neighbors))

    return encoded.where(F.col(N_NEW) > 0).repartition(n_tasks, KEY).mapInPandas(wrap_udf(generate), schema)
