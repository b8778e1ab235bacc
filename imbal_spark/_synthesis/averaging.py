"""New values at the centre of a cluster: the mean of numbers, and the commonest of categories.

Missing values are left out, and stay missing only if the whole cluster lacks them.

Array code: no Spark.
"""

import numpy as np
from scipy import sparse

from imbal_spark._features.columns import Categories, Numbers, Vectors
from imbal_spark._neighbors.graph import NeighborGraph
from imbal_spark._synthesis.outputs import Outputs, move_vectors, output_numbers
from imbal_spark._utils.arrays import Ints, run_starts


class Averaging:
    """A `Variation` for graphs in which each row's one neighbour is the base row that stands for its cluster."""

    def vary(self, graph: NeighborGraph, feature: int, bases: Ints, numbers: Ints, fixed_slots: Ints | None) -> Outputs:
        n_rows = len(graph.keys)
        is_member = sparse.csr_matrix((np.ones(n_rows), (graph.neighbors[:, 0], np.arange(n_rows))), (n_rows, n_rows))
        clusters = is_member[bases]
        column = graph.columns[feature]
        if isinstance(column, Categories):
            return _find_commonest(column, clusters)
        if isinstance(column, Vectors):
            return _average_vectors(column, clusters, bases, fixed_slots)
        return _average_numbers(column, clusters)


def _average_numbers(column: Numbers, clusters: sparse.csr_matrix) -> Outputs:
    is_present = ~np.isnan(column.values)
    with np.errstate(invalid="ignore"):
        means = (clusters @ np.nan_to_num(column.values)) / (clusters @ is_present.astype(float))
    # Rounding must not take the mean of a type's largest values past what the type holds.
    lowest = column.values.min(initial=np.inf, where=is_present)
    highest = column.values.max(initial=-np.inf, where=is_present)
    means = np.clip(means, lowest, highest)
    return output_numbers(np.rint(means) if column.is_integer else means)


def _average_vectors(column: Vectors, clusters: sparse.csr_matrix, bases: Ints, fixed_slots: Ints | None) -> Outputs:
    values = column.values.copy()
    values.data = np.nan_to_num(values.data)
    n_present = clusters @ (~column.is_null).astype(float)
    means = sparse.diags(1 / np.maximum(1, n_present)) @ clusters @ values
    return move_vectors(column, bases, sparse.csr_matrix(means - values[bases]), fixed_slots)


def _find_commonest(column: Categories, clusters: sparse.csr_matrix) -> Outputs:
    """A tie goes to the first category in sorted order."""
    cluster, row = clusters.nonzero()
    (cluster, code), counts = np.unique([cluster, column.codes[row]], axis=1, return_counts=True)
    order = np.lexsort((code, -counts, code < 0, cluster))
    return [column.names[code[order[run_starts(cluster[order])]]]]
