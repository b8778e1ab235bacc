"""Rows as the neighbour search sees them, and the one definition of their distance.

Array code: no Spark.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_matrix, vstack

from imbal_spark._utils.arrays import Bools, Floats, Ints

K = TypeVar("K", bound="KeyedPoints")

_VALUES_AT_ONCE = 1 << 16
"""Feature values whose differences are computed together: 512 KB, which stays in the processor's cache."""

_MIN_PAIRS_AT_ONCE = 256
"""For very wide rows. With fewer pairs, the overhead of each NumPy call would outweigh its work."""

_CODE_MODULUS = 1009
"""Category codes are hashes of 53 bits, which would swamp the other terms of a sum. Any small prime tames them."""


@dataclass(frozen=True)
class Points:
    """Rows with three kinds of coordinate.

    The squared distance of two rows is the Euclidean one on `dense` and `sparse`, plus `penalty` for each column of
    `codes` in which they differ.
    """

    dense: Floats
    sparse: csr_matrix
    codes: Ints
    """A column for each categorical feature."""
    penalty: float = 1.0

    @classmethod
    def of(cls, dense: Floats) -> "Points":
        """Points that have dense coordinates only."""
        return cls(dense, csr_matrix((len(dense), 0)), np.empty((len(dense), 0), np.int64))

    @classmethod
    def concatenate(cls, parts: Sequence["Points"]) -> "Points":
        return cls(
            dense=np.concatenate([part.dense for part in parts]),
            sparse=vstack([part.sparse for part in parts], "csr"),
            codes=np.concatenate([part.codes for part in parts]),
            penalty=parts[0].penalty,
        )

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: Ints | slice) -> "Points":
        dense = self.dense[rows] if isinstance(rows, slice) else self.dense.take(rows, axis=0)
        # SciPy takes longer to pick rows without columns than NumPy takes for the dense part.
        sparse = self.sparse[rows] if self.sparse.shape[1] else csr_matrix((len(dense), 0))
        return Points(dense, sparse, self.codes[rows], self.penalty)

    def widened(self, n_dense: int, n_sparse: int) -> "Points":
        """The same points, with columns of zeros added up to these numbers of coordinates."""
        dense = np.pad(self.dense, ((0, 0), (0, n_dense - self.dense.shape[1])))
        sparse = csr_matrix((self.sparse.data, self.sparse.indices, self.sparse.indptr), (len(self), n_sparse))
        return replace(self, dense=dense, sparse=sparse)

    def squared_distances(self, rows: Ints, other: "Points", other_rows: Ints) -> Floats:
        """The squared distance from `rows[i]` to `other_rows[i]` of `other`, for each i, in float64."""
        values_per_row = self.dense.shape[1] + self.codes.shape[1] + self.sparse.nnz // max(1, len(self))
        batch_size = max(_MIN_PAIRS_AT_ONCE, _VALUES_AT_ONCE // (values_per_row + 1))
        result = np.empty(len(rows))
        for start in range(0, len(rows), batch_size):
            batch = slice(start, start + batch_size)
            left = rows[batch]
            right = other_rows[batch]
            differences = self.dense.take(left, axis=0) - other.dense.take(right, axis=0)
            total = np.square(differences, out=differences).sum(axis=1)
            if self.sparse.shape[1]:
                total += squared_norms(self.sparse[left] - other.sparse[right])
            if self.codes.shape[1]:
                total += self.penalty * (self.codes[left] != other.codes[right]).sum(axis=1)
            result[batch] = total
        return result

    def find_duplicates(self) -> tuple[Ints, Ints]:
        """For each row: the first row that is identical to it, and how many identical rows come before it.

        Rows are sorted by a random projection, and each is compared with the row before. That may miss a duplicate,
        which costs the search some time but never changes its result.
        """
        random = np.random.default_rng(0).random
        projection = self.sparse @ random(self.sparse.shape[1])
        for part in (self.dense, self.codes % _CODE_MODULUS):
            projection += np.einsum("ij,j->i", part, random(part.shape[1]))
        order = np.argsort(projection, kind="stable")

        tied = np.flatnonzero(np.diff(projection[order]) == 0)
        repeats_previous = tied[self._are_identical(order[tied], order[tied + 1])] + 1
        run_start = np.arange(len(self))
        run_start[repeats_previous] = 0
        run_start = np.maximum.accumulate(run_start)

        first = np.empty_like(order)
        first[order] = order[run_start]
        n_before = np.empty_like(order)
        n_before[order] = np.arange(len(self)) - run_start
        return first, n_before

    def _are_identical(self, rows: Ints, other_rows: Ints) -> Bools:
        left = self[rows]
        right = self[other_rows]
        return (
            (left.dense == right.dense).all(axis=1)
            & (left.codes == right.codes).all(axis=1)
            & ((left.sparse != right.sparse).getnnz(axis=1) == 0)
        )


@dataclass(frozen=True)
class KeyedPoints:
    """Points with the key and the class of each row.

    A key names one row, wherever it stands: a query and a reference row with the same key must be the same point.
    Keys are never negative.
    """

    points: Points
    keys: Ints
    classes: Ints

    @staticmethod
    def of(points: Points, keys: Ints) -> "KeyedPoints":
        """Points that are all of one class."""
        return KeyedPoints(points, keys, np.zeros(len(points), np.int64))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self: K, selected: Ints | Bools) -> K:
        rows = as_positions(selected)
        return type(self)(*(values[rows] for values in vars(self).values()))

    def sorted_by_key(self: K) -> K:
        is_sorted = (self.keys[:-1] <= self.keys[1:]).all()
        return self if is_sorted else self[np.argsort(self.keys)]


def as_positions(selected: np.ndarray) -> Ints:
    """The rows that a mask selects, or the given positions."""
    return np.flatnonzero(selected) if selected.dtype == bool else selected


def drop_unused_sparse_columns(left: Points, right: Points) -> tuple[Points, Points]:
    """The same points without the sparse columns that are 0 in all of them. A hashed vector may have millions."""
    used = np.union1d(left.sparse.indices, right.sparse.indices)

    def narrow(points: Points) -> Points:
        indices = np.searchsorted(used, points.sparse.indices)
        matrix = csr_matrix((points.sparse.data, indices, points.sparse.indptr), (len(points), len(used)))
        return replace(points, sparse=matrix)

    return narrow(left), narrow(right)


def squared_norms(matrix: csr_matrix) -> Floats:
    """The squared length of each row."""
    return matrix.power(2) @ np.ones(matrix.shape[1])
