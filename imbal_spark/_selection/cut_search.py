"""Finding the keys at the cuts, by histogram passes over the row hashes.

A pass counts the keys in every bucket, and collects the keys of the buckets that it is told to watch. The first pass
watches the buckets that are likely to hold a cut, and as a rule it is the only one. Its histogram shows where each cut
really is, so that further passes can watch exactly the buckets that it missed. They are needed only after very bad
luck, or when there are so many cuts that their buckets' keys do not fit the driver at once.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._selection.cuts import Cuts
from imbal_spark._selection.key_histogram import NO_KEY, REPEATED, RESULT_SCHEMA, TOO_MANY_REPEATED, KeyHistogram
from imbal_spark._selection.row_keys import GROUP, RowKeys
from imbal_spark._spark.frames import join_lookup, to_pandas
from imbal_spark._spark.map_reduce import shuffle_then_summarize
from imbal_spark._spark.pinning.policy import input_changed_error
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints, expand_runs, run_offsets

_PREVIEW_ROWS = 20_000
"""Rows that are searched for a repeated hash before a pass. More would find rarer repeats, but take longer."""


@dataclass(frozen=True)
class CutKeys:
    """What a search has found."""

    keys: Ints
    """The key at each cut."""
    repeated_hashes: Ints | None
    """The hashes that several rows of the cut groups have, or None if there are too many to list."""

    @property
    def rows_are_distinct(self) -> bool:
        return self.repeated_hashes is not None and not len(self.repeated_hashes)


@dataclass(frozen=True)
class CutSearch:
    """The search for the keys at `cuts`, among the groups with the ids `group_ids`."""

    row_keys: RowKeys
    group_ids: Ints
    cuts: Cuts

    def run(self) -> CutKeys:
        """One Spark action for each pass."""
        watched = self._first_watched_buckets()
        result = self._run_pass(watched)
        repeated_hashes = _read_repeated_hashes(result)
        histogram = self._read_histogram(result)
        bucket_of_cut, rank_in_bucket = self.cuts.locate(histogram)

        keys = np.full(len(bucket_of_cut), NO_KEY)
        while True:
            is_found = np.isin(bucket_of_cut, watched)
            keys[is_found] = _read_keys(result, bucket_of_cut[is_found], rank_in_bucket[is_found])
            missed = np.unique(bucket_of_cut[keys == NO_KEY])
            if not len(missed):
                return CutKeys(keys, repeated_hashes)
            fits_driver = run_offsets(histogram[missed]) < limits.DRIVER_SELECTION_KEYS
            watched = missed[fits_driver]
            result = self._run_pass(watched)

    def first_rows_are_distinct(self) -> bool:
        """Whether the first rows all have different hashes. One small Spark action."""
        preview = to_pandas(self._select_hashes().select("hash").limit(_PREVIEW_ROWS))
        return bool(preview["hash"].is_unique)

    def _first_watched_buckets(self) -> Ints:
        """The likely buckets, or none if they would hold too many keys for the driver."""
        likely = self.cuts.likely_buckets()
        buckets_per_group = self.cuts.buckets_per_group()
        group_of_bucket, _ = expand_runs(buckets_per_group)
        keys_per_bucket = self.cuts.sizes / np.maximum(buckets_per_group, 1)
        expected_keys = keys_per_bucket[group_of_bucket[likely]].sum()
        if expected_keys > limits.DRIVER_SELECTION_KEYS:
            return np.empty(0, np.int64)
        return likely

    def _run_pass(self, watched_buckets: Ints) -> pd.DataFrame:
        """The results of all tasks, in the form that `key_histogram` describes."""
        histogram = KeyHistogram(
            buckets_per_group=self.cuts.buckets_per_group()[self.cuts.sizes > 0],
            watched_buckets=watched_buckets,
            salt=self.row_keys.salt,
            max_repeated_share=limits.LISTED_REPEATED_HASHES / self.cuts.rows,
        )
        return shuffle_then_summarize(
            self._select_hashes(), self.cuts.rows, histogram, RESULT_SCHEMA, _sum_task_results
        )

    def _select_hashes(self) -> DataFrame:
        """The `hash` of each row of the cut groups and, if they are several, the position of its `group` among them."""
        df = self.row_keys.table.df
        group_sql = self.row_keys.group_sql
        row_hash = f"{self.row_keys.row_hash_sql} AS hash"
        cut_ids = self.group_ids[self.cuts.sizes > 0]
        if len(cut_ids) == 1:
            return df.where(f"{group_sql} = {cut_ids[0]}L").selectExpr(row_hash)
        rows = join_lookup(df, group_sql, cut_ids, {GROUP: np.arange(len(cut_ids))})
        return rows.where(f"{GROUP} IS NOT NULL").selectExpr(row_hash, f"CAST({GROUP} AS INT) AS group")

    def _read_histogram(self, result: pd.DataFrame) -> Ints:
        """The number of keys in each bucket. Raises if a group has not as many rows as when it was counted."""
        buckets_per_group = self.cuts.buckets_per_group()
        group_of_bucket, _ = expand_runs(buckets_per_group)
        counts = result[(result["bucket"] >= 0) & (result["key"] == NO_KEY)]
        histogram = np.bincount(counts["bucket"], weights=counts["count"], minlength=len(group_of_bucket))
        rows_per_group = np.bincount(group_of_bucket, weights=histogram, minlength=len(buckets_per_group))
        if (rows_per_group != self.cuts.sizes).any():
            raise input_changed_error()
        return histogram.astype(np.int64)


def _sum_task_results(results: DataFrame) -> DataFrame:
    return results.groupBy("bucket", "key").agg(F.sum("count").alias("count"))


def _read_repeated_hashes(result: pd.DataFrame) -> Ints | None:
    if (result["bucket"] == TOO_MANY_REPEATED).any():
        return None
    return np.unique(result["key"][result["bucket"] == REPEATED])


def _read_keys(result: pd.DataFrame, buckets: Ints, ranks: Ints) -> Ints:
    """The key at each of these ranks inside these buckets, all of which the pass has watched."""
    collected = result[(result["bucket"] >= 0) & (result["key"] != NO_KEY)].sort_values(["bucket", "key"])
    sorted_buckets = np.repeat(collected["bucket"].to_numpy(), collected["count"])
    sorted_keys = np.repeat(collected["key"].to_numpy(), collected["count"])
    return sorted_keys[np.searchsorted(sorted_buckets, buckets) + ranks]
