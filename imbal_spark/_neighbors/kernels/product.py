"""Squared distances as a matrix product, with a bound on its rounding error.

Scores
------
The squared distance of a query q and a reference row r is `|q - r|^2`, plus a penalty for each categorical feature on
which they differ. It splits into two parts::

    offset = |q|^2 + penalty * (categorical features)
    score  = |r|^2 - 2 q.r - penalty * (categorical features that are equal)

The offset is the same for all rows, so a query's scores rank the rows as its distances do. A score is the dot product
of these two vectors, so one matrix product gives the scores of many pairs::

    reference row:  |r|^2      r    one_hot(codes)
    query:              1   -2 q    one_hot(codes) * -penalty

In a search for the farthest rows the scores are negated, so that the best rows always have the least scores.

The error bound
---------------
The product is quick, above all in float32, but it subtracts large numbers to get small ones. A sum of t rounded
products errs by at most `gamma = t * (unit roundoff)` times the sum of their magnitudes. Here that sum is at most `(|q|
+ |r|)^2` plus the penalties. By the triangle and Cauchy-Schwarz inequalities::

    (|q| + |r|)^2  <=  (2 |q| + |q - r|)^2  <=  5 |q|^2 + 5 |q - r|^2

So a computed squared distance is within `absolute_error + relative_error * d` of the true one, d. Neither factor
depends on the reference row, so an outlier among the rows does not loosen the bound. `DistanceProduct.score_limits`
turns the bound into a score that no true neighbour exceeds.

Array code: no Spark.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from imbal_spark._neighbors.points import Points, squared_norms
from imbal_spark._utils.arrays import Floats, Ints

Scores = NDArray[np.floating[Any]]
"""An array in the precision of a product: float32 or float64."""

Precision = type[np.floating[Any]]

TILE_ROWS = 512
"""A tile is this many successive reference rows. Its float32 scores for as many queries take 1 MiB, a CPU's cache."""

PADDING_SCORE = 1e37
"""The score of the rows that fill up the last tile. It is above any real score, and a sum of two still fits float32."""

_MAX_DENSE_LEVELS = 48
"""A category with more levels is one-hot encoded in a sparse matrix: a dense product pays for every level."""

_CENTRE_SAMPLE_ROWS = 256
"""The queries whose median is the origin. Any point among the queries will do, so a small sample is enough."""

_VALUE_EXPONENT = 40
"""Values are scaled to just below 2**40. Sums of their squares stay far below `PADDING_SCORE`, about 2**123."""

_MAX_SCALE_EXPONENT = 400
"""The penalty is multiplied by the square of the scale, which must fit float64: less than 2**1024."""

_EXTRA_ROUNDINGS = 8
"""A generous count of the roundings outside the sum itself, such as those of centring and of casting the factors."""

_NORM_BOUND_FACTOR = 5
"""The 5 of the inequality in this module's docstring."""


@dataclass(frozen=True)
class DistanceProduct:
    """The matrices whose product gives the scores: `queries @ rows.T + sparse_queries @ sparse_rows.T`.

    Attributes
    ----------
    rows, sparse_rows
        A vector for each reference row, and then padding rows up to a whole number of tiles.
    queries, sparse_queries
        A vector for each query.
    offsets
        For each query, what turns its scores into squared distances. Like the scores, they are in scaled units.
    absolute_errors, relative_error
        The error bound. The absolute part has a value for each query.
    farthest
        Whether the scores are negated.
    """

    rows: Scores
    queries: Scores
    sparse_rows: sparse.csr_matrix
    sparse_queries: sparse.csr_matrix
    offsets: Floats
    absolute_errors: Floats
    relative_error: float
    farthest: bool

    @property
    def has_sparse_part(self) -> bool:
        return self.sparse_rows.nnz > 0

    def scores(self, queries: Ints, rows: slice) -> Scores:
        """A matrix with a row for each of `queries` and a column for each of the reference `rows`."""
        scores = self.queries.take(queries, axis=0) @ self.rows[rows].T
        if self.has_sparse_part:
            scores += (self.sparse_queries[queries] @ self.sparse_rows[rows].T).toarray()
        return scores

    def score_limits(self, queries: Ints, kth_scores: Scores) -> Scores:
        """For each query, a computed score that no true neighbour exceeds, given one that k rows do not exceed.

        The error bound is applied twice. The k rows may truly be farther than they seem, and a true neighbour may seem
        farther than it is. In a search for the farthest rows, both errors count in the other direction.
        """
        sign = -1 if self.farthest else 1
        offsets = self.offsets[queries]
        absolute_errors = sign * self.absolute_errors[queries]
        relative_error = sign * self.relative_error

        worst_true_distances = (sign * kth_scores + offsets + absolute_errors) / (1 - relative_error)
        worst_computed_distances = worst_true_distances * (1 + relative_error) + absolute_errors
        return round_up(sign * (worst_computed_distances - offsets), self.rows.dtype.type)

    def dense_features(self, n_features: int) -> tuple[Scores, Scores]:
        """The centred and scaled dense features of the queries, and those of the rows, padding included."""
        columns = slice(1, n_features + 1)
        return self.queries[:, columns] / -2, self.rows[:, columns]

    def with_row_order(self, order: Ints) -> "DistanceProduct":
        """The product with its reference rows in this order. The padding stays at the end."""
        padded_order = np.append(order, np.arange(len(order), len(self.rows)))
        return replace(self, rows=self.rows.take(padded_order, axis=0), sparse_rows=self.sparse_rows[padded_order])


