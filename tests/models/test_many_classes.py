import functools
import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import imbal_spark as im
from imbal_spark.cli.main import main

NAMES = np.array(["<rare>", "common", "middle"])
SIZES = np.array([72, 4665, 263])
COSTS = np.array([[0, 50, 1], [1, 0, 1], [1, 2, 0]])
LINEAR = {"estimator": LogisticRegression()}
CLASSIFIERS = {
    "bagging": im.BalancedBaggingClassifier(sampling_strategy=0.2, **LINEAR),
    "easy": im.EasyEnsembleClassifier(n_estimators=2, **LINEAR),
    "costs": im.ResampledClassifier(
        sampler=im.RandomUnderSampler(sampling_strategy={"common": 1000}),
        cost_matrix={
            true: dict(zip(NAMES.tolist(), row, strict=True))
            for true, row in zip(NAMES.tolist(), COSTS.tolist(), strict=True)
        },
        **LINEAR,
    ),
}


def make_rows(seed):
    classes = np.repeat(np.arange(3), SIZES)
    x = np.random.default_rng(seed).normal(size=(len(classes), 2)) + np.array([[2.5, 0], [0, 0], [0, 2.5]])[classes]
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": NAMES[classes]})


@pytest.fixture(scope="module")
def rows(stored):
    return stored(make_rows(0))


@pytest.fixture(scope="module")
def new_rows(stored):
    return stored(make_rows(1))


@pytest.fixture(scope="module")
def fitted(rows):
    return functools.cache(lambda name: CLASSIFIERS[name].fit(rows))


@pytest.mark.slow
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_probabilities_are_calibrated_and_the_prediction_follows_the_rule(fitted, rows, spark, tmp_path, name):
    fitted(name).save(tmp_path / "model")
    model = im.load_model(spark, tmp_path / "model")
    scored = model.transform(rows).toPandas()
    probabilities = np.vstack(scored.probability)
    assert (model.classes, model.threshold) == (NAMES.tolist(), None)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(probabilities.mean(axis=0), SIZES / 5000, rtol=0.15)
    best = (probabilities @ COSTS).argmin(axis=1) if name == "costs" else (probabilities / SIZES).argmax(axis=1)
    np.testing.assert_array_equal(scored.prediction, NAMES[best])
    assert metrics.roc_auc_score(scored.label, probabilities, multi_class="ovr") > 0.93


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_the_evaluation_is_scikit_learns_and_its_report_escapes_the_classes(fitted, new_rows):
    model = fitted("bagging")
    scored = im.ml.as_stage(model).transform(new_rows)
    frame = scored.toPandas()
    truth = frame.label.to_numpy()[:, None] == NAMES
    expected = metrics.average_precision_score(truth, np.vstack(frame.probability), average=None)
    result = im.evaluate(scored)
    np.testing.assert_allclose(result.per_class().average_precision, expected, atol=1e-9)
    assert result.average_precision == pytest.approx(expected.mean(), abs=1e-9)
    np.testing.assert_array_equal(
        result.predictions.confusion_matrix, metrics.confusion_matrix(frame.label, frame.prediction)
    )
    assert im.evaluate(scored, pos_label="middle").average_precision == pytest.approx(expected[2], abs=1e-9)
    page = im.Report(result, model=model).html()
    assert "as &lt;rare&gt;" in page
    assert "<rare>" not in page
    with pytest.raises(im.ParameterError, match="has no threshold"):
        model.with_threshold(0.5)


@pytest.mark.parametrize(
    ("classifier", "message"),
    [
        (im.SelfPacedEnsembleClassifier(), "takes two classes.*balanced-bagging"),
        (im.ResampledClassifier(pos_label="middle"), "are for two classes"),
        (im.ResampledClassifier(cost_matrix={"middle": {"common": 1}}), "Give every mistake a cost"),
    ],
)
def test_what_does_not_suit_three_classes_is_refused(rows, classifier, message):
    with pytest.raises(im.ImbalSparkError, match=message):
        classifier.fit(rows)


@pytest.mark.slow
def test_the_jobs_take_three_classes_and_a_booster_by_name(spark, tmp_path, capsys):
    def job(*arguments):
        main([*map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    # This column tells the rare class alone, as an honest measurement may.
    make_rows(0).eval("c = b + 99 * (label == '<rare>')").to_parquet(tmp_path / "rows.parquet")
    source = ["--input", tmp_path / "rows.parquet"]
    booster = ["--estimator", "XGBClassifier", "--estimator-params", "{max_depth: 2}", "--n-estimators", 2]
    trained = job("train", *source, *booster, "--output", tmp_path / "out")
    assert trained["average_precision"] > 0.8
    assert sum(trained["confusion_matrix"]["common"].values()) == 933
    assert "The confusion matrix" in (tmp_path / "out/report.html").read_text()

    scored = job("score", *source, "--model", tmp_path / "out/model", "--output", tmp_path / "scored.csv")
    (part,) = (tmp_path / "scored.csv").glob("part*")
    written = pd.read_csv(part)
    assert written.prediction.value_counts().to_dict() == scored["predictions"]
    assert sum(json.loads(written.probability[0])) == pytest.approx(1)

    compared = job(
        "compare", *source, "--methods", "class-weight,rusboost", "--n-splits", 3, "--estimator", "GaussianNB"
    )
    assert compared["methods"]["class-weight"]["balanced_accuracy"]["mean"] > 0.85
    assert "takes two classes" in compared["failures"]["rusboost"]
