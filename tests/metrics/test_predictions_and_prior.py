import numpy as np
import pandas as pd
import pytest
from imblearn.metrics import classification_report_imbalanced, sensitivity_specificity_support
from sklearn import metrics

import imbal_spark as im
from tests.support import classes


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("weight_col", [None, "w"])
def test_a_report_of_many_classes_equals_scikit_learn(spark, weight_col):
    random = np.random.default_rng(0)
    label = random.choice(4, 600, p=[0.7, 0.2, 0.07, 0.03])
    prediction = np.where(random.random(600) < 0.6, label, random.integers(5, size=600)).astype(float)
    data = pd.DataFrame({"label": label, "prediction": prediction, "w": random.random(600)})
    report = im.classification_report(spark.createDataFrame(data), weight_col=weight_col)
    given = {"y_true": label, "y_pred": prediction, "sample_weight": data.get(weight_col)}

    np.testing.assert_allclose(report.confusion_matrix, metrics.confusion_matrix(**given))
    columns = ["precision", "recall", "f1", "support"]
    np.testing.assert_allclose(report.per_class[columns].T, metrics.precision_recall_fscore_support(**given))
    if weight_col is None:
        np.testing.assert_allclose(report.per_class.specificity, sensitivity_specificity_support(**given)[1])
    assert report.macro["f1"] == pytest.approx(metrics.f1_score(**given, average="macro"))
    assert report.weighted["precision"] == pytest.approx(metrics.precision_score(**given, average="weighted"))
    assert report.accuracy == pytest.approx(metrics.accuracy_score(**given))
    assert report.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(**given))
    assert report.mcc == pytest.approx(metrics.matthews_corrcoef(**given))
    assert "weighted mean" in str(report)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("n_classes", "weight_col", "settings"), [(2, None, {}), (12, "w", {"alpha": 0.7})])
def test_g_mean_and_index_balanced_accuracy_equal_imbalanced_learn(spark, n_classes, weight_col, settings):
    random = np.random.default_rng(0)
    label = np.minimum(random.geometric(0.4, 600), n_classes)
    # Class 0 is predicted, but no row has it.
    prediction = np.where(random.random(600) < 0.6, label, random.integers(n_classes, size=600))
    data = pd.DataFrame({"label": label, "prediction": prediction, "w": 50 * random.random(600)})
    report = im.classification_report(spark.createDataFrame(data), weight_col=weight_col, **settings)

    # imbalanced-learn takes sums of weights from the number of rows, which is right only if the mean weight is 1.
    weights = data.w / data.w.mean() if weight_col else None
    expected = classification_report_imbalanced(label, prediction, sample_weight=weights, output_dict=True, **settings)
    for ours, theirs in {"specificity": "spe", "g_mean": "geo", "iba": "iba"}.items():
        by_class = [expected[str(name)][theirs] for name in report.per_class.index]
        assert report.per_class[ours].tolist() == pytest.approx(by_class, abs=1e-9)
        assert report.macro[ours] == pytest.approx(np.mean(by_class), abs=1e-9)
        assert report.weighted[ours] == pytest.approx(expected[f"avg_{theirs}"], abs=1e-9)


def test_an_alpha_above_one_is_refused(spark):
    with pytest.raises(im.ParameterError, match="alpha must be a number from 0 to 1"):
        im.classification_report(spark.range(2).selectExpr("id AS label", "id AS prediction"), alpha=10)


def test_boolean_labels_meet_numeric_predictions(spark):
    df = spark.sql("VALUES (true, 1D), (false, 1D), (false, 0D), (NULL, NULL) AS t(label, prediction)")
    report = im.classification_report(df)
    assert (report.confusion_matrix.to_numpy().tolist(), report.unlabelled) == ([[1, 1], [0, 1]], 1)


@pytest.mark.parametrize(
    ("prediction", "message"),
    [("nullif(label, 1)", "missing in 2 rows"), ("x", "no class label"), ("'a'", "like the labels")],
)
def test_bad_predictions_are_refused(spark, prediction, message):
    with pytest.raises(im.DataError, match=message):
        im.classification_report(classes(spark, [8, 2]).selectExpr("*", f"{prediction} AS prediction"))


def test_the_prior_threshold_at_one_to_four_is_a_fifth(spark):
    assert im.prior_threshold(classes(spark, [80, 20]), "label") == 0.2


def test_the_prior_correction_undoes_under_sampling(spark):
    """Where a share p of rows is positive, keeping a quarter of the negatives makes it p / (p + (1 - p) / 4)."""
    df = spark.range(11).selectExpr("id / 10 AS p").selectExpr("p", "p / (p + (1 - p) / 4) AS probability")
    df = df.union(spark.sql("SELECT NULL, NULL"))
    balanced, plan = im.RandomUnderSampler().resample(classes(spark, [80, 20]))
    for priors in (
        {"original_prior": 0.2, "resampled_prior": 0.5},
        {"priors_from": plan},
        {"priors_from": balanced},
        {"priors_from": im.SamplingPlan({0: 1, 1: 1}, {0: 7, 1: 7}, 0), "original_prior": 0.2},
    ):
        result = im.correct_prior(df, **priors).toPandas()
        np.testing.assert_allclose(result.corrected_probability, result.p)


def test_the_prior_correction_assumes_no_prior(spark):
    df = spark.range(3).selectExpr("id / 3 AS probability")
    for priors in ({"original_prior": 0.2}, {"priors_from": df}, {"priors_from": im.SMOTE()}):
        with pytest.raises(im.ParameterError, match="original_prior and resampled_prior"):
            im.correct_prior(df, **priors)


def test_the_prior_correction_refuses_what_is_no_probability(spark):
    with pytest.raises(im.DataError, match="no probability"):
        im.correct_prior(spark.range(3), original_prior=0.2, resampled_prior=0.5, score_col="id")
