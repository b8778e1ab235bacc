"""Exact metrics as a pyspark.ml evaluator."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from pyspark.ml import evaluation
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from imbal_spark._params import COLUMN, NUMBER, Kind, build, choice, param
from imbal_spark._spark.groups import label_literal
from imbal_spark._spark.table import OWN, Table
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.evaluation import ScoreColumns, evaluate
from imbal_spark.metrics.threshold import LIMITS, METRICS, ThresholdRule
from imbal_spark.ml.declared import Declared

_OF_SCORES = ("average_precision", "roc_auc", "brier_score")
_THRESHOLD = Kind('a number, or "best"', lambda value: value == "best" or NUMBER.accepts(value))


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
        result = evaluate(dataset, **columns)
        if measure.metric in _OF_SCORES:
            if (value := getattr(result, measure.metric)) is None:
                raise DataError("The Brier score needs scores from 0 to 1. Name a column of probabilities.")
            return float(value)
        rule = build(ThresholdRule, asdict(measure))
        if measure.threshold == "best":
            return rule.value_at(result.best_threshold(**asdict(rule)))
        if measure.threshold is not None:
            return rule.value_at(result.at(float(measure.threshold)))
        table = Table.of(dataset)
        predicted = table.find(measure.prediction_col, "prediction_col")
        is_alert = (predicted.col == label_literal(result.pos_label, predicted)).cast("double")
        alerts = table.restore(table.df, {f"{OWN}alert": ("alert", F.coalesce(is_alert, F.lit(0.0)))})
        columns.update(score_col=f"{OWN}alert", pos_label=result.pos_label)
        return rule.value_at(evaluate(alerts, **columns).at(1))

    @classmethod
    def _restore(cls, declared: Any, spark: SparkSession, path: str) -> "Evaluator":
        return cls(**asdict(declared))
