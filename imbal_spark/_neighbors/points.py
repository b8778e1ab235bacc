"""Rows as the neighbour search sees them, and the one definition of their distance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_matrix, vstack

from imbal_spark._utils.arrays import Bools, Floats, Ints

_VALUES_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Points:
    """The squared distance of two rows is Euclidean on `dense` and `sparse`, plus `penalty` for each differing code."""

    dense: Floats
    sparse: csr_matrix
    codes: Ints
    penalty: float = 1.0

    @classmethod
    def of(cls, dense: Floats) -> "Points":
        return cls(dense, csr_matrix((len(dense), 0)), np.empty((len(dense), 0), np.int64))

    @classmethod
    def join(cls, parts: Sequence["Points"]) -> "Points":
        dense, codes = np.concatenate([each.dense for each in parts]), np.concatenate([each.codes for each in parts])
        return cls(dense, vstack([each.sparse for each in parts], "csr"), codes, parts[0].penalty)

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: Ints | slice) -> "Points":
        return Points(self.dense[rows], self.sparse[rows], self.codes[rows], self.penalty)

    def squared_distances(self, rows: Ints, other: "Points", other_rows: Ints) -> Floats:
        """From each of `rows` to its partner in `other_rows`, in float64."""
        result = np.empty(len(rows))
        width = self.dense.shape[1] + self.codes.shape[1] + self.sparse.nnz // max(1, len(self))
        step = max(256, _VALUES_AT_ONCE // (width + 1))
        for start in range(0, len(rows), step):
            mine, theirs = rows[start : start + step], other_rows[start : start + step]
            gaps = self.dense.take(mine, axis=0) - other.dense.take(theirs, axis=0)
            total = np.square(gaps, out=gaps).sum(axis=1)
            if self.sparse.shape[1]:
                total += squared_norms(self.sparse[mine] - other.sparse[theirs])
            if self.codes.shape[1]:
                total += self.penalty * (self.codes[mine] != other.codes[theirs]).sum(axis=1)
            result[start : start + step] = total
        return result

    def copies(self) -> tuple[Ints, Ints]:
        """For each row, an identical row that stands for it, and how many of its copies come before it.

        Rows are sorted by a random projection and compared with the row before. A copy that this misses costs
        time, never correctness.
        """
        random = np.random.default_rng(0).random
        projection = self.sparse @ random(self.sparse.shape[1])
        for part in (self.dense, self.codes % 1009):
            projection += np.einsum("ij,j->i", part, random(part.shape[1]))
        order = np.argsort(projection, kind="stable")
        suspects = np.flatnonzero(np.diff(projection[order]) == 0)
        run_start = np.arange(len(self))
        run_start[suspects[self._same(order[suspects], order[suspects + 1])] + 1] = 0
        run_start = np.maximum.accumulate(run_start)
        original, earlier = np.empty_like(order), np.empty_like(order)
        original[order], earlier[order] = order[run_start], np.arange(len(self)) - run_start
        return original, earlier

    def _same(self, rows: Ints, others: Ints) -> Bools:
        left, right = self[rows], self[others]
        return (
            (left.dense == right.dense).all(axis=1)
            & (left.codes == right.codes).all(axis=1)
            & ((left.sparse != right.sparse).getnnz(axis=1) == 0)
        )


def without_unused_positions(left: Points, right: Points) -> tuple[Points, Points]:
    """The same distances, with sparse parts no wider than the positions in use."""
    used = np.union1d(left.sparse.indices, right.sparse.indices)

    def narrowed(points: Points) -> Points:
        parts = points.sparse.data, np.searchsorted(used, points.sparse.indices), points.sparse.indptr
        return replace(points, sparse=csr_matrix(parts, (len(points), len(used))))

    return narrowed(left), narrowed(right)


def squared_norms(matrix: csr_matrix) -> Floats:
    return matrix.power(2) @ np.ones(matrix.shape[1])
