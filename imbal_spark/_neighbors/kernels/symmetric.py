"""Neighbour candidates of points among themselves, from computing each pair once.

As in `tiles`, only the least distance to each group of rows is kept, but here a tile serves both its rows and its
columns. Successive tiles hold one member of each group as their columns, so both minima are cheap to take.

Array code: no Spark.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from imbal_spark._neighbors.kernels.brute_force import GROUP, brute_force_candidates, crowd_for, rows_under
from imbal_spark._neighbors.kernels.product import FAR, Product, Scores, product_of
from imbal_spark._neighbors.points import Points
from imbal_spark._utils.arrays import Bools, Ints

LEAST_ROWS = 8192
_STRIP_GROUPS, _BLOCK_GROUPS = 4, 512
_QUERIES_AT_ONCE = 1024


def suits_symmetric_search(points: Points, k: int) -> bool:
    return len(points) >= max(LEAST_ROWS, 8 * GROUP * k) and not points.sparse.shape[1]


def symmetric_candidates(points: Points, k: int, most: int, job: int, jobs: int) -> Iterator[tuple[Ints, Ints]]:
    """Batches of pairs (query, row). Those of all jobs together hold every row's k nearest, and their ties."""
    product = product_of(points, points, np.float32)
    best = _Best(product, np.full((len(points), k), np.inf, np.float32), np.zeros(len(points), bool))
    if product.sparse_rows.nnz:
        best.crowded[:] = True
    else:
        for queries, first_group, minima in _group_minima(product, job, jobs):
            if not best.add(queries, first_group, minima):
                break
        yield from rows_under(product, best.groups(), best.limits(), GROUP, len(points), most)
    crowded = np.flatnonzero(best.crowded)
    for query, row in brute_force_candidates(points[crowded], points, k, most, farthest=False):
        yield crowded[query], row


@dataclass
class _Best:
    """Each query's k least group minima so far, and the groups that were within its limit when they were seen."""

    product: Product
    least: Scores
    crowded: Bools
    """The queries for which float32 cannot tell many groups apart."""
    seen: list[tuple[Ints, Ints, Scores]] = field(default_factory=list)

    def add(self, queries: Ints, first_group: int, minima: Scores) -> bool:
        """False if float32 is of no use here, which marks all queries as crowded."""
        if (is_real := queries < len(self.least)).any():
            queries, minima = (queries, minima) if is_real.all() else (queries[is_real], minima[is_real])
            k = self.least.shape[1]
            self.least[queries] = np.partition(np.hstack([self.least[queries], minima]), k - 1, axis=1)[:, :k]
            limits = np.minimum(self._distance_limits(queries), np.finfo(np.float32).max)
            query, group = np.divmod(np.flatnonzero(minima <= limits[:, None]), minima.shape[1])
            self.crowded[queries] |= np.bincount(query, minlength=len(queries)) > crowd_for(k)
            if not self.seen and self.crowded[queries].mean() > 0.5:
                self.crowded[:] = True
                return False
            clear = ~self.crowded[queries[query]]
            self.seen.append((queries[query[clear]], first_group + group[clear], minima[query[clear], group[clear]]))
        return True

    def limits(self, queries: Ints | None = None) -> Scores:
        queries = np.arange(len(self.least)) if queries is None else queries
        return self.product.limits(queries, self.least[queries].max(axis=1) - self.product.constant[queries])

    def groups(self) -> Iterator[tuple[Ints, Ints]]:
        limits = self._distance_limits(np.arange(len(self.least)))
        for queries, groups, minima in self.seen:
            still = (minima <= limits[queries]) & ~self.crowded[queries]
            yield queries[still], groups[still]

    def _distance_limits(self, queries: Ints) -> Scores:
        return np.nextafter((self.limits(queries) + self.product.constant[queries]).astype(np.float32), np.inf)


def _group_minima(product: Product, job: int, jobs: int) -> Iterator[tuple[Ints, int, Scores]]:
    """Queries, a first group, and their least squared distances to the groups from there on; infinite if not seen."""
    size, groups = len(product.queries), len(product.rows) // GROUP
    rows = np.pad(product.rows, ((0, 0), (0, 1)), constant_values=1)
    columns = np.zeros_like(rows)
    columns[:size, :-1], columns[:size, -1], columns[size:, -1] = product.queries, product.constant, FAR
    members = np.ascontiguousarray(columns.reshape(groups, GROUP, -1).transpose(1, 2, 0))
    step = -(-groups // -(-groups // _BLOCK_GROUPS) // _STRIP_GROUPS) * _STRIP_GROUPS
    buffer = np.empty((step, GROUP, step), np.float32)
    for top in range(0, groups, step):
        strips = range(top, min(groups, top + step), _STRIP_GROUPS)
        for left in range(top, groups, step):
            right = min(groups, left + step)
            shape = len(strips) * _STRIP_GROUPS, GROUP, right - left
            by_column = buffer.ravel()[: np.prod(shape)].reshape(shape)
            by_column.fill(np.inf)
            for strip in strips[job::jobs]:
                first, own = max(left, strip), slice(strip * GROUP, (strip + _STRIP_GROUPS) * GROUP)
                out = by_column[strip - top : strip - top + _STRIP_GROUPS, :, first - left :]
                yield np.arange(own.start, own.stop), first, _strip(rows[own], members[:, :, first:right], out)
                out[:, :, : max(0, strip + _STRIP_GROUPS - first)] = np.inf  # the strip's own rows have had these
            queries = (np.arange(left, right) * GROUP + np.arange(GROUP)[:, None]).ravel()
            minima = by_column.reshape(len(by_column), -1)
            for start in range(0, len(queries), _QUERIES_AT_ONCE):
                part = slice(start, start + _QUERIES_AT_ONCE)
                yield queries[part], top, np.ascontiguousarray(minima[:, part].T)


def _strip(rows: Scores, members: Scores, by_column: Scores) -> Scores:
    """Each row's least distance to each group of `members`. Each member's to the rows' groups goes to `by_column`."""
    tile = np.empty((len(rows), members.shape[2]), np.float32)
    by_row, groups = np.full_like(tile, np.inf), tile.reshape(-1, GROUP, tile.shape[1])
    for member, columns in enumerate(members):
        np.matmul(rows, columns, out=tile)
        np.minimum(by_row, tile, out=by_row)
        np.minimum.reduce(groups, axis=1, out=by_column[:, member])
    return by_row
