"""What a task does in a histogram pass: it turns row hashes into keys, and counts the keys in each bucket.

All rows with one hash reach the same task, so the task knows how many copies there are and can make all their keys.
Its result has the columns `bucket`, `key` and `count`, and four kinds of rows:

    bucket             key       meaning
    a bucket           NO_KEY    the bucket holds `count` keys
    a watched bucket   a key     the bucket holds this key, `count` times
    REPEATED           a hash    several rows have this hash
    TOO_MANY_REPEATED  NO_KEY    the task has more repeated hashes than it may list

Array code: no Spark.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from imbal_spark._selection.cuts import bucket_of
from imbal_spark._selection.xxhash import compute_row_keys
from imbal_spark._utils.arrays import Ints, expand_run_range, run_offsets, run_starts

RESULT_SCHEMA = "bucket bigint, key bigint, count bigint"

NO_KEY = -1
"""Stands where there is no key. Real keys are never negative."""

REPEATED = -1
"""Stands in place of a bucket, beside a repeated hash. Real buckets are never negative."""

TOO_MANY_REPEATED = -2
"""Stands in place of a bucket, to say that the list of repeated hashes is incomplete."""

_KEYS_PER_BATCH = 1 << 16
"""Keys that are made at a time. Each array stays at half a megabyte, however often a row is repeated."""

_HASH_COUNT = np.dtype([("hash", np.int64), ("group", np.int32), ("count", np.int32)])


@dataclass(frozen=True)
class KeyHistogram:
    """An aggregation for `_spark.map_reduce`, of rows with a `hash` and, if there are several groups, a `group`."""

    buckets_per_group: Ints
    watched_buckets: Ints
    """The buckets whose keys are returned, and not only counted."""
    salt: int
    max_repeated_share: float
    """The most repeated hashes that a task may list, as a share of its rows."""

    def summarize(self, block: Mapping[str, np.ndarray]) -> np.ndarray:
        """A record for each distinct hash of a block, with its group and its number of rows, in ascending order."""
        hashes = block["hash"]
        groups = block.get("group", np.zeros(len(hashes), np.int32))
        if len(groups) and groups.min() == groups.max():
            hashes = np.sort(hashes)  # This is quicker than argsort, and equal groups need no reordering.
        else:
            order = np.argsort(hashes)
            hashes = hashes[order]
            groups = groups[order]
        starts = run_starts(hashes, groups)
        counts = np.diff(starts, append=len(hashes))
        return np.rec.fromarrays([hashes[starts], groups[starts], counts], dtype=_HASH_COUNT)

    def merge(self, records: np.ndarray) -> dict[str, Ints]:
        """The task's result, from the records of all its blocks."""
        hashes, groups, counts = _sum_counts_by_hash(records)
        n_buckets = self.buckets_per_group.sum()
        histogram = np.zeros(n_buckets, np.int64)
        is_watched = np.zeros(n_buckets, bool)
        is_watched[self.watched_buckets] = True

        results = []
        for buckets, keys in self._generate_keys(hashes, groups, counts):
            np.add.at(histogram, buckets, 1)
            wanted = is_watched[buckets]
            results.append(_result_rows(bucket=buckets[wanted], key=keys[wanted], count=1))

        filled = np.flatnonzero(histogram)
        results.append(_result_rows(bucket=filled, key=NO_KEY, count=histogram[filled]))

        repeated_hashes = hashes[counts > 1]
        if len(repeated_hashes) <= self.max_repeated_share * counts.sum():
            results.append(_result_rows(bucket=REPEATED, key=repeated_hashes, count=1))
        else:
            results.append(_result_rows(bucket=[TOO_MANY_REPEATED], key=NO_KEY, count=1))
        return {name: np.concatenate([rows[name] for rows in results]) for name in results[0]}

    def _generate_keys(self, hashes: Ints, groups: Ints, counts: Ints) -> Iterator[tuple[Ints, Ints]]:
        """The bucket and the key of every copy of every hash, in batches."""
        first_bucket = run_offsets(self.buckets_per_group)
        ends = np.cumsum(counts)
        n_rows = int(counts.sum())
        for start in range(0, n_rows, _KEYS_PER_BATCH):
            stop = min(n_rows, start + _KEYS_PER_BATCH)
            hash_index, copy_numbers = expand_run_range(ends, start, stop)
            keys = compute_row_keys(hashes[hash_index], copy_numbers, self.salt)
            group = groups[hash_index]
            yield bucket_of(keys, first_bucket[group], self.buckets_per_group[group]), keys


def _sum_counts_by_hash(records: np.ndarray) -> tuple[Ints, Ints, Ints]:
    """The distinct hashes, with the group and the total count of each."""
    # Each block's records are sorted already, which the stable sort takes advantage of.
    order = np.argsort(records["hash"], kind="stable")
    hashes = records["hash"][order]
    groups = records["group"][order]
    starts = run_starts(hashes, groups)
    counts = np.add.reduceat(records["count"][order], starts, dtype=np.int64)
    return hashes[starts], groups[starts], counts


def _result_rows(*, bucket: ArrayLike, key: ArrayLike, count: ArrayLike) -> dict[str, Ints]:
    """Rows of the result, by column. A single number stands for the same value in every row."""
    return dict(zip(("bucket", "key", "count"), np.broadcast_arrays(bucket, key, count), strict=True))
