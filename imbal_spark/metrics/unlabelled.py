"""Rows with a score but no label. They raise alerts like any other, so a budget of alerts must count them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.sql import DataFrame

from imbal_spark._spark.map_reduce import split_then_shuffle
from imbal_spark._utils.arrays import Floats
from imbal_spark.metrics.score_histogram import ScoreHistogram


@dataclass(frozen=True)
class UnlabelledAlerts:
    """The weight of the unlabelled rows that score at least each of the ascending `thresholds`, and of them all."""

    thresholds: Floats
    alerts: Floats
    total: float

    def at(self, thresholds: Any) -> Any:
        """Exact at the known thresholds and at infinity. Elsewhere a lower bound: the next higher one's alerts."""
        return np.append(self.alerts, 0.0)[np.searchsorted(self.thresholds, thresholds)]

    def knows(self, threshold: float) -> bool:
        return not self.total or threshold == np.inf or threshold in self.thresholds


NO_UNLABELLED = UnlabelledAlerts(np.empty(0), np.empty(0), 0.0)


@dataclass(frozen=True)
class UnlabelledRows:
    """`rows` has a finite `score` and a `weight` above 0. There are at most `most_rows` of them."""

    rows: DataFrame
    most_rows: int

    def alerts_at(self, thresholds: Floats) -> UnlabelledAlerts:
        """One Spark action, unless there are no such rows."""
        if not self.most_rows:
            return NO_UNLABELLED
        ascending = np.unique(thresholds)
        schema = "slot bigint, weight double, total double, lowest double"
        found = split_then_shuffle(
            self.rows, self.most_rows, ScoreHistogram(ascending), ScoreHistogram.range_of, schema
        )
        by_slot = np.zeros(2 * len(ascending) + 1)
        by_slot[found["slot"].to_numpy(np.int64)] = found["weight"]
        from_slot_on = np.cumsum(by_slot[::-1])[::-1]
        # A threshold's own slot is the odd one after the gap below it.
        return UnlabelledAlerts(ascending, from_slot_on[1::2], float(from_slot_on[0]))