def round_up(values: Scores, dtype: Precision) -> Scores:
    """The values in this precision, never less than they were."""
    return np.nextafter(values.astype(dtype), np.inf)


def make_product(queries: Points, reference: Points, dtype: Precision, *, farthest: bool = False) -> DistanceProduct:
    """Encode the queries and the reference rows as the two factors of a matrix product in the precision `dtype`."""
    queries, reference = _centre_and_scale(queries, reference)
    query_norms = _squared_lengths(queries)
    row_norms = _squared_lengths(reference)

    query_parts = [np.ones((len(queries), 1)), -2 * queries.dense]
    row_parts = [row_norms[:, None], reference.dense]
    sparse_query_parts = [-2 * queries.sparse]
    sparse_row_parts = [reference.sparse]
    for query_codes, row_codes in zip(queries.codes.T, reference.codes.T, strict=True):
        query_one_hot, row_one_hot = _one_hot_encode(query_codes, row_codes, dtype)
        query_one_hot = query_one_hot * dtype(-queries.penalty)
        if row_one_hot.shape[1] <= _MAX_DENSE_LEVELS:
            query_parts.append(query_one_hot.toarray())
            row_parts.append(row_one_hot.toarray())
        else:
            sparse_query_parts.append(query_one_hot)
            sparse_row_parts.append(row_one_hot)

    rows = np.concatenate(row_parts, axis=1, dtype=dtype)
    sparse_rows = sparse.hstack(sparse_row_parts, "csr", dtype)
    if farthest:
        rows *= -1
        sparse_rows = -sparse_rows
    rows = _pad_to_whole_tiles(rows)
    sparse_rows.resize((len(rows), sparse_rows.shape[1]))

    absolute_errors, relative_error = _error_bound(queries, reference, query_norms, dtype)
    return DistanceProduct(
        rows=rows,
        queries=np.concatenate(query_parts, axis=1, dtype=dtype),
        sparse_rows=sparse_rows,
        sparse_queries=sparse.hstack(sparse_query_parts, "csr", dtype),
        offsets=query_norms + queries.penalty * queries.codes.shape[1],
        absolute_errors=absolute_errors,
        relative_error=relative_error,
        farthest=farthest,
    )


def _centre_and_scale(queries: Points, reference: Points) -> tuple[Points, Points]:
    """The same points, with the origin among the queries and with a size whose squares fit float32.

    The absolute error grows with a query's distance from the origin. The scale is a power of two, so it rounds nothing.
    """
    stride = len(queries) // _CENTRE_SAMPLE_ROWS + 1
    centre = np.median(queries.dense[::stride], axis=0)
    query_dense = queries.dense - centre
    row_dense = reference.dense - centre

    all_values = (query_dense, row_dense, queries.sparse.data, reference.sparse.data)
    largest = max(np.abs(values).max(initial=0) for values in all_values)
    if queries.codes.shape[1]:
        largest = max(largest, np.sqrt(queries.penalty))
    _, exponent = np.frexp(largest)
    scale = 2.0 ** min(_MAX_SCALE_EXPONENT, _VALUE_EXPONENT - int(exponent))

    query_dense *= scale
    row_dense *= scale
    penalty = queries.penalty * scale**2
    return (
        Points(query_dense, queries.sparse * scale, queries.codes, penalty),
        Points(row_dense, reference.sparse * scale, reference.codes, penalty),
    )


def _squared_lengths(points: Points) -> Floats:
    return np.einsum("ij,ij->i", points.dense, points.dense) + squared_norms(points.sparse)


def _one_hot_encode(
    query_codes: Ints, row_codes: Ints, dtype: Precision
) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """One categorical feature of the queries and of the rows, with a column for each level that either has."""
    _, columns = np.unique(np.concatenate([query_codes, row_codes]), return_inverse=True)
    row_starts = np.arange(len(columns) + 1)
    one_hot = sparse.csr_matrix((np.ones(len(columns), dtype), columns, row_starts))
    return one_hot[: len(query_codes)], one_hot[len(query_codes) :]


def _pad_to_whole_tiles(rows: Scores) -> Scores:
    """Append rows that have `PADDING_SCORE` for every query, since a query's first entry is 1."""
    padded = np.pad(rows, ((0, -len(rows) % TILE_ROWS), (0, 0)))
    padded[len(rows) :, 0] = PADDING_SCORE
    return padded


def _error_bound(queries: Points, reference: Points, query_norms: Floats, dtype: Precision) -> tuple[Floats, float]:
    """The absolute error of each query and the relative error, as this module's docstring derives them."""
    n_categorical = queries.codes.shape[1]
    sparse_terms = queries.sparse.getnnz(axis=1).max() + reference.sparse.getnnz(axis=1).max()
    n_terms = _EXTRA_ROUNDINGS + queries.dense.shape[1] + n_categorical + sparse_terms

    unit_roundoff = float(np.finfo(dtype).eps) / 2
    # The norms, and the distances by which the caller ranks the candidates, are computed in float64 and err too.
    float64_roundoff = 2 * float(np.finfo(np.float64).eps)
    gamma = n_terms * (unit_roundoff + float64_roundoff)

    # Either factor of a term may underflow. It then errs by up to `tiny`, which the other factor multiplies by up to
    # twice the largest value.
    underflow = n_terms * float(np.finfo(dtype).tiny) * 2.0 ** (_VALUE_EXPONENT + 2)

    # The penalties stand once in the score and once in the offset.
    magnitudes = _NORM_BOUND_FACTOR * query_norms + 2 * queries.penalty * n_categorical
    return gamma * magnitudes + underflow, _NORM_BOUND_FACTOR * gamma
