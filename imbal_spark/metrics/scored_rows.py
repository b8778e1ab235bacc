"""The rows behind the figures per period and per group."""

from dataclasses import dataclass, field
from functools import cached_property

from pyspark.sql import DataFrame

from imbal_spark._utils import limits
from imbal_spark.metrics.breakdown_columns import BreakdownFields
from imbal_spark.metrics.exact_curve import find_range_edges
from imbal_spark.metrics.periods import Timeline
from imbal_spark.metrics.row_times import find_timeline, require_calendar_time


@dataclass(frozen=True)
class ScoredRows:
    """At most `max_rows` rows, with a label or without. Nothing is computed until it is asked for, and then once.

    The columns are a finite `score`; `positive`, which is null without a label; `weight`; that weight again as
    `positive_weight` or `negative_weight`, or 0; and those of `BreakdownFields.values`.
    """

    df: DataFrame
    max_rows: int
    fields: BreakdownFields
    _timelines: dict[str, Timeline] = field(default_factory=dict)

    @cached_property
    def edges(self) -> list[float]:
        """Scores that cut the rows into ranges which each fit a task. One Spark action, unless all the rows do."""
        if self.max_rows <= limits.CURVE_SEGMENT_ROWS:
            return []
        return find_range_edges(self.df, self.max_rows).tolist()

    def timeline(self, per: str) -> Timeline:
        """The periods that have rows. One Spark action."""
        if per not in self._timelines:
            time = require_calendar_time(self.fields.time, per)
            self._timelines[per] = find_timeline(self.df, time, per)
        return self._timelines[per]
