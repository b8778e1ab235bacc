"""The Spark side of the search across classes: loading all labelled rows into blocks, and using what it found."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import FeatureProfile, encode_in_spark, values_per_row
from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock
from imbal_spark._neighbors.feature_reader import (
    MIN_SAMPLE_ROWS,
    N_NEW,
    FeatureReader,
    find_positions,
    max_closure_values,
)
from imbal_spark._neighbors.graph import RowGenerator
from imbal_spark._neighbors.metric import DistanceMetric
from imbal_spark._neighbors.neighborhoods import Neighborhoods, generate_frames
from imbal_spark._selection.selection import GROUP, KEY, Selection
from imbal_spark._spark.frames import count_tasks, local_frame, project, repartition_if_small
from imbal_spark._spark.hashing import hash_sql
from imbal_spark._spark.pinning.policy import CheckpointChain
from imbal_spark._spark.pool import MemoryPool, Pool
from imbal_spark._spark.spark_pool import SparkPool, pack_blocks
from imbal_spark._spark.table import INTERNAL, Field
from imbal_spark._spark.udfs import iter_groups, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints

_STRATUM = f"{INTERNAL}stratum"
_GRAPH = f"{INTERNAL}graph"

_MIN_BATCH_ROWS = 100
"""However wide the rows, a pass over all blocks serves this many, or the passes would take longer than the search."""

_GRAPHS_PER_TASK = 4
"""Graphs go to tasks by a hash, and several to a task even the load out."""


@dataclass(frozen=True)
class LoadedPoints:
    """A table's labelled rows in two forms with the same keys: as points to search, and as a DataFrame."""

    points: BlockedPoints
    """Usable inside the block of `load_points` only."""
    rows: DataFrame
    reader: FeatureReader
    profiles: Sequence[FeatureProfile]
    metric: DistanceMetric
    values_per_row: int

    def rows_with_keys(self, keys: Ints) -> DataFrame:
        return _filter_by_keys(self.rows, keys, keep=True)

    def rows_without_keys(self, keys: Ints) -> DataFrame:
        return _filter_by_keys(self.rows, keys, keep=False)

    def join_neighborhoods(self, rows: DataFrame, base_keys: Ints, neighbor_keys: Ints, n_new: Ints) -> Neighborhoods:
        """Bring base rows and their neighbours together, given their keys. All of them must be among `rows`.

        Only those rows are shuffled, into graphs of bounded size. Runs no Spark action.
        """
        spark = rows.sparkSession
        reader = self.reader
        n_tasks = count_tasks(spark, int(n_new.sum()))
        neighbor_cols = [f"{INTERNAL}neighbor{place}" for place in range(neighbor_keys.shape[1])]
        is_used = n_new > 0
        bases = pd.DataFrame(neighbor_keys[is_used], columns=neighbor_cols)
        bases = bases.assign(**{KEY: base_keys[is_used], N_NEW: n_new[is_used]})
        members = _divide_into_graphs(bases, neighbor_cols, n_tasks, self.values_per_row)
        member_rows = rows.join(local_frame(spark, {name: members[name].to_numpy() for name in members}), KEY, "inner")

        def generate_rows(generator: RowGenerator, schema: T.StructType) -> DataFrame:
            def generate(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
                for _, frames in iter_groups(batches, _GRAPH):
                    frame = pd.concat(frames)
                    neighbors = find_positions(frame, frame[neighbor_cols].to_numpy())
                    yield from generate_frames(generator, reader.to_graph(frame, neighbors))

            encoded = project(member_rows, GROUP, *members.columns, *encode_in_spark(reader.features))
            by_graph = encoded.repartition(n_tasks, _GRAPH).sortWithinPartitions(_GRAPH)
            return by_graph.mapInPandas(wrap_udf(generate), schema)

        parent_keys = members[KEY].unique()
        parents = _filter_by_keys(rows, parent_keys, keep=True)
        return Neighborhoods(parents, len(parent_keys), self.profiles, {0: self.metric}, generate_rows)


@contextmanager
def load_points(
    selection: Selection, group_classes: Ints, strata: Sequence[Field], features: Sequence[Feature], standardize: bool
) -> Iterator[LoadedPoints]:
    """Turn the selection's rows into points, which are kept until the block ends where Spark allows that.

    A small table is collected. A larger one stays on the executors. One metric serves all classes.
    """
    n_rows = int(selection.sizes.sum())
    width = values_per_row(selection.table.df, features)
    sample_share = max(MIN_SAMPLE_ROWS, limits.TABLE_METRIC_SAMPLE_VALUES // width) / n_rows
    reader = FeatureReader(features, selection.ids, group_classes, np.full(len(group_classes), sample_share))
    rows = selection.with_keys_shuffling_repeats_only()
    columns = [f"{hash_sql(strata)} AS {_STRATUM}", *encode_in_spark(features)]

    with closing(CheckpointChain()) as checkpoints:
        pool: Pool[Any]
        if n_rows <= limits.DRIVER_SEARCH_ROWS and n_rows * width <= limits.TABLE_METRIC_SAMPLE_VALUES:
            pool = MemoryPool([selection.collect(*columns)])
        else:
            encoded = repartition_if_small(project(rows, GROUP, KEY, *columns), n_rows)
            frames = pack_blocks(encoded, lambda frame: frame, limits.SEARCH_BLOCK_VALUES // width)
            pool = SparkPool(frames, checkpoints, keep_source=True)

        # The pool holds pandas frames until the metric is known, and points from then on.
        summary = reader.merge_summaries(pool.gather(reader.summarize), n_rows)
        metric = DistanceMetric.fit(reader.decode(summary.sample), standardize)
        pool.update(lambda frame: _to_block(frame, reader, metric))

        class_sizes = np.bincount(group_classes, selection.sizes).astype(np.int64)
        # A batch takes half of a closure, as its keys, classes and filters travel too.
        max_batch_rows = max(_MIN_BATCH_ROWS, max_closure_values(rows.sparkSession) // 2 // width)
        points = BlockedPoints(pool, class_sizes, max_batch_rows)
        yield LoadedPoints(points, rows, reader, summary.profiles, metric, width)


def _to_block(frame: pd.DataFrame, reader: FeatureReader, metric: DistanceMetric) -> PointBlock:
    groups = reader.groups_of(frame)
    return PointBlock(
        points=metric.to_points(reader.decode(frame), len(frame)),
        keys=frame[KEY].to_numpy(),
        classes=reader.group_classes[groups],
        groups=groups,
        strata=frame[_STRATUM].to_numpy(),
        state=np.empty((len(frame), 0)),
    )


def _filter_by_keys(rows: DataFrame, keys: Ints, *, keep: bool) -> DataFrame:
    if not len(keys):
        return rows.where(F.lit(not keep))
    return rows.join(local_frame(rows.sparkSession, {KEY: keys}), KEY, "left_semi" if keep else "left_anti")


def _divide_into_graphs(bases: pd.DataFrame, neighbor_cols: list[str], n_tasks: int, width: int) -> pd.DataFrame:
    """A row for each member of each graph: its base rows, and then those of their neighbours that are not among them.

    A graph ends when it has its share of the new rows, or as many parent rows as a task may hold.
    """
    k = len(neighbor_cols)
    n_new = bases[N_NEW].to_numpy()
    share_by_output = n_new * (_GRAPHS_PER_TASK * n_tasks / n_new.sum())
    share_by_memory = (k + 1) * width / limits.PARENT_BATCH_VALUES
    graph = np.cumsum(np.maximum(share_by_output, share_by_memory)).astype(np.int64)

    bases = bases.assign(**{_GRAPH: graph})
    neighbors: dict[str, Any] = dict.fromkeys(bases.columns, 0)
    neighbors |= {_GRAPH: np.repeat(graph, k), KEY: bases[neighbor_cols].to_numpy().ravel()}
    return pd.concat([bases, pd.DataFrame(neighbors)]).drop_duplicates([_GRAPH, KEY])
