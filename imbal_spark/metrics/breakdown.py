"""What a job or a report shows of an evaluation by period and by group."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from imbal_spark._utils.text import pluralize, text_table
from imbal_spark.metrics.evaluation import Evaluation
from imbal_spark.metrics.multiclass import MulticlassEvaluation
from imbal_spark.metrics.records import to_records
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.metrics.top_k import TopK

_PRINTED_GROUPS = 20
"""With more, only the largest are printed, so that the other results stay on the screen."""


@dataclass(frozen=True, eq=False)
class Breakdown:
    """The top k of each period if the rule has a budget per period, and the groups if the evaluation has any."""

    top_k: TopK | None
    groups: pd.DataFrame | None
    """The columns of `by_group` and, if there is a threshold, those of `by_group_at`."""

    @classmethod
    def of(
        cls,
        result: Evaluation | MulticlassEvaluation,
        rule: ThresholdRule | None = None,
        threshold: float | None = None,
    ) -> "Breakdown":
        """Runs the Spark actions of `top_k` and `by_group_at` where they apply, unless `result` has run them before."""
        groups = result.by_group
        if isinstance(result, MulticlassEvaluation):
            return cls(None, groups)
        if groups is not None and threshold is not None:
            at_threshold = result.by_group_at(threshold)
            groups = groups.assign(**{name: column.to_numpy() for name, column in at_threshold.items()})
        if rule and rule.per and rule.max_alerts and result.time_col:
            return cls(result.top_k(rule.max_alerts, rule.per), groups)
        return cls(None, groups)

    def to_dict(self) -> dict[str, Any]:
        """Those of `top_k`, `by` and `by_group` that apply, as plain values for JSON."""
        data: dict[str, Any] = {}
        if self.top_k:
            data["top_k"] = self.top_k.to_dict()
        if self.groups is not None:
            data |= {"by": self.groups.index.name, "by_group": to_records(self.groups, "group")}
        return data

    def paragraphs(self) -> list[str]:
        """The same as text tables."""
        paragraphs = [str(self.top_k)] if self.top_k else []
        if self.groups is not None:
            shown = largest_groups(self.groups, _PRINTED_GROUPS)
            rows = [
                [group_name(group), *(_blank_if_nan(value) for value in values)]
                for group, *values in shown.itertuples(name=None)
            ]
            paragraphs.append(text_table((shown.index.name, *shown.columns), rows))
            if len(shown) < len(self.groups):
                paragraphs.append(f"These are the largest of {pluralize(len(self.groups), 'group')}. JSON has all.")
        return paragraphs


def largest_groups(groups: pd.DataFrame, limit: int) -> pd.DataFrame:
    """All groups in their own order if there are at most `limit`, or else that many with the most rows."""
    if len(groups) <= limit:
        return groups
    return groups.sort_values("rows", ascending=False, kind="stable").head(limit)


def group_name(group: object) -> str:
    return "(null)" if group is None else str(group)


def _blank_if_nan(value: float) -> object:
    return "" if math.isnan(value) else value
