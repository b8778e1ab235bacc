"""A column of arrays or of vectors, as one matrix.

Array code: no Spark.
"""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from imbal_spark._features.columns import Vectors
from imbal_spark._utils.arrays import Floats, Ints, expand_runs
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError


def stack_arrays(name: str, arrays: Sequence[Any]) -> Floats:
    """A matrix with a row for each array of the feature of that name. None gives a row of NaN."""
    lengths = _lengths(arrays)
    is_present = lengths >= 0
    size = common_size(name, lengths[is_present])
    matrix = np.full((len(arrays), size), np.nan)
    matrix[is_present] = _concatenate(arrays, float).reshape(int(is_present.sum()), size)
    return matrix


def stack_vectors(name: str, stated_sizes: Floats, indices: Sequence[Any], values: Sequence[Any]) -> Vectors:
    """Sparse and dense vectors alike become the rows of one CSR matrix.

    A dense vector has only its values, and NaN as its stated size. A null one has None as its values.
    """
    lengths = _lengths(values)
    is_null = lengths < 0
    is_sparse = ~np.isnan(stated_sizes)
    size = common_size(name, np.where(is_sparse, stated_sizes, lengths)[~is_null])

    # A dense vector's values are at the positions 0, 1, 2 and so on, and a sparse vector's are at its indices.
    stored_per_row = np.maximum(lengths, 0)
    _, positions = expand_runs(stored_per_row)
    positions[np.repeat(is_sparse, stored_per_row)] = _concatenate(compress(indices, is_sparse), np.int64)
    row_starts = np.append(0, np.cumsum(stored_per_row))
    matrix = sparse.csr_matrix((_concatenate(values, float), positions, row_starts), (len(values), size))
    matrix.eliminate_zeros()
    return Vectors(matrix, is_sparse, is_null)


def common_size(name: str, sizes: np.ndarray) -> int:
    """The size that all have, or 0 if there are none."""
    if len(sizes) and sizes.min() != sizes.max():
        raise DataError(
            f"The feature {quote(name)} has from {sizes.min():.0f} to {sizes.max():.0f} values a row, "
            "but needs the same number in each. Pad it, or list it in exclude_cols."
        )
    return int(sizes.max(initial=0))


def _lengths(arrays: Iterable[Any]) -> Ints:
    """The length of each array, or -1 for None."""
    return np.array([-1 if array is None else len(array) for array in arrays], np.int64)


def _concatenate(arrays: Iterable[Any], dtype: type) -> np.ndarray:
    present: list[np.ndarray] = [np.asarray(array, dtype) for array in arrays if array is not None]
    return np.concatenate(present) if present else np.empty(0, dtype)
