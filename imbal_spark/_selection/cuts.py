"""The arithmetic of exact selection: finding the keys at given ranks, and looking a key's part up.

Keys are uniform in [0, 2**63). Each group's key range is divided into equal buckets, numbered through all groups.

Array code: no Spark.
"""

from dataclasses import dataclass

import numpy as np

from imbal_spark._selection.quotas import Quotas
from imbal_spark._utils.arrays import Ints, expand_runs, run_offsets

_SIGMAS = 5
_RUNS_IN_ONE_BUCKET = 8


def bucket_of(keys: Ints, first: Ints, buckets: Ints) -> Ints:
    return first + (((keys >> 32) * buckets) >> 31)


@dataclass(frozen=True)
class Cuts:
    """The boundaries between runs. Cut i is the key at `rank[i]` in `group[i]`: the first key of the later run."""

    group: Ints
    rank: Ints
    sizes: Ints
    """Rows in each group, and 0 for a group that is not cut."""

    @classmethod
    def between(cls, quotas: Quotas, sizes: Ints) -> "Cuts":
        later = np.flatnonzero(np.diff(quotas.group) == 0) + 1
        group = quotas.group[later]
        is_cut = np.bincount(group, minlength=len(sizes)) > 0
        return cls(group, run_offsets(quotas.size)[later] - run_offsets(sizes)[group], sizes * is_cut)

    def buckets(self) -> Ints:
        """Buckets for each group, so that the histogram is about as long as the keys of the buckets with a cut."""
        cuts = np.bincount(self.group, minlength=len(self.sizes))
        return np.ceil(np.sqrt(self.sizes.astype(float) * cuts)).astype(np.int64)

    def likely_buckets(self) -> Ints:
        """The buckets that nearly always hold the cuts. The key at rank r of n follows a beta distribution."""
        buckets = self.buckets()
        n, width, first = self.sizes[self.group], buckets[self.group], run_offsets(buckets)[self.group]
        middle = (self.rank + 1) / (n + 1)
        reach = _SIGMAS * (np.sqrt(middle * (1 - middle) / n) + 1 / n)
        low, high = (np.clip((middle + side * reach) * width, 0, width - 1).astype(np.int64) for side in (-1, 1))
        length = int(buckets.sum()) + 1
        opened = np.bincount(first + low, minlength=length) - np.bincount(first + high + 1, minlength=length)
        return np.flatnonzero(np.cumsum(opened))

    def locate(self, histogram: Ints) -> tuple[Ints, Ints]:
        """Each cut's bucket, and its rank inside that bucket."""
        rank = run_offsets(self.sizes)[self.group] + self.rank
        bucket = np.searchsorted(np.cumsum(histogram), rank, side="right")
        return bucket, rank - run_offsets(histogram)[bucket]


def part_table(quotas: Quotas, cuts: Cuts, cut_keys: Ints) -> tuple[Ints, Ints, Ints]:
    """A table that gives a key's part in a few comparisons, however many parts there are.

    Returns the buckets of each group, and a row of `bounds` and of `parts` for each bucket. A key's part is
    `parts[i]` for the first `i` with `key < bounds[i]`, or else the last of `parts`.
    """
    runs = np.bincount(quotas.group)
    buckets = np.where(runs <= _RUNS_IN_ONE_BUCKET, 1, runs)
    group, _ = expand_runs(buckets)
    inside = np.bincount(
        bucket_of(cut_keys, run_offsets(buckets)[cuts.group], buckets[cuts.group]), minlength=len(group)
    )
    steps = np.minimum(np.arange(inside.max() + 1), inside[:, None])
    cut = run_offsets(inside)[:, None] + steps
    # Every earlier group has one run more than it has cuts.
    return buckets, np.append(cut_keys, 0)[cut[:, :-1]], quotas.part[cut + group[:, None]]
