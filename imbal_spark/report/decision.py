"""A report's first section: what to do, and what that brings beside doing nothing. A *case* is a positive row."""

import math
from html import escape
from typing import NamedTuple

from imbal_spark._utils.html import html_table
from imbal_spark._utils.text import format_threshold
from imbal_spark.metrics.cost_comparison import CostComparison
from imbal_spark.metrics.evaluation import Evaluation
from imbal_spark.metrics.intervals import wilson_interval
from imbal_spark.metrics.operating_point import OperatingPoint
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.model import Model
from imbal_spark.report.formatting import format_count_interval, format_number, format_share_interval, scrolling


class _Row(NamedTuple):
    name: str
    at_threshold: str
    interval: str
    doing_nothing: str


def decision_section(
    result: Evaluation,
    point: OperatingPoint,
    rule: ThresholdRule | None,
    costs: CostComparison | None,
    *,
    has_tuning_rows: bool,
) -> str:
    """`point` is that of the threshold. If `costs` keeps its rule, the figures are the rule's instead."""
    action, heading = _threshold_action(point), "at this threshold"
    no_alerts = result.at(math.inf)
    if costs:
        point, no_alerts = costs.kept(costs.test), costs.test.no_alerts
        if costs.keeps_rule:
            action, heading, rule = f"Raise an alert where {escape(costs.rule)}.", "by this rule", None
    elif rule:
        point, no_alerts = rule.with_costs(point), rule.with_costs(no_alerts)
    rows = [
        *_alert_rows(result, point, no_alerts),
        *_case_rows(result, point, no_alerts),
        *_amount_rows(result, point),
        *_cost_rows(point, no_alerts),
    ]
    table = scrolling(html_table(("", heading, "95% interval", "doing nothing"), rows))
    return _lead(action, point, no_alerts, rule) + table + _note(rule, has_tuning_rows)


def costs_section(costs: CostComparison | None, model: Model | None) -> str:
    if costs:
        return f"<h2>The cost rule beside the best threshold</h2>{scrolling(costs._repr_html_())}"
    if model and model.costs:
        return "<p>The model decides by each row's costs, so its alerts differ from those of this threshold.</p>"
    return ""


def _threshold_action(point: OperatingPoint) -> str:
    if point.threshold == math.inf:
        return "Raise no alerts."
    return f'Raise an alert at a score of <span class="number">{format_threshold(point.threshold)}</span> or more.'


def _lead(action: str, point: OperatingPoint, no_alerts: OperatingPoint, rule: ThresholdRule | None) -> str:
    workload = f"{format_number(point.total_alerts)} alerts in {format_number(no_alerts.rows + point.unlabelled)} rows"
    if point.unlabelled:
        labelled = format_number(no_alerts.rows)
        workload += f". The {labelled} rows that have a label get {format_number(point.alerts)} of them"
    caught = f"{format_number(point.tp)} of {format_number(no_alerts.fn)} cases ({point.recall:.0%})"
    return f'<p class="lead"><b>{action}</b> That is {workload}, which catch {caught}.{_pace(point, rule)}</p>'


def _pace(point: OperatingPoint, rule: ThresholdRule | None) -> str:
    """A sentence on the alerts per period, if the rule has a budget for them."""
    if rule is None or rule.max_alerts is None or point.periods is None:
        return ""
    periods = f"{format_number(point.periods)} {rule.per}{'' if point.periods == 1 else 's'}"
    alerts = format_number(point.total_alerts / point.periods)
    budget = format_number(rule.max_alerts)
    return f" Over {periods}, that is <b>{alerts} alerts per {rule.per}</b>, against a budget of {budget}."


def _alert_rows(result: Evaluation, point: OperatingPoint, no_alerts: OperatingPoint) -> list[_Row]:
    labelled_weight = no_alerts.rows
    # Weights add no evidence, so an interval rests on the number of rows that a sum of weights stands for.
    rows_per_weight = (result.positives + result.negatives) / labelled_weight

    def alert_row(name: str, alerts: float, alert_rate: float, total_weight: float) -> _Row:
        interval = wilson_interval(alert_rate, total_weight * rows_per_weight)
        return _Row(name, format_number(alerts), format_count_interval(interval, total_weight), "0")

    rows = []
    if point.unlabelled:
        all_weight = labelled_weight + point.unlabelled
        rows.append(alert_row("Alerts, with unlabelled rows", point.total_alerts, point.total_alert_rate, all_weight))
    rows.append(alert_row("Alerts", point.alerts, point.alert_rate, labelled_weight))
    precision = wilson_interval(point.precision, point.alerts * rows_per_weight)
    rows.append(_Row("Alerts that are right", f"{point.precision:.1%}", format_share_interval(precision), ""))
    return rows


def _case_rows(result: Evaluation, point: OperatingPoint, no_alerts: OperatingPoint) -> list[_Row]:
    cases = no_alerts.fn
    caught = wilson_interval(point.recall, result.positives)
    missed = caught.complement()
    return [
        _Row("Cases caught", format_number(point.tp), format_count_interval(caught, cases), "0"),
        _Row("Cases missed", format_number(point.fn), format_count_interval(missed, cases), format_number(cases)),
    ]


def _amount_rows(result: Evaluation, point: OperatingPoint) -> list[_Row]:
    if point.amount_caught is None or point.amount_missed is None:
        return []
    total = point.amount_caught + point.amount_missed
    caught = wilson_interval(point.amount_caught / total if total else 0, result.effective_cases)
    caught_interval = format_count_interval(caught, total)
    missed_interval = format_count_interval(caught.complement(), total)
    return [
        _Row("Amount caught", format_number(point.amount_caught), caught_interval, "0"),
        _Row("Amount missed", format_number(point.amount_missed), missed_interval, format_number(total)),
    ]


def _cost_rows(point: OperatingPoint, no_alerts: OperatingPoint) -> list[_Row]:
    if point.cost is None or no_alerts.cost is None:
        return []
    return [_Row("Total cost", format_number(point.cost), "", format_number(no_alerts.cost))]


def _note(rule: ThresholdRule | None, has_tuning_rows: bool) -> str:
    sentences = []
    if rule:
        sentences.append(f"The threshold was picked for {rule}.")
    if has_tuning_rows:
        sentences.append("Thresholds were picked on validation rows, and all figures are from other rows.")
    else:
        sentences.append("Thresholds that were picked on these same rows will do a little worse on new ones.")
    sentences.append("Intervals show how far chance alone could move a figure.")
    sentences.append("Thresholds are shown rounded down, so a copy of one loses none of these alerts but may add some.")
    return f'<p class="note">{escape(" ".join(sentences))}</p>'
