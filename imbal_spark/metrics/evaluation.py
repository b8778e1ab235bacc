"""Exact metrics, curves and thresholds of a scored table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from imbal_spark._spark.failures import translate_errors
from imbal_spark._utils.arrays import Ints
from imbal_spark._utils.charts import Plot
from imbal_spark._utils.html import Tabular
from imbal_spark._utils.params import COLUMN, NUMBER, AmountParams, Label, PositiveParams, choice, param
from imbal_spark.errors import DataError
from imbal_spark.metrics.aggregation import Aggregate, aggregate
from imbal_spark.metrics.curves import Curve
from imbal_spark.metrics.operating_point import OperatingPoint
from imbal_spark.metrics.plots import PLOTS
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.metrics.unlabelled import UnlabelledAlerts


@dataclass(frozen=True, kw_only=True)
class ScoreColumns(AmountParams, PositiveParams):
    """The arguments of `evaluate`, for a job or an evaluator."""

    score_col: str = param("probability", COLUMN, "a number, or an array or ML vector of two probabilities")
    weight_col: str | None = param(None, COLUMN, "a column of row weights")


@translate_errors()
def evaluate(
    df: DataFrame,
    label_col: str = "label",
    *,
    score_col: str = "probability",
    pos_label: Label | None = None,
    weight_col: str | None = None,
    amount_col: str | None = None,
) -> "Evaluation":
    """Measure how well `score_col` finds the positive class, exactly, with ties and weights.

    The score is the positive class's number, or a pair of probabilities: an array in the order of the sorted labels, as
    scikit-learn gives it, or an MLlib vector in the order of the label's index. `amount_col` is what each positive row
    is worth. Unlabelled rows count only towards the total of alerts. Resampled rows are refused.

    Runs three Spark actions, and one more if there are unlabelled rows. The driver holds the positives' distinct
    scores, up to a million. With more, the curve stays on the executors: figures are still exact, and only `roc_curve`,
    `pr_curve` and plots are thinned.
    """
    return Evaluation(aggregate(df, label_col, score_col, pos_label, weight_col, amount_col))


class Evaluation(Tabular):
    """The result of `evaluate`. `brier_score` is None unless every score is from 0 to 1.

    `effective_cases` is how many positives of equal amount would give as certain a share of the money as these do.
    """

    def __init__(self, aggregated: Aggregate) -> None:
        self._aggregate, self._curve = aggregated, aggregated.exact.curve
        self.label_col, self.pos_label = aggregated.label_col, aggregated.pos_label
        self.effective_cases = aggregated.effective_cases
        self.positives, self.negatives = aggregated.positives, aggregated.negatives
        self.unlabelled = aggregated.unlabelled
        self.base_rate = float(self._curve.confusion.precision[-1])
        self.roc_auc = aggregated.exact.roc_auc
        self.average_precision = aggregated.exact.average_precision
        self.brier_score = aggregated.brier_score

    def roc_curve(self) -> pd.DataFrame:
        """The corners of the ROC curve, from (0, 0) on: `threshold`, `fpr` and `tpr`."""
        matrix = self._curve.confusion
        return pd.DataFrame(
            {"threshold": self._curve.thresholds, "fpr": matrix.false_positive_rate, "tpr": matrix.recall}
        )

    def pr_curve(self) -> pd.DataFrame:
        """The corners of the precision-recall curve, from precision 1 at recall 0 on."""
        precision, recall = np.append(1.0, self._curve.confusion.precision[1:]), self._curve.confusion.recall
        return pd.DataFrame({"threshold": self._curve.thresholds, "precision": precision, "recall": recall})

    @translate_errors()
    def at(self, threshold: float) -> OperatingPoint:
        """The point where a score of `threshold` or more is an alert.

        Unless the curve has that threshold, one Spark action, and one for any unlabelled rows.
        """
        threshold, thresholds = NUMBER.check("threshold", threshold), self._curve.thresholds
        corner = int(np.searchsorted(-thresholds, -threshold, side="right")) - 1
        between = (0.0, 0.0, 0.0)
        if threshold < thresholds[corner] and corner + 1 < len(thresholds) and self._curve.in_gap[corner + 1]:
            between = self._aggregate.exact.between(threshold, float(thresholds[corner]))
        point = replace(self._point(self._curve, corner, *between), threshold=threshold)
        unlabelled = self._aggregate.unlabelled_alerts
        if not unlabelled.knows(threshold):
            unlabelled = self._aggregate.unlabelled_rows.alerts_at(np.array([threshold]))
        return self._with_unlabelled(point, unlabelled)

    @translate_errors()
    def best_threshold(self, metric: str = "f1", **settings: float | None) -> OperatingPoint:
        """The best of all thresholds by `metric`. Runs Spark actions only if the curve is on the executors.

        `metric` is "f1", "fbeta" (with `beta`), "precision", "recall", "specificity", "accuracy",
        "balanced_accuracy", "g_mean", "mcc" or "cost". Limits: `min_recall`, `min_precision`, `max_alert_rate`,
        `max_alerts`. Costs: `cost_fp` for a false alarm, `cost_alert` for reviewing any alert, and `cost_fn` for a
        miss, which multiplies the row's amount if `evaluate` was given `amount_col`.

        `max_alerts` and `max_alert_rate` count every row that has a score, with a label or without.

        Of equally good thresholds, the one that catches most positives with the fewest alerts wins. The threshold is
        infinite if it is best to raise no alert.
        """
        rule, has_amounts = ThresholdRule(metric=metric, **settings), self._aggregate.has_amounts
        rule.check_amounts(has_amounts)
        curve, unlabelled = self._candidates(rule)
        corner, cost = rule.choose(curve, has_amounts, unlabelled)
        return self._with_unlabelled(replace(self._point(curve, corner), cost=cost), unlabelled)

    def to_dict(self) -> dict[str, Any]:
        names = "roc_auc average_precision brier_score base_rate pos_label positives negatives unlabelled"
        return {name: getattr(self, name) for name in names.split()}

    def plot(self, kind: str = "pr", point: OperatingPoint | None = None) -> Plot:
        """The chart "pr", "roc", "threshold" or "calibration", with `point` marked."""
        if choice(*PLOTS).check("kind", kind) == "calibration" and self.brier_score is None:
            raise DataError("Calibration needs scores from 0 to 1. Evaluate probabilities instead.")
        plot = PLOTS[kind](self._curve, point)
        figure = {"pr": f" (average precision {self.average_precision:.3f})", "roc": f" (area {self.roc_auc:.3f})"}
        return replace(plot, title=plot.title + figure.get(kind, ""))

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        values = self.to_dict() | {"pos_label": str(self.pos_label)}
        return ("metric", "value"), [line for line in values.items() if line[1] is not None]

    def __repr__(self) -> str:
        return str(self)

    def _candidates(self, rule: ThresholdRule) -> tuple[Curve, UnlabelledAlerts]:
        """Corners among which the rule's best is, and the unlabelled alerts at each."""
        search = self._aggregate.exact.search
        unlabelled = self._aggregate.unlabelled_alerts
        unlabelled_rows = self._aggregate.unlabelled_rows
        has_amounts = self._aggregate.has_amounts
        if search is None:
            return self._curve, unlabelled
        # The budget runs out between two corners of the thinned curve. Only between those must the pieces know the
        # unlabelled alerts exactly: every corner above is within the budget, and every corner below is beyond it.
        last = int(rule.within_budget(self._curve, unlabelled).sum()) - 1
        deciding = replace(unlabelled, thresholds=np.empty(0), alerts=np.empty(0))
        if unlabelled.total and last + 1 < len(self._curve.thresholds):
            high, low = self._curve.thresholds[last : last + 2]
            stretch = search(partial(_corners_between, low, high))
            deciding = unlabelled_rows.alerts_at(stretch.thresholds)
        curve = search(partial(rule.candidates, has_amounts=has_amounts, unlabelled=deciding))
        return curve, unlabelled_rows.alerts_at(curve.thresholds)

    def _with_unlabelled(self, point: OperatingPoint, unlabelled: UnlabelledAlerts) -> OperatingPoint:
        number = float if self._aggregate.weighted else round
        alerts = float(unlabelled.at(point.threshold))
        return replace(point, unlabelled=number(unlabelled.total), unlabelled_alerts=number(alerts))

    def _point(self, curve: Curve, corner: int, tp: float = 0, fp: float = 0, amount: float = 0) -> OperatingPoint:
        """A corner, with that many more alerts."""
        matrix, has_amounts = curve.confusion, self._aggregate.has_amounts
        number = float if self._aggregate.weighted else round
        return OperatingPoint(
            tp=number(matrix.tp[corner] + tp),
            fp=number(matrix.fp[corner] + fp),
            fn=number(matrix.fn[corner] - tp),
            tn=number(matrix.tn[corner] - fp),
            threshold=float(curve.thresholds[corner]),
            amount_caught=float(curve.caught[corner] + amount) if has_amounts else None,
            amount_missed=float(curve.missed[corner] - amount) if has_amounts else None,
        )


def _corners_between(low: float, high: float, piece: Curve) -> Ints:
    """The piece's start, and its corners whose thresholds are from `low` to `high`."""
    return np.union1d([0], np.flatnonzero((piece.thresholds >= low) & (piece.thresholds <= high)))
