"""New values around a base row: the smoothed bootstrap of ROSE (Menardi and Torelli, 2014).

Array code: no Spark.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from imbal_spark._features.columns import Categories, Vectors
from imbal_spark._neighbors.graph import NeighborGraph
from imbal_spark._neighbors.metric import DistanceMetric
from imbal_spark._synthesis.outputs import Outputs, copy_from_base, move_vectors, output_numbers
from imbal_spark._utils.arrays import Floats, Ints, expand_runs, keyed_uniform

_FIRST_STREAM = 2
"""Each column has a stream of random numbers of its own, after the two that interpolation uses."""

_POSITION_BITS = 31
"""A position in an array or vector fits Spark's int. Above it, one counter also holds the new row's number."""

_MIN_UNIFORM = 2.0**-54
"""Stands in for a random number of 0, whose normal quantile is infinite. It is half of the next larger one."""


@dataclass(frozen=True)
class Noise:
    """Gaussian noise whose standard deviation is the class's own, times the class's bandwidth."""

    metrics: Mapping[int, DistanceMetric]
    bandwidths: Mapping[int, float]
    """Both are by the position of the class."""
    value_ranges: Sequence[tuple[float, float]]
    """For each column, the least and the greatest value that its type holds."""

    @classmethod
    def by_silvermans_rule(
        cls,
        metrics: Mapping[int, DistanceMetric],
        shrinkage: Mapping[int, float],
        n_rows: int,
        value_ranges: Sequence[tuple[float, float]],
    ) -> "Noise":
        """The usual bandwidth for a table of that many rows, times each class's shrinkage."""
        width = max(metric.numeric_width for metric in metrics.values())
        bandwidth = (4 / ((width + 2) * n_rows)) ** (1 / (width + 4))
        return cls(metrics, {index: factor * bandwidth for index, factor in shrinkage.items()}, value_ranges)

    def vary(
        self, graph: NeighborGraph, feature: int, bases: Ints, numbers: Ints, fixed_slots: Ints | None = None
    ) -> Outputs:
        """One feature of new rows, given as by `graph.find_bases`. Categories and `fixed_slots` get no noise."""
        column = graph.columns[feature]
        if isinstance(column, Categories):
            return copy_from_base(column, bases)

        def draw(rows: Ints, positions: Ints) -> Floats:
            return self._draw(graph, feature, bases[rows], numbers[rows], positions)

        if isinstance(column, Vectors):
            rows, positions = _find_movable_values(column, bases)
            steps = sparse.csr_matrix((draw(rows, positions), (rows, positions)), (len(bases), column.values.shape[1]))
            return move_vectors(column, bases, steps, fixed_slots)

        values = column.values.take(bases, axis=0)
        width = max(1, values.size // len(bases))
        rows, positions = np.divmod(np.arange(values.size), width)
        values += draw(rows, positions).reshape(values.shape)
        if column.is_integer:
            values = np.rint(values)
        return output_numbers(np.clip(values, *self.value_ranges[feature]))

    def _draw(self, graph: NeighborGraph, feature: int, bases: Ints, numbers: Ints, positions: Ints) -> Floats:
        """The noise of single values. Each is given by its new row's base and number, and its position."""
        uniform = keyed_uniform(graph.keys[bases], (numbers << _POSITION_BITS) + positions, _FIRST_STREAM + feature)
        noise = ndtri(np.maximum(uniform, _MIN_UNIFORM))
        classes = graph.classes[bases]
        for index, bandwidth in self.bandwidths.items():
            in_class = classes == index
            if in_class.any():
                noise[in_class] *= bandwidth * self.metrics[index].std_at(feature, positions[in_class])
        return noise


def _find_movable_values(column: Vectors, bases: Ints) -> tuple[Ints, Ints]:
    """The new row and the index of each value that gets noise: all of a dense vector, and the stored ones of others."""
    vectors = column.values[bases]
    is_dense = column.is_dense[bases]
    rows, positions = expand_runs(np.where(is_dense, vectors.shape[1], np.diff(vectors.indptr)))
    positions[~is_dense[rows]] = vectors[~is_dense].indices
    return rows, positions
