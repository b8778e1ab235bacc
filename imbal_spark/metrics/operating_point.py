"""What happens at one threshold."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from imbal_spark._html import Tabular
from imbal_spark._kernels.curves import Confusion
from imbal_spark._text import text_table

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

    Counts are integers, or sums of weights. A ratio without a denominator is 0.
    """

    threshold: float
    amount_caught: float | None = None
    amount_missed: float | None = None
    """The sums of `amount_col` over the positives with and without an alert."""
    cost: float | None = None
    """Set by `best_threshold("cost")`."""

    def to_dict(self) -> dict[str, float | None]:
        """Plain values for JSON. An infinite threshold, which JSON cannot hold, is None."""
        names = ("tp", "fp", "fn", "tn", "alerts", *RATES, "amount_caught", "amount_missed", "cost")
        values = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return {"threshold": self.threshold if math.isfinite(self.threshold) else None, **values}

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        return ("threshold", repr(self.threshold)), [line for line in self.to_dict().items() if line[0] != "threshold"]


def side_by_side(points: dict[str, OperatingPoint]) -> str:
    values = [point.to_dict() | {"threshold": repr(point.threshold)} for point in points.values()]
    return text_table(("", *points), [(name, *(each.get(name, "") for each in values)) for name in values[0]])
