"""Base rows with their neighbours, in memory: what new rows are generated from.

Array code: no Spark.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from imbal_spark._features.columns import FeatureColumn
from imbal_spark._utils.arrays import Floats, Ints, expand_run_range

MEDOID = "medoid"
"""The state with the key of the row nearest to the centre of this row's cluster, or `NO_KEY`."""


@dataclass(frozen=True)
class NeighborGraph:
    """Rows, the nearest neighbours of those that are base rows, and how many new rows each is the base of.

    New rows are numbered from 0. Row i is the base of those from `new_row_ends[i - 1]` up to `new_row_ends[i]`.
    """

    columns: Sequence[FeatureColumn]
    keys: Ints
    classes: np.ndarray
    neighbors: np.ndarray
    """For each row, the positions of its k nearest, nearest first. They mean nothing for a row that is no base."""
    new_row_ends: Ints
    step_scales: Floats | None = None
    """For each row, the largest share of the way to a neighbour that its new rows go. Below 0, they go away."""

    @property
    def n_new_rows(self) -> int:
        return int(self.new_row_ends[-1])

    def find_bases(self, start: int, stop: int) -> tuple[Ints, Ints]:
        """For each new row from `start` up to `stop`: its base row, and its number among that row's new rows."""
        return expand_run_range(self.new_row_ends, start, stop)


class RowGenerator(Protocol):
    """Generates the new rows of a graph in batches. Any task can generate any batch, and gets the same rows."""

    def count_batches(self, graph: NeighborGraph) -> int: ...

    def generate_batch(self, graph: NeighborGraph, batch: int) -> Mapping[str, Any]:
        """An array for each column of the result."""
