import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession
from sklearn.naive_bayes import GaussianNB

import imbal_spark as im

SAVED = Path(__file__).parent / "saved"


def scores(model, spark):
    rows = [(row["a.b"], row["gappy"], row["shop"]) for row in json.loads((SAVED / "scores.json").read_text("utf-8"))]
    scored = model.transform(spark.createDataFrame(rows, "`a.b` double, gappy double, shop string"))
    return [row.probability for row in scored.collect()]


@pytest.mark.parametrize("name", ["v1-trees", "v1-linear", "v1-oldest-versions", "v2-linear"])
def test_a_model_saved_by_an_earlier_release_scores_the_same_and_saves_again(spark, tmp_path, name):
    model = im.load_model(spark, SAVED / name)
    expected = [row[name] for row in json.loads((SAVED / "scores.json").read_text("utf-8"))]
    np.testing.assert_allclose(scores(model, spark), expected, rtol=1e-12)
    model.with_threshold(float("inf")).save(tmp_path / "copy[1]")
    copy = im.load_model(spark, tmp_path / "copy[1]")
    assert scores(copy, spark) == scores(model, spark)
    assert (copy.threshold, copy.summary, copy.pos_label) == (float("inf"), model.summary, "fraud")
    with pytest.raises(im.StorageError, match="exists already"):
        model.save(tmp_path / "copy[1]")


@pytest.mark.slow
def test_pickled_members_need_an_opt_in_to_save_and_to_load(spark, train, tmp_path):
    model = im.ResampledClassifier(estimator=GaussianNB()).fit(train)
    with pytest.raises(im.ParameterError, match="allow_pickle"):
        model.save(tmp_path / "model")
    model.save(tmp_path / "model", allow_pickle=True)
    with pytest.raises(im.StorageError, match="allow_pickle"):
        im.load_model(spark, tmp_path / "model")
    assert scores(im.load_model(spark, tmp_path / "model", allow_pickle=True), spark) == scores(model, spark)


def test_loading_without_a_session_is_our_error():
    with pytest.raises(im.ParameterError, match=r"Call it as load_model\(spark, path"):
        im.load_model("model")
    with pytest.raises(im.ParameterError, match="needs a SparkSession"):
        im.load_model(None, "model")


def test_a_wrong_kind_of_argument_to_a_model_is_our_error(spark, tmp_path, monkeypatch):
    model = im.load_model(spark, SAVED / "v2-linear")
    for method in (model.transform, model.check_feed):
        with pytest.raises(im.ParameterError, match="Spark DataFrame"):
            method(pd.DataFrame({"gappy": [1.0]}))
    with pytest.raises(im.ParameterError, match="path must be"):
        model.save(spark)
    with pytest.raises(im.ParameterError, match="path must be"):
        im.load_model(spark, None)

    def no_session():
        raise PySparkRuntimeError("No active session")

    monkeypatch.setattr(SparkSession, "active", no_session)
    with pytest.raises(im.ParameterError, match="no session is active"):
        model.save(tmp_path / "model")


def edit(old, new):
    def change(folder):
        (file,) = folder.glob("manifest/part*")
        file.write_text(file.read_text().replace(old, new))

    return change


def truncate(folder):
    (file,) = folder.glob("arrays/part*")
    file.write_bytes(file.read_bytes()[:200])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no model at"),
        (lambda folder: shutil.rmtree(folder / "manifest"), "has no manifest"),
        (lambda folder: shutil.rmtree(folder / "arrays"), "damaged"),
        (truncate, "damaged"),
        (edit('"fraud"', '"ok"'), "damaged"),
        (edit("{", ""), "damaged"),
        (edit('"version": 1', '"version": 99'), "format version 99.*Upgrade"),
    ],
)
def test_a_damaged_partial_or_newer_model_is_named_as_such(spark, tmp_path, damage, message):
    damage(Path(shutil.copytree(SAVED / "v1-trees", tmp_path / "model")))
    with pytest.raises(im.StorageError, match=message):
        im.load_model(spark, tmp_path / "model")


def test_a_saved_model_of_three_classes_a_large_category_and_a_time_scores_the_same(spark):
    expected = pd.read_json(SAVED / "v3-classes.json", convert_dates=False, precise_float=True)
    rows = spark.createDataFrame(
        expected[["merchant", "paid_at"]].to_numpy().tolist(), "merchant string, paid_at string"
    )
    scored = im.load_model(spark, SAVED / "v3-classes").transform(rows).toPandas()
    np.testing.assert_allclose(np.vstack(scored.probability), np.vstack(expected.probability), rtol=1e-9)
    assert scored.prediction.tolist() == expected.prediction.tolist()


def test_a_saved_model_with_costs_and_a_reference_decides_explains_and_watches_the_same(spark):
    expected = json.loads((SAVED / "v4-costs.json").read_text("utf-8"))
    rows = spark.createDataFrame(expected["rows"], "x double, shop string, amount double")
    model = im.load_model(spark, SAVED / "v4-costs")
    scored = model.explain(model.transform(rows), top=1).collect()
    np.testing.assert_allclose([row.probability for row in scored], expected["probability"], rtol=1e-9)
    np.testing.assert_allclose([row.reasons[0].contribution for row in scored], expected["contribution"], atol=1e-9)
    assert [row.prediction for row in scored] == expected["prediction"]
    assert model.drift(rows).features.psi.to_dict() == pytest.approx(expected["psi"])
