"""Cuts and buckets: at which ranks the groups are cut, and where to look for the keys at those ranks.

Each group's key range, [0, 2**63), is divided into buckets of equal width. The buckets of all groups are numbered in
one sequence, so that one array holds the histograms of all groups. Keys are uniform, so the bucket of a cut can be
guessed closely before any key is seen.

Array code: no Spark.
"""

from dataclasses import dataclass

import numpy as np

from imbal_spark._selection.quotas import Quotas
from imbal_spark._utils.arrays import Ints, run_offsets

_STANDARD_DEVIATIONS = 5
"""How far from its expected value a cut's key is looked for. A wider search collects more keys; a miss costs a pass."""

_DROPPED_BITS = 32
"""The low bits of a key that play no part in its bucket, so that the rest times a count of buckets fits a long."""

_KEPT_BITS = 63 - _DROPPED_BITS
"""The rest of a key's 63 bits."""


def bucket_of(keys: Ints, first_bucket: Ints, n_buckets: Ints) -> Ints:
    """The bucket of each key, given the first bucket of its group and how many buckets that group has."""
    return first_bucket + (((keys >> _DROPPED_BITS) * n_buckets) >> _KEPT_BITS)


def bucket_sql(key: str, first_bucket: str, n_buckets: str) -> str:
    """`bucket_of` in Spark SQL, for the columns of these names."""
    return f"{first_bucket} + shiftright(shiftright({key}, {_DROPPED_BITS}) * {n_buckets}, {_KEPT_BITS})"


@dataclass(frozen=True)
class Cuts:
    """The boundaries between parts, ordered by group and then by rank."""

    group: Ints
    """The position of each cut's group."""
    rank: Ints
    """How many rows of its group lie before each cut. The key at this rank is the first of the later part."""
    sizes: Ints
    """The rows of each group. A group without a cut counts as 0, because no pass needs to read it."""

    @classmethod
    def between(cls, quotas: Quotas, sizes: Ints) -> "Cuts":
        """A cut before each run of `quotas` that is not the first of its group."""
        later_runs = np.flatnonzero(np.diff(quotas.group) == 0) + 1
        group = quotas.group[later_runs]
        rank = run_offsets(quotas.size)[later_runs] - run_offsets(sizes)[group]
        is_cut = np.bincount(group, minlength=len(sizes)) > 0
        return cls(group, rank, np.where(is_cut, sizes, 0))

    @property
    def rows(self) -> int:
        """The rows of the groups that are cut."""
        return int(self.sizes.sum())

    def buckets_per_group(self) -> Ints:
        """The square root of a group's rows times its cuts.

        The driver receives a count for every bucket and the keys of the buckets with a cut. This number makes the two
        about equally many, which is where their sum is least.
        """
        cuts_per_group = np.bincount(self.group, minlength=len(self.sizes))
        return np.ceil(np.sqrt(self.sizes.astype(float) * cuts_per_group)).astype(np.int64)

    def likely_buckets(self) -> Ints:
        """The buckets that nearly always hold all the cuts, in ascending order."""
        buckets_per_group = self.buckets_per_group()
        first_bucket = run_offsets(buckets_per_group)[self.group]
        n_buckets = buckets_per_group[self.group]
        n_rows = self.sizes[self.group]

        # As a share of the key range, the key at a given rank follows a beta distribution. The term 1 / n_rows allows
        # for its long tail at ranks near either end.
        mean = (self.rank + 1) / (n_rows + 1)
        margin = _STANDARD_DEVIATIONS * (np.sqrt(mean * (1 - mean) / n_rows) + 1 / n_rows)
        lowest = np.clip((mean - margin) * n_buckets, 0, n_buckets - 1).astype(np.int64)
        highest = np.clip((mean + margin) * n_buckets, 0, n_buckets - 1).astype(np.int64)
        return _union_of_ranges(first_bucket + lowest, first_bucket + highest + 1, int(buckets_per_group.sum()))

    def locate(self, histogram: Ints) -> tuple[Ints, Ints]:
        """Each cut's bucket and its rank inside that bucket, given the number of keys in every bucket."""
        overall_rank = run_offsets(self.sizes)[self.group] + self.rank
        bucket = np.searchsorted(np.cumsum(histogram), overall_rank, side="right")
        return bucket, overall_rank - run_offsets(histogram)[bucket]


def _union_of_ranges(starts: Ints, stops: Ints, length: int) -> Ints:
    """The numbers below `length` that lie in any `range(start, stop)`."""
    opened = np.bincount(starts, minlength=length + 1)
    closed = np.bincount(stops, minlength=length + 1)
    return np.flatnonzero(np.cumsum(opened - closed))
