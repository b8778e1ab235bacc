"""The settings of `train`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from imbal_spark._utils.params import COLUMNS, AmountParams, choice, from_settings, param
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.breakdown_columns import BreakdownColumns
from imbal_spark.metrics.threshold import LIMITS, ThresholdRule
from imbal_spark.models.base import Classifier
from imbal_spark.models.costs import Costs
from imbal_spark.models.names import METHODS
from imbal_spark.workflows.methods import named_classifier
from imbal_spark.workflows.splits import SplitSettings


@dataclass(frozen=True, kw_only=True)
class TrainSettings(AmountParams):
    """The settings of `train` that belong neither to the split, nor to the classifier, nor to the threshold rule."""

    method: str = param("balanced-bagging", choice(*METHODS), ", ".join(METHODS))
    trusted_cols: Sequence[str] = param((), COLUMNS, "features that may tell the label alone, and are known in time")


@dataclass(frozen=True)
class TrainingSetup:
    """All that `train` needs besides the rows. It is built and checked without Spark."""

    settings: TrainSettings
    splitting: SplitSettings
    classifier: Classifier
    breakdown: BreakdownColumns
    rule: ThresholdRule
    costs: Costs | None
    """Costs that differ from row to row, whose rule is tried beside the best threshold."""

    def __post_init__(self) -> None:
        self.breakdown.check_rule(self.rule)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> "TrainingSetup":
        """Build the setup from settings by name. Each part takes those of `values` that it declares."""
        settings = from_settings(TrainSettings, values)
        splitting = from_settings(SplitSettings, values)
        classifier = named_classifier(settings.method, values)
        breakdown = from_settings(BreakdownColumns, values)
        has_limits = any(values.get(limit) is not None for limit in LIMITS)
        if not _needs_each_rows_costs(values):
            rule = from_settings(ThresholdRule, values)
            rule.check_amounts(has_amounts=settings.amount_col is not None)
            # Only a threshold can be held to a limit. Without amounts, the cost rule is just another threshold.
            tries_rule = rule.metric == "cost" and settings.amount_col and not has_limits
            return cls(
                settings, splitting, classifier, breakdown, rule, from_settings(Costs, values) if tries_rule else None
            )

        costs = from_settings(Costs, values)
        if values.get("metric") != "cost" or has_limits or any(values.get(name) for name in ("beta", "per")):
            raise ParameterError(
                'cost_tp, cost_tn and a cost that is a column need the metric "cost", and take no limits. Set that '
                "metric and leave the limits out, or give cost_fp, cost_fn and cost_alert as numbers."
            )
        if not classifier.feature_cols:
            cost_cols = [name for name in costs.columns if name != costs.amount_col]
            classifier = replace(classifier, exclude_cols=(*classifier.exclude_cols, *cost_cols))
        return cls(settings, splitting, classifier, breakdown, ThresholdRule(), costs)

    @property
    def threshold_rule(self) -> ThresholdRule | None:
        """The rule that picks the threshold, or None if costs that it cannot hold do."""
        return None if self.costs and self.rule.metric != "cost" else self.rule

    def decision_settings(self) -> dict[str, Any]:
        if self.costs and not self.threshold_rule:
            return {"metric": "cost", **self.costs.given_settings()}
        return self.rule.given_settings()


def _needs_each_rows_costs(values: Mapping[str, Any]) -> bool:
    """Whether there is a cost that a `ThresholdRule` does not take."""
    is_column = any(isinstance(values.get(name), str) for name in ("cost_fp", "cost_fn", "cost_alert"))
    return is_column or any(values.get(name) is not None for name in ("cost_tp", "cost_tn"))
