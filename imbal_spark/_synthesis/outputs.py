"""The arrays in which a feature's new values leave a UDF: doubles, strings, or lists of numbers.

Array code: no Spark.
"""

from typing import Any

import numpy as np
from scipy import sparse

from imbal_spark._features.columns import Categories, FeatureColumn, Vectors
from imbal_spark._utils.arrays import Floats, Ints

Outputs = list[Any]
"""The UDF's columns for one feature. A vector has two, its indices and its values. Any other feature has one."""


def copy_from_base(column: FeatureColumn, bases: Ints) -> Outputs:
    if isinstance(column, Categories):
        return [column.names[column.codes[bases]]]
    if isinstance(column, Vectors):
        return output_vectors(column, column.values[bases], bases)
    return output_numbers(column.values[bases])


def output_numbers(values: Floats) -> Outputs:
    """pandas takes a column of arrays as a list of them."""
    return [values if values.ndim == 1 else list(values)]


def output_vectors(column: Vectors, new_values: sparse.csr_matrix, bases: Ints) -> Outputs:
    """A new vector has the form of its base row's. A dense one has no indices, and a null one no values either."""
    new_values.sort_indices()
    row_starts = new_values.indptr[1:-1]
    indices: list[Any] = np.split(new_values.indices.astype(np.int32), row_starts)
    values: list[Any] = np.split(new_values.data, row_starts)

    dense_rows = np.flatnonzero(column.is_dense[bases])
    for row, dense_values in zip(dense_rows, new_values[dense_rows].toarray(), strict=True):
        indices[row] = None
        values[row] = dense_values
    for row in np.flatnonzero(column.is_null[bases]):
        indices[row] = None
        values[row] = None
    return [indices, values]


def move_vectors(column: Vectors, bases: Ints, steps: sparse.csr_matrix, fixed_slots: Ints | None) -> Outputs:
    """The base rows' vectors plus `steps`, except at the indices `fixed_slots`."""
    if fixed_slots is not None:
        steps.data[np.isin(steps.indices, fixed_slots)] = 0
    return output_vectors(column, column.values[bases] + steps, bases)
