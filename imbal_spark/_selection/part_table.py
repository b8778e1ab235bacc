"""A table that gives a key's part in a few comparisons, however many parts there are.

Comparing a key with every cut of its group would make an expression as long as the list of cuts. So a group with many
parts is divided into as many buckets, each of which holds about one cut, and a key is compared with the cuts of its own
bucket only. These buckets are not the histogram's, though `bucket_of` finds both.

Array code: no Spark.
"""

from dataclasses import dataclass

import numpy as np

from imbal_spark._selection.cuts import Cuts, bucket_of
from imbal_spark._selection.quotas import Quotas
from imbal_spark._utils.arrays import Ints, expand_runs, run_offsets

_MAX_RUNS_IN_ONE_BUCKET = 8
"""A group with no more runs is one bucket. That trades a few more comparisons for saving the lookup of the bucket."""


@dataclass(frozen=True)
class PartTable:
    """A key's part is `parts[bucket, i]` for the first `i` with `key < bounds[bucket, i]`, or else the last part."""

    buckets_per_group: Ints
    bounds: Ints
    """A row for each bucket, with the keys at its cuts."""
    parts: Ints
    """A row for each bucket, one longer than in `bounds`. A bucket with fewer cuts than others repeats its last part,
    so that its surplus bounds make no difference."""

    @classmethod
    def of(cls, quotas: Quotas, cuts: Cuts, cut_keys: Ints) -> "PartTable":
        runs_per_group = np.bincount(quotas.group)
        buckets_per_group = np.where(runs_per_group <= _MAX_RUNS_IN_ONE_BUCKET, 1, runs_per_group)
        group_of_bucket, _ = expand_runs(buckets_per_group)

        first_bucket = run_offsets(buckets_per_group)
        bucket_of_cut = bucket_of(cut_keys, first_bucket[cuts.group], buckets_per_group[cuts.group])
        cuts_per_bucket = np.bincount(bucket_of_cut, minlength=len(group_of_bucket))

        # For each cell of `parts`, count the cuts that come before it: first within its bucket, then in all.
        earlier_in_bucket = np.minimum(np.arange(cuts_per_bucket.max() + 1), cuts_per_bucket[:, None])
        earlier_cuts = run_offsets(cuts_per_bucket)[:, None] + earlier_in_bucket

        # A surplus bound may point one past the last cut.
        padded_keys = np.append(cut_keys, 0)
        # Every earlier group has one run more than it has cuts.
        runs = earlier_cuts + group_of_bucket[:, None]
        return cls(buckets_per_group, bounds=padded_keys[earlier_cuts[:, :-1]], parts=quotas.part[runs])
