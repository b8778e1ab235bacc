"""Exact metrics as a pyspark.ml evaluator."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from pyspark.ml import evaluation
from pyspark.sql import DataFrame, SparkSession

from imbal_spark._labels.classes import as_number
from imbal_spark._labels.column import label_literal
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._spark.table import INTERNAL, Field, Table, is_text
from imbal_spark._utils.params import COLUMN, NUMBER, Label, ParamType, choice, from_settings, param
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.evaluation import ScoreColumns, evaluate
from imbal_spark.metrics.pairs import positive_index
from imbal_spark.metrics.scores import POS_LABEL, positive_class
from imbal_spark.metrics.threshold import LIMITS, METRICS, ThresholdRule
from imbal_spark.ml.declared import Declared

_ALERT = f"{INTERNAL}alert"
_OF_SCORES = ("average_precision", "roc_auc", "brier_score")
_THRESHOLD = ParamType('a number, or "best"', lambda value: value == "best" or NUMBER.accepts(value))


@dataclass(frozen=True, kw_only=True)
class Measure(ScoreColumns, ThresholdRule):
    metric: str = param("average_precision", choice(*_OF_SCORES, *METRICS), "what to measure")
    threshold: float | str | None = param(None, _THRESHOLD, "a number, or best; by default the predictions count")
    prediction_col: str = param("prediction", COLUMN, "the predicted labels")

    def __post_init__(self) -> None:
        super().__post_init__()
        has_limits = any(getattr(self, name) is not None for name in LIMITS)
        if self.metric in _OF_SCORES and (has_limits or self.threshold is not None):
            raise ParameterError(f'"{self.metric}" is over all thresholds. Leave out the threshold and its limits.')
        if has_limits and self.threshold != "best":
            raise ParameterError('Limits such as min_recall pick a threshold. Add threshold="best".')
        self.check_amounts(self.amount_col is not None)


class Evaluator(Declared, evaluation.Evaluator):
    """`Evaluator(metric="average_precision", label_col=...)`, with any setting of `evaluate` and `best_threshold`.

    A metric such as "f1" is that of the model's predictions, or of the scores at `threshold`. With `threshold="best"`
    it is the best of any threshold on these rows, which serves to choose a model but is a little too good to report.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(Measure(**settings))

    def isLargerBetter(self) -> bool:
        return self.settings().metric not in ("brier_score", "cost")

    def _evaluate(self, dataset: DataFrame) -> float:
        measure: Measure = self.settings()
        columns = {field.name: getattr(measure, field.name) for field in fields(ScoreColumns)}
        if measure.metric not in _OF_SCORES and measure.threshold is None:
            alerts, pos_label = _as_alerts(dataset, measure)
            columns.update(score_col=_ALERT, pos_label=pos_label)
            return from_settings(ThresholdRule, asdict(measure)).value_at(evaluate(alerts, **columns).at(1))
        result = evaluate(dataset, **columns)
        if measure.metric in _OF_SCORES:
            if (value := getattr(result, measure.metric)) is None:
                raise DataError("The Brier score needs scores from 0 to 1. Name a column of probabilities.")
            return float(value)
        rule = from_settings(ThresholdRule, asdict(measure))
        if measure.threshold == "best":
            return rule.value_at(result.best_threshold(**asdict(rule)))
        return rule.value_at(result.at(NUMBER.check("threshold", measure.threshold)))

    @classmethod
    def _restore(cls, declared: Any, spark: SparkSession, path: str) -> "Evaluator":
        return cls(**asdict(declared))


def _as_alerts(df: DataFrame, measure: Measure) -> tuple[DataFrame, Label]:
    """The predictions as scores of 0 and 1, and the positive class. A model such as LinearSVC gives no other scores."""
    table = Table.of(df)
    label = table.find(measure.label_col, "label_col")
    predicted = table.find(measure.prediction_col, "prediction_col")
    marks = table.find(measure.score_col, "score_col").metadata if table.has(measure.score_col) else {}
    groups = ClassGroups.count(table, label)
    groups.require_classes()
    given = marks.get(POS_LABEL) if measure.pos_label is None else measure.pos_label
    positive = positive_class(groups.counts, given, label)
    alert = _predicted_as(positive, table, groups, predicted)
    is_alert = predicted.col.eqNullSafe(label_literal(alert, predicted)).cast("double")
    return table.restore(table.df, {_ALERT: ("alert", is_alert)}), positive


def _predicted_as(positive: Label, table: Table, groups: ClassGroups, predicted: Field) -> Label:
    """The prediction that stands for the positive class. An MLlib model predicts the label's index, if it has one."""
    is_other_type = is_text(groups.label.type) and not is_text(predicted.type)
    if len(groups.classes) == 2 and (is_other_type or "ml_attr" in predicted.metadata):
        index = positive_index(table, groups.label, groups.classes, positive)
        if index is not None and not is_text(predicted.type):
            return index
    if is_other_type and as_number(positive) is None:
        raise predicted.wrong_type("prediction_col", "like the labels, which are strings")
    return positive
