"""The entry to the score aggregation: from a scored table to its exact curve. The package's docstring has the idea.

A score may be a pair of probabilities, and which entry is the positive class's depends on the classes, which are not
known before the rows are counted. The first pass therefore carries both entries, as `score0` and `score1`, and sums
what is needed for either. Later passes read the one that turned out right.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.column import label_literal
from imbal_spark._labels.counting import count_and_check_classes, select_for_counting
from imbal_spark._labels.weights import is_finite, is_weight, numeric_column
from imbal_spark._spark.pinning.policy import input_changed_error, pin
from imbal_spark._spark.plans import runs_python
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils.params import COLUMN, Label
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError
from imbal_spark.metrics.area_intervals import ClassSizes
from imbal_spark.metrics.breakdown_columns import BreakdownColumns, BreakdownFields
from imbal_spark.metrics.confusion import ratio
from imbal_spark.metrics.exact_curve import ExactCurve, compute_exact_curve
from imbal_spark.metrics.pairs import positive_entry
from imbal_spark.metrics.scored_rows import ScoredRows
from imbal_spark.metrics.scores import POS_LABEL, positive_class, score_size, score_value
from imbal_spark.metrics.unlabelled_alerts import UnlabelledAlerts
from imbal_spark.metrics.unlabelled_rows import UnlabelledRows

log = logging.getLogger(__name__)

_REVERSED_ROC_AUC = 0.3
"""Below this the scores are likely the other class's. A value nearer 0.5 would warn of models that are merely weak."""

_WEIGHT_TOLERANCE = 1e-9
"""Two passes add the same weights in different orders, so their sums may differ by rounding, but by no more."""

SumsByClass = Mapping[Label, Mapping[str, Any]]
"""For each class its `rows`, and the sums that `_sum_by_class` names."""


@dataclass(frozen=True)
class ScoreAggregate:
    """All that an `Evaluation` knows of a scored table."""

    exact: ExactCurve
    brier_score: float | None
    effective_cases: float
    """Kish's effective sample size of the positives, with their amounts as weights."""
    effective_sizes: ClassSizes
    label_col: str
    pos_label: Label
    positives: int
    negatives: int
    unlabelled: int
    unlabelled_rows: UnlabelledRows
    unlabelled_alerts: UnlabelledAlerts
    """Counted at the corners of `exact.curve`."""
    scored_rows: ScoredRows
    is_weighted: bool
    has_amounts: bool


def aggregate_scores(
    df: DataFrame,
    *,
    label_col: str,
    score_col: str,
    pos_label: Label | None,
    weight_col: str | None,
    amount_col: str | None,
    breakdown: BreakdownColumns,
) -> ScoreAggregate:
    """One Spark action checks and counts the rows, two or more find the curve, and one counts any unlabelled alerts."""
    table = Table.of(df)
    label = table.find(COLUMN.check("label_col", label_col), "label_col")
    score = table.find(COLUMN.check("score_col", score_col), "score_col")
    weight = numeric_column(table, weight_col, "weight_col")
    amount = numeric_column(table, amount_col, "amount_col")
    breakdown_fields = breakdown.find_fields(table)
    rows = _select_and_pin(table, label, score, weight, amount, breakdown_fields.fields)

    sums, unlabelled = _sum_by_class(rows, label, weight)
    _check_scores(sums, score)
    counts = {name: class_sums["rows"] for name, class_sums in sums.items()}
    if pos_label is None:
        pos_label = score.metadata.get(POS_LABEL)
    positive = positive_class(counts, pos_label, label)
    size = max(class_sums["score_size"] for class_sums in sums.values())
    entry = positive_entry(table, score, size, label, counts, positive)
    _check_amounts(sums[positive], amount)
    class_weights = _positive_and_negative_weight(sums, positive)

    positives = counts[positive]
    negatives = sum(counts.values()) - positives
    is_probability = not any(class_sums["outside_0_to_1"] for class_sums in sums.values())
    positive_score = (F.col(f"score{entry}") + 0.0).alias("score")  # adding 0 turns -0.0 into 0.0
    is_positive = (F.col("label") == label_literal(positive, label)).alias("positive")
    labelled = rows.where("weight > 0 AND label IS NOT NULL").select(positive_score, is_positive, "weight", "amount")
    log.info("Measuring %s", pluralize(positives + negatives, "score"))
    exact = compute_exact_curve(
        labelled,
        positives=positives,
        negatives=negatives,
        is_weighted=weight is not None,
        is_probability=is_probability,
    )
    _check_same_rows_were_read(exact, class_weights)
    _warn_of_reversed_scores(exact, positive)

    scored = _select_scored(rows, positive_score, is_positive, breakdown_fields)
    without_label = _select_scored(rows.where("label IS NULL"), positive_score, is_positive, BreakdownFields())
    unlabelled_rows = UnlabelledRows(without_label.select("score", "weight"), unlabelled)
    return ScoreAggregate(
        exact=exact,
        brier_score=_squared_error(sums, entry, positive) / sum(class_weights) if is_probability else None,
        effective_cases=sums[positive]["effective_cases"] or 0.0,
        effective_sizes=_effective_sizes(sums, positive),
        label_col=label.name,
        pos_label=positive,
        positives=positives,
        negatives=negatives,
        unlabelled=unlabelled,
        unlabelled_rows=unlabelled_rows,
        unlabelled_alerts=unlabelled_rows.count_alerts(exact.curve.thresholds),
        scored_rows=ScoredRows(scored, positives + negatives + unlabelled, breakdown_fields),
        is_weighted=weight is not None,
        has_amounts=amount is not None,
    )


