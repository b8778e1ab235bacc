"""The neighbour join: each chosen row of a group with its k nearest others, wherever the rows fit."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import FeatureProfile, encode_in_spark, values_per_row
from imbal_spark._neighbors.cell_join import CellJoin
from imbal_spark._neighbors.families import USES, FeatureFrames, Maker, made
from imbal_spark._neighbors.metric import Metric
from imbal_spark._neighbors.search import Search
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import GROUP, KEY, PART, Selection
from imbal_spark._spark.frames import count_tasks, generate_on_executors, project
from imbal_spark._spark.pinning.policy import input_changed_error
from imbal_spark._spark.spark_pool import pack_blocks
from imbal_spark._spark.table import is_connect
from imbal_spark._spark.udfs import collect_pickles, pickled_row, wrap_udf
from imbal_spark._synthesis.synthesis import Family
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints, expand_runs
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)

_SAMPLE_VALUES = 4_000_000
_PAIRS_PER_TASK = 2e10
_QUERIES_PER_TASK = 500_000


@dataclass(frozen=True)
class Neighbourhoods:
    """`rows` are the searched rows, with `KEY`. `make` gives, lazily, what a maker makes of their families."""

    rows: DataFrame
    size: int
    traits: Sequence[FeatureProfile]
    metrics: dict[int, Metric]
    make: Callable[[Maker, T.StructType], DataFrame]


def find_neighbourhoods(
    selection: Selection,
    class_of: Ints,
    new_rows: Ints,
    features: Sequence[Feature],
    k: int,
    *,
    standardize: bool,
    exact: bool,
) -> Neighbourhoods:
    """Spread each group's `new_rows` evenly over its rows, and find the neighbours of those that get any.

    Few rows are collected, and searched at once in tasks that each get them all. More stay on the executors, in
    cells, and are searched when the result is read. Both ways give the same rows. With `k` 0 nothing is searched.
    """
    spark, sizes = selection.table.df.sparkSession, selection.sizes
    width, rows = values_per_row(selection.table.df, features), int(sizes.sum())
    cell_rows = max(4 * k, min(limits.CELL_ROWS if exact else limits.PARTITION_ROWS, limits.CELL_VALUES // width))
    exact = exact or bool(sizes.max() <= cell_rows)
    if k and exact and (pairs := float(sizes @ np.minimum(sizes, new_rows).astype(float))) > limits.LONG_SEARCH_PAIRS:
        log.warning(
            'The exact search among %s compares up to %.2g pairs. neighbors="partition" is far quicker',
            pluralize(rows),
            pairs,
        )
    # The metric is fitted to the rows of lowest key, as many in either way.
    class_sizes = np.bincount(class_of, sizes)
    sampled = max(1000, _SAMPLE_VALUES // width // int(np.count_nonzero(class_sizes)))
    frames = FeatureFrames(features, selection.ids, class_of, sampled / class_sizes[class_of])
    each, once_more = divmod(new_rows, sizes)
    log.info("Reading the features of %s", pluralize(rows))

    if k and exact and rows * width <= closure_values(spark):
        frame = frames.ordered(selection.collect(*encode_in_spark(features)))
        if (frames.sizes(frame) != sizes).any():
            raise input_changed_error()
        group, place = expand_runs(sizes)
        metrics = frames.metrics(frames.sample(frame), standardize)
        family = _search_everywhere(
            spark, frames, frame.assign(**{USES: each[group] + (place < once_more[group])}), metrics, k
        )
        traits = [FeatureProfile.of(*pair) for pair in zip(features, family.columns, strict=True)]
        return Neighbourhoods(selection.keyed(), rows, traits, metrics, partial(_make, spark, family))

    keyed = selection.attach(selection.assign_parts(Quotas.take(sizes, once_more), unique_keys=True), **{USES: each})
    narrow = project(keyed, GROUP, KEY, f"{USES} + {PART} AS {USES}", *encode_in_spark(features))
    sample, traits = frames.inspected(collect_pickles(pack_blocks(narrow, frames.inspect)), rows)
    metrics = frames.metrics(sample, standardize)
    if not k:
        tasks = count_tasks(spark, int(new_rows.sum()))
        return Neighbourhoods(keyed, rows, traits, metrics, partial(_alone, narrow, frames, tasks))
    join = CellJoin.plan(frames, metrics, sample, sizes, cell_rows, k, exact)
    if not exact:
        log.info("Partitions hold about %.0f%% of the true neighbours", 100 * join.recall(narrow, sample))
    return Neighbourhoods(keyed, rows, traits, metrics, partial(join.run, narrow))


def closure_values(spark: SparkSession) -> int:
    return limits.CONNECT_CLOSURE_VALUES if is_connect(spark) else limits.CLOSURE_VALUES


def _alone(df: DataFrame, frames: FeatureFrames, tasks: int, maker: Maker, schema: T.StructType) -> DataFrame:
    def make(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            yield from made(maker, frames.family(batch, np.empty((len(batch), 0), np.int64)))

    return df.where(F.col(USES) > 0).repartition(tasks, KEY).mapInPandas(wrap_udf(make), schema)


def _search_everywhere(
    spark: SparkSession, frames: FeatureFrames, frame: pd.DataFrame, metrics: dict[int, Metric], k: int
) -> Family:
    """One Spark action, unless the search is quicker than that. A task gets all points and some queries."""
    queries = np.flatnonzero(frame[USES])
    search = Search([points for _, _, points in frames.points(frame, metrics)], queries, k)
    log.info("Finding %d neighbours for each of %s", k, pluralize(len(queries)))
    neighbours = np.zeros((len(frame), k), np.int32)
    if search.pairs() * max(30, search.groups[0].dense.shape[1]) <= limits.DRIVER_SEARCH_OPERATIONS:
        neighbours[queries] = search.join([search.share(0)])
    else:
        load = max(search.pairs() / _PAIRS_PER_TASK, len(queries) / _QUERIES_PER_TASK)
        tasks = min(len(queries), count_tasks(spark, load, 1))
        shared = search.shared(tasks)
        shares = generate_on_executors(
            spark, tasks, tasks, lambda job: pickled_row((job, shared.share(job))), "data binary"
        )
        neighbours[queries] = shared.join([found for _, found in sorted(collect_pickles(shares))])
    return frames.family(frame, neighbours)


def _make(spark: SparkSession, family: Family, maker: Maker, schema: T.StructType) -> DataFrame:
    tasks = count_tasks(spark, int(family.ends[-1]))
    return generate_on_executors(spark, maker.batches(family), tasks, lambda batch: maker.make(family, batch), schema)
