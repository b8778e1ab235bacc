"""The intervals of ROC AUC and average precision."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import average_precision_score

from imbal_spark.metrics.area_intervals import (
    ClassSizes,
    Influences,
    area_interval,
    average_precision_variance,
    roc_auc_variance,
)
from imbal_spark.metrics.curves import Curve, Totals
from imbal_spark.metrics.score_histogram import ScoreHistogram


def curve_of(positive, score, weight):
    scores, positions = np.unique(score[positive], return_inverse=True)
    histogram = ScoreHistogram(scores)
    negatives = histogram.merge(histogram.summarize({"score": score[~positive], "weight": weight[~positive]}))
    return Curve.from_histogram(scores, np.bincount(positions, weight[positive]), 0 * scores, negatives, False)


def sizes_of(positive, weight):
    return ClassSizes(*(weight[rows].sum() ** 2 / (weight[rows] ** 2).sum() for rows in (positive, ~positive)))


def variances(curve, segments, sizes):
    influences = [Influences.of(segment) for segment in segments]
    return (
        roc_auc_variance(curve.roc_auc, influences, sizes),
        average_precision_variance(curve.average_precision, influences, sizes),
    )


def tied_rows(seed, n_rows=40):
    random = np.random.default_rng(seed)
    positive = np.arange(n_rows) % 3 == 0
    return positive, (random.normal(size=n_rows) + positive).round(1), random.random(n_rows) + 0.5


@given(st.integers(0, 1000))
def test_the_variance_of_roc_auc_is_delongs(seed):
    positive, score, _ = tied_rows(seed)
    weight = np.ones(len(score))
    pairs = (np.sign(score[positive, None] - score[~positive]) + 1) / 2
    expected = sum(np.var(means, ddof=1) / len(means) for means in (pairs.mean(0), pairs.mean(1)))
    curve = curve_of(positive, score, weight)
    assert variances(curve, [curve], sizes_of(positive, weight))[0] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_the_variance_of_average_precision_follows_from_nudging_each_weight(seed):
    positive, score, weight = tied_rows(seed)
    curve = curve_of(positive, score, weight)
    nudged = [average_precision_score(positive, score, sample_weight=weight + step) for step in 1e-6 * np.eye(40)]
    influence = (np.array(nudged) - curve.average_precision) / 1e-6
    sizes = sizes_of(positive, weight)
    expected = sum(
        weight[rows].sum() * (weight[rows] @ influence[rows] ** 2) / (size - 1)
        for rows, size in zip((positive, ~positive), sizes, strict=True)
    )
    assert variances(curve, [curve], sizes)[1] == pytest.approx(expected, rel=1e-4)


@given(st.integers(0, 1000))
def test_segments_give_the_variances_of_the_whole_curve(seed):
    positive, score, weight = tied_rows(seed, 300)
    part = np.digitize(score, [0, 0.7])

    def totals(rows):
        return Totals(weight[rows & positive].sum(), weight[rows & ~positive].sum())

    segments = [
        curve_of(positive[part == i], score[part == i], weight[part == i]).as_segment(
            totals(part > i), totals(part < i)
        )
        for i in (2, 1, 0)
    ]
    curve = curve_of(positive, score, weight)
    sizes = sizes_of(positive, weight)
    assert variances(curve, segments, sizes) == pytest.approx(variances(curve, [curve], sizes))


def coverage(n_rows, base_rate, shift, is_weighted, trials=400):
    """How often each interval holds the true area, where the classes' scores are normal and `shift` apart."""
    random = np.random.default_rng(0)
    thresholds = shift + norm.ppf((np.arange(100_000) + 0.5) / 100_000)
    tp = base_rate * norm.sf(thresholds - shift)
    truths = norm.cdf(shift / 2**0.5), np.mean(tp / (tp + (1 - base_rate) * norm.sf(thresholds)))
    hits = np.zeros(2)
    for _ in range(trials):
        positive = random.random(n_rows) < base_rate
        weight = random.exponential(size=n_rows) if is_weighted else np.ones(n_rows)
        curve = curve_of(positive, random.normal(size=n_rows) + shift * positive, weight)
        sizes = sizes_of(positive, weight)
        areas = curve.roc_auc, curve.average_precision
        for i, variance in enumerate(variances(curve, [curve], sizes)):
            low, high = area_interval(areas[i], variance, sizes)
            hits[i] += low <= truths[i] <= high
    return hits / trials


@pytest.mark.parametrize("case", [(5000, 0.02, 2, False), (5000, 0.02, 2, True), (2000, 0.3, 1, False)])
def test_the_intervals_hold_the_true_areas_95_times_in_100(case):
    assert coverage(*case) == pytest.approx([0.95, 0.95], abs=0.035)


@pytest.mark.parametrize("score", [[1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1]])
def test_a_perfect_or_constant_score_of_few_rows_is_uncertain(score):
    curve = curve_of(np.arange(4) < 2, np.array(score, float), np.ones(4))
    sizes = ClassSizes(2, 2)
    low, high = area_interval(curve.roc_auc, variances(curve, [curve], sizes)[0], sizes)
    assert 0 <= low <= curve.roc_auc <= high <= 1
    assert high - low > 0.5
