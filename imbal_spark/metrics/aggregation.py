"""The score aggregation: from a scored table to its exact curve."""

import logging
from dataclasses import dataclass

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
from imbal_spark.metrics import scores
from imbal_spark.metrics.curve_sources import ExactCurve, exact_curve
from imbal_spark.metrics.pairs import positive_entry
from imbal_spark.metrics.unlabelled import UnlabelledAlerts, UnlabelledRows

log = logging.getLogger(__name__)

_BACKWARDS = 0.3


@dataclass(frozen=True)
class Aggregate:
    exact: ExactCurve
    brier_score: float | None
    effective_cases: float
    label_col: str
    pos_label: Label
    positives: int
    negatives: int
    unlabelled: int
    unlabelled_rows: UnlabelledRows
    unlabelled_alerts: UnlabelledAlerts
    """At the corners of `exact.curve`."""
    weighted: bool
    has_amounts: bool


def aggregate(
    df: DataFrame,
    label_col: str,
    score_col: str,
    pos_label: Label | None,
    weight_col: str | None,
    amount_col: str | None,
) -> Aggregate:
    """One Spark action checks and counts the rows, and two or more find the curve, and one counts unlabelled alerts."""
    table = Table.of(df)
    label = table.find(COLUMN.check("label_col", label_col), "label_col")
    score = table.find(COLUMN.check("score_col", score_col), "score_col")
    weight = numeric_column(table, weight_col, "weight_col")
    amount = numeric_column(table, amount_col, "amount_col")
    values = [scores.score_value(score, entry).alias(f"score{entry}") for entry in (0, 1)]
    values.append(scores.score_size(score).alias("entries"))
    values.append((amount.col.cast("double") if amount else F.lit(0.0)).alias("amount"))
    rows = pin(select_for_counting(table, label, weight, *values), always=runs_python(table.df))

    classes, unlabelled = _check_rows(rows, label, score, weight)
    counts = {name: line["rows"] for name, line in classes.items()}
    positive = scores.positive_class(
        counts, score.metadata.get(scores.POS_LABEL) if pos_label is None else pos_label, label
    )
    entries = max(line["entries"] for line in classes.values())
    entry = positive_entry(table, score, entries, label, counts, positive)
    if amount and (bad := classes[positive]["bad_amounts"]):
        raise DataError(
            f"amount_col {quote(amount.name)} is missing or infinite in {pluralize(bad, 'positive row')}. Fill it."
        )
    negative_weight = sum(line["weight"] for name, line in classes.items() if name != positive)
    if not classes[positive]["weight"] or not negative_weight:
        raise DataError("All positive rows, or all negative rows, have the weight 0. Check weight_col.")

    is_positive = F.col("label") == label_literal(positive, label)
    score_now = (F.col(f"score{entry}") + 0.0).alias("score")  # adding 0 turns -0.0 into 0.0
    unlabelled_rows = UnlabelledRows(_without_label(rows, score_now), unlabelled)
    rows = rows.where("weight > 0 AND label IS NOT NULL").select(
        score_now, is_positive.alias("positive"), "weight", "amount"
    )
    log.info("Measuring %s", pluralize(sum(counts.values()), "score"))
    negatives, is_probability = (
        sum(counts.values()) - counts[positive],
        not any(line["improbable"] for line in classes.values()),
    )
    exact = exact_curve(rows, counts[positive], negatives, bool(weight), is_probability)
    everything, expected = exact.curve[-1:].confusion, (classes[positive]["weight"], negative_weight)
    if not np.allclose(np.append(everything.tp, everything.fp), expected, rtol=1e-9, atol=0):
        raise input_changed_error()
    if exact.roc_auc < _BACKWARDS:
        log.warning(
            "Class %s has the lower scores (ROC AUC %.3f). Are they the other class's? Check pos_label",
            quote(positive),
            exact.roc_auc,
        )
    errors = (line[f"error{entry}{int(name == positive)}"] for name, line in classes.items())
    return Aggregate(
        exact=exact,
        brier_score=sum(errors) / sum(expected) if is_probability else None,
        effective_cases=classes[positive]["effective"] or 0.0,
        label_col=label.name,
        pos_label=positive,
        positives=counts[positive],
        negatives=negatives,
        unlabelled=unlabelled,
        unlabelled_rows=unlabelled_rows,
        unlabelled_alerts=unlabelled_rows.alerts_at(exact.curve.thresholds),
        weighted=bool(weight),
        has_amounts=bool(amount),
    )


def _without_label(rows: DataFrame, score: Column) -> DataFrame:
    """The unlabelled rows that can raise an alert. One that has no usable weight counts as one row."""
    weight = F.when(is_weight(F.col("weight")), F.col("weight")).otherwise(1.0).alias("weight")
    return rows.where("label IS NULL").select(score, weight).where(is_finite(F.col("score")) & (F.col("weight") > 0))


def _check_rows(rows: DataFrame, label: Field, score: Field, weight: Field | None) -> tuple[dict[Label, dict], int]:
    """A line of counts for each class, and the number of unlabelled rows."""
    classes, unlabelled = count_and_check_classes(
        rows,
        label,
        weight,
        F.sum("weight").alias("weight"),
        F.max("entries").alias("entries"),
        *(F.expr(f"sum(weight * (score{i} - {y}) * (score{i} - {y})) AS error{i}{y}") for i in (0, 1) for y in (0, 1)),
        F.expr("count_if(least(score0, score1) < 0 OR greatest(score0, score1) > 1) AS improbable"),
        F.count_if(~(is_finite(F.col("score0")) & is_finite(F.col("score1")))).alias("bad_scores"),
        F.count_if(~is_finite(F.col("amount"))).alias("bad_amounts"),
        F.expr("try_divide(pow(sum(abs(weight * amount)), 2), sum(pow(weight * amount, 2))) AS effective"),
    )
    if bad := sum(line["bad_scores"] for line in classes.values()):
        raise DataError(
            f"score_col {quote(score.name)} is null, NaN or infinite in {pluralize(bad)}, or has more than two entries "
            "there. Give every labelled row one score, or drop those rows."
        )
    return classes, unlabelled
