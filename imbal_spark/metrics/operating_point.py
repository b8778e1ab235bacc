"""What happens at one threshold.

Array code: no Spark.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from imbal_spark._utils.html import Tabular
from imbal_spark._utils.text import format_threshold, text_table
from imbal_spark.metrics.confusion import Confusion, ratio

_COUNTS = ("tp", "fp", "fn", "tn", "alerts")
_RATES = (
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

    `Evaluation.at` and `Evaluation.best_threshold` return it. The metrics, such as `precision`, `recall`, `f1` and
    `mcc`, are properties. They are those of the labelled rows, but for `total_alerts` and `total_alert_rate`. A ratio
    whose denominator is 0 is 0.

    Attributes
    ----------
    threshold : float
        The lowest score that raises an alert, with every digit. It is infinite if none does. Tables print it rounded
        down to a few digits, so that a copy of the printed value loses no alert.
    tp, fp, fn, tn : int or float
        True positives, false positives, false negatives and true negatives. With `weight_col`, sums of weights.
    amount_caught, amount_missed : float or None
        The sums of `amount_col` over the positives with and without an alert. None without `amount_col`.
    cost : float or None
        The total cost, if the point comes from `best_threshold("cost")`.
    unlabelled, unlabelled_alerts : int or float
        The rows that have a score but no label, and the alerts among them.
    periods : float or None
        How many hours, days, weeks or months the rows cover, if the point was asked for with `per`.

    Examples
    --------
    >>> scored = spark.sql("VALUES (1, 0.9), (0, 0.8), (1, 0.7), (0, 0.3), (NULL, 0.9) AS t(label, probability)")
    >>> point = im.evaluate(scored).at(0.8)
    >>> point.tp, point.fp, point.fn, point.tn
    (1, 1, 1, 1)
    >>> point.precision, point.recall
    (0.5, 0.5)
    >>> point.alerts, point.total_alerts
    (2, 3)
    """

    threshold: float
    amount_caught: float | None = None
    amount_missed: float | None = None
    cost: float | None = None
    unlabelled: float = 0
    unlabelled_alerts: float = 0
    periods: float | None = None

    @property
    def total_alerts(self) -> float:
        """The alerts among all scored rows, with a label or without. This is what `max_alerts` limits."""
        return self.alerts + self.unlabelled_alerts

    @property
    def total_alert_rate(self) -> float:
        """The share of all scored rows that raise an alert. This is what `max_alert_rate` limits."""
        return ratio(self.total_alerts, self.rows + self.unlabelled)

    @property
    def alerts_per_period(self) -> float | None:
        """The mean of `total_alerts` in a period, or None without `per`. This is what `max_alerts` then limits."""
        return self.total_alerts / self.periods if self.periods else None

    def to_dict(self) -> dict[str, float | None]:
        """Return the threshold, the counts and the metrics as plain values for JSON.

        Returns
        -------
        dict
            Each figure by its attribute's name. Amounts, the cost, periods and the totals with unlabelled rows are
            there only if they apply. An infinite threshold, which JSON cannot hold, is None.
        """
        threshold = self.threshold if math.isfinite(self.threshold) else None
        return {"threshold": threshold, **self._figures()}

    def _figures(self) -> dict[str, float]:
        totals = ("total_alerts", "total_alert_rate") if self.unlabelled else ()
        names = (*_COUNTS, *_RATES, *totals, "periods", "alerts_per_period", "amount_caught", "amount_missed", "cost")
        figures = {name: getattr(self, name) for name in names}
        return {name: value for name, value in figures.items() if value is not None}

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        return ("threshold", format_threshold(self.threshold)), self._figures().items()


def side_by_side(points: Mapping[str, OperatingPoint]) -> str:
    """A text table with a column for each point, headed by its key."""
    columns = [point.to_dict() | {"threshold": format_threshold(point.threshold)} for point in points.values()]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = []
    for name in names:
        cells = [column.get(name, "") for column in columns]
        rows.append([name, *cells])
    return text_table(("", *points), rows)
