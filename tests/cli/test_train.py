import json
import os

import pandas as pd
import pytest

import imbal_spark as im

FAST = ["--estimator", "DecisionTreeClassifier", "--estimator-params", "{max_depth: 3}", "--n-estimators", "3"]


@pytest.fixture(scope="module")
def payments(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("payments") / "rows"
    columns = ["id AS time", "id DIV 4 AS customer", "sin(id) + IF(id % 20 = 0, 1.5, 0) AS x", "10 + id % 7 AS amount"]
    spark.range(2000).selectExpr(*columns, "IF(id % 20 = 0, 'yes', 'no') AS label").write.parquet(str(path))
    return path


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_from_a_table_to_a_report_and_scores_for_rows_without_a_label(job, payments, tmp_path):
    costs = ["--metric", "cost", "--amount-col", "amount", "--cost-alert", "2", "--time-col", "time"]
    result = job(
        "train", "--input", payments, "--output", tmp_path / "run", "--exclude-cols", "customer", *costs, *FAST
    )
    assert sorted(os.listdir(tmp_path / "run")) == ["metrics.json", "model", "report.html"]
    assert json.loads((tmp_path / "run/metrics.json").read_text()) == result
    assert [each["counts"]["yes"] for each in result["splits"].values()] == [60, 20, 20]
    assert result["model"]["features"] == ["x", "amount"]
    assert result["roc_auc"] > 0.8

    latest = pd.read_parquet(payments).query("time >= 1600")
    latest.drop(columns="label").to_csv(tmp_path / "new.csv", index=False)
    printed = job(
        "score", "--input", tmp_path / "new.csv", "--model", tmp_path / "run/model", "--output", tmp_path / "out"
    )
    scored = pd.read_parquet(tmp_path / "out").merge(latest[["time", "label"]])
    alerts = scored.prediction == "yes"
    assert printed["alerts"] == alerts.sum() == result["test"]["alerts"]
    assert result["test"]["cost"] == 2 * alerts.sum() + scored.amount[~alerts & (scored.label == "yes")].sum()


@pytest.mark.slow
def test_groups_a_test_input_and_a_budget(job, payments, tmp_path):
    pd.read_parquet(payments)[:300].eval("x = x + 0.001").to_parquet(tmp_path / "test.parquet")
    flags = ["--group-col", "customer", "--test-input", tmp_path / "test.parquet", "--max-alert-rate", "0.02"]
    result = job("train", "--input", payments, "--output", tmp_path / "run", "--method", "easy-ensemble", *flags, *FAST)
    assert [sum(each["counts"].values()) for each in result["splits"].values()] == [1600, 400, 300]
    assert "customer" not in result["model"]["features"]
    assert result["validation"]["alerts"] <= 8


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--estimator GaussianNB", "--allow-pickle"),
        ("--estimator RandomForest", 'Did you mean "RandomForestClassifier"'),
        ("--estimator LogisticRegression --estimator-params {C:-1}", "estimator_params"),
        ("--amount-col amont", 'Did you mean "amount"'),
        ("--metric cost --cost-fp 1", "price for misses"),
        ("--k-neighbors 3", "has no setting k_neighbors"),
        ("--test-size 0.9", "no rows to train on"),
        ("--time-col time --test-size 0.002", "The test rows have no row of class"),
    ],
)
def test_what_can_be_checked_is_checked_before_training(failure, payments, tmp_path, flags, message, monkeypatch):
    monkeypatch.setattr("imbal_spark.models.base.Classifier.fit_prepared", None)
    assert message in failure("train", "--input", payments, "--output", tmp_path / "run", *flags.split())
    assert not os.listdir(tmp_path)


