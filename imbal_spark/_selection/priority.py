"""Priority sampling: exact selection with unequal probabilities (Duffield, Lund and Thorup, 2007).

A row's *priority* is its key divided by its size, and each group keeps the rows of the least priorities. The next
priority is the group's threshold. Given the other rows' keys, a row is kept with the probability
`min(1, size * threshold)`, and sums that are weighted by one over that are unbiased.

Priorities are not uniform, as keys are, so the cuts cannot be guessed as closely. One pass keeps the *candidates*,
whose priorities are below a generous bound, and the cuts are then found among those by a histogram.
"""

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._selection.cuts import Cuts
from imbal_spark._selection.selection import KEY, Selection
from imbal_spark._spark.frames import join_lookup, to_pandas
from imbal_spark._spark.pinning.policy import assume_stable, input_changed_error, pin
from imbal_spark._spark.table import INTERNAL
from imbal_spark._utils.arrays import Floats, Ints, ceil_div, run_offsets

SIZE = f"{INTERNAL}priority_size"
"""The column with a row's size, which is at least 1."""

INCLUSION = f"{INTERNAL}inclusion"
"""The column with the probability that a kept row had of being kept."""

_PRIORITY = f"{INTERNAL}priority"
_BOUND = f"{INTERNAL}priority_bound"
_THRESHOLD = f"{INTERNAL}priority_threshold"
_FIRST_BUCKET = f"{INTERNAL}first_bucket"
_BUCKET_WIDTH = f"{INTERNAL}bucket_width"
_BUCKET = f"{INTERNAL}bucket"

_PRIORITY_BITS = 53
"""A key is cut to the bits that a double holds, so that dividing it cannot round it up out of range."""

_BOUND_GROWTH = 16
"""A group with too few candidates is tried again with a bound this many times as high. Each try is a whole pass."""


def keep_by_priority(rows: DataFrame, selection: Selection, targets: Ints, bound_shares: Floats) -> DataFrame:
    """Exactly `targets` rows of each of the selection's groups, with `INCLUSION`.

    `rows` are its rows with their keys and `SIZE`. `bound_shares` are the first bounds, as shares of the key range; the
    result does not depend on them. It runs three Spark actions as a rule, of which only the first reads `rows` if Spark
    can cache the candidates.
    """
    key_range = 1 << _PRIORITY_BITS
    is_cut = (targets > 0) & (targets < selection.sizes)
    thresholds = np.where(targets > 0, key_range, 0)
    bounds = np.where(is_cut, np.ceil(np.minimum(bound_shares, 1) * key_range).astype(np.int64), thresholds)
    n_buckets = np.where(is_cut, np.ceil(np.sqrt(targets)), 1).astype(np.int64)
    priority = f"CAST(shiftright({KEY}, {63 - _PRIORITY_BITS}) / {SIZE} AS BIGINT)"
    rows = rows.selectExpr("*", f"{priority} AS {_PRIORITY}")

    while True:
        candidates = _keep_candidates(rows, selection, bounds, n_buckets)
        histogram = _count_by_bucket(candidates, int(n_buckets.sum()))
        n_candidates = np.add.reduceat(histogram, run_offsets(n_buckets))
        is_short = is_cut & (n_candidates <= targets)
        if not is_short.any():
            break
        if (bounds[is_short] == key_range).any():
            raise input_changed_error()
        bounds[is_short] = np.minimum(bounds[is_short] * _BOUND_GROWTH, key_range)

    cuts = Cuts(group=np.flatnonzero(is_cut), rank=targets[is_cut], sizes=n_candidates)
    thresholds[is_cut] = _find_priorities(candidates, *cuts.locate(histogram))
    kept = selection.add_group_values(candidates, **{_THRESHOLD: thresholds}).where(f"{_PRIORITY} < {_THRESHOLD}")
    return kept.withColumn(INCLUSION, F.least(F.lit(1.0), F.col(SIZE) * F.col(_THRESHOLD) / key_range))


def _keep_candidates(rows: DataFrame, selection: Selection, bounds: Ints, n_buckets: Ints) -> DataFrame:
    """The rows below their groups' bounds, with `_BUCKET`. A group's buckets are equal slices up to its bound."""
    layout = {_BOUND: bounds, _FIRST_BUCKET: run_offsets(n_buckets), _BUCKET_WIDTH: ceil_div(bounds + 1, n_buckets)}
    below = selection.add_group_values(rows, **layout).where(f"{_PRIORITY} < {_BOUND}")
    with assume_stable(True):  # The caller has pinned the input.
        return pin(
            below.selectExpr("*", f"{_FIRST_BUCKET} + {_PRIORITY} DIV {_BUCKET_WIDTH} AS {_BUCKET}"), always=True
        )


def _count_by_bucket(candidates: DataFrame, n_buckets: int) -> Ints:
    counts = to_pandas(candidates.groupBy(_BUCKET).count())
    histogram = np.zeros(n_buckets, np.int64)
    histogram[counts[_BUCKET].to_numpy(np.int64)] = counts["count"]
    return histogram


def _find_priorities(candidates: DataFrame, buckets: Ints, ranks: Ints) -> Ints:
    """The priority at each of these ranks inside these buckets, which are in ascending order. One Spark action."""
    if not len(buckets):
        return buckets
    watched = f"{INTERNAL}watched"
    in_buckets = join_lookup(candidates, _BUCKET, buckets, {watched: buckets}).where(F.col(watched).isNotNull())
    found = to_pandas(in_buckets.select(_BUCKET, _PRIORITY)).sort_values([_BUCKET, _PRIORITY])
    return found[_PRIORITY].to_numpy()[np.searchsorted(found[_BUCKET].to_numpy(), buckets) + ranks]
