"""Exact metrics as a pyspark.ml evaluator."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Concatenate, ParamSpec

from pyspark.ml import evaluation
from pyspark.sql import DataFrame, SparkSession

from imbal_spark._labels.classes import as_number
from imbal_spark._labels.column import label_literal
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._spark.table import INTERNAL, Field, Table, is_text
from imbal_spark._utils.params import COLUMN, NUMBER, Label, ParamType, choice, from_settings, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.evaluate import ScoreColumns, evaluate
from imbal_spark.metrics.evaluation import Evaluation
from imbal_spark.metrics.pairs import positive_index
from imbal_spark.metrics.scores import POS_LABEL, positive_class
from imbal_spark.metrics.threshold import LIMITS, METRICS, ThresholdRule
from imbal_spark.ml.base import ParamsAdapter

P = ParamSpec("P")

_IS_ALERT = f"{INTERNAL}alert"
_SCORE_METRICS = ("average_precision", "roc_auc", "brier_score")
"""They measure the scores themselves. The other metrics measure the alerts that one threshold raises."""
_LOWER_IS_BETTER = ("brier_score", "cost")
_THRESHOLD = ParamType('a number, or "best"', lambda value: value == "best" or NUMBER.accepts(value))


# Saved evaluators record the Python paths of `Measure` and `Evaluator`. Moving or renaming either would stop them from
# loading.
@dataclass(frozen=True, kw_only=True)
class Measure(ScoreColumns, ThresholdRule):
    """The settings of an `Evaluator`."""

    metric: str = param(
        "average_precision",
        choice(*_SCORE_METRICS, *METRICS),
        "what to measure",
        f"Of the scores: {', '.join(_SCORE_METRICS)}. Of the alerts at one threshold: {', '.join(METRICS)}.",
    )
    threshold: float | str | None = param(
        None,
        _THRESHOLD,
        'the score from which a row is an alert, or "best"',
        'By default the predictions count. "best" takes the best threshold for these rows within any limits, which '
        "serves to choose a model but is a little too good to report.",
    )
    prediction_col: str = param("prediction", COLUMN, "the predicted labels", "They are read if there is no threshold.")

    def __post_init__(self) -> None:
        super().__post_init__()
        has_limits = any(getattr(self, name) is not None for name in LIMITS)
        if self.metric in _SCORE_METRICS and (has_limits or self.threshold is not None):
            raise ParameterError(f'"{self.metric}" is over all thresholds. Leave out the threshold and its limits.')
        if has_limits and self.threshold != "best":
            raise ParameterError('Limits such as min_recall pick a threshold. Add threshold="best".')
        self.check_amounts(has_amounts=self.amount_col is not None)
        self.check_times(has_times=self.time_col is not None)


def _takes_parameters_of(
    declaration: Callable[P, Any],
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, P], None]]:
    """Give an `__init__(self, **settings)` the parameters of the class that declares those settings.

    Editors and type checkers read them from the returned type, and `help` reads them from `__signature__`.
    """

    def decorate(init: Any) -> Any:
        declared = inspect.signature(declaration)
        self_parameter = inspect.signature(init).parameters["self"]
        init.__signature__ = declared.replace(parameters=[self_parameter, *declared.parameters.values()])
        return init

    return decorate


@public_api(Measure)
class Evaluator(ParamsAdapter, evaluation.Evaluator):
    """A pyspark.ml evaluator with exact metrics. Unlike MLlib's, it does not bin the scores.

    Each parameter is also a Param of the same name. With a label from a `StringIndexer` the rarer class is measured,
    whichever index it has.

    Notes
    -----
    `evaluate` costs what `imbal_spark.evaluate` does. Measuring predictions counts the classes first, which is one
    more Spark action.

    Examples
    --------
    >>> rows = [(1, 0.9), (0, 0.8), (1, 0.7), (0, 0.1)]
    >>> scored = spark.createDataFrame(rows, "label int, probability double")
    >>> im.ml.Evaluator(metric="roc_auc").evaluate(scored)
    0.75
    >>> im.ml.Evaluator(metric="recall", threshold=0.75).evaluate(scored)
    0.5
    """

    @_takes_parameters_of(Measure)
    def __init__(self, **settings: Any) -> None:
        super().__init__(Measure(**settings))

    def isLargerBetter(self) -> bool:
        """Tell a validator which way the metric improves.

        Returns
        -------
        bool
            False for "brier_score" and "cost", and True for every other metric.
        """
        return self.settings().metric not in _LOWER_IS_BETTER

    def _evaluate(self, dataset: DataFrame) -> float:
        measure: Measure = self.settings()
        columns = from_settings(ScoreColumns, asdict(measure))
        if measure.metric in _SCORE_METRICS:
            return _score_metric(evaluate(dataset, **asdict(columns)), measure.metric)

        rule = from_settings(ThresholdRule, asdict(measure))
        if measure.threshold is None:
            point = _evaluate_predictions(dataset, columns, measure.prediction_col).at(1)
        elif measure.threshold == "best":
            point = _evaluate_one_class(dataset, columns).best_threshold(**asdict(rule))
        else:
            point = _evaluate_one_class(dataset, columns).at(float(measure.threshold))
        return rule.value_at(point)

    @classmethod
    def _from_saved(cls, settings: Any, spark: SparkSession, path: str) -> "Evaluator":
        return cls(**asdict(settings))


def _evaluate_one_class(df: DataFrame, columns: ScoreColumns) -> Evaluation:
    result = evaluate(df, **asdict(columns))
    if not isinstance(result, Evaluation):
        raise ParameterError("A threshold is for one class against the rest. Name that class as pos_label.")
    return result


def _score_metric(result: Evaluation, metric: str) -> float:
    value = getattr(result, metric)
    if value is None:
        raise DataError("The Brier score needs scores from 0 to 1. Name a column of probabilities.")
    return float(value)


def _evaluate_predictions(df: DataFrame, columns: ScoreColumns, prediction_col: str) -> Evaluation:
    """Evaluate the predictions as scores of 0 and 1. A model such as LinearSVC gives no probabilities."""
    table = Table.of(df)
    label = table.find(columns.label_col, "label_col")
    prediction = table.find(prediction_col, "prediction_col")
    score = table.find(columns.score_col, "score_col") if table.has(columns.score_col) else None
    groups = ClassGroups.count(table, label)
    groups.require_classes()

    named_label = columns.pos_label
    if named_label is None and score is not None:
        named_label = score.metadata.get(POS_LABEL)  # Our own models record their positive class there.
    pos_label = positive_class(groups.counts, named_label, label)

    positive_prediction = _prediction_for(pos_label, table, groups, prediction)
    is_alert = prediction.col.eqNullSafe(label_literal(positive_prediction, prediction)).cast("double")
    with_alerts = table.restore(table.df, {_IS_ALERT: ("alert", is_alert)})
    return evaluate(with_alerts, **asdict(columns.set_params(score_col=_IS_ALERT, pos_label=pos_label)))


def _prediction_for(pos_label: Label, table: Table, groups: ClassGroups, prediction: Field) -> Label:
    """Return the prediction that stands for the positive class. An MLlib model predicts a label's index, if any."""
    only_label_is_text = is_text(groups.label.type) and not is_text(prediction.type)
    may_be_index = only_label_is_text or "ml_attr" in prediction.metadata
    if len(groups.classes) == 2 and may_be_index:
        index = positive_index(table, groups.label, groups.classes, pos_label)
        if index is not None and not is_text(prediction.type):
            return index
    if only_label_is_text and as_number(pos_label) is None:
        raise prediction.wrong_type("prediction_col", "like the labels, which are strings")
    return pos_label
