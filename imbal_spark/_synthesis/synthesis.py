"""New rows: between base rows and their neighbours, or around base rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from imbal_spark._features.columns import FeatureColumn, Parents, Vectors
from imbal_spark._neighbors.metric import Metric
from imbal_spark._synthesis.dummies import Dummies
from imbal_spark._utils.arrays import Floats, Ints, expand_run_range, keyed_uniform


@dataclass(frozen=True)
class Noise:
    """Gaussian, of a class's `bandwidth` times its standard deviation. Each column stays within its `limits`."""

    metrics: Mapping[int, Metric]
    bandwidths: Mapping[int, float]
    limits: Sequence[tuple[float, float]]

    @classmethod
    def of(
        cls,
        metrics: Mapping[int, Metric],
        shrinkage: Mapping[int, float],
        rows: int,
        limits: Sequence[tuple[float, float]],
    ) -> "Noise":
        """Silverman's rule for a table of that many rows, times each class's shrinkage."""
        width = max(metric.numeric_width for metric in metrics.values())
        usual = (4 / ((width + 2) * rows)) ** (1 / (width + 4))
        return cls(metrics, {each: factor * usual for each, factor in shrinkage.items()}, limits)

    def jitter(self, column: int, keys: Ints, number: Ints, classes: Ints, row: Ints, position: Ints) -> Floats:
        noise = ndtri(np.maximum(keyed_uniform(keys[row], (number[row] << 31) + position, 2 + column), 2.0**-54))
        for each in np.unique(classes).tolist():
            mine = classes[row] == each
            noise[mine] *= self.bandwidths[each] * self.metrics[each].deviations(column, position[mine])
        return noise


@dataclass(frozen=True)
class Family:
    """Base rows and their neighbours. Row i is the base of the new rows from `ends[i - 1]` up to `ends[i]`.

    A new row's random numbers come from its base row's key and its number among that row's, so any task can make any
    stretch of the new rows.
    """

    columns: Sequence[FeatureColumn]
    keys: Ints
    class_of: np.ndarray
    neighbours: np.ndarray
    ends: Ints
    copied: frozenset[int] = frozenset()
    """The positions of the columns that a new row takes from its base row."""

    def with_dummies(self, dummies: Dummies) -> "Family":
        columns = list(self.columns)
        for position, slots in dummies.slots.items():
            vectors = columns[position]
            assert isinstance(vectors, Vectors)
            columns[position] = replace(vectors, fixed_slots=slots)
        return replace(self, columns=columns, copied=dummies.columns)

    def only(self, positions: Sequence[int]) -> "Family":
        """With these of its columns."""
        copied = frozenset(place for place, position in enumerate(positions) if position in self.copied)
        return replace(self, columns=[self.columns[position] for position in positions], copied=copied)

    def between(self, start: int, stop: int) -> tuple[Parents, list[list[Any]]]:
        """The parents of these new rows, and the values of each column. A row goes under half way to another class."""
        base, number = expand_run_range(self.ends, start, stop)
        keys = self.keys[base]
        neighbour = self.neighbours[base, (keyed_uniform(keys, number, 0) * self.neighbours.shape[1]).astype(np.int64)]
        u = keyed_uniform(keys, number, 1) / (1 + (self.class_of[neighbour] != self.class_of[base]))
        parents = Parents(base, neighbour, u, self.neighbours)
        return parents, [
            column.copied(base) if place in self.copied else column.between(parents)
            for place, column in enumerate(self.columns)
        ]

    def around(self, start: int, stop: int, noise: Noise) -> tuple[Parents, list[list[Any]]]:
        base, number = expand_run_range(self.ends, start, stop)
        rows = self.keys[base], number, self.class_of[base]
        return Parents(base, base, np.zeros(len(base)), self.neighbours), [
            column.copied(base)
            if place in self.copied
            else column.around(base, partial(noise.jitter, place, *rows), noise.limits[place])
            for place, column in enumerate(self.columns)
        ]
