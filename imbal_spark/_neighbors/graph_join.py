"""Bringing base rows and their neighbours together, once the blocks know their keys.

Base rows are divided among graphs of bounded size by their keys. A table of members lists the rows of each graph, and
is joined with the input, so only those rows are shuffled: each once for every graph that needs it.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from imbal_spark._features.transfer import encode_in_spark
from imbal_spark._neighbors.blocks import PointBlock
from imbal_spark._neighbors.feature_reader import N_NEW, find_positions
from imbal_spark._neighbors.graph import RowGenerator
from imbal_spark._neighbors.loaded import LoadedPoints
from imbal_spark._neighbors.neighborhoods import Neighborhoods, generate_frames
from imbal_spark._selection.selection import GROUP, KEY
from imbal_spark._spark.frames import count_tasks, project
from imbal_spark._spark.table import INTERNAL
from imbal_spark._spark.udfs import iter_groups, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints, ceil_div

NEIGHBOR_KEYS = "neighbor keys"
"""The state with the keys of a base row's k neighbours, nearest first."""

_GRAPH = f"{INTERNAL}graph"

_GRAPHS_PER_TASK = 4
"""Graphs go to tasks by a hash, and several to a task even the load out."""


def join_neighborhoods(loaded: LoadedPoints, rows: DataFrame, n_bases: int, n_new: int, k: int) -> Neighborhoods:
    """The neighbourhoods of the rows whose state `N_NEW` is above 0, by their state `NEIGHBOR_KEYS`. One pass.

    There are `n_bases` of them at most, with `n_new` new rows in all. They and their neighbours are among `rows`.
    """
    reader = loaded.reader
    n_members = n_bases * (k + 1)
    n_tasks = count_tasks(rows.sparkSession, max(n_new, n_members))
    graphs_by_memory = ceil_div(n_members * loaded.points.capacity.width, limits.PARENT_BATCH_VALUES)
    n_graphs = max(_GRAPHS_PER_TASK * n_tasks, graphs_by_memory)
    neighbor_cols = [f"{INTERNAL}neighbor{place}" for place in range(k)]
    names = [_GRAPH, KEY, N_NEW, *neighbor_cols]
    members = loaded.export(
        lambda block: dict(zip(names, _list_members(block, n_graphs), strict=True)), names, n_members
    )

    def generate_rows(generator: RowGenerator, schema: T.StructType) -> DataFrame:
        def generate(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for _, frames in iter_groups(batches, _GRAPH):
                # Another block may list a row again, as a neighbour.
                frame = pd.concat(frames).sort_values(N_NEW, ascending=False).drop_duplicates(KEY)
                neighbors = find_positions(frame, frame[neighbor_cols].to_numpy())
                yield from generate_frames(generator, reader.to_graph(frame, neighbors))

        encoded = project(rows.join(members, KEY, "inner"), GROUP, *names, *encode_in_spark(reader.features))
        by_graph = encoded.repartition(n_tasks, _GRAPH).sortWithinPartitions(_GRAPH)
        return by_graph.mapInPandas(wrap_udf(generate), schema)

    n_rows = int(loaded.points.sizes.sum())
    parents = rows.join(members, KEY, "left_semi") if n_members < n_rows else rows
    return Neighborhoods(parents, min(n_members, n_rows), loaded.profiles, loaded.metrics, generate_rows)


def _list_members(block: PointBlock, n_graphs: int) -> Ints:
    """The columns of the table of members: for the block's base rows, and then for their other neighbours."""
    is_base = block.state[N_NEW] > 0
    keys = block.keys[is_base]
    neighbor_keys = block.state[NEIGHBOR_KEYS][is_base]
    bases = np.column_stack([keys % n_graphs, keys, block.state[N_NEW][is_base], neighbor_keys])

    neighbors = np.zeros((neighbor_keys.size, bases.shape[1]), np.int64)
    neighbors[:, 0] = np.repeat(keys % n_graphs, neighbor_keys.shape[1])
    neighbors[:, 1] = neighbor_keys.ravel()
    members = np.vstack([bases, neighbors])
    return members[~pd.DataFrame(members[:, :2]).duplicated().to_numpy()].T
