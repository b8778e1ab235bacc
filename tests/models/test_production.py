"""One model of every kind of feature: its costs, reasons and drift, without Spark, in MLflow and on a stream."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier

import imbal_spark as im
from imbal_spark.cli.main import main

SAVED = Path(__file__).parent / "saved"


def payments(n_rows, seed):
    """Fraud is told by a high risk, and less by some merchants."""
    random = np.random.default_rng(seed)
    merchant = random.integers(40, size=n_rows)
    risk = random.normal(size=n_rows)
    fraud = 2 * risk + (merchant < 4) + random.logistic(size=n_rows) > 3.5
    return pd.DataFrame(
        {
            "id": np.arange(n_rows),
            "risk.score": risk,
            "amount": np.where(random.random(n_rows) < 0.02, np.nan, random.lognormal(3, 1, n_rows).round(2)),
            "items": random.integers(1, 9, n_rows),
            "merchant": [f"m{number}" for number in merchant],
            "zip_code": random.integers(30, size=n_rows),
            "channel": random.choice(["web", "店", "", None], n_rows),
            "abroad": random.random(n_rows) < 0.3,
            "paid_at": pd.Timestamp("2024-03-01") + pd.to_timedelta(random.integers(20 * 86400, size=n_rows), "s"),
            "pair": random.normal(size=(n_rows, 2)).tolist(),
            "label": np.where(fraud, "fraud", "ok"),
        }
    )


@pytest.fixture(scope="module")
def today(stored):
    return stored(payments(3000, 1))


@pytest.fixture(scope="module")
def model(stored):
    boosting = HistGradientBoostingClassifier(max_iter=25, max_leaf_nodes=8)
    return im.BalancedBaggingClassifier(estimator=boosting, n_estimators=2, id_col="id").fit(stored(payments(3000, 0)))


@pytest.fixture(scope="module")
def by_costs(model):
    return model.with_costs(amount_col="amount", cost_alert=5)


@pytest.fixture(scope="module")
def saved(by_costs, tmp_path_factory):
    path = tmp_path_factory.mktemp("production") / "model"
    by_costs.save(path)
    return path


def ordered(df):
    return pd.DataFrame([row.asDict(recursive=True) for row in df.orderBy("id").collect()])


@pytest.fixture(scope="module")
def expected(by_costs, today):
    return ordered(by_costs.explain(by_costs.transform(today), top=None))


def test_the_cost_rule_alerts_where_probability_times_amount_pays_for_a_review(model, expected):
    pays = expected.probability * expected.amount >= 5
    is_alert = pays.where(expected.amount.notna(), expected.probability >= model.threshold)
    assert (expected.prediction == "fraud").tolist() == is_alert.tolist()
    assert 0 < pays.sum() != (expected.probability >= model.threshold).sum()


def test_the_cost_rule_is_saved_kept_in_a_pipeline_and_replaced_by_a_threshold(spark, by_costs, saved, today):
    loaded = im.load_model(spark, saved)
    assert loaded.costs == im.ml.as_stage(loaded).to_model().costs == {"amount_col": "amount", "cost_alert": 5}
    assert (loaded.base_value, loaded.with_threshold(0.5).costs) == (by_costs.base_value, None)
    with pytest.raises(im.DataError, match='does not have: "fee"'):
        by_costs.with_costs(cost_fp="fee", cost_fn=9).transform(today)
    with pytest.raises(im.DataError, match='"channel" has the type string'):
        by_costs.with_costs(cost_fp="channel", cost_fn=9).transform(today)


def test_reasons_are_the_users_columns_with_their_values_and_add_up(model, today, expected):
    totals = [sum(reason["contribution"] for reason in reasons) for reasons in expected.reasons]
    np.testing.assert_allclose(np.add(totals, model.base_value), logit(expected.probability), atol=1e-9)
    row = expected.loc[expected.probability.idxmax()]
    values = {reason["feature"]: reason["value"] for reason in row.reasons}
    assert sorted(values) == sorted(model.feature_cols)
    assert (next(iter(values)), values["merchant"], values["items"]) == ("risk.score", row.merchant, str(row["items"]))

    explained = model.explain(today.where("id < 50"), top=2, reasons_col="why")
    assert explained.columns == [*today.columns, "why"]
    for short, whole in zip(ordered(explained).why, expected.reasons, strict=False):
        assert [each["contribution"] for each in short] == pytest.approx([each["contribution"] for each in whole[:2]])
    with pytest.raises(im.DataError, match="Pass another reasons_col"):
        model.explain(explained, reasons_col="WHY")
    assert model.explain(today.where("id < 0")).collect() == []


def assert_same(actual, expected):
    np.testing.assert_allclose(actual.probability, expected.probability, rtol=1e-12)
    assert actual.prediction.tolist() == expected.prediction.tolist()


def test_a_local_model_gives_the_scores_and_reasons_of_spark(saved, expected):
    local = im.load_local_model(saved)
    rows = payments(3000, 1)
    assert local.classes_.tolist() == ["fraud", "ok"]
    probabilities = np.column_stack([expected.probability, 1 - expected.probability])
    assert local.predict_proba(rows).tolist() == probabilities.tolist()
    assert local.predict_proba(rows[7:8]).tolist() == probabilities[7:8].tolist()
    assert local.predict(rows).tolist() == expected.prediction.tolist()
    assert (local.predict_proba(rows[:0]).shape, local.predict(rows[:0]).shape) == ((0, 2), (0,))
    for ours, sparks in zip(local.explain(rows[:30], top=1).reasons, expected.reasons, strict=False):
        assert ours[0]["feature"] == sparks[0]["feature"]
        assert ours[0]["contribution"] == pytest.approx(sparks[0]["contribution"])


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.convert_dtypes(),
        lambda rows: rows.astype(object).rename(columns=str.upper).set_axis(rows.id * 0),
        lambda rows: rows.astype({"zip_code": float, "abroad": int, "channel": "category", "paid_at": str}),
        lambda rows: rows.assign(paid_at=rows.paid_at.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata")),
        lambda rows: rows.assign(paid_at=(rows.paid_at + pd.Timedelta("2h")).dt.strftime("%Y-%m-%dT%H:%M:%S+02:00")),
        lambda rows: rows.assign(paid_at=(rows.paid_at - pd.Timedelta("3h")).astype(str) + " GMT-3"),
        lambda rows: rows.assign(paid_at=(rows.paid_at + pd.Timedelta("1h")).astype(str) + " Europe/Berlin"),
        lambda rows: rows.assign(amount=rows.amount.fillna(np.inf), items=rows["items"].map(Decimal)),
    ],
)
def test_a_local_model_reads_columns_in_any_type_that_pandas_gives_them(saved, expected, change):
    assert_same(im.load_local_model(saved).transform(change(payments(3000, 1))), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns=["merchant", "pair"]), 'does not have: "merchant", "pair"'),
        (lambda rows: rows.assign(items="many"), 'needs numbers in "items"'),
        (lambda rows: rows.assign(paid_at=5), 'needs times in "paid_at"'),
        (lambda rows: rows.assign(pair=1.0), 'needs arrays of numbers in "pair"'),
        (lambda rows: pd.concat([rows, rows.merchant], axis=1), "several columns"),
        (lambda rows: rows.to_numpy(), "Expected a pandas DataFrame"),
    ],
)
def test_a_local_model_names_what_is_wrong_with_its_input(saved, change, message):
    with pytest.raises(im.ImbalSparkError, match=message):
        im.load_local_model(saved).predict(change(payments(5, 1)))


def test_a_local_model_imports_no_pyspark_and_needs_none(saved, tmp_path):
    payments(3, 1).to_pickle(tmp_path / "rows.pkl")
    code = (
        "import sys, pandas; sys.modules['pyspark'] = sys.modules['sklearn'] = None; import imbal_spark as im; "
        f"print(im.load_local_model(r'{saved}').explain(pandas.read_pickle(r'{tmp_path}/rows.pkl')).shape)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "(3, 12)", done.stderr


@pytest.mark.slow
def test_a_local_model_reads_vectors_as_objects_and_from_parquet(spark, stored, today, tmp_path):
    from pyspark.ml.linalg import Vectors
    from sklearn.linear_model import LogisticRegression

    rows = stored(today.select("id", array_to_vector("pair").alias("v"), "label"))
    model = im.ResampledClassifier(estimator=LogisticRegression(), id_col="id").fit(rows)
    model.save(tmp_path / "model")
    vectors = [Vectors.dense(1, 2), Vectors.sparse(2, {1: 3}), None]
    batch = spark.createDataFrame(list(enumerate(vectors)), ["id", "v"])
    batch.write.parquet(str(tmp_path / "rows"))
    for frame in (pd.DataFrame({"v": vectors}), pd.read_parquet(tmp_path / "rows").sort_values("id")):
        assert_same(im.load_local_model(tmp_path / "model").transform(frame), ordered(model.transform(batch)))


def test_models_of_earlier_formats_score_and_explain_without_spark():
    scores = pd.DataFrame(json.loads((SAVED / "scores.json").read_text("utf-8")))
    for name in ("v1-trees", "v1-linear", "v2-linear"):
        local = im.load_local_model(SAVED / name)
        explained = local.explain(local.transform(scores), top=None)
        np.testing.assert_allclose(explained.probability, scores[name], rtol=1e-12)
        totals = [sum(reason["contribution"] for reason in reasons) for reasons in explained.reasons]
        np.testing.assert_allclose(np.add(totals, local.base_value), logit(scores[name]), atol=1e-6)

    expected = pd.read_json(SAVED / "v3-classes.json", convert_dates=False, precise_float=True)
    local = im.load_local_model(SAVED / "v3-classes")
    np.testing.assert_allclose(local.predict_proba(expected), np.vstack(expected.probability), rtol=1e-9)
    assert local.predict(expected).tolist() == expected.prediction.tolist()


def test_a_damaged_or_remote_model_is_named_as_such_without_spark(tmp_path):
    for name in ("manifest", "arrays"):
        (tmp_path / name).mkdir()
        for file in (SAVED / "v2-linear" / name).glob("part*"):
            (tmp_path / name / file.name).write_bytes(file.read_bytes()[: -1 if name == "manifest" else 200])
    for path, message in [(tmp_path, "damaged"), (tmp_path / "no", "no model at"), ("s3://a/b", "Copy or mount")]:
        with pytest.raises(im.StorageError, match=message):
            im.load_local_model(path)


def test_drift_is_the_population_stability_index_over_the_references_deciles(model, stored, today):
    usual = payments(3000, 1)
    shifted = payments(3000, 2).assign(
        **{"risk.score": lambda rows: rows["risk.score"] + 1},
        merchant=lambda rows: rows.merchant.mask(rows.id % 4 == 0, "new"),
        channel=lambda rows: rows.channel.mask(rows.id % 2 == 0, None),
    )
    watched = model.with_reference(today)
    drift = watched.drift(stored(shifted))

    edges = [-np.inf, *np.quantile(usual["risk.score"], np.arange(1, 10) / 10), np.inf]
    before, after = (np.histogram(rows["risk.score"], edges)[0] / 3000 for rows in (usual, shifted))
    assert drift.features.psi["risk.score"] == pytest.approx((after - before) @ np.log(after / before), rel=0.01)
    assert (set(drift.drifted), drift.score_drifted, drift.rows) == ({"risk.score", "merchant", "channel"}, True, 3000)
    assert drift.features.unseen_share["merchant"] == 0.25
    assert drift.features.missing_share["channel"] == shifted.channel.isna().mean()
    assert drift.alert_rate == model.transform(stored(shifted)).where("prediction = 'fraud'").count() / 3000
    assert drift.expected_alert_rate == model.transform(today).where("prediction = 'fraud'").count() / 3000
    assert json.loads(json.dumps(drift.to_dict(), allow_nan=False))["drifted"] == drift.drifted
    assert "Drift in 3 features" in str(drift)
    assert next(iter(watched.feature_importances)) == "risk.score"

    stricter = watched.with_threshold(0.4).drift(today)
    assert stricter.expected_alert_rate == pytest.approx(stricter.alert_rate, rel=0.05)
    assert (stricter.features.psi.max(), stricter.score_psi) == (0, 0)


def test_usual_tiny_and_empty_batches_have_no_drift_and_a_model_keeps_no_level(model, today, saved):
    for batch in (today, today.where("id < 12"), today.where("id < 0"), today.where("paid_at < '2024-03-01 06:00'")):
        assert model.drift(batch).drifted == []
    assert '"m17"' not in next(saved.glob("manifest/part*")).read_text("utf-8")


def test_a_large_reference_is_counted_whole_however_it_is_partitioned(model, today, monkeypatch):
    monkeypatch.setattr("imbal_spark._utils.limits.REFERENCE_SAMPLE_ROWS", 500)
    first, second = (model.with_reference(rows).reference for rows in (today, today.repartition(3, "merchant")))
    assert (first.rows, first.bins, first.histograms) == (3000, second.bins, second.histograms)


def test_a_model_without_a_reference_still_tells_missing_shares_and_alerts(spark, test):
    drift = im.load_model(spark, SAVED / "v2-linear").drift(test)
    assert drift.features.missing_share["gappy"] == pytest.approx(0.1, abs=0.02)
    assert (drift.to_dict()["score_psi"], drift.expected_alert_rate, drift.drifted) == (None, None, [])
    assert "with_reference" in str(drift)


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_a_stream_is_scored_and_explained_and_resumes_from_its_checkpoint(spark, saved, today, expected, tmp_path):
    for part in ("id < 100", "id BETWEEN 100 AND 199"):
        today.where(part).write.mode("append").parquet(str(tmp_path / "in"))
        model = im.load_model(spark, saved)
        stream = spark.readStream.schema(today.schema).parquet(str(tmp_path / "in"))
        alerts = model.explain(model.transform(stream).where("prediction = 'fraud'"), top=1)
        writer = alerts.writeStream.trigger(availableNow=True).option("checkpointLocation", str(tmp_path / "state"))
        assert writer.start(str(tmp_path / "out")).awaitTermination(120)

    written = ordered(spark.read.parquet(str(tmp_path / "out")))
    wanted = expected[(expected.id < 200) & (expected.prediction == "fraud")]
    assert_same(written, wanted)
    assert [each[0]["feature"] for each in written.reasons] == [each[0]["feature"] for each in wanted.reasons]
    with pytest.raises(im.ParameterError, match="foreachBatch"):
        model.drift(stream)


def score(capsys, source, model, target):
    main(["score", f"--input={source}", f"--model={model}", f"--output={target}", "--reasons=2", "--json"])
    return json.loads(capsys.readouterr().out)


def test_the_score_job_explains_the_alerts_alone_and_tells_the_drift(spark, saved, today, expected, tmp_path, capsys):
    today.write.parquet(str(tmp_path / "in"))
    result = score(capsys, tmp_path / "in", saved, tmp_path / "out")
    written = ordered(spark.read.parquet(str(tmp_path / "out")))
    assert_same(written, expected)
    assert written.reasons.notna().tolist() == (expected.prediction == "fraud").tolist()
    assert result["drift"] == im.load_model(spark, saved).drift(today).to_dict()
    assert result["alerts"] == (expected.prediction == "fraud").sum()


@pytest.mark.slow
def test_the_score_job_writes_reasons_for_three_classes_to_csv(spark, tmp_path, capsys):
    rows = pd.read_json(SAVED / "v3-classes.json", convert_dates=False)
    rows[["merchant", "paid_at"]].to_csv(tmp_path / "in.csv", index=False)
    result = score(capsys, tmp_path / "in.csv", SAVED / "v3-classes", tmp_path / "out.csv")
    written = pd.concat(map(pd.read_csv, (tmp_path / "out.csv").glob("part*")))
    decision = im.load_local_model(SAVED / "v3-classes").decision
    assert written.reasons.notna().tolist() == (written.prediction != decision.labels[decision.usual_position]).tolist()
    assert {len(json.loads(reasons)) for reasons in written.reasons.dropna()} == {2}
    assert sorted(result["predictions"].values()) == sorted(rows.prediction.value_counts())


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    return pytest.importorskip("mlflow")


@pytest.mark.slow
def test_a_logged_model_loads_as_a_pyfunc_and_as_itself(mlflow, by_costs, expected, tmp_path):
    experiment = mlflow.create_experiment("fraud", artifact_location=str(tmp_path / "artifacts"))
    with mlflow.start_run(experiment_id=experiment):
        uri = im.mlflow.log_model(by_costs, "fraud", reasons=2).model_uri
    pyfunc = mlflow.pyfunc.load_model(uri)
    assert pyfunc.metadata.signature.inputs.input_names() == by_costs.feature_cols
    requirements = Path(mlflow.pyfunc.get_model_dependencies(uri)).read_text()
    assert f"imbal-spark=={im.__version__}" in requirements
    assert "pyspark" not in requirements

    scored = pyfunc.predict(payments(3000, 1))
    assert_same(scored, expected)
    assert scored.reasons.map(len).tolist() == (2 * (expected.prediction == "fraud")).tolist()
    assert im.mlflow.load_model(uri).costs == by_costs.costs


@pytest.mark.slow
def test_a_pyfunc_runs_as_a_spark_udf(mlflow, spark, by_costs, today, expected, tmp_path):
    im.mlflow.save_model(by_costs, tmp_path / "model", reasons=1)
    udf = mlflow.pyfunc.spark_udf(spark, str(tmp_path / "model"))
    scored = ordered(today.select("id", udf(F.struct("*")).alias("scored")).select("id", "scored.*"))
    assert_same(scored, expected)
    is_alert = expected.prediction == "fraud"
    assert [each[0]["feature"] for each in scored.reasons[is_alert]] == [
        each[0]["feature"] for each in expected.reasons[is_alert]
    ]


@pytest.mark.slow
def test_a_served_model_answers_over_http(mlflow, by_costs, expected, tmp_path):
    psutil = pytest.importorskip("psutil")
    im.mlflow.save_model(by_costs, tmp_path / "model", reasons=1)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        "models",
        "serve",
        "-m",
        tmp_path / "model",
        "--env-manager",
        "local",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    server = psutil.Popen([sys.executable, "-m", "mlflow", *command], env=environment)

    records = json.loads(payments(3000, 1)[:100].to_json(orient="records", date_format="iso", double_precision=15))
    body = json.dumps({"dataframe_records": records}).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"})
    without_proxies = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    answer = None
    try:
        for _ in range(120):
            with suppress(urllib.error.URLError):
                answer = pd.DataFrame(json.load(without_proxies.open(request))["predictions"])
                break
            time.sleep(1)
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()
    assert_same(answer, expected[:100])
    assert answer.reasons.map(len).tolist() == (expected.prediction[:100] == "fraud").astype(int).tolist()