@pytest.mark.slow
def test_a_run_is_logged_to_mlflow(job, spark, payments, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    client = pytest.importorskip("mlflow").MlflowClient()
    client.create_experiment("fraud", artifact_location=str(tmp_path / "artifacts"))
    result = job("train", "--input", payments, "--output", tmp_path / "run", "--mlflow-experiment", "fraud", *FAST)
    run = client.get_run(result["mlflow_run_id"])
    assert run.info.status == "FINISHED"
    assert (run.data.params["method"], run.data.params["n_estimators"]) == ("balanced-bagging", "3")
    assert (run.data.metrics["roc_auc"], run.data.metrics["test_f1"]) == (result["roc_auc"], result["test"]["f1"])
    assert {each.path for each in client.list_artifacts(run.info.run_id)} == {"metrics.json", "model", "report.html"}
    assert im.load_model(spark, f"{run.info.artifact_uri}/model").threshold == result["threshold"]
    served = pytest.importorskip("mlflow").pyfunc.load_model(f"runs:/{run.info.run_id}/model")
    rows = pd.read_parquet(payments)
    assert served.predict(rows).prediction.tolist() == im.load_local_model(tmp_path / "run").predict(rows).tolist()


@pytest.mark.slow
def test_compare_leaves_a_verdict_and_a_chart(job, failure, payments, tmp_path):
    command = ["compare", "--input", payments, "--output", tmp_path / "out", "--n-splits", 3, *FAST]
    assert "no setting n_estimators" in failure(*command, "--methods", "smote")
    result = job(*command, "--methods", "easy-ensemble", "--feature-cols", "x")
    assert json.loads((tmp_path / "out/metrics.json").read_text()) == result
    assert list(result["methods"]) == ["none", "easy-ensemble"]
    assert result["roc_auc"] == result["methods"][result["best"]]["roc_auc"]["mean"] > 0.8
    assert (tmp_path / "out/report.html").read_text().count("<circle") == 12

    messages = [line.partition("] ")[2] for line in job.log.splitlines() if "still working" not in line]
    fits = [f"Fold {fold} of 3: {method}" for fold in (1, 2, 3) for method in ("none", "easy-ensemble")]
    assert messages == [f"Reading {payments}", 'Features: "x"', *fits]


@pytest.mark.slow
def test_a_column_that_gives_the_label_away_stops_training_unless_it_is_trusted(job, failure, payments, tmp_path):
    rows = pd.read_parquet(payments)
    rows.assign(refund=rows.label.map({"yes": "stolen"})).to_parquet(tmp_path / "in.parquet")
    command = ["train", "--input", tmp_path / "in.parquet", "--output", tmp_path / "run", *FAST]
    assert '"refund" (1.000)' in failure(*command)
    assert job(*command, "--trusted-cols", "refund")["average_precision"] == 1


@pytest.mark.slow
def test_a_few_odd_cells_change_no_other_score_and_a_broken_feed_is_refused(job, failure, payments, tmp_path):
    rows = pd.read_parquet(payments).eval("abroad = x > 0.9")
    rows.to_csv(tmp_path / "in.csv", index=False)
    job("train", "--input", tmp_path / "in.csv", "--output", tmp_path / "run", "--feature-cols", "abroad,amount", *FAST)
    command = ["score", "--model", tmp_path / "run/model", "--output", tmp_path / "out", "--overwrite", "--input"]
    odd = rows.astype({"abroad": int}).astype({"abroad": object, "amount": object})
    odd.loc[0, ["abroad", "amount"]] = "unknown"
    odd.to_json(tmp_path / "odd.json", orient="records", lines=True)
    odd.loc[1, "amount"] = "inf"
    odd.to_csv(tmp_path / "odd.csv", index=False)
    scores = []
    for name in ("in.csv", "odd.json", "odd.csv"):
        printed = job(*command, tmp_path / name)
        scores.append(pd.read_parquet(tmp_path / "out").sort_values("time").probability[2:].tolist())
    assert scores[0] == scores[1] == scores[2]
    assert len(set(scores[0])) > 1
    assert printed["infinite"] == {"amount": 1}
    rows.assign(amount=None).to_csv(tmp_path / "broken.csv", index=False)
    assert '"amount" is empty' in failure(*command, tmp_path / "broken.csv")
    assert job(*command, tmp_path / "broken.csv", "--check-feed", "false")["rows"] == 2000
