"""The neighbour join within each class, as SMOTE needs it. This module picks the route; both give the same rows."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import encode_in_spark, values_per_row
from imbal_spark._neighbors.cell_join import CellJoin
from imbal_spark._neighbors.feature_reader import MIN_SAMPLE_ROWS, N_NEW, FeatureReader, max_closure_values
from imbal_spark._neighbors.graph import NeighborGraph, RowGenerator
from imbal_spark._neighbors.metric import MetricFitter
from imbal_spark._neighbors.neighborhoods import Neighborhoods, generate_frames
from imbal_spark._neighbors.shared_search import SharedSearch
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import GROUP, KEY, PART, Selection
from imbal_spark._spark.frames import count_tasks, generate_on_executors, project
from imbal_spark._spark.pinning.policy import input_changed_error
from imbal_spark._spark.spark_pool import pack_blocks
from imbal_spark._spark.udfs import collect_pickles, pickled_row, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints, expand_runs
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)

_PAIRS_PER_TASK = 2e10
"""About twenty seconds of search: long against the start of a task, and short enough to repeat after a failure."""

_QUERIES_PER_TASK = 500_000
"""Bounds a task's result where each query has few pairs, as with many small strata."""

_MIN_OPERATIONS_PER_PAIR = 30
"""With fewer features than this, a pair's fixed cost outweighs its arithmetic."""

_MIN_CELL_ROWS_PER_NEIGHBOR = 4
"""A cell must have more than k rows, and cells come out smaller than planned where the sample is small."""


def find_neighborhoods(
    selection: Selection,
    group_classes: Ints,
    n_new: Ints,
    features: Sequence[Feature],
    k: int,
    *,
    fit_metric: MetricFitter,
    exact: bool,
) -> Neighborhoods:
    """Spread each group's `n_new` rows evenly over its rows as bases, and find the k nearest of every base row.

    If the rows fit a closure, they are collected and searched now. Otherwise they stay on the executors, in cells, and
    are searched each time the result is read. Unless `exact`, a row's neighbours are then sought in its own cell only.
    With k = 0 nothing is searched.
    """
    sizes = selection.sizes
    n_rows = int(sizes.sum())
    width = values_per_row(selection.table.df, features)
    cell_rows = _choose_cell_rows(width, k, exact)
    exact = exact or bool(sizes.max() <= cell_rows)
    if k and exact:
        _warn_of_long_search(sizes, n_new)
    reader = FeatureReader(features, selection.ids, group_classes, _choose_sample_shares(sizes, group_classes, width))

    log.info("Reading the features of %s", pluralize(n_rows))
    spark = selection.table.df.sparkSession
    if k and exact and n_rows * width <= max_closure_values(spark):
        return _search_collected_rows(selection, reader, n_new, k, fit_metric)

    # Every row is a base equally often, and a random choice of the rows once more.
    n_for_all, n_extra = divmod(n_new, sizes)
    rows = selection.assign_parts(Quotas.take(sizes, n_extra), unique_keys=True)
    rows = selection.add_group_values(rows, **{N_NEW: n_for_all})
    encoded = project(rows, GROUP, KEY, f"{N_NEW} + {PART} AS {N_NEW}", *encode_in_spark(features))
    summary = reader.merge_summaries(collect_pickles(pack_blocks(encoded, reader.summarize)), n_rows)
    metrics = reader.fit_class_metrics(summary.sample, fit_metric)

    if not k:
        generate_rows = partial(_generate_without_neighbors, encoded, reader, count_tasks(spark, int(n_new.sum())))
        return Neighborhoods(rows, n_rows, summary.profiles, metrics, generate_rows)
    join = CellJoin.plan(reader, metrics, summary.sample, sizes, cell_rows, k, exact)
    if not exact:
        recall = join.estimate_recall(encoded, summary.sample)
        log.info("Partitions hold about %.0f%% of the true neighbours", 100 * recall)
    return Neighborhoods(rows, n_rows, summary.profiles, metrics, partial(join.generate_rows, encoded))


def _choose_cell_rows(width: int, k: int, exact: bool) -> int:
    max_rows = limits.CELL_ROWS if exact else limits.PARTITION_ROWS
    return max(_MIN_CELL_ROWS_PER_NEIGHBOR * k, min(max_rows, limits.CELL_VALUES // width))


def _choose_sample_shares(sizes: Ints, group_classes: Ints, width: int) -> np.ndarray:
    """The share of each group that its class's metric is fitted to. It is the same on every route."""
    class_sizes = np.bincount(group_classes, sizes)
    rows_per_class = limits.CLASS_METRIC_SAMPLE_VALUES // width // int(np.count_nonzero(class_sizes))
    return max(MIN_SAMPLE_ROWS, rows_per_class) / class_sizes[group_classes]


def _warn_of_long_search(sizes: Ints, n_new: Ints) -> None:
    n_queries = np.minimum(sizes, n_new)
    pairs = float(sizes @ n_queries.astype(float))
    if pairs > limits.LONG_SEARCH_PAIRS:
        log.warning(
            'The exact search among %s compares up to %.2g pairs. neighbors="partition" is far quicker',
            pluralize(int(sizes.sum())),
            pairs,
        )


def _search_collected_rows(
    selection: Selection, reader: FeatureReader, n_new: Ints, k: int, fit_metric: MetricFitter
) -> Neighborhoods:
    """The small route: one Spark action collects the rows, and at most one more searches them."""
    spark = selection.table.df.sparkSession
    sizes = selection.sizes
    frame = reader.sort(selection.collect(*encode_in_spark(reader.features)))
    if (np.bincount(reader.groups_of(frame), minlength=len(sizes)) != sizes).any():
        raise input_changed_error()

    # As on the large route, the rows of lowest key are a base once more than the others.
    n_for_all, n_extra = divmod(n_new, sizes)
    group, place = expand_runs(sizes)
    frame = frame.assign(**{N_NEW: n_for_all[group] + (place < n_extra[group])})
    bases = np.flatnonzero(frame[N_NEW])

    metrics = reader.fit_class_metrics(reader.sample(frame), fit_metric)
    groups = [group.points.points for group in reader.iter_points(frame, metrics)]
    log.info("Finding %d neighbours for each of %s", k, pluralize(len(bases)))
    neighbors = np.zeros((len(frame), k), np.int32)
    neighbors[bases] = _run_search(spark, SharedSearch(groups, bases, k))

    graph = reader.to_graph(frame, neighbors)
    generate_rows = partial(_generate_from_graph, spark, graph)
    return Neighborhoods(selection.with_keys(), len(frame), reader.profile(graph.columns), metrics, generate_rows)


def _run_search(spark: SparkSession, search: SharedSearch) -> Ints:
    """On the driver if that is quicker than a Spark action, and otherwise in tasks that each get all the rows."""
    pairs = search.count_pairs()
    operations = pairs * max(_MIN_OPERATIONS_PER_PAIR, search.groups[0].dense.shape[1])
    if operations <= limits.DRIVER_SEARCH_OPERATIONS:
        return search.combine([search.run_task(0)])

    load = max(pairs / _PAIRS_PER_TASK, len(search.queries) / _QUERIES_PER_TASK)
    n_tasks = min(len(search.queries), count_tasks(spark, load, 1))
    split = search.split_into(n_tasks)

    def run_task(task: int) -> pd.DataFrame:
        return pickled_row((task, split.run_task(task)))

    results = dict(collect_pickles(generate_on_executors(spark, n_tasks, n_tasks, run_task, "data binary")))
    return split.combine([results[task] for task in range(n_tasks)])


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
