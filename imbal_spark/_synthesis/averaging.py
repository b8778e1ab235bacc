"""New values at the centre of a cluster: the mean of numbers, and the commonest of categories.

Missing values are left out, and stay missing only if the whole cluster lacks them.

Array code: no Spark.
"""

import numpy as np
from scipy import sparse

from imbal_spark._features.columns import Categories, Numbers, Vectors
from imbal_spark._neighbors.graph import NeighborGraph
from imbal_spark._synthesis.outputs import Outputs, output_numbers, output_vectors
from imbal_spark._utils.arrays import Ints, expand_runs, run_starts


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
    # Rounding must not take a mean past its cluster's values, which may be the largest that their type holds.
    members = column.values[clusters.indices]
    starts = clusters.indptr[:-1]
    means = np.clip(means, np.fmin.reduceat(members, starts), np.fmax.reduceat(members, starts))
    return output_numbers(np.rint(means) if column.is_integer else means)


def _average_vectors(column: Vectors, clusters: sparse.csr_matrix, bases: Ints, fixed_slots: Ints | None) -> Outputs:
    values = column.values

    def with_data(data: np.ndarray) -> sparse.csr_matrix:
        return sparse.csr_matrix((data.astype(float), values.indices, values.indptr), values.shape)

    # A mean has a value wherever a member stores one.
    means = sparse.csr_matrix(clusters @ with_data(np.ones(values.nnz)))
    if means.nnz:
        cells = (expand_runs(np.diff(means.indptr))[0], means.indices)
        sums = np.ravel((clusters @ with_data(np.nan_to_num(values.data)))[cells])
        n_missing = np.ravel((clusters @ with_data(np.isnan(values.data)))[cells])
        n_vectors = clusters @ (~column.is_null).astype(float)
        with np.errstate(invalid="ignore"):
            means.data = sums / (n_vectors[cells[0]] - n_missing)
        if fixed_slots is not None:
            means.data = np.where(np.isin(means.indices, fixed_slots), np.ravel(values[bases][cells]), means.data)
        means.eliminate_zeros()
    return output_vectors(column, means, bases)


def _find_commonest(column: Categories, clusters: sparse.csr_matrix) -> Outputs:
    """A tie goes to the first category in sorted order."""
    cluster, row = clusters.nonzero()
    (cluster, code), counts = np.unique([cluster, column.codes[row]], axis=1, return_counts=True)
    order = np.lexsort((code, -counts, code < 0, cluster))
    return [column.names[code[order[run_starts(cluster[order])]]]]
