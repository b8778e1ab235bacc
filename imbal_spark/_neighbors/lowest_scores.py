"""Finding the rows of lowest score in each group, without collecting them.

Rows are ordered by score and then by key, and each group's last chosen row lies in a range of that order. A round
samples the rows in the range, counts the rows between successive sampled ones, and keeps the gap that holds the last
chosen row. Once the sample is the whole range, that row is known.

Array code: no Spark.
"""

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset
from imbal_spark._utils.arrays import Bools, Floats, Ints, run_offsets

Score = Callable[[PointBlock], Floats]

_SAMPLE_ROWS = 100_000
"""A round narrows the ranges by about this factor, and its sample goes to every task in 2.4 MB."""

_MIN_SAMPLE_ROWS_PER_GROUP = 8
"""So that each round narrows every group's range, however many groups there are."""

_FIRST_DRAW = -3
"""The rounds draw from here downwards, apart from every draw that may have chosen the candidates."""


class _Ranks(NamedTuple):
    """Places in the order by group, score and key."""

    groups: Ints
    scores: Floats
    keys: Ints

    @classmethod
    def before_all(cls, n_groups: int) -> "_Ranks":
        return cls(np.arange(n_groups), np.full(n_groups, -np.inf), np.full(n_groups, -1))

    @classmethod
    def after_all(cls, n_groups: int) -> "_Ranks":
        return cls(np.arange(n_groups), np.full(n_groups, np.inf), np.full(n_groups, np.iinfo(np.int64).max))

    @classmethod
    def concatenate(cls, parts: Sequence["_Ranks"]) -> "_Ranks":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Ints | Bools) -> "_Ranks":
        return _Ranks(self.groups[rows], self.scores[rows], self.keys[rows])

    def where(self, condition: Bools, otherwise: "_Ranks") -> "_Ranks":
        return _Ranks(*(np.where(condition, own, other) for own, other in zip(self, otherwise, strict=True)))

    def order(self) -> Ints:
        return np.lexsort((self.keys, self.scores, self.groups))

    def are_up_to(self, bounds: "_Ranks") -> Bools:
        """`bounds` has one place for each group."""
        _, scores, keys = bounds.take(self.groups)
        return (self.scores < scores) | ((self.scores == scores) & (self.keys <= keys))


def select_lowest(points: BlockedPoints, candidates: RowSubset, score: Score, counts: Ints) -> RowSubset:
    """The `counts[g]` candidates of lowest score in each group g, or all if it has fewer. No score may be NaN.

    One pass for few candidates, and as a rule three for many.
    """
    counts = np.minimum(counts, candidates.sizes)
    is_candidate = candidates.contains
    low = _Ranks.before_all(len(counts))
    takes_all = counts == candidates.sizes
    n_in_range = np.where(takes_all | (counts == 0), 0, candidates.sizes)
    n_needed = np.where(takes_all, 0, counts)
    high = _Ranks.after_all(len(counts)).where(counts > 0, low)

    for draw in count(_FIRST_DRAW, -1):
        if not n_in_range.any():
            break
        shares = np.maximum(_SAMPLE_ROWS / n_in_range.sum(), _MIN_SAMPLE_ROWS_PER_GROUP / np.maximum(1, n_in_range))
        ranges = _Ranges(is_candidate, score, low, high, n_in_range > 0)
        # A gap is named by the place at its end. Each group's last gap ends where its range does.
        ends = _Ranks.concatenate([high, *points.pool.gather(ranges.sampler(shares, draw))])
        ends = ends.take(ends.order())
        if (shares >= 1)[n_in_range > 0].all():
            gap_sizes = np.diff(ends.groups, append=-1) == 0
        else:
            gap_sizes = points.add_up(ranges.counter(ends))

        n_up_to = np.cumsum(gap_sizes)
        first_gaps = run_offsets(np.bincount(ends.groups))
        n_before_gap = n_up_to - gap_sizes
        ranks = n_before_gap[first_gaps] + n_needed
        gaps = np.where(n_in_range > 0, np.searchsorted(n_up_to, ranks), first_gaps)

        low = ends.take(gaps - 1).where(gaps > first_gaps, low)
        high = ends.take(gaps)
        n_needed = ranks - n_before_gap[gaps]
        n_in_range = np.where(n_needed < gap_sizes[gaps], gap_sizes[gaps], 0)

    def is_chosen(block: PointBlock) -> Bools:
        return is_candidate(block) & _Ranks(block.groups, score(block), block.keys).are_up_to(high)

    return RowSubset(is_chosen, counts)


class _Ranges(NamedTuple):
    """For each group that is still open, the candidates above `low` and up to `high`."""

    is_candidate: Callable[[PointBlock], Bools]
    score: Score
    low: _Ranks
    high: _Ranks
    is_open: Bools

    def sampler(self, shares: Floats, draw: int) -> Callable[[PointBlock], _Ranks]:
        return lambda block: self._take(block, block.draw_uniform(draw) < shares[block.groups])

    def counter(self, ends: _Ranks) -> Callable[[PointBlock], Ints]:
        def count_in_gaps(block: PointBlock) -> Ints:
            rows = self._take(block, np.ones(len(block), bool))
            # The sort is stable, so a row comes before an end at the same place.
            is_end = _Ranks.concatenate([rows, ends]).order() >= len(rows.keys)
            return np.diff(np.flatnonzero(is_end), prepend=-1) - 1

        return count_in_gaps

    def _take(self, block: PointBlock, is_wanted: Bools) -> _Ranks:
        rows = _Ranks(block.groups, self.score(block), block.keys)
        rows = rows.take(is_wanted & self.is_candidate(block) & self.is_open[block.groups])
        return rows.take(~rows.are_up_to(self.low) & rows.are_up_to(self.high))
