"""A budget of alerts is among all rows that have a score, and every other figure among those that have a label."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import imbal_spark as im
from imbal_spark._utils import limits


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    label = (random.random(1500) < 0.3).astype(float)
    score = random.normal(size=1500) + label
    is_unlabelled = random.random(1500) < 0.6
    data = pd.DataFrame({"label": label, "probability": score.round(2), "w": 3 * random.random(1500)})
    data.loc[is_unlabelled, "label"] = np.nan
    data.loc[is_unlabelled & (data.index % 7 == 0), "w"] = np.nan
    data.loc[is_unlabelled & (data.index % 50 == 0), "probability"] = np.inf
    data.loc[is_unlabelled & (data.index % 50 == 1), "probability"] = np.nan
    return data


@pytest.fixture(scope="module")
def scored(stored, data):
    return stored(data)


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(("weight_col", "in_segments"), [(None, False), ("w", False), ("w", True)])
def test_the_best_threshold_within_a_budget_equals_brute_force(scored, data, weight_col, in_segments, monkeypatch):
    if in_segments:
        for name, value in {"DRIVER_SCORES": 10, "CURVE_SEGMENT_ROWS": 300, "DRIVER_CURVE_POINTS": 4}.items():
            monkeypatch.setattr(limits, name, value)
        monkeypatch.setattr(limits, "DRIVER_AGGREGATION_ROWS", 0)
    result = im.evaluate(scored, weight_col=weight_col)
    rows = data[np.isfinite(data.probability)]
    rows = rows.assign(w=rows.w.fillna(1) if weight_col else 1)
    known = rows.dropna()

    def alerts(threshold):
        return rows.w[rows.probability >= threshold].sum()

    for limit, budget in [({"max_alerts": 90}, 90), ({"max_alert_rate": 0.3}, 0.3 * rows.w.sum())]:
        expected = min(score for score in known.probability[known.label == 1] if alerts(score) <= budget)
        point = result.best_threshold("recall", **limit)
        assert point.threshold == expected
        assert point.to_dict()["total_alerts"] == pytest.approx(alerts(expected))
        assert point.total_alert_rate == pytest.approx(alerts(expected) / rows.w.sum())
        precision = metrics.precision_score(known.label, known.probability >= expected, sample_weight=known.w)
        assert point.precision == pytest.approx(precision)
    for threshold in (-9, 0.123, np.inf):
        assert result.at(threshold).total_alerts == pytest.approx(alerts(threshold))


def test_the_report_and_a_limit_that_cannot_be_met_tell_the_total(spark):
    rows = "(1, 0.9), (0, 0.1), (NULL, 0.95), (NULL, 0.9), (NULL, 0.2)"
    result = im.evaluate(spark.sql(f"VALUES {rows} AS t(label, probability)"))
    assert result.best_threshold("recall", max_alerts=2).threshold == np.inf
    assert "3 alerts in 5 rows" in im.Report(result).html()
    with pytest.raises(im.DataError, match="the nearest is 3"):
        result.best_threshold("f1", min_recall=1, max_alerts=2)


@pytest.mark.later_cases_slow
@pytest.mark.parametrize("driver_rows", [0, 10])
def test_unlabelled_rows_without_a_score_raise_no_alert(spark, driver_rows, monkeypatch):
    monkeypatch.setattr(limits, "DRIVER_AGGREGATION_ROWS", driver_rows)
    point = im.evaluate(spark.sql("VALUES (1, 0.9), (0, 0.1), (NULL, NULL) AS t(label, probability)")).at(0.5)
    assert (point.total_alerts, point.total_alert_rate) == (1, 0.5)
    assert "total_alerts" not in point.to_dict()
