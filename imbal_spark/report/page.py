"""The report: a decision first, and then what it rests on."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from html import escape
from typing import Any

from imbal_spark._utils.html import html_table
from imbal_spark._utils.text import format_threshold, pluralize, quote
from imbal_spark.counts import ClassCounts
from imbal_spark.metrics.evaluation import Evaluation
from imbal_spark.metrics.operating_point import OperatingPoint
from imbal_spark.metrics.plots import PLOTS
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.model import Model
from imbal_spark.report.document import Document
from imbal_spark.report.intervals import wilson

_BUDGETS = (0.001, 0.005, 0.01, 0.05)


@dataclass(frozen=True)
class Report(Document):
    """One page that opens offline and shows in a notebook.

    It reports `result` at `threshold`, by default the model's or else the one of best F1. Other operating points are
    picked on `tuning` if given, and otherwise on the reported rows, which the page then says. Rendering runs a small
    Spark action for each threshold that is not on the curve.
    """

    result: Evaluation
    _: KW_ONLY
    threshold: float | None = None
    model: Model | None = None
    tuning: Evaluation | None = None
    rule: ThresholdRule | None = None
    """How the threshold was picked."""
    splits: Mapping[str, ClassCounts] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

    def _sections(self) -> list[str]:
        threshold = self.threshold if self.threshold is not None or not self.model else self.model.threshold
        point = self.result.at(self._picker.best_threshold().threshold if threshold is None else threshold)
        kinds = [kind for kind in PLOTS if kind != "calibration" or self.result.brier_score is not None]
        return [
            "<h2>The decision</h2>",
            *self._decision(point),
            "<h2>Other operating points</h2>",
            self._operating_points(point),
            "<h2>Curves</h2>",
            f'<div class="plots">{"".join(self.result.plot(kind, point).svg for kind in kinds)}</div>',
            "<h2>The data</h2>",
            *self._data(),
        ]

    def _title(self) -> str:
        return f"Finding the rows where {self.result.label_col} is {quote(self.result.pos_label)}"

    @property
    def _picker(self) -> Evaluation:
        return self.tuning or self.result

    def _cost(self, point: OperatingPoint) -> float | None:
        return self.rule.priced(point).cost if self.rule else None

    def _decision(self, point: OperatingPoint) -> Iterator[str]:
        result, nothing = self.result, self.result.at(float("inf"))
        cases, rows = nothing.fn, nothing.fn + nothing.tn
        scale = (result.positives + result.negatives) / rows  # weights do not add evidence
        action = (
            f'Raise an alert at a score of <span class="number">{format_threshold(point.threshold)}</span> or more.'
        )
        action = action if point.threshold < float("inf") else "Raise no alerts."
        load = f"{_number(point.total_alerts)} alerts in {_number(rows + point.unlabelled)} rows"
        if point.unlabelled:
            load += f". The {_number(rows)} rows that have a label get {_number(point.alerts)} of them"
        yield (
            f'<p class="lead"><b>{action}</b> That is {load}, which '
            f"catch {_number(point.tp)} of {_number(cases)} cases ({point.recall:.0%}).</p>"
        )

        def between(interval: tuple[float, float], whole: float | None = None) -> str:
            return " to ".join(f"{end:.1%}" if whole is None else _number(round(end * whole)) for end in interval)

        def flipped(interval: tuple[float, float]) -> tuple[float, float]:
            return 1 - interval[1], 1 - interval[0]

        caught = wilson(point.recall, result.positives)
        lines = [
            ("Alerts", _number(point.alerts), between(wilson(point.alert_rate, rows * scale), rows), "0"),
            (
                "Alerts that are right",
                f"{point.precision:.1%}",
                between(wilson(point.precision, point.alerts * scale)),
                "",
            ),
            ("Cases caught", _number(point.tp), between(caught, cases), "0"),
            ("Cases missed", _number(point.fn), between(flipped(caught), cases), _number(cases)),
        ]
        if point.unlabelled:
            all_rows = rows + point.unlabelled
            interval = between(wilson(point.total_alert_rate, all_rows * scale), all_rows)
            lines.insert(0, ("Alerts, with unlabelled rows", _number(point.total_alerts), interval, "0"))
        if point.amount_caught is not None and point.amount_missed is not None:
            total = point.amount_caught + point.amount_missed
            money = wilson(point.amount_caught / total if total else 0, result.effective_cases)
            lines.append(("Amount caught", _number(point.amount_caught), between(money, total), "0"))
            lines.append(
                ("Amount missed", _number(point.amount_missed), between(flipped(money), total), _number(total))
            )
        if (cost := self._cost(point)) is not None:
            lines.append(("Total cost", _number(cost), "", _number(self._cost(nothing) or 0)))
        yield html_table(("", "at this threshold", "95% interval", "doing nothing"), lines)
        why = f"The threshold was picked for {self.rule}. " if self.rule else ""
        where = (
            "Thresholds were picked on validation rows, and all figures are from other rows."
            if self.tuning
            else "Thresholds that were picked on these same rows will do a little worse on new ones."
        )
        yield f'<p class="note">{escape(why)}{where} Intervals show how far chance alone could move a figure.</p>'

    def _operating_points(self, chosen: OperatingPoint) -> str:
        picker, thresholds = self._picker, {}
        if self.result.brier_score is not None:
            thresholds = {"0.5": 0.5, "the base rate": picker.base_rate}
        thresholds["best F1"] = picker.best_threshold("f1").threshold
        for budget in _BUDGETS:
            thresholds[f"alerts on up to {100 * budget:g}% of rows"] = picker.best_threshold(
                "recall", max_alert_rate=budget
            ).threshold
        lines = []
        for name, point in ({"chosen": chosen} | {name: self.result.at(at) for name, at in thresholds.items()}).items():
            line = {
                "": name,
                "threshold": format_threshold(point.threshold) if point.threshold < float("inf") else "none",
            }
            if point.unlabelled:
                line["alerts, with unlabelled rows"] = _number(point.total_alerts)
            line |= {"alerts": _number(point.alerts), "caught": _number(point.tp), "missed": _number(point.fn)}
            line |= {"precision": f"{point.precision:.1%}", "recall": f"{point.recall:.1%}", "F1": f"{point.f1:.3f}"}
            extras = {"amount missed": point.amount_missed, "cost": self._cost(point)}
            lines.append(line | {title: _number(value) for title, value in extras.items() if value is not None})
        return html_table(list(lines[0]), [list(line.values()) for line in lines])

    def _data(self) -> Iterator[str]:
        result = self.result
        sizes = {
            name: (sum(each.counts.values()), each.counts.get(result.pos_label, 0), each.unlabelled)
            for name, each in self.splits.items()
        } or {"measured": (result.positives + result.negatives, result.positives, result.unlabelled)}
        lines = [(name, rows, hits, f"{hits / rows:.3%}", left) for name, (rows, hits, left) in sizes.items()]
        yield html_table(("rows", "labelled", "positive", "base rate", "left out: no label"), lines)
        facts, settings = {}, dict(self.settings)
        if self.model:
            summary = self.model.summary
            facts = {
                "method": f"{summary['method']}, {pluralize(summary['members'], 'member')}",
                "share of the majority used": f"{summary['majority_share']:.1%}",
                "features used": ", ".join(self.model.feature_cols),
                "features skipped": ", ".join(f"{name} ({why})" for name, why in summary["skipped"].items()) or "none",
            }
            settings = summary["settings"] | settings
        facts |= {name: _setting(value) for name, value in settings.items() if value not in (None, [], ())}
        if facts:
            yield html_table(("model and settings", ""), facts.items(), left=2)


def _setting(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == round(value) else f"{value:,.2f}"
