"""The array code of the cost rule and of drift."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import imbal_spark as im
from imbal_spark._features.columns import Numbers
from imbal_spark._features.encoder import FeatureEncoder, ModelFeature
from imbal_spark.metrics.cost_comparison import Alternatives, CostComparison
from imbal_spark.models.costs import Costs
from imbal_spark.models.decisions import ThresholdDecision
from imbal_spark.models.drift import compare_histograms
from imbal_spark.models.histograms import choose_bins, count_features

FEATURE = ModelFeature("x", "number")


@given(st.integers(0, 99))
def test_the_cost_rule_takes_the_action_of_the_least_expected_cost(seed):
    probability, *columns = np.random.default_rng(seed).random((7, 50))
    values = dict(zip(["amount", "review", "fp", "fn", "tp", "tn"], columns, strict=True))
    costs = Costs(amount_col="amount", cost_alert="review", cost_fp="fp", cost_fn="fn", cost_tp="tp", cost_tn="tn")
    if_silent = probability * values["fn"] * values["amount"] + (1 - probability) * values["tn"]
    if_alert = probability * values["tp"] + (1 - probability) * values["fp"] + values["review"]
    predicted = ThresholdDecision(0, 1, 0.5, costs).predict(probability, values)
    assert predicted.tolist() == np.argmin([if_silent, if_alert], axis=0).tolist()


@pytest.mark.parametrize(
    ("costs", "threshold", "text"),
    [
        (Costs(cost_fp=1, cost_fn=9), 0.1, "probability x 9 >= (1 - probability) x 1"),
        (Costs(cost_alert=5, cost_fn=30, cost_tp=10), 0.25, "probability x (30 - 10) >= 5"),
        (Costs(cost_alert=5, cost_fn=0), np.inf, "probability x 0 >= 5"),
    ],
)
def test_costs_that_are_all_numbers_are_a_threshold(costs, threshold, text):
    assert (costs.as_threshold(), str(costs)) == (threshold, text)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"amount_col": "a"}, "price for alerts"), ({"cost_fp": 1}, "price for misses"), ({"cost_fp": -1}, "at least 0")],
)
def test_costs_that_decide_nothing_are_refused(settings, message):
    with pytest.raises(im.ParameterError, match=message):
        Costs(**settings)


def histogram(values, reference):
    bins = choose_bins(Numbers(reference, False), FEATURE)
    (counts,) = count_features(FeatureEncoder([FEATURE]), [Numbers(values, False)], [bins])
    return [*counts.histogram, counts.missing]


@given(st.integers(0, 99), st.integers(1, 2000), st.sampled_from(["normal", "poisson", "pareto"]))
def test_a_batch_of_any_size_from_the_same_source_has_not_drifted(seed, n_rows, distribution):
    draw = getattr(np.random.default_rng(seed), distribution)
    reference, batch = (draw(1, size=size).astype(float) for size in (5000, n_rows))
    assert not compare_histograms(histogram(reference, reference), histogram(batch, reference))[1]


@pytest.mark.parametrize(
    ("reference", "batch"),
    [
        ([7] * 500, [8] * 500),
        ([7] * 500, [6] * 500),
        ([0] * 25 + [1] * 475, [0] * 250 + [1] * 250),
        ([0] * 475 + [1] * 25, [0] * 250 + [1] * 250),
        ([np.nan] * 500, [1] * 500),
        (range(500), np.arange(500) * 100),
    ],
)
def test_a_change_of_a_constant_a_flag_a_gap_or_a_unit_is_drift(reference, batch):
    reference, batch = np.array(reference, float), np.array(batch, float)
    assert compare_histograms(histogram(reference, reference), histogram(batch, reference))[1]


@pytest.mark.parametrize("cost_of_no_alerts", [-10, 0, 10])
def test_the_cheaper_decision_is_kept_whatever_doing_nothing_costs(cost_of_no_alerts):
    points = [im.OperatingPoint(0, 0, 0, 0, threshold=1, cost=cost) for cost in (cost_of_no_alerts, -20, -30)]
    comparison = CostComparison("", Alternatives(*points), Alternatives(*points), leaks=False)
    assert comparison.keeps_rule
    assert comparison.to_dict()["test"]["rule"]["savings"] == (4 if cost_of_no_alerts > 0 else None)
