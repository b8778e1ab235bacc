"""The rule that picks a threshold: the best by one metric, among those within some limits.

No metric here gains from a false alarm, so the best of all thresholds is always a corner of the curve, and only the
corners are searched.

Array code: no Spark.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from imbal_spark._utils.arrays import Bools, Floats, Ints
from imbal_spark._utils.params import AMOUNT, POSITIVE, RATE, Params, choice, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.confusion import Confusion
from imbal_spark.metrics.curves import Curve
from imbal_spark.metrics.operating_point import OperatingPoint
from imbal_spark.metrics.periods import PERIOD, missing_time_col_error
from imbal_spark.metrics.unlabelled_alerts import NO_UNLABELLED, UnlabelledAlerts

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
"""The upper limits. They count the alerts among all scored rows, with a label or without."""

LIMITS = ("min_recall", "min_precision", *_BUDGETS)

_RELATIVE_TOLERANCE = 1e-12
"""Figures this close count as equal, so that the rounding of sums neither breaks a limit nor decides a tie."""


@dataclass(frozen=True)
class _Limit:
    """One limit of a rule, beside the figure that it limits at each corner of a curve."""

    name: str
    bound: float
    figures: Floats
    per: str | None = None

    @property
    def slack(self) -> Floats:
        """How far each corner is inside the limit. It is negative outside."""
        return self.bound - self.figures if self.name in _BUDGETS else self.figures - self.bound

    @property
    def is_met(self) -> Bools:
        return self.slack >= -_RELATIVE_TOLERANCE * self.bound

    def most_slack_among(self, allowed: Bools) -> int:
        """The allowed corner that is furthest inside the limit, or else nearest to it."""
        return int(np.where(allowed, self.slack, -np.inf).argmax())

    def __str__(self) -> str:
        return f"{self.name}={self.bound:g}" + (f" per {self.per}" if self.per else "")


@public_api()
@dataclass(frozen=True, kw_only=True)
class ThresholdRule(Params):
    """What a threshold should be best by, and the limits that it must meet. A `Report` takes one, and states it.

    Examples
    --------
    >>> print(im.ThresholdRule(metric="recall", max_alerts=100))
    the best recall (max_alerts 100)
    >>> print(im.ThresholdRule(metric="recall", max_alerts=100, per="day"))
    the best recall (max_alerts 100 per day)
    """

    metric: str = param("f1", choice(*METRICS), f"what the threshold is best by: {', '.join(METRICS)}")
    beta: float | None = param(
        None,
        POSITIVE,
        "for fbeta: how many times as much recall counts as precision",
        'The metric "fbeta" needs it, and no other metric takes it.',
    )
    min_recall: float | None = param(None, RATE, "catch at least this share of the positives")
    min_precision: float | None = param(None, RATE, "at least this share of the alerts must be right")
    max_alert_rate: float | None = param(None, RATE, "raise alerts on at most this share of the rows, labelled or not")
    max_alerts: float | None = param(
        None,
        AMOUNT,
        "raise at most this many alerts, on rows with a label or without",
        "They are counted on the rows that the threshold is picked on, as a sum of weights if there are any.",
    )
    per: str | None = param(
        None,
        PERIOD,
        "hour, day, week or month: max_alerts then limits the mean alerts in such a period",
        "It needs `time_col`. A period without rows does not count, and the first and the last count by the part that "
        "their rows cover.",
    )
    cost_fp: float | None = param(
        None,
        AMOUNT,
        "for cost: the cost of a false alarm",
        'The metric "cost" needs this, `cost_alert` or both.',
    )
    cost_fn: float | None = param(
        None,
        AMOUNT,
        "for cost: the cost of a miss, or with amount_col a factor on its amount",
        'The metric "cost" needs this, `amount_col` or both.',
    )
    cost_alert: float | None = param(None, AMOUNT, "for cost: the cost of reviewing an alert, right or wrong")

    def __post_init__(self) -> None:
        super().__post_init__()
        has_alert_cost = self.cost_fp is not None or self.cost_alert is not None
        if (self.metric == "fbeta") != (self.beta is not None):
            raise ParameterError('The metric "fbeta" and beta go together. Give both or neither.')
        if self.metric != "cost" and (has_alert_cost or self.cost_fn is not None):
            raise ParameterError(f'Costs have no effect on the metric "{self.metric}". Use the metric "cost".')
        if self.metric == "cost" and not has_alert_cost:
            raise ParameterError('The metric "cost" needs a price for alerts. Give cost_fp, cost_alert or both.')
        if self.per and self.max_alerts is None:
            raise ParameterError(f"per is the period of a budget. Give max_alerts too: the most alerts per {self.per}.")

    def check_amounts(self, has_amounts: bool) -> None:
        """Refuse the metric "cost" if nothing says what a miss costs."""
        if self.metric == "cost" and self.cost_fn is None and not has_amounts:
            raise ParameterError('The metric "cost" needs a price for misses. Give cost_fn, or an amount_col.')

    def check_times(self, has_times: bool) -> None:
        """Refuse `per` if nothing says when a row happened."""
        if self.per and not has_times:
            raise missing_time_col_error(self.per)

    def choose_corner(
        self, curve: Curve, *, has_amounts: bool, unlabelled: UnlabelledAlerts = NO_UNLABELLED, periods: float = 1.0
    ) -> tuple[int, float | None]:
        """The best corner of the curve, and its cost if that is the metric.

        `periods` is how many of the periods `per` the rows cover, and 1 without `per`.
        """
        objective = self._objective(curve, has_amounts)
        allowed = np.ones(len(curve), bool)
        met: list[_Limit] = []
        for limit in self._limits(curve, unlabelled, periods):
            still_allowed = allowed & limit.is_met
            if not still_allowed.any():
                raise _unmet_limit_error(limit, met, allowed)
            allowed = still_allowed
            met.append(limit)
        corner = _best_corner(objective, allowed, curve.confusion)
        cost = float(-objective[corner]) if self.metric == "cost" else None
        return corner, cost

    def candidate_corners(
        self, segment: Curve, *, has_amounts: bool, unlabelled: UnlabelledAlerts, periods: float = 1.0
    ) -> Ints:
        """The corners of one segment that `choose_corner` may need to choose for the whole curve.

        They are its first corner, its best one, and for each limit the one that an error would name as the nearest.
        """
        corners = [0]
        allowed = np.arange(len(segment)) > 0  # the first corner belongs to the segment before
        for limit in self._limits(segment, unlabelled, periods):
            corners.append(limit.most_slack_among(allowed))
            allowed &= limit.is_met
        if allowed.any():
            corners.append(_best_corner(self._objective(segment, has_amounts), allowed, segment.confusion))
        return np.unique(corners)

    def within_budget(self, curve: Curve, unlabelled: UnlabelledAlerts, periods: float = 1.0) -> Bools:
        """Whether each corner meets `max_alerts` and `max_alert_rate`."""
        allowed = np.ones(len(curve), bool)
        for limit in self._limits(curve, unlabelled, periods):
            if limit.name in _BUDGETS:
                allowed &= limit.is_met
        return allowed

    def with_costs(self, point: OperatingPoint) -> OperatingPoint:
        """The point with its cost, if that is the metric."""
        return replace(point, cost=self.value_at(point)) if self.metric == "cost" else point

    def value_at(self, point: OperatingPoint) -> float:
        """The rule's metric at this point."""
        if self.metric == "cost":
            return float(self._cost(point, point.amount_missed))
        return float(self._rate(point))

    def given_settings(self) -> dict[str, Any]:
        """The settings that have a value."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def __str__(self) -> str:
        """A phrase such as "the best recall (max_alerts 100)"."""
        goal = "the least cost" if self.metric == "cost" else f"the best {self.metric}"
        numbers = {name: value for name, value in self.given_settings().items() if name not in ("metric", "per")}
        settings = {name: f"{name} {value:g}" for name, value in numbers.items()}
        if self.per:
            settings["max_alerts"] += f" per {self.per}"
        return f"{goal} ({', '.join(settings.values())})" if settings else goal

    def _objective(self, curve: Curve, has_amounts: bool) -> Floats:
        """The metric at each corner, with the sign that makes higher better."""
        self.check_amounts(has_amounts)
        if self.metric == "cost":
            return -self._cost(curve.confusion, curve.amount_missed if has_amounts else None)
        return self._rate(curve.confusion)

    def _cost(self, confusion: Confusion, amount_missed: Any) -> Any:
        missed = confusion.fn if amount_missed is None else amount_missed
        cost_fn = 1 if self.cost_fn is None else self.cost_fn
        cost_fp = self.cost_fp or 0
        cost_alert = self.cost_alert or 0
        return cost_fn * missed + cost_fp * confusion.fp + cost_alert * confusion.alerts

    def _rate(self, confusion: Confusion) -> Any:
        return confusion.fbeta(self.beta) if self.beta else getattr(confusion, self.metric)

    def _limits(self, curve: Curve, unlabelled: UnlabelledAlerts, periods: float) -> Iterator[_Limit]:
        for name in LIMITS:
            bound = getattr(self, name)
            if bound is None:
                continue
            figures = _limited_figures(name, curve, unlabelled)
            if name == "max_alerts":
                yield _Limit(name, bound, figures / periods, self.per)
            else:
                yield _Limit(name, bound, figures)


def _limited_figures(limit_name: str, curve: Curve, unlabelled: UnlabelledAlerts) -> Floats:
    if limit_name == "min_recall":
        return curve.confusion.recall
    if limit_name == "min_precision":
        return curve.confusion.precision
    alerts = curve.confusion.alerts + unlabelled.at(curve.thresholds)
    if limit_name == "max_alerts":
        return alerts
    return alerts / (curve.confusion.rows + unlabelled.total)


def _best_corner(objective: Floats, allowed: Bools, confusion: Confusion) -> int:
    """Of equally good corners, the first of those that catch the most positives. It raises the fewest alerts."""
    best = objective[allowed].max()
    tied = np.flatnonzero(allowed & (objective >= best - _RELATIVE_TOLERANCE * abs(best)))
    return int(tied[confusion.tp[tied].argmax()])


def _unmet_limit_error(limit: _Limit, met: list[_Limit], allowed: Bools) -> DataError:
    """`allowed` marks the corners that meet the earlier limits, `met`."""
    wanted = f"{limit} with {' and '.join(map(str, met))}" if met else str(limit)
    nearest = limit.figures[limit.most_slack_among(allowed)]
    return DataError(f"No threshold meets {wanted}: the nearest is {nearest:.6g}. Loosen a limit.")
