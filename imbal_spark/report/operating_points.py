"""A report's table of what other thresholds would bring."""

import math
from collections.abc import Mapping

from imbal_spark._utils.html import html_table
from imbal_spark._utils.text import format_threshold
from imbal_spark.metrics.evaluation import Evaluation
from imbal_spark.metrics.operating_point import OperatingPoint
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.report.formatting import format_number, scrolling

_ALERT_RATES = (0.001, 0.005, 0.01, 0.05)
"""Budgets of alerts to show, as shares of the rows: from reviewing one row in a thousand to one in twenty."""

_DEFAULT_THRESHOLD = 0.5
"""Where scikit-learn's and MLlib's classifiers predict the positive class unless they are told otherwise."""


def operating_points_section(
    result: Evaluation, chosen: Mapping[str, OperatingPoint], tuning: Evaluation, rule: ThresholdRule | None
) -> str:
    """Thresholds are picked on `tuning`, which may be `result` itself. All figures are those of `result`."""
    points = dict(chosen)
    for name, threshold in _pick_thresholds(tuning, is_probability=result.brier_score is not None).items():
        points[name] = result.at(threshold)
    rows = [_cells_by_heading(name, point, rule) for name, point in points.items()]
    return scrolling(html_table(list(rows[0]), [list(row.values()) for row in rows]))


def _pick_thresholds(tuning: Evaluation, *, is_probability: bool) -> dict[str, float]:
    thresholds = {}
    if is_probability:
        thresholds[str(_DEFAULT_THRESHOLD)] = _DEFAULT_THRESHOLD
        thresholds["the base rate"] = tuning.base_rate
    thresholds["best F1"] = tuning.best_threshold("f1").threshold
    for rate in _ALERT_RATES:
        within_budget = tuning.best_threshold("recall", max_alert_rate=rate)
        thresholds[f"alerts on up to {100 * rate:g}% of rows"] = within_budget.threshold
    return thresholds


def _cells_by_heading(name: str, point: OperatingPoint, rule: ThresholdRule | None) -> dict[str, str]:
    cells = {"": name}
    cells["threshold"] = format_threshold(point.threshold) if point.threshold < math.inf else "none"
    if point.unlabelled:
        cells["alerts, with unlabelled rows"] = format_number(point.total_alerts)
    cells["alerts"] = format_number(point.alerts)
    cells["caught"] = format_number(point.tp)
    cells["missed"] = format_number(point.fn)
    cells["precision"] = f"{point.precision:.1%}"
    cells["recall"] = f"{point.recall:.1%}"
    cells["F1"] = f"{point.f1:.3f}"
    if point.amount_missed is not None:
        cells["amount missed"] = format_number(point.amount_missed)
    if rule and rule.metric == "cost":
        cells["cost"] = format_number(rule.value_at(point))
    return cells
