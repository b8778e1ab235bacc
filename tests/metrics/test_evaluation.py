import dataclasses
import inspect

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F
from sklearn import metrics

import imbal_spark as im
from imbal_spark._utils import limits
from imbal_spark.metrics.scores import POS_LABEL
from imbal_spark.metrics.threshold import ThresholdRule


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    label = (random.random(5000) < 0.03).astype(int)
    score = 1 / (1 + np.exp(2 - 2 * label - random.normal(size=5000)))
    score = np.where(random.random(5000) < 0.5, score.round(1), score)
    weight = random.random(5000) * (random.random(5000) < 0.9)
    return pd.DataFrame({"label": label, "probability": score, "w": weight, "amount": random.exponential(80, 5000)})


@pytest.fixture(scope="module")
def scored(stored, data):
    return stored(data)


@pytest.mark.later_cases_slow
@pytest.mark.parametrize("driver_rows", [0, 10_000])
@pytest.mark.parametrize("weight_col", [None, "w"])
def test_metrics_and_curves_equal_scikit_learn(scored, data, weight_col, driver_rows, monkeypatch):
    monkeypatch.setattr(limits, "DRIVER_AGGREGATION_ROWS", driver_rows)
    result = im.evaluate(scored.repartition(7), weight_col=weight_col)
    given = (data.label, data.probability)
    weights = {"sample_weight": data.get(weight_col)}
    assert result.roc_auc == pytest.approx(metrics.roc_auc_score(*given, **weights), abs=1e-12)
    assert result.average_precision == pytest.approx(metrics.average_precision_score(*given, **weights), abs=1e-12)
    assert result.brier_score == pytest.approx(metrics.brier_score_loss(*given, **weights), abs=1e-12)

    fpr, tpr, thresholds = metrics.roc_curve(*given, **weights, drop_intermediate=False)
    roc = result.roc_curve()
    np.testing.assert_allclose(roc, np.column_stack([thresholds, fpr, tpr])[np.isin(thresholds, roc.threshold)])
    assert metrics.auc(roc.fpr, roc.tpr) == pytest.approx(result.roc_auc)
    precision, recall, thresholds = metrics.precision_recall_curve(*given, **weights)
    theirs = np.column_stack([np.append(thresholds, np.inf), precision, recall])[::-1]
    pr = result.pr_curve()
    np.testing.assert_allclose(pr, theirs[np.isin(theirs[:, 0], pr.threshold)])

    for threshold in (-1, 0, 0.0123, 0.3, 0.5, 0.777, 2):
        point = result.at(threshold)
        expected = metrics.confusion_matrix(data.label, data.probability >= threshold, **weights).ravel()
        np.testing.assert_allclose([point.tn, point.fp, point.fn, point.tp], expected, atol=1e-9)


def test_a_model_that_never_finds_10_cases_in_1000_has_accuracy_099_and_recall_0(spark):
    df = spark.range(1000).selectExpr("int(id < 10) AS label", "0.0 AS probability", "0 AS prediction")
    result = im.evaluate(df)
    report = im.classification_report(df)
    assert (result.at(0.5).accuracy, result.at(0.5).recall, result.roc_auc) == (0.99, 0, 0.5)
    assert (report.accuracy, report.per_class.recall[1], report.balanced_accuracy) == (0.99, 0, 0.5)


def test_the_cheapest_threshold_counts_amounts_and_reviews(scored, data):
    point = im.evaluate(scored, amount_col="amount").best_threshold("cost", cost_alert=5)

    def cost(threshold):
        alert = data.probability.to_numpy() >= threshold
        return 5 * alert.sum() + data.amount.to_numpy() @ (~alert & (data.label.to_numpy() == 1))

    assert (
        point.cost == pytest.approx(min(map(cost, data.probability.unique()))) == pytest.approx(cost(point.threshold))
    )
    assert point.amount_caught + point.amount_missed == pytest.approx(data.amount[data.label == 1].sum())


