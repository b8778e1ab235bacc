import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.metrics import geometric_mean_score
from sklearn import metrics

from imbal_spark import DataError, ParameterError
from imbal_spark.metrics.confusion import Confusion
from imbal_spark.metrics.curves import Curve
from imbal_spark.metrics.score_histogram import ScoreHistogram
from imbal_spark.metrics.threshold import ThresholdRule


@st.composite
def scored(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows = draw(st.integers(2, 120))
    labels = np.append([True, False], random.random(rows - 2) < draw(st.sampled_from([0.05, 0.5])))
    signal = draw(st.sampled_from([-0.3, 0, 0.3]))
    scores = np.clip(random.random(rows) + signal * labels, 0, 1).round(draw(st.sampled_from([0, 1, 9])))
    weights = random.random(rows) + 0.01 if draw(st.booleans()) else np.ones(rows)
    return labels, scores, weights, random.normal(20, 15, rows)


def curve_of(labels, scores, weights, amounts):
    distinct, slot = np.unique(scores[labels], return_inverse=True)
    blocks = [rows for rows in np.array_split(np.flatnonzero(~labels), 3) if len(rows)]
    histogram = ScoreHistogram(distinct)
    records = [histogram.summarize({"score": scores[rows], "weight": weights[rows]}) for rows in blocks]
    negatives = histogram.merge(np.concatenate(records))
    sums = (np.bincount(slot, values[labels]) for values in (weights, weights * amounts))
    return Curve.from_histogram(distinct, *sums, negatives, is_probability=True)


def confusion_at(threshold, labels, scores, weights):
    alert = scores >= threshold
    return Confusion(
        *(weights[cell].sum() for cell in (alert & labels, alert & ~labels, ~alert & labels, ~alert & ~labels))
    )


@given(scored())
def test_areas_equal_scikit_learn(data):
    labels, scores, weights, _ = data
    curve = curve_of(*data)
    for ours, oracle in [
        (curve.roc_auc, metrics.roc_auc_score),
        (curve.average_precision, metrics.average_precision_score),
    ]:
        assert ours == pytest.approx(oracle(labels, scores, sample_weight=weights), abs=1e-12)


@given(scored())
def test_every_corner_is_a_true_confusion_matrix(data):
    curve = curve_of(*data)
    for corner, threshold in enumerate(curve.thresholds):
        for name, expected in vars(confusion_at(threshold, *data[:3])).items():
            assert getattr(curve.confusion, name)[corner] == pytest.approx(expected)


@given(scored(), st.floats(0, 1.1))
def test_rates_equal_scikit_learn_and_imbalanced_learn(data, threshold):
    labels, scores, weights, _ = data
    ours = confusion_at(threshold, *data[:3])
    given = {"y_true": labels, "y_pred": scores >= threshold, "sample_weight": weights}
    expected = {
        "accuracy": metrics.accuracy_score(**given),
        "precision": metrics.precision_score(**given, zero_division=0),
        "recall": metrics.recall_score(**given),
        "f1": metrics.f1_score(**given),
        "specificity": metrics.recall_score(**given, pos_label=False),
        "false_positive_rate": 1 - metrics.recall_score(**given, pos_label=False),
        "balanced_accuracy": metrics.balanced_accuracy_score(**given),
        "g_mean": geometric_mean_score(**given),
    }
    assert {name: getattr(ours, name) for name in expected} == pytest.approx(expected, abs=1e-9)
    assert ours.fbeta(2) == pytest.approx(metrics.fbeta_score(**given, beta=2))
    assert ours.mcc == pytest.approx(metrics.matthews_corrcoef(**given), abs=1e-6)


LIMITS = [
    ({}, lambda m: True),
    ({"min_recall": 0.6}, lambda m: m.recall >= 0.6),
    ({"min_precision": 0.5}, lambda m: m.precision >= 0.5),
    ({"max_alerts": 7}, lambda m: m.alerts <= 7),
    ({"max_alert_rate": 0.4, "min_recall": 0.2}, lambda m: m.alert_rate <= 0.4 and m.recall >= 0.2),
]


@pytest.mark.parametrize(
    "metric", ["f1", "precision", "recall", "specificity", "accuracy", "balanced_accuracy", "g_mean", "mcc"]
)
@given(scored(), st.sampled_from(LIMITS))
def test_the_best_threshold_equals_a_search_of_all_thresholds(metric, data, limits):
    settings, is_within_limits = limits
    curve = curve_of(*data)
    rule = ThresholdRule(metric=metric, **settings)
    candidates = [confusion_at(threshold, *data[:3]) for threshold in [*set(data[1]), np.inf]]
    allowed = [getattr(confusion, metric) for confusion in candidates if is_within_limits(confusion)]
    if not allowed:
        with pytest.raises(DataError, match="No threshold meets"):
            rule.choose_corner(curve, has_amounts=False)
        return
    corner, _ = rule.choose_corner(curve, has_amounts=False)
    chosen = confusion_at(curve.thresholds[corner], *data[:3])
    assert is_within_limits(chosen)
    assert getattr(chosen, metric) == pytest.approx(max(allowed))


@given(scored(), st.booleans())
def test_the_cheapest_threshold_equals_a_search_of_all_thresholds(data, by_amount):
    labels, scores, weights, amounts = data

    def cost(threshold):
        alert = scores >= threshold
        return weights @ (2 * (alert & ~labels) + alert + 3 * (~alert & labels) * (amounts if by_amount else 1))

    curve = curve_of(*data)
    rule = ThresholdRule(metric="cost", cost_fp=2, cost_alert=1, cost_fn=3)
    corner, least_cost = rule.choose_corner(curve, has_amounts=by_amount)
    assert least_cost == pytest.approx(min(map(cost, [*scores, np.inf])))
    assert least_cost == pytest.approx(cost(curve.thresholds[corner]))


@pytest.mark.parametrize(
    "settings",
    [{"metric": "auc"}, {"metric": "fbeta"}, {"beta": 2}, {"cost_fp": 1}, {"metric": "cost"}, {"min_recall": 80}],
)
def test_a_rule_that_makes_no_sense_is_refused(settings):
    with pytest.raises(ParameterError):
        ThresholdRule(**settings)
