"""One pass over the rows' hashes: which are repeated, how many keys each bucket has, and the keys of some buckets.

Array code: no Spark.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from imbal_spark._selection.cuts import bucket_of
from imbal_spark._utils.arrays import Ints, expand_run_range, run_offsets, run_starts

REPEATED, TOO_MANY = -1, -2
"""In place of a bucket: the line's key is a repeated hash, or there are too many of those to list."""

_KEYS_AT_ONCE = 1 << 16
_LINE = np.dtype([("hash", np.int64), ("group", np.int32), ("count", np.int32)])
_P1, _P2, _P3, _P4, _P5 = np.array(
    [0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5], np.uint64
)


def row_keys(hashes: Ints, copies: Ints, salt: int) -> Ints:
    """Spark's `shiftrightunsigned(xxhash64(hash, copy, salt), 1)`: XXH64 of each long, seeded by the last."""

    def turned(values: np.ndarray, bits: int) -> np.ndarray:
        return (values << np.uint64(bits)) | (values >> np.uint64(64 - bits))

    state = np.array([42], np.uint64)
    for values in (hashes, copies, np.array([salt], np.int64)):
        state = (state + _P5 + np.uint64(8)) ^ (turned(values.view(np.uint64) * _P2, 31) * _P1)
        state = turned(state, 27) * _P1 + _P4
        for shift, factor in ((33, _P2), (29, _P3)):
            state = (state ^ (state >> np.uint64(shift))) * factor
        state ^= state >> np.uint64(32)
    return (state >> np.uint64(1)).view(np.int64)


@dataclass(frozen=True)
class KeyHistogram:
    """Aggregates `hash`, and `group` unless it is 0, to `bucket`, `key` and `count`. A bucket's count has no key."""

    buckets: Ints
    watched: Ints
    salt: int
    repeated_share: float
    """The share of the rows that may be listed as repeated hashes."""

    def split(self, block: Mapping[str, np.ndarray]) -> np.ndarray:
        groups = block.get("group", np.zeros(len(block["hash"]), np.int32))
        return np.rec.fromarrays(list(_distinct(block["hash"], groups, None)), dtype=_LINE)

    def merge(self, lines: np.ndarray) -> dict[str, Ints]:
        hashes, groups, counts = _distinct(lines["hash"], lines["group"], lines["count"])
        histogram, is_watched = np.zeros(self.buckets.sum(), np.int64), np.zeros(self.buckets.sum(), bool)
        is_watched[self.watched] = True
        found: list[tuple[Any, Any, Any]] = []
        for buckets, keys in self._keys(hashes, groups, counts):
            np.add.at(histogram, buckets, 1)
            seen = is_watched[buckets]
            found.append((buckets[seen], keys[seen], 1))
        filled, repeated = np.flatnonzero(histogram), hashes[counts > 1]
        found.append((filled, -1, histogram[filled]))
        are_few = len(repeated) <= self.repeated_share * counts.sum()
        found.append((REPEATED, repeated, 1) if are_few else ([TOO_MANY], -1, 1))
        columns = zip(*(np.broadcast_arrays(*part) for part in found), strict=True)
        return {name: np.concatenate(parts) for name, parts in zip(("bucket", "key", "count"), columns, strict=True)}

    def _keys(self, hashes: Ints, groups: Ints, counts: Ints) -> Iterator[tuple[Ints, Ints]]:
        ends, first, total = np.cumsum(counts), run_offsets(self.buckets), int(counts.sum())
        for start in range(0, total, _KEYS_AT_ONCE):
            run, copies = expand_run_range(ends, start, min(total, start + _KEYS_AT_ONCE))
            keys, group = row_keys(hashes[run], copies, self.salt), groups[run]
            yield bucket_of(keys, first[group], self.buckets[group]), keys


def _distinct(hashes: Ints, groups: Ints, counts: Ints | None) -> tuple[Ints, Ints, Ints]:
    if len(groups) and groups.min() == groups.max() and counts is None:
        hashes = np.sort(hashes)
    else:
        order = np.argsort(hashes, kind="quicksort" if counts is None else "stable")  # counts come in sorted runs
        hashes, groups, counts = hashes[order], groups[order], None if counts is None else counts[order]
    first = run_starts(hashes, groups)
    sizes = np.diff(first, append=len(hashes)) if counts is None else np.add.reduceat(counts, first, dtype=np.int64)
    return hashes[first], groups[first], sizes