def test_arrays_and_vectors_give_the_positive_classes_entry(spark):
    scores = [(0, 0.0), (0, 0.4), (1, 0.3), (1, 1.0), (0, 0.1)]
    rows = [
        (y, [1 - p, p], [p], Vectors.dense(1 - p, p), Vectors.sparse(2, {i: v for i, v in enumerate([1 - p, p]) if v}))
        for y, p in scores
    ]
    df = spark.createDataFrame(rows, ["label", "pair", "single", "dense", "sparse"])
    for column, pos_label in [("pair", None), ("single", None), ("dense", None), ("sparse", None), ("sparse", 0)]:
        result = im.evaluate(df, score_col=column, pos_label=pos_label)
        assert (result.roc_auc, result.brier_score) == pytest.approx((5 / 6, 0.132))


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    ("label", "given", "recorded", "expected"),
    [
        ("IF(id < 7, 1, -1)", None, None, 1),
        ("id < 7", None, None, True),
        ("IF(id < 7, 'ok', 'bad')", None, None, "bad"),
        ("IF(id < 7, 2, 1)", None, None, 1),
        ("IF(id < 7, 'ok', 'bad')", None, "ok", "ok"),
        ("IF(id < 7, 'ok', 'bad')", "bad", "ok", "bad"),
        ("id % 3", 2, None, 2),
    ],
)
def test_the_positive_class(spark, label, given, recorded, expected):
    score = F.col("id").alias("probability", metadata={POS_LABEL: recorded} if recorded else {})
    result = im.evaluate(spark.range(10).select(F.expr(label).alias("label"), score), pos_label=given)
    assert (result.pos_label, result.brier_score) == (expected, None)


def test_unlabelled_rows_are_left_out_and_counted(spark):
    result = im.evaluate(spark.sql("VALUES (1, 0.9), (0, 0.1), (NULL, NULL), (NULL, 1.0) AS t(label, probability)"))
    assert (result.roc_auc, result.positives, result.negatives, result.unlabelled) == (1, 1, 1, 2)


@pytest.mark.parametrize(
    ("column", "settings", "message"),
    [
        ("nullif(id, 3)", {"score_col": "z"}, "null, NaN or infinite in 1 row"),
        ("IF(id < 2, double('nan'), 0)", {"score_col": "z"}, "null, NaN or infinite in 2 rows"),
        ("double('-inf')", {"score_col": "z"}, "infinite"),
        ("array(0.1, 0.2, 0.7)", {"score_col": "z"}, "more than two entries"),
        ("'0.5'", {"score_col": "z"}, "has the type string"),
        ("id - 1", {"weight_col": "z"}, "negative or infinite in 1 row"),
        ("1 - label", {"weight_col": "z"}, "the weight 0"),
        ("nullif(id, 0)", {"amount_col": "z"}, "missing or infinite in 1 positive row"),
        ("id % 3", {"label_col": "z"}, "Pass pos_label"),
        ("1", {"label_col": "z"}, "one class only"),
        ("1", {"pos_label": 5}, "class 5, which no row has"),
    ],
)
def test_bad_scores_are_refused(spark, column, settings, message):
    df = spark.range(10).selectExpr("id", "int(id < 3) AS label", "id / 10 AS probability")
    with pytest.raises(im.ImbalSparkError, match=message):
        im.evaluate(df.withColumn("z", F.expr(column)), **settings)


def test_scores_of_the_other_class_are_pointed_out(spark, caplog):
    assert im.evaluate(spark.range(9).selectExpr("id AS probability", "id < 2 AS label")).roc_auc == 0
    assert "has the lower scores" in caplog.text


def test_best_threshold_spells_out_and_describes_the_parameters_of_its_rule():
    _, *parameters = inspect.signature(im.Evaluation.best_threshold).parameters.values()
    spelled_out = [(parameter.name, parameter.annotation, parameter.default) for parameter in parameters]
    assert spelled_out == [(field.name, field.type, field.default) for field in dataclasses.fields(ThresholdRule)]
    for parameter in parameters:
        assert f"\n{parameter.name} : " in im.Evaluation.best_threshold.__doc__


@pytest.mark.parametrize("name", [field.name for field in dataclasses.fields(ThresholdRule)])
def test_best_threshold_hands_each_parameter_to_its_rule(name):
    with pytest.raises(im.ParameterError, match=f"^{name} must be"):
        im.Evaluation.best_threshold(None, **{name: "wrong"})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (im.evaluate, "Expected a Spark DataFrame"),
        (im.classification_report, "Expected a Spark DataFrame"),
        (im.prior_threshold, "Expected a Spark DataFrame"),
        (lambda rows: im.correct_prior(rows, original_prior=0.1, resampled_prior=0.5), "Expected a Spark DataFrame"),
        (lambda rows: im.evaluate(rows, scores_col="p"), 'Did you mean "score_col"'),
        (im.Evaluation, "Get one from evaluate"),
    ],
)
def test_a_pandas_dataframe_or_a_mistyped_argument_gets_our_own_error(data, call, message):
    with pytest.raises(im.ParameterError, match=message):
        call(data)
