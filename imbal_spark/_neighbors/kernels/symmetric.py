"""Neighbour candidates of points among themselves, from computing each pair once.

As in `brute_force`, only each query's least distance to each group of rows is kept (see `groups`). But the matrix of
distances is symmetric, so only its upper triangle is computed, and each entry counts twice: for the point of its row,
and for the point of its column. A score belongs to one query, so this kernel adds the offsets and works on squared
distances.

The triangle is cut up on three levels:

- A block is a square of the matrix. It bounds the memory for the minima of its columns.
- A strip is a few groups of a block's rows. Strips are also the unit by which jobs share the work.
- One matrix product covers a strip's rows and one member of each group of columns: first every group's first member,
  then every second member, and so on. In that layout the minima of both directions are taken element by element across
  whole rows, which NumPy vectorises.

A query's minima arrive in several parts, so its limit tightens as the search goes on. Groups are remembered if they are
within the limit when they are seen, and are checked against the final limit at the end. A job sees only some of the
pairs. Its limits are therefore looser than the true ones, which adds candidates but loses none.

All of this is in float32. Ambiguous queries are left to `brute_force`.

Array code: no Spark.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from imbal_spark._neighbors.kernels.brute_force import brute_force_candidates
from imbal_spark._neighbors.kernels.groups import (
    GROUP_ROWS,
    MIN_GROUPS_PER_NEIGHBOR,
    candidates_in_groups,
    is_mostly_ambiguous,
    max_unambiguous_groups,
)
from imbal_spark._neighbors.kernels.product import PADDING_SCORE, DistanceProduct, Scores, make_product, round_up
from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Ints, ceil_div, true_cells

MIN_ROWS = 8192
"""With fewer points the matrix products are narrow and the whole search is short, so halving it gains little."""

_STRIP_GROUPS = 4
"""A strip's distances to one member of each group of a block take 512 KiB, and fit a CPU's cache beside their minima.

It must divide the number of groups in a tile, so that every strip is whole.
"""

_BLOCK_GROUPS = 512
"""The side of a block, in groups. The minima of its columns take 64 MiB, which grows with the square of this number."""

_COLUMNS_PER_BATCH = 1024
"""Columns whose minima are transposed and searched together. Their 2 MiB stay in or near the CPU's cache."""


def suits_symmetric_search(points: Points, k: int) -> bool:
    """Whether the points have no sparse features, and are enough to fill many groups for each neighbour."""
    min_rows = max(MIN_ROWS, MIN_GROUPS_PER_NEIGHBOR * GROUP_ROWS * k)
    return len(points) >= min_rows and points.sparse.shape[1] == 0


