"""Picking the rows of lowest score from blocks, without collecting every block's best rows.

The first pass collects only every s-th of each block's best rows, as markers. Each marker stands for s rows at or below
it, so the markers give a bound that enough rows are sure to reach. The second pass collects the rows within that bound.

Array code: no Spark.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowIds, check_searched_rows
from imbal_spark._utils.arrays import Bools, Floats, Ints, ceil_div, expand_runs, run_offsets

_MARKERS_PER_GROUP = 256
"""Markers that a block sends at most. The second pass then collects under 1/256 too many rows from each block."""


class _ScoredRows(NamedTuple):
    groups: Ints
    scores: Floats
    keys: Ints

    @classmethod
    def concatenate(cls, parts: Sequence["_ScoredRows"]) -> "_ScoredRows":
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, rows: Ints | Bools) -> "_ScoredRows":
        return _ScoredRows(self.groups[rows], self.scores[rows], self.keys[rows])

    def lowest(self, counts: Ints) -> "_ScoredRows":
        """The first `counts[g]` rows of each group g, sorted by group, then score, then key."""
        group, place = expand_runs(np.bincount(self.groups))
        return self.take(np.lexsort((self.keys, self.scores, self.groups))[place < counts[group]])

    def ranks(self) -> np.ndarray:
        """Complex numbers, which compare by their real part, the score, and then by their imaginary part, the key."""
        return self.scores + 1j * self.keys


def select_lowest(points: BlockedPoints, score: Callable[[PointBlock], Floats], counts: Ints) -> RowIds:
    """The `counts[g]` rows of lowest score in each group g. Rows that score NaN take no part. Two passes."""
    check_searched_rows(int(counts.sum()))
    spacing = counts // _MARKERS_PER_GROUP + 1

    def find_best(block: PointBlock) -> _ScoredRows:
        rows = _ScoredRows(block.groups, score(block), block.keys)
        return rows.take(~np.isnan(rows.scores)).lowest(counts + spacing)

    def find_markers(block: PointBlock) -> _ScoredRows:
        best = find_best(block)
        _, place = expand_runs(np.bincount(best.groups))
        return best.take((place + 1) % spacing[best.groups] == 0)

    markers = _ScoredRows.concatenate(points.pool.gather(find_markers))
    bounds = _find_bounds(markers, needed=np.maximum(1, ceil_div(counts, spacing)))

    def find_within_bounds(block: PointBlock) -> _ScoredRows:
        best = find_best(block)
        return best.take(best.ranks() <= bounds[best.groups])

    lowest = _ScoredRows.concatenate(points.pool.gather(find_within_bounds)).lowest(counts)
    return RowIds(lowest.keys, lowest.groups)


def _find_bounds(markers: _ScoredRows, needed: Ints) -> np.ndarray:
    """The rank of each group's `needed`-th marker, or infinity if it has fewer."""
    markers = markers.lowest(needed)
    n_found = np.bincount(markers.groups, minlength=len(needed))
    last = markers.take((run_offsets(n_found) + needed - 1)[n_found == needed])
    bounds = np.full(len(needed), np.inf + 0j)
    bounds[last.groups] = last.ranks()
    return bounds
