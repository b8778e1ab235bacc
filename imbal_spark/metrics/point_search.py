"""Finding the operating point at a given threshold, or at the one that a rule likes best."""

from dataclasses import replace
from functools import partial

import numpy as np

from imbal_spark.metrics.aggregation import ScoreAggregate
from imbal_spark.metrics.curves import Curve, Totals
from imbal_spark.metrics.exact_curve import SegmentedCurve
from imbal_spark.metrics.operating_point import OperatingPoint
from imbal_spark.metrics.segments import corners_between
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.metrics.unlabelled_alerts import NO_UNLABELLED, UnlabelledAlerts

_NO_ROWS = Totals()


def find_point_at(aggregate: ScoreAggregate, threshold: float, per: str | None) -> OperatingPoint:
    """Start from the lowest corner at or above the threshold, and add the rows between the two, if there can be any."""
    periods = _count_periods(aggregate, per)
    curve = aggregate.exact.curve
    corner = int(np.searchsorted(-curve.thresholds, -threshold, side="right")) - 1  # negated, as they descend
    corner_threshold = float(curve.thresholds[corner])
    has_gap_below = corner + 1 < len(curve) and curve.follows_gap[corner + 1]
    more_alerts = _NO_ROWS
    if threshold < corner_threshold and has_gap_below:
        more_alerts = aggregate.exact.totals_between(threshold, corner_threshold)

    unlabelled = aggregate.unlabelled_alerts
    if not unlabelled.is_exact_at(threshold):
        unlabelled = aggregate.unlabelled_rows.count_alerts(np.array([threshold]))
    return replace(_build_point(aggregate, curve, corner, threshold, unlabelled, more_alerts), periods=periods)


def find_best_point(aggregate: ScoreAggregate, rule: ThresholdRule) -> OperatingPoint:
    """Apply the rule to the whole curve or, if that is on the executors, to each segment's best corners."""
    rule.check_amounts(aggregate.has_amounts)
    periods = _count_periods(aggregate, rule.per) or 1.0
    segmented = aggregate.exact.segmented
    if segmented is None:
        curve = aggregate.exact.curve
        unlabelled = aggregate.unlabelled_alerts
    else:
        near_budget = _count_unlabelled_near_budget(aggregate, segmented, rule, periods)
        select = partial(
            rule.candidate_corners, has_amounts=aggregate.has_amounts, unlabelled=near_budget, periods=periods
        )
        curve = segmented.select_corners(select)
        unlabelled = aggregate.unlabelled_rows.count_alerts(curve.thresholds)

    corner, cost = rule.choose_corner(curve, has_amounts=aggregate.has_amounts, unlabelled=unlabelled, periods=periods)
    point = _build_point(aggregate, curve, corner, float(curve.thresholds[corner]), unlabelled)
    return replace(point, cost=cost, periods=periods if rule.per else None)


def _count_periods(aggregate: ScoreAggregate, per: str | None) -> float | None:
    return aggregate.scored_rows.timeline(per).count_periods() if per else None


def _count_unlabelled_near_budget(
    aggregate: ScoreAggregate, segmented: SegmentedCurve, rule: ThresholdRule, periods: float
) -> UnlabelledAlerts:
    """Enough of the unlabelled alerts for a segment to tell which of its corners are within the rule's budget.

    The budget runs out between two corners of the thinned curve. Every corner above those is within it and every corner
    below is beyond it, so exact counts are needed only at the whole curve's corners between the two.
    """
    thinned = aggregate.exact.curve
    unlabelled = aggregate.unlabelled_alerts
    first_beyond = int(rule.within_budget(thinned, unlabelled, periods).sum())
    if not unlabelled.total or first_beyond == len(thinned):
        return replace(NO_UNLABELLED, total=unlabelled.total)
    high = thinned.thresholds[first_beyond - 1]
    low = thinned.thresholds[first_beyond]
    between = segmented.select_corners(partial(corners_between, low=low, high=high))
    return aggregate.unlabelled_rows.count_alerts(between.thresholds)


def _build_point(
    aggregate: ScoreAggregate,
    curve: Curve,
    corner: int,
    threshold: float,
    unlabelled: UnlabelledAlerts,
    more_alerts: Totals = _NO_ROWS,
) -> OperatingPoint:
    """The point at `threshold`, where the rows of `more_alerts` raise an alert as well as those of the corner."""

    def as_count(weight: float) -> float:
        return float(weight) if aggregate.is_weighted else round(weight)

    def as_amount(amount: float) -> float | None:
        return float(amount) if aggregate.has_amounts else None

    confusion = curve.confusion
    return OperatingPoint(
        threshold=threshold,
        tp=as_count(confusion.tp[corner] + more_alerts.positive_weight),
        fp=as_count(confusion.fp[corner] + more_alerts.negative_weight),
        fn=as_count(confusion.fn[corner] - more_alerts.positive_weight),
        tn=as_count(confusion.tn[corner] - more_alerts.negative_weight),
        amount_caught=as_amount(curve.amount_caught[corner] + more_alerts.amount),
        amount_missed=as_amount(curve.amount_missed[corner] - more_alerts.amount),
        unlabelled=as_count(unlabelled.total),
        unlabelled_alerts=as_count(unlabelled.at(threshold)),
    )
