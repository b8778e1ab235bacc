"""New values between a base row and one of its neighbours (Chawla, Bowyer, Hall and Kegelmeyer, 2002).

Where either parent's value is missing, the new row has the base row's.

Array code: no Spark.
"""

from dataclasses import dataclass

import numpy as np

from imbal_spark._features.columns import Categories, FeatureColumn, Numbers, Vectors
from imbal_spark._neighbors.graph import NeighborGraph
from imbal_spark._synthesis.outputs import Outputs, move_vectors, output_numbers
from imbal_spark._utils.arrays import Floats, Ints, keyed_uniform

_NEIGHBOR_STREAM = 0
"""The stream of random numbers that picks a new row's neighbour. Changing a stream changes seeded rows."""

_STEP_STREAM = 1
"""The stream that picks how far towards that neighbour the row lies."""

_VOTES_AT_ONCE = 1 << 12
"""Base rows whose neighbours vote together. A vote takes k squared comparisons, so this bounds the memory."""


@dataclass(frozen=True)
class Parents:
    """New row i lies at the share `steps[i]` of the way from the row `bases[i]` to the row `neighbors[i]`."""

    bases: Ints
    neighbors: Ints
    steps: Floats


def draw_parents(graph: NeighborGraph, start: int, stop: int) -> Parents:
    """The parents of the new rows from `start` up to `stop`.

    A new row's random numbers come from its base row's key and its number among that row's new rows. So they do not
    depend on the batch or the task.
    """
    bases, numbers = graph.find_bases(start, stop)
    keys = graph.keys[bases]
    k = graph.neighbors.shape[1]
    neighbors = graph.neighbors[bases, (keyed_uniform(keys, numbers, _NEIGHBOR_STREAM) * k).astype(np.int64)]
    # Borderline-SMOTE 2 goes less than half the way to a row of another class.
    max_steps = np.where(graph.classes[neighbors] == graph.classes[bases], 1.0, 0.5)
    if graph.step_scales is not None:
        max_steps *= graph.step_scales[bases]
    return Parents(bases, neighbors, keyed_uniform(keys, numbers, _STEP_STREAM) * max_steps)


def interpolate(
    column: FeatureColumn,
    parents: Parents,
    all_neighbors: np.ndarray,
    fixed_slots: Ints | None = None,
    value_range: tuple[float, float] | None = None,
) -> Outputs:
    """One feature of the new rows. `all_neighbors` are the graph's, and a vector keeps its `fixed_slots`.

    Numbers stay within `value_range`, which only steps below 0 need.
    """
    if isinstance(column, Categories):
        return _vote_on_categories(column, parents, all_neighbors)
    if isinstance(column, Vectors):
        return _interpolate_vectors(column, parents, fixed_slots)
    return _interpolate_numbers(column, parents, value_range)


def _interpolate_numbers(column: Numbers, parents: Parents, value_range: tuple[float, float] | None) -> Outputs:
    # This is base + step * (neighbour - base), computed in place because it is the hot loop of SMOTE.
    base_values = column.values.take(parents.bases, axis=0)
    values = column.values.take(parents.neighbors, axis=0)
    values -= base_values
    values *= parents.steps if values.ndim == 1 else parents.steps[:, None]
    values += base_values
    np.copyto(values, base_values, where=np.isnan(values))
    if column.is_integer:
        np.rint(values, out=values)
    return output_numbers(values if value_range is None else np.clip(values, *value_range))


def _interpolate_vectors(column: Vectors, parents: Parents, fixed_slots: Ints | None) -> Outputs:
    moves = column.values[parents.neighbors] - column.values[parents.bases]
    steps = parents.steps * ~column.is_null[parents.neighbors]
    moves.data = np.nan_to_num(moves.data) * np.repeat(steps, np.diff(moves.indptr))
    return move_vectors(column, parents.bases, moves, fixed_slots)


def _vote_on_categories(column: Categories, parents: Parents, all_neighbors: np.ndarray) -> Outputs:
    """The commonest category among all the base row's neighbours, as in SMOTE-NC. A tie goes to the nearest."""
    bases, base_of_new_row = np.unique(parents.bases, return_inverse=True)
    winners = np.empty(len(bases), np.int64)
    for start in range(0, len(bases), _VOTES_AT_ONCE):
        batch = slice(start, start + _VOTES_AT_ONCE)
        codes = column.codes[all_neighbors[bases[batch]]]
        votes = (codes[:, :, None] == codes[:, None, :]).sum(axis=2) * (codes >= 0)
        winners[batch] = codes[np.arange(len(codes)), votes.argmax(axis=1)]

    base_codes = column.codes[parents.bases]
    has_missing_parent = (base_codes < 0) | (column.codes[parents.neighbors] < 0)
    return [column.names[np.where(has_missing_parent, base_codes, winners[base_of_new_row])]]