def symmetric_candidates(points: Points, k: int, batch_size: int, job: int, jobs: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield batches of about `batch_size` pairs (query, row), from the share of the work that falls to `job`.

    The pairs of all `jobs` together include each point's k nearest points, itself among them, and their ties.
    """
    product = make_product(points, points, np.float32)
    if product.has_sparse_part:  # a category has many levels, and the strips multiply dense matrices only
        unsettled = np.arange(len(points))
    else:
        group_filter = _RunningGroupFilter(product, k)
        for minima in _group_minima(product, job, jobs):
            group_filter.add(minima)
            if group_filter.has_given_up:
                break
        yield from candidates_in_groups(
            product,
            group_filter.groups_within_limits(),
            group_filter.score_limits(np.arange(len(points))),
            group_rows=GROUP_ROWS,
            n_rows=len(points),
            batch_size=batch_size,
        )
        unsettled = np.flatnonzero(group_filter.is_ambiguous)

    for query_index, rows in brute_force_candidates(points[unsettled], points, k, batch_size, farthest=False):
        yield unsettled[query_index], rows


class _GroupMinima(NamedTuple):
    """The least squared distances from some queries to the groups from `first_group` on.

    `distances` has a row for each query and a column for each group. It is infinite where this job has not computed the
    pairs, or has reported them already. The queries may include padding.
    """

    queries: Ints
    first_group: int
    distances: Scores


class _RunningGroupFilter:
    """Finds the groups that may hold a query's neighbours, from minima that arrive in parts."""

    def __init__(self, product: DistanceProduct, k: int) -> None:
        self._product = product
        self._k = k
        self._n_queries = len(product.queries)
        self._least_minima = np.full((self._n_queries, k), np.inf, np.float32)
        """Each query's k least minima so far, in any order."""
        self._remembered: list[tuple[Ints, Ints, Scores]] = []
        """Aligned queries, groups and minima that were within the query's limit when they were seen."""
        self.is_ambiguous = np.zeros(self._n_queries, bool)
        self.has_given_up = False
        """Whether the first queries showed that float32 is of no use. All queries then count as ambiguous."""

    def add(self, minima: _GroupMinima) -> None:
        """Tighten the limits of the queries, and remember the groups that are within them."""
        queries, first_group, distances = minima
        is_real = queries < self._n_queries
        if not is_real.any():
            return
        if not is_real.all():
            queries = queries[is_real]
            distances = distances[is_real]

        old_and_new = np.hstack([self._least_minima[queries], distances])
        self._least_minima[queries] = np.partition(old_and_new, self._k - 1, axis=1)[:, : self._k]
        # A limit is infinite until k groups have been seen. It must still rule out those that were not computed.
        limits = np.minimum(self._distance_limits(queries), np.finfo(np.float32).max)
        query_index, group_index = true_cells(distances <= limits[:, None])

        n_groups = np.bincount(query_index, minlength=len(queries))
        self.is_ambiguous[queries] |= n_groups > max_unambiguous_groups(self._k)
        is_first_part = not self._remembered
        if is_first_part and is_mostly_ambiguous(self.is_ambiguous[queries]):
            self.is_ambiguous[:] = True
            self.has_given_up = True
            return

        is_kept = ~self.is_ambiguous[queries[query_index]]
        query_index = query_index[is_kept]
        group_index = group_index[is_kept]
        self._remembered.append((queries[query_index], first_group + group_index, distances[query_index, group_index]))

    def groups_within_limits(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield the pairs (query, group) that are within the final limits. An ambiguous query is in none of them."""
        limits = self._distance_limits(np.arange(self._n_queries))
        for queries, groups, distances in self._remembered:
            is_kept = (distances <= limits[queries]) & ~self.is_ambiguous[queries]
            yield queries[is_kept], groups[is_kept]

    def score_limits(self, queries: Ints) -> Scores:
        """For each query, a score that no true neighbour exceeds, judging by the minima so far."""
        kth_distances = self._least_minima[queries].max(axis=1)
        return self._product.score_limits(queries, kth_distances - self._product.offsets[queries])

    def _distance_limits(self, queries: Ints) -> Scores:
        return round_up(self.score_limits(queries) + self._product.offsets[queries], np.float32)


def _group_minima(product: DistanceProduct, job: int, jobs: int) -> Iterator[_GroupMinima]:
    """Walk the blocks of the upper triangle, and yield the minima of this job's strips in both directions."""
    rows, columns_by_member = _distance_factors(product)
    n_groups = len(rows) // GROUP_ROWS
    side = _block_side(n_groups)
    buffer = np.empty(side * GROUP_ROWS * side, np.float32)

    for top in range(0, n_groups, side):
        row_groups = range(top, min(n_groups, top + side))
        strips_of_job = row_groups[::_STRIP_GROUPS][job::jobs]
        for left in range(top, n_groups, side):
            column_groups = range(left, min(n_groups, left + side))
            # An entry [g, m, h] is the least distance from member m of column group h to the rows of group g.
            shape = (len(row_groups), GROUP_ROWS, len(column_groups))
            column_minima = buffer[: np.prod(shape)].reshape(shape)
            column_minima.fill(np.inf)

            for strip_start in strips_of_job:
                strip_stop = strip_start + _STRIP_GROUPS
                first_group = max(left, strip_start)  # earlier columns are below the diagonal
                strip_rows = slice(strip_start * GROUP_ROWS, strip_stop * GROUP_ROWS)
                strip_columns = columns_by_member[:, :, first_group : column_groups.stop]
                strip_column_minima = column_minima[strip_start - top : strip_stop - top, :, first_group - left :]
                row_minima = _reduce_strip(rows[strip_rows], strip_columns, strip_column_minima)
                yield _GroupMinima(np.arange(strip_rows.start, strip_rows.stop), first_group, row_minima)

                # On the diagonal the strip's points are columns too. They have had these minima as rows, and a group
                # that counted twice would make their limits too tight.
                n_diagonal_groups = max(0, strip_stop - first_group)
                strip_column_minima[:, :, :n_diagonal_groups] = np.inf

            yield from _minima_of_columns(column_minima, top, column_groups)


def _distance_factors(product: DistanceProduct) -> tuple[Scores, Scores]:
    """Two factors whose product is the squared distance itself: one more feature adds the offset to the score.

    The first has a row for each point. The second has a matrix for each member of a group, with a column for each
    group.
    """
    n_points = len(product.queries)
    rows = np.pad(product.rows, ((0, 0), (0, 1)), constant_values=1)
    columns = np.zeros_like(rows)
    columns[:n_points, :-1] = product.queries
    columns[:n_points, -1] = product.offsets
    columns[n_points:, -1] = PADDING_SCORE
    columns_by_group = columns.reshape(len(rows) // GROUP_ROWS, GROUP_ROWS, -1)
    return rows, np.ascontiguousarray(columns_by_group.transpose(1, 2, 0))


def _block_side(n_groups: int) -> int:
    """The side, in groups, of blocks that are about equal in size and hold whole strips."""
    n_blocks = ceil_div(n_groups, _BLOCK_GROUPS)
    groups_per_block = ceil_div(n_groups, n_blocks)
    return ceil_div(groups_per_block, _STRIP_GROUPS) * _STRIP_GROUPS


def _reduce_strip(rows: Scores, columns_by_member: Scores, column_minima: Scores) -> Scores:
    """Return each row's least distance to each group of columns, and write the converse into `column_minima`."""
    n_column_groups = columns_by_member.shape[2]
    distances = np.empty((len(rows), n_column_groups), np.float32)
    distances_by_row_group = distances.reshape(-1, GROUP_ROWS, n_column_groups)  # a view of the same buffer
    row_minima = np.full_like(distances, np.inf)
    for member, columns in enumerate(columns_by_member):
        np.matmul(rows, columns, out=distances)
        np.minimum(row_minima, distances, out=row_minima)
        np.minimum.reduce(distances_by_row_group, axis=1, out=column_minima[:, member])
    return row_minima


def _minima_of_columns(column_minima: Scores, first_row_group: int, column_groups: range) -> Iterator[_GroupMinima]:
    """Yield a finished block's minima with the points of its columns as the queries."""
    group_starts = np.arange(column_groups.start, column_groups.stop) * GROUP_ROWS
    queries = (group_starts + np.arange(GROUP_ROWS)[:, None]).ravel()  # by member and then by group, as the minima are
    distances = column_minima.reshape(len(column_minima), -1)
    for start in range(0, len(queries), _COLUMNS_PER_BATCH):
        batch = slice(start, start + _COLUMNS_PER_BATCH)
        yield _GroupMinima(queries[batch], first_row_group, np.ascontiguousarray(distances[:, batch].T))
