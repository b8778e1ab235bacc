"""What happens at one threshold."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from imbal_spark._utils.html import Tabular
from imbal_spark._utils.text import format_threshold, text_table
from imbal_spark.metrics.curves import Confusion, ratio

RATES = (
    "precision",
    "recall",
    "f1",
    "specificity",
    "false_positive_rate",
    "accuracy",
    "balanced_accuracy",
    "g_mean",
    "mcc",
    "alert_rate",
)


@dataclass(frozen=True, kw_only=True)
class OperatingPoint(Confusion, Tabular):
    """The confusion matrix and its metrics when a score of `threshold` or more raises an alert.

    Counts are integers, or sums of weights. A ratio without a denominator is 0. All figures are those of the labelled
    rows, but for `total_alerts` and `total_alert_rate`.
    """

    threshold: float
    amount_caught: float | None = None
    amount_missed: float | None = None
    """The sums of `amount_col` over the positives with and without an alert."""
    cost: float | None = None
    """Set by `best_threshold("cost")`."""
    unlabelled: float = 0
    unlabelled_alerts: float = 0
    """The rows that have a score but no label, and the alerts among them."""

    @property
    def total_alerts(self) -> float:
        """The alerts among all scored rows, which is what `max_alerts` limits."""
        return self.alerts + self.unlabelled_alerts

    @property
    def total_alert_rate(self) -> float:
        return ratio(self.total_alerts, self.alerts + self.fn + self.tn + self.unlabelled)

    def to_dict(self) -> dict[str, float | None]:
        """Plain values for JSON. An infinite threshold, which JSON cannot hold, is None."""
        totals = ("total_alerts", "total_alert_rate") if self.unlabelled else ()
        names = ("tp", "fp", "fn", "tn", "alerts", *RATES, *totals, "amount_caught", "amount_missed", "cost")
        values = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return {"threshold": self.threshold if math.isfinite(self.threshold) else None, **values}

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        return ("threshold", format_threshold(self.threshold)), [
            line for line in self.to_dict().items() if line[0] != "threshold"
        ]


def side_by_side(points: dict[str, OperatingPoint]) -> str:
    values = [point.to_dict() | {"threshold": format_threshold(point.threshold)} for point in points.values()]
    names = dict.fromkeys(name for each in values for name in each)
    return text_table(("", *points), [(name, *(each.get(name, "") for each in values)) for name in names])
