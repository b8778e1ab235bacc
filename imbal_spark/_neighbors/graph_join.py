"""Bringing base rows and their neighbours together, once the blocks know their keys.

Base rows are divided among graphs of bounded size by their keys. A table of members lists the rows of each graph, and
is joined with the input, so only those rows are shuffled: each once for every graph that needs it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from imbal_spark._features.transfer import encode_in_spark
from imbal_spark._neighbors.blocks import PointBlock
from imbal_spark._neighbors.feature_reader import N_NEW, find_positions
from imbal_spark._neighbors.graph import MEDOID, NeighborGraph, RowGenerator
from imbal_spark._neighbors.loaded import LoadedPoints
from imbal_spark._neighbors.neighborhoods import Neighborhoods, generate_frames
from imbal_spark._neighbors.neighbors import NO_KEY
from imbal_spark._selection.selection import GROUP, KEY
from imbal_spark._spark.frames import count_tasks, project
from imbal_spark._spark.table import INTERNAL
from imbal_spark._spark.udfs import iter_groups, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints, ceil_div

NEIGHBOR_KEYS = "neighbor keys"
"""The state with the keys of a base row's k neighbours, nearest first."""

EXTRAPOLATES = f"{INTERNAL}extrapolates"
"""The state that says which base rows' new rows lie away from their neighbours."""

_GRAPH = f"{INTERNAL}graph"

_GRAPHS_PER_TASK = 4
"""Graphs go to tasks by a hash, and several to a task even the load out."""


def join_neighborhoods(
    loaded: LoadedPoints, rows: DataFrame, n_bases: int, n_new: int, k: int, out_step: float | None = None
) -> Neighborhoods:
    """The neighbourhoods of the rows whose state `N_NEW` is above 0, by their state `NEIGHBOR_KEYS`. One pass.

    There are `n_bases` of them at most, with `n_new` new rows in all. They and their neighbours are among `rows`. With
    `out_step`, those with the state `EXTRAPOLATES` go up to that share of the distance away from a neighbour.
    """
    base_state = [N_NEW] if out_step is None else [N_NEW, EXTRAPOLATES]

    def list_members(block: PointBlock, n_graphs: int) -> Ints:
        bases = block[block.state[N_NEW] > 0]
        neighbor_keys = bases.state[NEIGHBOR_KEYS]
        graphs = bases.keys % n_graphs
        members = np.column_stack([graphs, bases.keys, *(bases.state[name] for name in base_state), neighbor_keys])
        neighbors = np.zeros((neighbor_keys.size, members.shape[1]), np.int64)
        neighbors[:, 0] = np.repeat(graphs, k)
        neighbors[:, 1] = neighbor_keys.ravel()
        members = np.vstack([members, neighbors])
        return members[~pd.DataFrame(members[:, :2]).duplicated().to_numpy()]

    return _join_members(loaded, rows, _Members(list_members, n_bases * (k + 1), base_state, k), n_new, out_step)


def join_clusters(loaded: LoadedPoints, rows: DataFrame, n_members: int, n_clusters: int) -> Neighborhoods:
    """Graphs in which each cluster's medoid is the base of one new row, and the one neighbour of all its members."""

    def list_members(block: PointBlock, n_graphs: int) -> Ints:
        is_member = block.state[MEDOID] != NO_KEY
        keys = block.keys[is_member]
        medoids = block.state[MEDOID][is_member]
        return np.column_stack([medoids % n_graphs, keys, keys == medoids, medoids])

    return _join_members(loaded, rows, _Members(list_members, n_members, [N_NEW], k=1), n_clusters, out_step=None)


class _Members(NamedTuple):
    """The table of members. Its columns are the graph, the key, the `state` and the keys of k neighbours."""

    of_block: Callable[[PointBlock, int], Ints]
    """Takes the number of graphs too."""
    max_rows: int
    state: list[str]
    k: int


def _join_members(
    loaded: LoadedPoints, rows: DataFrame, members: _Members, n_new: int, out_step: float | None
) -> Neighborhoods:
    reader = loaded.reader
    n_tasks = count_tasks(rows.sparkSession, max(n_new, members.max_rows))
    graphs_by_memory = ceil_div(members.max_rows * loaded.points.capacity.width, limits.PARENT_BATCH_VALUES)
    n_graphs = max(_GRAPHS_PER_TASK * n_tasks, graphs_by_memory)
    neighbor_cols = [f"{INTERNAL}neighbor{place}" for place in range(members.k)]
    names = [_GRAPH, KEY, *members.state, *neighbor_cols]
    table = loaded.export(lambda block: members.of_block(block, n_graphs), names, members.max_rows)

    def to_graph(frame: pd.DataFrame) -> NeighborGraph:
        # Another block may list a base row again, as a neighbour. The order fixes how sums are rounded.
        frame = frame.sort_values([KEY, N_NEW]).drop_duplicates(KEY, keep="last")
        graph = reader.to_graph(frame, find_positions(frame, frame[neighbor_cols].to_numpy()))
        return graph if out_step is None else replace(graph, step_scales=np.where(frame[EXTRAPOLATES], -out_step, 1.0))

    def generate_rows(generator: RowGenerator, schema: T.StructType) -> DataFrame:
        def generate(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for _, frames in iter_groups(batches, _GRAPH):
                yield from generate_frames(generator, to_graph(pd.concat(frames)))

        encoded = project(rows.join(table, KEY, "inner"), GROUP, *names, *encode_in_spark(reader.features))
        by_graph = encoded.repartition(n_tasks, _GRAPH).sortWithinPartitions(_GRAPH)
        return by_graph.mapInPandas(wrap_udf(generate), schema)

    n_rows = int(loaded.points.sizes.sum())
    parents = rows.join(table, KEY, "left_semi") if members.max_rows < n_rows else rows
    n_parents = min(members.max_rows, n_rows)
    return Neighborhoods(parents, n_parents, loaded.profiles, loaded.metrics, generate_rows, out_step is not None)
