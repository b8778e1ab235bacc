"""The rule that picks a threshold."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from imbal_spark._utils.arrays import Bools, Floats, Ints
from imbal_spark._utils.params import AMOUNT, POSITIVE, RATE, Params, choice, param
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.curves import Confusion, Curve
from imbal_spark.metrics.operating_point import OperatingPoint
from imbal_spark.metrics.unlabelled import NO_UNLABELLED, UnlabelledAlerts

METRICS = (
    "f1",
    "fbeta",
    "precision",
    "recall",
    "specificity",
    "accuracy",
    "balanced_accuracy",
    "g_mean",
    "mcc",
    "cost",
)
_BUDGETS = ("max_alert_rate", "max_alerts")
LIMITS = ("min_recall", "min_precision", *_BUDGETS)
_ROUNDING = 1e-12


@dataclass(frozen=True, kw_only=True)
class ThresholdRule(Params):
    """No metric here gains from a false alarm, so the best threshold is always a corner of the curve."""

    metric: str = param("f1", choice(*METRICS), f"what the threshold is best by: {', '.join(METRICS)}")
    beta: float | None = param(None, POSITIVE, "for fbeta: how many times as much recall counts as precision")
    min_recall: float | None = param(None, RATE, "catch at least this share of the positives")
    min_precision: float | None = param(None, RATE, "at least this share of the alerts must be right")
    max_alert_rate: float | None = param(None, RATE, "raise alerts on at most this share of the rows, labelled or not")
    max_alerts: float | None = param(None, AMOUNT, "raise at most this many alerts, on rows with a label or without")
    cost_fp: float | None = param(None, AMOUNT, "for cost: the cost of a false alarm")
    cost_fn: float | None = param(
        None, AMOUNT, "for cost: the cost of a miss, or with amount_col a factor on its amount"
    )
    cost_alert: float | None = param(None, AMOUNT, "for cost: the cost of reviewing an alert, right or wrong")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.metric == "fbeta") != (self.beta is not None):
            raise ParameterError('The metric "fbeta" and beta go together. Give both or neither.')
        if self.metric != "cost" and (self.cost_fp, self.cost_fn, self.cost_alert) != (None, None, None):
            raise ParameterError(f'Costs have no effect on the metric "{self.metric}". Use the metric "cost".')
        if self.metric == "cost" and self.cost_fp is None and self.cost_alert is None:
            raise ParameterError('The metric "cost" needs a price for alerts. Give cost_fp, cost_alert or both.')

    def choose(
        self, curve: Curve, has_amounts: bool, unlabelled: UnlabelledAlerts = NO_UNLABELLED
    ) -> tuple[int, float | None]:
        """The best corner of the curve, and its cost if that is the metric."""
        value, allowed = self._values(curve, has_amounts), np.ones(len(curve.thresholds), bool)
        met: list[str] = []
        for name, limit, slack, within in self._limits(curve, unlabelled):
            if not (allowed & within).any():
                nearest = limit + slack[allowed].max() * (1 if name.startswith("min") else -1)
                raise DataError(
                    f"No threshold meets {name}={limit:g}{' with ' if met else ''}{' and '.join(met)}: "
                    f"the nearest is {nearest:.6g}. Loosen a limit."
                )
            allowed &= within
            met.append(f"{name}={limit:g}")
        corner = _best(value, allowed, curve.confusion)
        return corner, float(-value[corner]) if self.metric == "cost" else None

    def candidates(self, piece: Curve, has_amounts: bool, unlabelled: UnlabelledAlerts = NO_UNLABELLED) -> Ints:
        """The corners of a piece of a curve that `choose` may need: its start, its best, and the nearest to a limit."""
        corners, allowed = [0], np.arange(len(piece.thresholds)) > 0
        for _, _, slack, within in self._limits(piece, unlabelled):
            corners.append(int(np.where(allowed, slack, -np.inf).argmax()))
            allowed &= within
        if allowed.any():
            corners.append(_best(self._values(piece, has_amounts), allowed, piece.confusion))
        return np.unique(corners)

    def within_budget(self, curve: Curve, unlabelled: UnlabelledAlerts) -> Bools:
        """The corners that meet `max_alerts` and `max_alert_rate`."""
        allowed = np.ones(len(curve.thresholds), bool)
        for name, _, _, within in self._limits(curve, unlabelled):
            if name in _BUDGETS:
                allowed &= within
        return allowed

    def check_amounts(self, has_amounts: bool) -> None:
        if self.metric == "cost" and self.cost_fn is None and not has_amounts:
            raise ParameterError('The metric "cost" needs a price for misses. Give cost_fn, or an amount_col.')

    def priced(self, point: OperatingPoint) -> OperatingPoint:
        """With its cost, if that is the metric."""
        return replace(point, cost=self.value_at(point)) if self.metric == "cost" else point

    def value_at(self, point: OperatingPoint) -> float:
        return float(self._cost(point, point.amount_missed) if self.metric == "cost" else self._rate(point))

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def __str__(self) -> str:
        limits = ", ".join(f"{name} {value:g}" for name, value in self.given().items() if name != "metric")
        return f"the {'least' if self.metric == 'cost' else 'best'} {self.metric}{limits and f' ({limits})'}"

    def _cost(self, matrix: Confusion, amount_missed: Any) -> Any:
        misses = (matrix.fn if amount_missed is None else amount_missed) * (1 if self.cost_fn is None else self.cost_fn)
        return misses + (self.cost_fp or 0) * matrix.fp + (self.cost_alert or 0) * matrix.alerts

    def _values(self, curve: Curve, has_amounts: bool) -> Floats:
        """Higher is better."""
        self.check_amounts(has_amounts)
        if self.metric == "cost":
            return -self._cost(curve.confusion, curve.missed if has_amounts else None)
        return self._rate(curve.confusion)

    def _rate(self, matrix: Confusion) -> Any:
        return matrix.fbeta(self.beta) if self.beta else getattr(matrix, self.metric)

    def _limits(self, curve: Curve, unlabelled: UnlabelledAlerts) -> Iterator[tuple[str, float, Floats, Bools]]:
        """Each limit that is set, how far each corner is inside it, and whether it is."""
        for name in LIMITS:
            if (limit := getattr(self, name)) is not None:
                slack = (_limited_figure(name, curve, unlabelled) - limit) * (1 if name.startswith("min") else -1)
                yield name, limit, slack, slack >= -_ROUNDING * limit


def _limited_figure(limit: str, curve: Curve, unlabelled: UnlabelledAlerts) -> Floats:
    """At each corner. Recall and precision are those of the labelled rows, and budgets are of all rows."""
    matrix = curve.confusion
    if limit not in _BUDGETS:
        return matrix.recall if limit == "min_recall" else matrix.precision
    alerts = matrix.alerts + unlabelled.at(curve.thresholds)
    return alerts if limit == "max_alerts" else alerts / (matrix.alerts + matrix.fn + matrix.tn + unlabelled.total)


def _best(value: Floats, allowed: Bools, matrix: Confusion) -> int:
    best = value[allowed].max()
    tied = np.flatnonzero(allowed & (value >= best - _ROUNDING * abs(best)))
    return int(tied[matrix.tp[tied].argmax()])
