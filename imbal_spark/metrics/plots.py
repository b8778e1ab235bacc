"""A curve as charts. Only the charts are thinned; every figure comes from the whole curve.

Array code: no Spark.
"""

import math
from collections.abc import Callable

import numpy as np

from imbal_spark._utils.charts import Axis, Line, Plot
from imbal_spark.metrics.curves import Curve
from imbal_spark.metrics.operating_point import OperatingPoint

_DRAWN_CORNERS = 600
"""More than a chart is wide in pixels. Further corners would only make the page larger."""

_CALIBRATION_MAX_START = 0.1
"""The logarithmic axes of the calibration chart start here or lower, so that they span at least one power of ten."""

_CALIBRATION_MIN_START = 1e-8
"""They start no lower than here, or one tiny mean score would squeeze all other dots into a corner."""


def plot_precision_recall(curve: Curve, point: OperatingPoint | None) -> Plot:
    confusion = curve.thinned(_DRAWN_CORNERS).confusion
    base_rate = confusion.precision[-1]
    # The line is drawn in steps, as average precision sums it: a corner's precision holds back to the recall before.
    step_recall = np.repeat(confusion.recall, 2)[1:-1]
    step_precision = np.repeat(confusion.precision[1:], 2)
    lines = [Line("model", step_recall, step_precision)]
    if point and point.alerts:
        lines.append(Line("threshold", [point.recall], [point.precision], style="dots"))
    lines.append(Line(f"base rate {base_rate:.3g}", [0, 1], [base_rate, base_rate], style="dashed"))
    return Plot("Precision and recall", Axis("recall"), Axis("precision"), lines)


def plot_metrics_by_threshold(curve: Curve, point: OperatingPoint | None) -> Plot:
    finite = curve.thinned(_DRAWN_CORNERS)[1:]
    thresholds = finite.thresholds
    x_axis = Axis("threshold") if curve.is_probability else Axis("threshold", thresholds[-1], thresholds[0])
    # The lines are drawn in steps: a corner's value holds from its threshold down to the next corner's.
    step_thresholds = np.append(np.repeat(thresholds, 2)[1:], thresholds[-1])
    lines = []
    for metric in ("precision", "recall", "f1"):
        values = getattr(finite.confusion, metric)
        lines.append(Line(metric, step_thresholds, np.repeat(values, 2)))
    if point and math.isfinite(point.threshold):
        lines.append(Line("threshold", [point.threshold, point.threshold], [0, 1], style="dashed"))
    return Plot("Metrics by threshold", x_axis, Axis("metric"), lines)


def plot_calibration(curve: Curve, point: OperatingPoint | None) -> Plot:
    """The axes are logarithmic, as the probabilities of a rare class span powers of ten. No point is marked."""
    mean_score, positive_share = curve.calibration()
    values = np.append(mean_score, positive_share)
    smallest = np.clip(values[values > 0].min(), _CALIBRATION_MIN_START, _CALIBRATION_MAX_START)
    low = 10.0 ** math.floor(math.log10(smallest))
    lines = [
        Line("groups of rows", mean_score, positive_share, style="dots"),
        Line("perfect", [low, 1], [low, 1], style="dashed"),
    ]
    return Plot("Calibration", Axis("mean score", low, log=True), Axis("share of positives", low, log=True), lines)


def plot_roc(curve: Curve, point: OperatingPoint | None) -> Plot:
    confusion = curve.thinned(_DRAWN_CORNERS).confusion
    lines = [Line("model", confusion.false_positive_rate, confusion.recall)]
    if point and point.alerts:
        lines.append(Line("threshold", [point.false_positive_rate], [point.recall], style="dots"))
    lines.append(Line("chance", [0, 1], [0, 1], style="dashed"))
    return Plot("ROC", Axis("false positive rate"), Axis("recall"), lines)


PLOTS: dict[str, Callable[[Curve, OperatingPoint | None], Plot]] = {
    "pr": plot_precision_recall,
    "threshold": plot_metrics_by_threshold,
    "calibration": plot_calibration,
    "roc": plot_roc,
}
"""The kinds of `Evaluation.plot`, in the order in which a report shows them."""
