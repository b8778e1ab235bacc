"""What runs in the UDF: the new rows of a neighbour graph, a batch at a time.

Array code: no Spark.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from imbal_spark._features.columns import Categories, FeatureColumn, Vectors
from imbal_spark._neighbors.graph import NeighborGraph
from imbal_spark._synthesis.dummies import Dummies
from imbal_spark._synthesis.interpolation import Parents, draw_parents, interpolate
from imbal_spark._synthesis.outputs import Outputs, copy_from_base
from imbal_spark._utils.arrays import Ints, ceil_div

# Columns that a batch may have beside the features. Those are named c0, c1 and so on, so no name can clash.
CLASS = "new_class"
BASE_KEY = "new_base_key"
NEIGHBOR_KEY = "new_neighbor_key"
STEP = "new_step"

_VALUES_PER_BATCH = 1 << 19
"""4 MB of doubles: enough to make the cost of a batch small, and far below any limit of Arrow or of a worker."""


class Variation(Protocol):
    """A way to make new rows near their base rows, with no second parent."""

    def vary(self, graph: NeighborGraph, feature: int, bases: Ints, numbers: Ints, fixed_slots: Ints | None) -> Outputs:
        """One feature of new rows, which are given as by `graph.find_bases`. A vector keeps its `fixed_slots`."""


@dataclass(frozen=True)
class SyntheticRowGenerator:
    """A `RowGenerator` that interpolates between parents or, given a `variation`, varies base rows."""

    output_names: Mapping[int, Sequence[str]]
    """For each feature to generate, by its position: the names of its columns in the result."""
    parent_cols: Sequence[str]
    """Those of `BASE_KEY`, `NEIGHBOR_KEY` and `STEP` that the result has. It always has `CLASS`."""
    dummies: Dummies
    variation: Variation | None = None
    value_ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    """What each feature's type holds, if rows may lie beyond their parents."""

    def count_batches(self, graph: NeighborGraph) -> int:
        return ceil_div(graph.n_new_rows, self._batch_rows(graph))

    def generate_batch(self, graph: NeighborGraph, batch: int) -> dict[str, Any]:
        batch_rows = self._batch_rows(graph)
        return self.generate_range(graph, batch * batch_rows, min(graph.n_new_rows, (batch + 1) * batch_rows))

    def generate_range(self, graph: NeighborGraph, start: int, stop: int) -> dict[str, Any]:
        """The new rows from `start` up to `stop`."""
        if self.variation is None:
            parents = draw_parents(graph, start, stop)
        else:
            bases, numbers = graph.find_bases(start, stop)
            parents = Parents(bases, bases, np.zeros(len(bases)))

        result: dict[str, Any] = {}
        for feature, names in self.output_names.items():
            column = graph.columns[feature]
            fixed_slots = self.dummies.slots.get(feature)
            if feature in self.dummies.columns:
                outputs = copy_from_base(column, parents.bases)
            elif self.variation is None:
                outputs = interpolate(column, parents, graph.neighbors, fixed_slots, self.value_ranges.get(feature))
            else:
                outputs = self.variation.vary(graph, feature, bases, numbers, fixed_slots)
            result.update(zip(names, outputs, strict=True))

        about_parents = {
            BASE_KEY: graph.keys[parents.bases],
            NEIGHBOR_KEY: graph.keys[parents.neighbors],
            STEP: parents.steps,
        }
        result.update({name: about_parents[name] for name in self.parent_cols})
        result[CLASS] = graph.classes[parents.bases]
        return result

    def _batch_rows(self, graph: NeighborGraph) -> int:
        return max(1, _VALUES_PER_BATCH // (1 + sum(map(_values_per_new_row, graph.columns))))


def _values_per_new_row(column: FeatureColumn) -> int:
    if isinstance(column, Categories):
        return 1
    if isinstance(column, Vectors) and not column.is_dense.any():
        return 2 * column.values.nnz // column.values.shape[0] + 1  # it has the stored values of both parents
    return int(np.prod(column.values.shape[1:]))
