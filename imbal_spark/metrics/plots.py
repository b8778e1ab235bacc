"""The curves as charts. Only the charts are thinned; every figure comes from the whole curve."""

import math
from collections.abc import Callable

import numpy as np

from imbal_spark._utils.charts import Axis, Line, Plot
from imbal_spark.metrics.curves import Curve
from imbal_spark.metrics.operating_point import OperatingPoint

_POINTS = 600


def _chosen(point: OperatingPoint | None, x: str, y: str) -> list[Line]:
    return [Line("threshold", [getattr(point, x)], [getattr(point, y)], "dots")] if point and point.alerts else []


def precision_recall(curve: Curve, point: OperatingPoint | None) -> Plot:
    matrix = curve.thinned(_POINTS).confusion
    recall, precision, base = matrix.recall, matrix.precision, matrix.precision[-1]
    steps = Line("model", np.repeat(recall, 2)[1:-1], np.repeat(precision[1:], 2))
    lines = [steps, *_chosen(point, "recall", "precision"), Line(f"base rate {base:.3g}", [0, 1], [base] * 2, "dashed")]
    return Plot(
        "Precision and recall",
        Axis("recall"),
        Axis("precision"),
        lines,
    )


def by_threshold(curve: Curve, point: OperatingPoint | None) -> Plot:
    curve = curve.thinned(_POINTS)[1:]
    thresholds = curve.thresholds
    axis = Axis("threshold") if curve.is_probability else Axis("threshold", thresholds[-1], thresholds[0])
    # A corner's value holds from its threshold down to the next corner's.
    x = np.append(np.repeat(thresholds, 2)[1:], thresholds[-1])
    lines = [Line(name, x, np.repeat(getattr(curve.confusion, name), 2)) for name in ("precision", "recall", "f1")]
    if point and math.isfinite(point.threshold):
        lines.append(Line("threshold", [point.threshold] * 2, [0, 1], "dashed"))
    return Plot("Metrics by threshold", axis, Axis("metric"), lines)


def calibration(curve: Curve, point: OperatingPoint | None) -> Plot:
    predicted, observed = curve.calibration()
    values = np.append(predicted, observed)
    low = 10.0 ** math.floor(math.log10(max(1e-8, min(0.1, values[values > 0].min()))))
    lines = [Line("groups of rows", predicted, observed, "dots"), Line("perfect", [low, 1], [low, 1], "dashed")]
    return Plot("Calibration", Axis("mean score", low, log=True), Axis("share of positives", low, log=True), lines)


def roc(curve: Curve, point: OperatingPoint | None) -> Plot:
    matrix = curve.thinned(_POINTS).confusion
    lines = [Line("model", matrix.false_positive_rate, matrix.recall)]
    lines += [*_chosen(point, "false_positive_rate", "recall"), Line("chance", [0, 1], [0, 1], "dashed")]
    return Plot("ROC", Axis("false positive rate"), Axis("recall"), lines)


PLOTS: dict[str, Callable[[Curve, OperatingPoint | None], Plot]] = {
    "pr": precision_recall,
    "threshold": by_threshold,
    "calibration": calibration,
    "roc": roc,
}
