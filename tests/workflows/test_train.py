import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import imbal_spark as im
from imbal_spark.workflows.setup import TrainingSetup
from imbal_spark.workflows.training_run import run_training


def test_training_returns_a_model_at_the_threshold_of_the_validation_rows(spark, stored):
    df = stored(im.make_classification(spark, 1000, n_features=3, weights=[0.9], class_sep=2))
    costs = {"metric": "cost", "cost_fp": 1, "cost_fn": 10}
    setup = TrainingSetup.from_values({"method": "none", "estimator": LogisticRegression(), "id_col": "id", **costs})
    result = run_training(df, setup)

    assert [part.counts[1] for part in result.split_counts.values()] == [60, 20, 20]
    assert result.model.threshold == result.measured.validation_point.threshold == result.measured.test_point.threshold
    assert result.measured.test_point.cost == result.measured.test_point.fp + 10 * result.measured.test_point.fn
    assert json.loads(json.dumps(result.to_dict()))["roc_auc"] == result.measured.test.roc_auc
    assert "none with 1 member, on the test rows" in str(result)
    assert result.report.tuning is result.measured.validation


@pytest.mark.parametrize(("named", "expected"), [([], ["x"]), (["t"], ["t"])])
def test_the_time_of_a_split_is_a_feature_only_if_it_is_named_as_one(spark, named, expected):
    df = spark.range(20).selectExpr("id AS t", "sin(id) AS x", "id % 2 AS label")
    classifier = TrainingSetup.from_values({"time_col": "t", "feature_cols": named}).classifier
    assert [feature.field.name for feature in classifier.check(df).features] == expected


def test_a_pandas_dataframe_is_refused():
    with pytest.raises(im.ParameterError, match="Spark DataFrame"):
        run_training(pd.DataFrame({"x": [1, 2], "label": [0, 1]}), TrainingSetup.from_values({}))


@pytest.fixture(scope="module")
def payments(stored):
    random = np.random.default_rng(0)
    x = random.normal(size=4000)
    rows = {"id": np.arange(4000), "x": x, "label": (2 * x + random.logistic(size=4000) > 3).astype(int)}
    costs = {"amount": random.lognormal(3, 1.5, 4000), "fee": random.uniform(1, 9, 4000)}
    return stored(pd.DataFrame(rows | costs))


LINEAR = {"method": "none", "estimator": LogisticRegression(), "id_col": "id", "metric": "cost"}


@pytest.mark.slow
def test_one_call_keeps_the_cheaper_of_the_cost_rule_and_the_best_threshold(spark, payments, tmp_path, capsys):
    early, late = payments.where("id < 3000"), payments.where("id >= 3000")
    run = im.train(early, test_input=late, amount_col="amount", cost_alert=5, **LINEAR)
    assert "Splitting the rows" in capsys.readouterr().err
    costs = run.to_dict()["costs"]
    assert (costs["kept"], run.model.costs) == ("rule", {"amount_col": "amount", "cost_alert": 5})
    assert costs["validation"]["rule"]["cost"] < costs["validation"]["threshold"]["cost"]

    scored = run.model.transform(late).toPandas()
    alerts = {"rule": scored.prediction == 1, "threshold": scored.probability >= run.model.threshold}
    for name, is_alert in alerts.items():
        cost = 5 * is_alert.sum() + (scored.amount * scored.label)[~is_alert].sum()
        savings = 1 - cost / (scored.amount * scored.label).sum()
        assert costs["test"][name] == pytest.approx({"alerts": is_alert.sum(), "cost": cost, "savings": savings})
    assert run.to_dict()["test"]["cost"] == costs["test"]["rule"]["cost"]
    assert run.test.positives == scored.label.sum()
    assert "probability x amount &gt;= 5" in run._repr_html_()
    assert "Which columns matter" in run.report.html()

    run.save(tmp_path / "run")
    assert json.loads((tmp_path / "run/metrics.json").read_text())["costs"] == costs
    assert (
        im.load_model(spark, tmp_path / "run").costs == im.load_local_model(tmp_path / "run").costs == run.model.costs
    )
    with pytest.raises(im.StorageError, match="overwrite=True"):
        run.save(tmp_path / "run")


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_costs_that_are_columns_get_their_cheapest_threshold_and_are_no_features(payments, capsys):
    run = im.train(payments, time_col="id", cost_fp="fee", cost_fn="amount", cost_tp=2, progress=False, **LINEAR)
    assert (run.model.feature_cols, "Splitting" in capsys.readouterr().err) == (["x"], False)
    rows = run.model.transform(payments.where("id BETWEEN 2400 AND 3199")).toPandas()

    def cost(threshold):
        if_alert, if_silent = np.where(rows.label, 2, rows.fee), rows.amount * rows.label
        return np.where(rows.probability >= threshold, if_alert, if_silent).sum()

    least_cost = min(map(cost, rows.probability))
    assert cost(run.model.threshold) == pytest.approx(least_cost)
    assert run.to_dict()["costs"]["validation"]["threshold"]["cost"] == pytest.approx(least_cost)
    assert not run.to_dict()["costs"]["leaks"]
    assert "cost rule" in str(run)
    assert "cost rule" in run.report.html()


@pytest.mark.slow
def test_a_loss_that_is_known_only_with_the_label_prices_the_threshold_but_gives_no_rule(payments):
    settings = {"amount_col": "loss", "exclude_cols": "loss", "cost_alert": 5}
    run = im.train(payments.selectExpr("*", "amount * label AS loss"), **LINEAR, **settings)
    figures = run.to_dict()
    assert (run.model.costs, figures["costs"]["leaks"]) == (None, True)
    assert figures["test"]["cost"] == figures["costs"]["test"]["threshold"]["cost"]
    assert "trusted_cols" in str(run)


@pytest.mark.slow
def test_a_daily_budget_holds_on_the_validation_days_and_the_test_days_are_broken_down(payments):
    timed = payments.selectExpr("*", "timestamp_seconds(id * 432) AS paid_at", "id % 7 AS card", "id % 2 = 0 AS odd")
    budget = {"metric": "recall", "max_alerts": 10, "per": "day", "entity_col": "card", "by": "odd"}
    run = im.train(timed, time_col="paid_at", gap="2d", feature_cols="x", **LINEAR | budget)
    figures = run.to_dict()
    assert sum(figures["splits"]["training"]["counts"].values()) == 2400 - 2 * 200
    alerts = run.model.transform(timed.where("id BETWEEN 2400 AND 3199")).where("prediction = 1").count()
    assert 35 <= alerts == figures["validation"]["alerts"] <= 40
    assert figures["test"]["alerts_per_period"] == pytest.approx(figures["test"]["alerts"] / 4, rel=0.01)
    assert (len(figures["by_group"]), "top_k" in figures) == (2, True)
    assert "alerts per day" in run.report.html()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_estimator": 3}, 'Did you mean "n_estimators"'),
        ({"max_alerts": 3, "per": "day"}, "time_col"),
        ({"k_neighbors": 3}, "nor the method balanced-bagging"),
        ({"cost_fp": "fee", "cost_fn": 3}, 'need the metric "cost"'),
        ({"metric": "cost", "cost_fp": "fee", "cost_fn": 3, "max_alerts": 5}, "take no limits"),
        ({"metric": "cost", "cost_fp": "fees", "cost_fn": 3}, 'Did you mean "fee"'),
    ],
)
def test_wrong_settings_of_one_call_are_refused_before_any_work(payments, settings, message):
    with pytest.raises(im.ParameterError, match=message):
        im.train(payments, **settings)
