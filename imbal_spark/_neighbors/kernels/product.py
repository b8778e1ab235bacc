"""Squared distances as a matrix product, with a bound on its rounding error.

A query's score for a reference row is their squared distance less a constant of the query. In a search for the
farthest rows it is negated. The rows are padded to whole tiles, with rows that score highest.

Array code: no Spark.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from imbal_spark._neighbors.points import Points, squared_norms
from imbal_spark._utils.arrays import Floats, Ints

TILE_ROWS = 512
_DENSE_CATEGORIES = 48
FAR = 1e37

Scores = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Product:
    """Scores are `rows @ queries.T + sparse_rows @ sparse_queries.T`."""

    rows: Scores
    queries: Scores
    sparse_rows: sparse.csr_matrix
    sparse_queries: sparse.csr_matrix
    constant: Floats
    absolute_error: Floats
    relative_error: float
    farthest: bool

    def limits(self, queries: Ints, kth_score: Scores) -> Scores:
        """Given a score that k rows do not exceed, one that no true neighbour exceeds."""
        sign = -1 if self.farthest else 1
        constant, absolute, relative = (
            self.constant[queries],
            sign * self.absolute_error[queries],
            sign * self.relative_error,
        )
        kth_distance = (sign * kth_score + constant + absolute) / (1 - relative)
        limit = sign * (kth_distance * (1 + relative) + absolute - constant)
        return np.nextafter(limit.astype(self.rows.dtype), np.inf)

    def scores(self, queries: Ints, rows: slice) -> Scores:
        """A row for each query."""
        scores = self.queries.take(queries, axis=0) @ self.rows[rows].T
        if self.sparse_rows.nnz:
            scores += (self.sparse_queries[queries] @ self.sparse_rows[rows].T).toarray()
        return scores

    def in_order(self, order: Ints) -> "Product":
        padded = np.append(order, np.arange(len(order), len(self.rows)))
        return replace(self, rows=self.rows.take(padded, axis=0), sparse_rows=self.sparse_rows[padded])


def product_of(queries: Points, reference: Points, dtype: type[np.floating[Any]], farthest: bool = False) -> Product:
    """Write |r|^2 - 2 q.r - penalty * (equal codes) as a matrix product. Dense features are the columns from 1 on."""
    # Rounding error grows with the distance from the origin, so the origin goes among the queries.
    centre = np.median(queries.dense[:: len(queries) // 256 + 1], axis=0)
    q, r = queries.dense - centre, reference.dense - centre
    largest = max(np.abs(part).max(initial=0) for part in (q, r, queries.sparse.data, reference.sparse.data))
    categories = queries.codes.shape[1]
    # A power of two scales without rounding, to a size whose squares fit float32.
    scale = 2.0 ** min(400, 40 - int(np.frexp(max(largest, np.sqrt(queries.penalty) * bool(categories)))[1]))
    q *= scale
    r *= scale
    q_sparse, r_sparse, penalty = queries.sparse * scale, reference.sparse * scale, queries.penalty * scale**2
    q_norms = np.einsum("ij,ij->i", q, q) + squared_norms(q_sparse)
    r_norms = np.einsum("ij,ij->i", r, r) + squared_norms(r_sparse)

    left, right = [r_norms[:, None], r], [np.ones((len(q), 1)), -2 * q]
    sparse_left, sparse_right = [r_sparse], [-2 * q_sparse]
    for q_codes, r_codes in zip(queries.codes.T, reference.codes.T, strict=True):
        names, codes = np.unique(np.concatenate([q_codes, r_codes]), return_inverse=True)
        hot = sparse.csr_matrix((np.ones(len(codes), dtype), codes, np.arange(len(codes) + 1)))
        q_hot, r_hot = hot[: len(q)] * dtype(-penalty), hot[len(q) :]
        if len(names) <= _DENSE_CATEGORIES:
            left.append(r_hot.toarray())
            right.append(q_hot.toarray())
        else:
            sparse_left.append(r_hot)
            sparse_right.append(q_hot)

    padding = -len(r) % TILE_ROWS
    rows = np.pad(np.concatenate(left, axis=1, dtype=dtype), ((0, padding), (0, 0)))
    rows *= -1 if farthest else 1
    rows[len(r) :, 0] = FAR
    sparse_rows = sparse.hstack(sparse_left, "csr", dtype) * dtype(-1 if farthest else 1)
    sparse_rows.resize((len(rows), sparse_rows.shape[1]))

    # A sum of t rounded products errs by at most gamma * (sum of their sizes), and here that sum is at most
    # (|q| + |r|)^2 + all penalties <= 5 |q|^2 + 5 |q - r|^2 + all penalties. The second term of gamma covers the
    # norms and the final distances, both made in float64.
    terms = 8 + q.shape[1] + categories + q_sparse.getnnz(axis=1).max() + r_sparse.getnnz(axis=1).max()
    gamma = terms * (float(np.finfo(dtype).eps) / 2 + 2 * float(np.finfo(np.float64).eps))
    underflow = terms * float(np.finfo(dtype).tiny) * 2.0**42
    return Product(
        rows=rows,
        queries=np.concatenate(right, axis=1, dtype=dtype),
        sparse_rows=sparse_rows,
        sparse_queries=sparse.hstack(sparse_right, "csr", dtype),
        constant=q_norms + penalty * categories,
        absolute_error=gamma * (5 * q_norms + 2 * penalty * categories) + underflow,
        relative_error=5 * gamma,
        farthest=farthest,
    )
