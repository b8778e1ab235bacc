"""95% intervals for ROC AUC and average precision, from the corners of the curve.

A row's *influence* on an area is how far the area moves for each unit of weight that the row gains. Rows are taken as
independent, so the area's variance is the sum of the rows' squared influences. For ROC AUC this is the method of
DeLong, DeLong and Clarke-Pearson (1988). All rows of one class at one corner have the same influence, so no further
pass over the rows is needed.

Array code: no Spark.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imbal_spark._utils.arrays import Floats
from imbal_spark.metrics.confusion import ratio
from imbal_spark.metrics.curves import Curve
from imbal_spark.metrics.intervals import Interval, logit_interval, wilson_interval

_NO_VARIANCE = 1e-12
"""Below this share of `area * (1 - area)`, a variance is the rounding of sums. So is an area this near to 0 or 1."""


class ClassSizes(NamedTuple):
    """Kish's effective sample size of each class: the rows of equal weight that would give as certain a mean."""

    positives: float
    negatives: float


class _Moments(NamedTuple):
    """Sums over one class's rows in one segment. Influences are times the class's weight, and not yet centred."""

    weight: float
    influences: float
    squares: float
    passed_up: float
    """What this segment adds to the influence of each row in the segments of higher scores."""

    @classmethod
    def of(cls, weights: Floats, influences: Floats, passed_up: float = 0.0) -> "_Moments":
        return cls(float(weights.sum()), float(weights @ influences), float(weights @ influences**2), float(passed_up))


class Influences(NamedTuple):
    """The influences of the rows of a curve, or of a segment of one, on both areas."""

    positives_on_roc: _Moments
    negatives_on_roc: _Moments
    positives_on_precision: _Moments
    negatives_on_precision: _Moments

    @classmethod
    def of(cls, segment: Curve) -> "Influences":
        confusion = segment.confusion
        positives = np.diff(confusion.tp)
        negatives = np.diff(confusion.fp)
        # DeLong's placements: the share of the other class that a row is rightly ordered against, with half of a tie.
        specificity = confusion.specificity
        recall = confusion.recall
        positive_placements = (specificity[1:] + specificity[:-1]) / 2
        negative_placements = (recall[1:] + recall[:-1]) / 2

        # A row moves the precision at its own corner and at every lower one. A positive also adds its own precision.
        precision = confusion.precision[1:]
        recall_per_alert = ratio(np.diff(recall), confusion.alerts[1:])
        gains = (confusion.tp[0] + confusion.fn[0]) * recall_per_alert * (1 - precision)
        losses = (confusion.fp[0] + confusion.tn[0]) * recall_per_alert * precision
        return cls(
            _Moments.of(positives, positive_placements),
            _Moments.of(negatives, negative_placements),
            _Moments.of(positives, precision + _sum_from_each_on(gains), passed_up=gains.sum()),
            _Moments.of(negatives, _sum_from_each_on(losses), passed_up=losses.sum()),
        )


def roc_auc_variance(area: float, segments: Sequence[Influences], sizes: ClassSizes) -> float:
    """`segments` are given from the highest scores down."""
    positives = _mean_square([segment.positives_on_roc for segment in segments], centre=area)
    negatives = _mean_square([segment.negatives_on_roc for segment in segments], centre=area)
    return _variance(positives, negatives, sizes)


def average_precision_variance(area: float, segments: Sequence[Influences], sizes: ClassSizes) -> float:
    """`segments` are given from the highest scores down. The variance includes that of the base rate."""
    positives = _mean_square([segment.positives_on_precision for segment in segments], centre=area)
    negatives = _mean_square([segment.negatives_on_precision for segment in segments], centre=0.0)
    return _variance(positives, negatives, sizes)


def area_interval(area: float, variance: float, sizes: ClassSizes) -> Interval:
    """The interval on the logit scale, as Boyd, Eng and Page (2013) advise. It stays within 0 and 1.

    A perfect or a constant score shows no variance, and yet few rows prove little. It gets the interval of a share of
    as many rows as the smaller class has.
    """
    spread = area * (1 - area)
    if spread <= _NO_VARIANCE or variance <= _NO_VARIANCE * spread:
        interval = wilson_interval(area, min(sizes))
        return Interval(min(interval.low, area), max(interval.high, area))
    interval = logit_interval(area, variance)
    # An area near 1 hangs on a few badly scored rows. A sample that happens to lack them understates the variance, so
    # the interval reaches at least as far as one more row would take the area if it counted a half.
    with_one_more_row = (area * min(sizes) + 0.5) / (min(sizes) + 1)
    return Interval(min(interval.low, with_one_more_row), max(interval.high, with_one_more_row))


def _sum_from_each_on(values: Floats) -> Floats:
    return np.cumsum(values[::-1])[::-1]


def _mean_square(segments: Sequence[_Moments], centre: float) -> float:
    """The mean squared distance of one class's influences from `centre`, over all segments."""
    squares = 0.0
    shift = -centre
    for segment in reversed(segments):
        squares += segment.squares + 2 * shift * segment.influences + shift**2 * segment.weight
        shift += segment.passed_up
    return squares / sum(segment.weight for segment in segments)


def _variance(positive_mean_square: float, negative_mean_square: float, sizes: ClassSizes) -> float:
    """Each class loses one degree of freedom, as in a sample variance, unless that would leave it less than one."""
    return positive_mean_square / max(sizes.positives - 1, 1) + negative_mean_square / max(sizes.negatives - 1, 1)
