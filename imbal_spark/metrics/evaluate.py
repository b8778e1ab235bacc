"""`evaluate`, for a score of one class or for the probabilities of several."""

from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.classes import find_class
from imbal_spark._labels.mark import is_synthetic_flag, refuse_resampled
from imbal_spark._selection.groups import ClassGroups
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.plans import runs_python
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils.params import COLUMN, AmountParams, Label, PositiveParams, param
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError
from imbal_spark.metrics.aggregation import aggregate_scores
from imbal_spark.metrics.breakdown_columns import BreakdownColumns, TimeParams
from imbal_spark.metrics.evaluation import Evaluation
from imbal_spark.metrics.multiclass import MulticlassEvaluation
from imbal_spark.metrics.predictions import classification_report
from imbal_spark.metrics.scores import CLASSES


@dataclass(frozen=True, kw_only=True)
class ScoreColumns(TimeParams, AmountParams, PositiveParams):
    """The arguments of `evaluate` that an evaluator takes too."""

    score_col: str = param(
        "probability",
        COLUMN,
        "a number, or an array or ML vector of two probabilities",
        "A number is the positive class's score, and need not be a probability. An array is read in the order of the "
        "sorted labels, as scikit-learn gives it, and a vector in the order of the label's index, as MLlib gives it.",
    )
    weight_col: str | None = param(None, COLUMN, "a column of row weights", "A row of weight 2 counts as two rows.")


@dataclass(frozen=True, kw_only=True)
class EvaluateColumns(BreakdownColumns, ScoreColumns):
    """All arguments of `evaluate`."""


@public_api(EvaluateColumns)
@translate_errors()
def evaluate(
    df: DataFrame,
    label_col: str = "label",
    *,
    score_col: str = "probability",
    pos_label: Label | None = None,
    weight_col: str | None = None,
    amount_col: str | None = None,
    time_col: str | None = None,
    entity_col: str | None = None,
    by: str | None = None,
) -> Evaluation | Any:
    """Measure how well a score finds the positive class.

    The figures equal scikit-learn's, with ties and weights: scores are never binned.

    Parameters
    ----------
    df : DataFrame
        Scored rows. Those without a label count only towards the total of alerts. Resampled rows are refused, as their
        figures would not hold on real ones.

    Returns
    -------
    Evaluation
        The areas, the curves, and the figures at any threshold. For the probabilities of one of our models with more
        than two classes, it is a `MulticlassEvaluation`, unless `pos_label` names one class to measure.

    Notes
    -----
    It runs three Spark actions, and one more if there are unlabelled rows. The driver holds the positives' distinct
    scores, up to a million. With more, the curve stays on the executors: figures are still exact, and only `roc_curve`,
    `pr_curve` and plots are thinned. `by` adds one action however many groups there are, or two above a million rows.
    With more than two classes, those actions run for each.

    Examples
    --------
    >>> scored = spark.sql("VALUES (1, 0.9), (0, 0.8), (1, 0.7), (0, 0.3), (0, 0.1) AS t(label, probability)")
    >>> im.evaluate(scored)
    metric              value
    roc_auc            0.8333
    average_precision  0.8333
    brier_score        0.1680
    base_rate          0.4000
    pos_label               1
    positives               2
    negatives               3
    unlabelled              0
    """
    columns = EvaluateColumns(
        label_col=label_col,
        score_col=score_col,
        pos_label=pos_label,
        weight_col=weight_col,
        amount_col=amount_col,
        time_col=time_col,
        entity_col=entity_col,
        by=by,
    )
    table = Table.of(df)
    score = table.find(score_col, "score_col")
    if CLASSES not in score.metadata:
        return _evaluate_score(df, columns)
    if pos_label is not None:
        return _evaluate_class(table, score, columns)
    return _evaluate_all_classes(table, score, columns)


def _evaluate_score(df: DataFrame, columns: EvaluateColumns) -> Evaluation:
    aggregate = aggregate_scores(
        df,
        label_col=columns.label_col,
        score_col=columns.score_col,
        pos_label=columns.pos_label,
        weight_col=columns.weight_col,
        amount_col=columns.amount_col,
        breakdown=columns,
    )
    return Evaluation(aggregate)


def _evaluate_class(table: Table, probabilities: Field, columns: EvaluateColumns) -> Evaluation:
    classes = probabilities.metadata[CLASSES]
    assert columns.pos_label is not None
    position = classes.index(find_class(columns.pos_label, classes, "pos_label"))
    rows = table.df.withColumn(probabilities.ref, F.get(probabilities.col, position))
    return _evaluate_score(table.restore(rows), columns)


def _evaluate_all_classes(table: Table, probabilities: Field, columns: EvaluateColumns) -> MulticlassEvaluation:
    label = table.find(columns.label_col, "label_col")
    weight = table.find_optional(columns.weight_col, "weight_col")
    refuse_resampled(table, weight)
    predictions = [field for field in table.fields if field.role == "prediction" and CLASSES in field.metadata]
    # Where several models have scored the rows, each prediction follows its probabilities.
    predictions = [
        field for field in predictions if table.fields[table.fields.index(field) - 1] == probabilities
    ] or predictions
    read_fields = [label, probabilities, weight, table.find_optional(columns.amount_col, "amount_col"), *predictions]
    read_fields += columns.find_fields(table).fields
    # Every class reads the rows several times, so the model's scores are kept.
    narrow = table.narrowed(field for field in table.fields if field in read_fields or is_synthetic_flag(field))
    narrow = narrow.with_rows(pin(narrow.df, always=runs_python(table.df)))

    groups = ClassGroups.count(narrow, label)
    groups.require_classes()
    classes = [name for name in probabilities.metadata[CLASSES] if name in groups.classes]
    if not classes:
        raise DataError(
            f"{quote(label.name)} has none of the model's classes, {quote_all(probabilities.metadata[CLASSES])}. "
            "Spell and type the labels as in training."
        )
    by_class = {name: _evaluate_class(narrow, probabilities, replace(columns, pos_label=name)) for name in classes}

    report = None
    if len(predictions) == 1:
        rows = narrow.restore(narrow.df)
        report = classification_report(
            rows, label.name, prediction_col=predictions[0].name, weight_col=columns.weight_col
        )
    return MulticlassEvaluation(by_class, report, label.name)
