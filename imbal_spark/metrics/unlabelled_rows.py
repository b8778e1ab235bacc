"""Counting the alerts among rows that have a score but no label."""

from dataclasses import dataclass

import numpy as np
from pyspark.sql import DataFrame

from imbal_spark._utils.arrays import Floats
from imbal_spark.metrics.exact_curve import collect_histogram
from imbal_spark.metrics.score_histogram import BOUNDARY_SLOTS, count_slots
from imbal_spark.metrics.unlabelled_alerts import NO_UNLABELLED, UnlabelledAlerts


@dataclass(frozen=True)
class UnlabelledRows:
    """At most `max_rows` rows, each with a finite `score` and a `weight` above 0."""

    rows: DataFrame
    max_rows: int

    def count_alerts(self, thresholds: Floats) -> UnlabelledAlerts:
        """The alerts at each threshold. One Spark action, unless there are no unlabelled rows."""
        if not self.max_rows:
            return NO_UNLABELLED
        ascending = np.unique(thresholds)
        histogram = collect_histogram(self.rows, self.max_rows, ascending)
        weight_by_slot = np.zeros(count_slots(ascending))
        weight_by_slot[histogram["slot"].to_numpy(np.int64)] = histogram["weight"]
        from_each_slot_up = np.cumsum(weight_by_slot[::-1])[::-1]
        return UnlabelledAlerts(ascending, from_each_slot_up[BOUNDARY_SLOTS], total=float(from_each_slot_up[0]))
