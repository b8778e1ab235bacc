"""Curves with more distinct scores than the driver holds."""

import pytest

import imbal_spark as im
from imbal_spark._utils import limits


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_a_curve_in_segments_gives_the_figures_of_a_whole_one(spark, monkeypatch):
    columns = [
        "pmod(xxhash64(id), 997) / 997 AS u",
        "1 + id % 3 AS w",
        "id % 50 AS amount",
        "round(sqrt(id / 6000), 3) AS probability",
    ]
    df = spark.range(6000).selectExpr(*columns).selectExpr("*", "u < pow(probability, 4) AS label")
    whole = im.evaluate(df, weight_col="w", amount_col="amount")
    for name, value in {"DRIVER_SCORES": 10, "CURVE_SEGMENT_ROWS": 1000, "DRIVER_CURVE_POINTS": 40}.items():
        monkeypatch.setattr(limits, name, value)
    segmented = im.evaluate(df, weight_col="w", amount_col="amount")
    assert segmented.to_dict() == pytest.approx(whole.to_dict(), abs=1e-12)
    assert len(segmented.roc_curve()) < 60
    for threshold in (-1, 0.3, 0.8765, 2):
        assert segmented.at(threshold) == whole.at(threshold)
    for metric, rule in [
        ("f1", {}),
        ("cost", {"cost_alert": 9}),
        ("recall", {"min_precision": 0.7}),
        ("recall", {"max_alerts": 0}),
    ]:
        assert segmented.best_threshold(metric, **rule) == whole.best_threshold(metric, **rule)
    with pytest.raises(im.DataError, match="No threshold meets"):
        segmented.best_threshold(min_recall=0.9, max_alerts=5)