def _select_and_pin(
    table: Table, label: Field, score: Field, weight: Field | None, amount: Field | None, others: Sequence[Field]
) -> DataFrame:
    """The narrow rows that every pass reads. Scores from a Python UDF are pinned, so that the model runs once."""
    amount_value = amount.col.cast("double") if amount else F.lit(0.0)
    rows = select_for_counting(
        table,
        label,
        weight,
        score_value(score, 0).alias("score0"),
        score_value(score, 1).alias("score1"),
        score_size(score).alias("score_size"),
        amount_value.alias("amount"),
        *(field.col for field in others),
    )
    return pin(rows, always=runs_python(table.df))


def _sum_by_class(rows: DataFrame, label: Field, weight: Field | None) -> tuple[SumsByClass, int]:
    """Each class's sums, and the number of unlabelled rows. One Spark action."""
    squared_errors = []
    for entry in (0, 1):
        for target in (0, 1):
            error = f"(score{entry} - {target})"
            squared_errors.append(F.expr(f"sum(weight * {error} * {error})").alias(_squared_error_name(entry, target)))
    has_finite_scores = is_finite(F.col("score0")) & is_finite(F.col("score1"))
    return count_and_check_classes(
        rows,
        label,
        weight,
        F.sum("weight").alias("weight"),
        F.expr("sum(weight * weight) AS squared_weight"),
        F.max("score_size").alias("score_size"),
        *squared_errors,
        F.expr("count_if(least(score0, score1) < 0 OR greatest(score0, score1) > 1) AS outside_0_to_1"),
        F.count_if(~has_finite_scores).alias("bad_scores"),
        F.count_if(~is_finite(F.col("amount"))).alias("bad_amounts"),
        F.expr("try_divide(pow(sum(abs(weight * amount)), 2), sum(pow(weight * amount, 2))) AS effective_cases"),
    )


def _squared_error_name(entry: int, target: int) -> str:
    return f"squared_error_of_score{entry}_from_{target}"


def _squared_error(sums: SumsByClass, entry: int, positive: Label) -> float:
    """The summed squares of the score's distance from 1 among the positives, and from 0 among the others."""
    total = 0.0
    for name, class_sums in sums.items():
        target = 1 if name == positive else 0
        total += class_sums[_squared_error_name(entry, target)]
    return total


def _check_scores(sums: SumsByClass, score: Field) -> None:
    bad_rows = sum(class_sums["bad_scores"] for class_sums in sums.values())
    if bad_rows:
        raise DataError(
            f"score_col {quote(score.name)} is null, NaN or infinite in {pluralize(bad_rows)}, or has more than two "
            "entries there. Give every labelled row one score, or drop those rows."
        )


def _check_amounts(positive_sums: Mapping[str, Any], amount: Field | None) -> None:
    if amount and positive_sums["bad_amounts"]:
        bad_rows = pluralize(positive_sums["bad_amounts"], "positive row")
        raise DataError(f"amount_col {quote(amount.name)} is missing or infinite in {bad_rows}. Fill it.")


def _positive_and_negative_weight(sums: SumsByClass, positive: Label) -> tuple[float, float]:
    positive_weight = sums[positive]["weight"]
    negative_weight = sum(class_sums["weight"] for name, class_sums in sums.items() if name != positive)
    if not positive_weight or not negative_weight:
        raise DataError("All positive rows, or all negative rows, have the weight 0. Check weight_col.")
    return positive_weight, negative_weight


def _effective_sizes(sums: SumsByClass, positive: Label) -> ClassSizes:
    def effective_size(classes: Sequence[Label]) -> float:
        weight = sum(sums[name]["weight"] for name in classes)
        return ratio(weight * weight, sum(sums[name]["squared_weight"] for name in classes))

    return ClassSizes(effective_size([positive]), effective_size([name for name in sums if name != positive]))


def _check_same_rows_were_read(exact: ExactCurve, class_weights: tuple[float, float]) -> None:
    """At the last corner every row raises an alert, so its counts must be the weights that the first pass found."""
    confusion = exact.curve.confusion
    if not np.allclose([confusion.tp[-1], confusion.fp[-1]], class_weights, rtol=_WEIGHT_TOLERANCE, atol=0):
        raise input_changed_error()


def _warn_of_reversed_scores(exact: ExactCurve, positive: Label) -> None:
    if exact.roc_auc < _REVERSED_ROC_AUC:
        log.warning(
            "Class %s has the lower scores (ROC AUC %.3f). Are they the other class's? Check pos_label",
            quote(positive),
            exact.roc_auc,
        )


def _select_scored(rows: DataFrame, score: Column, is_positive: Column, breakdown: BreakdownFields) -> DataFrame:
    """The columns of `ScoredRows`: all labelled rows, and the unlabelled ones that can raise an alert.

    An unlabelled row that has no usable weight counts as one row.
    """
    weight = F.when(is_weight(F.col("weight")), F.col("weight")).otherwise(1.0).alias("weight")
    scored = rows.select(score, is_positive, weight, *breakdown.values(rows))
    can_alert = is_finite(F.col("score")) & (F.col("weight") > 0)
    return scored.where(F.col("positive").isNotNull() | can_alert).selectExpr(
        "*", "IF(positive, weight, 0D) AS positive_weight", "IF(NOT positive, weight, 0D) AS negative_weight"
    )
