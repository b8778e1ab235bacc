"""The settings of `train`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from imbal_spark._utils.params import COLUMNS, AmountParams, choice, from_settings, param
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.base import Classifier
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
    rule: ThresholdRule

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> "TrainingSetup":
        """Build the setup from settings by name. Each part takes those of `values` that it declares."""
        settings = from_settings(TrainSettings, values)
        splitting = from_settings(SplitSettings, values)
        rule = from_settings(ThresholdRule, values)
        rule.check_amounts(has_amounts=settings.amount_col is not None)
        classifier = named_classifier(settings.method, values)
        return cls(settings, splitting, classifier, rule)
