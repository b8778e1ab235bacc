import dataclasses
import functools

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F
from scipy.special import expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import imbal_spark as im
from imbal_spark._learning import training
from imbal_spark._utils import limits
from tests.support import classes, count_by

BOOSTING = HistGradientBoostingClassifier(max_iter=15, max_leaf_nodes=4, min_samples_leaf=5)
CLASSIFIERS = {
    "bagging": im.BalancedBaggingClassifier(sampling_strategy=0.1),
    "bagged-draws": im.BalancedBaggingClassifier(sampler=im.RandomUnderSampler(), n_estimators=2, estimator=BOOSTING),
    "bagged-without-weights": im.BalancedBaggingClassifier(
        sampling_strategy=0.2, estimator=LinearDiscriminantAnalysis()
    ),
    "forest": im.BalancedRandomForestClassifier(n_estimators=15, max_depth=4),
    "easy": im.EasyEnsembleClassifier(n_estimators=3),
    "easy-votes": im.EasyEnsembleClassifier(n_estimators=7, estimator=BOOSTING, voting="hard", replacement=True),
    "cascade": im.BalanceCascadeClassifier(n_estimators=3, estimator=BOOSTING),
    "self-paced": im.SelfPacedEnsembleClassifier(n_estimators=3, estimator=BOOSTING),
    "rusboost": im.RUSBoostClassifier(n_estimators=8),
    "plain": im.ResampledClassifier(estimator=LogisticRegression()),
    "weighted": im.ResampledClassifier(sampler=im.ClassWeighter(), estimator=BOOSTING),
    "over-under": im.ResampledClassifier(
        sampler=[im.SMOTE(sampling_strategy=0.1), im.RandomUnderSampler()], estimator=BOOSTING
    ),
}


@pytest.fixture(scope="module")
def fitted(train):
    return functools.cache(lambda name: CLASSIFIERS[name].fit(train))


def probabilities(model, df):
    return model.transform(df).orderBy(df.columns[-2]).select("probability").toPandas().probability.to_numpy()


@pytest.mark.later_cases_slow
@pytest.mark.on_connect
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_with_50_positives_probabilities_rank_well_and_are_on_the_real_base_rate(fitted, test, name):
    model = fitted(name)
    scored = model.transform(test).toPandas()
    assert roc_auc_score(scored.label == "fraud", scored.probability) > 0.85
    assert 0.7 < scored.probability.mean() / 0.02 < 1.4
    assert (scored.prediction == np.where(scored.probability >= model.threshold, "fraud", "ok")).all()
    assert (model.feature_cols, model.summary["skipped"]) == (["a.b", "gappy", "shop"], {"user": "identifier"})
    assert model.threshold == (expit(model.ensembles.sigmoids[0].intercept) if name == "easy-votes" else 0.02)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["easy", "self-paced", "bagging"])
def test_the_same_seed_gives_the_same_model_under_any_partitioning(fitted, train, name):
    again = CLASSIFIERS[name].fit(train.repartition(7).sortWithinPartitions("gappy"))
    np.testing.assert_array_equal(probabilities(again, train), probabilities(fitted(name), train))


@pytest.mark.slow
def test_easy_ensemble_reports_the_share_of_the_majority_that_it_used(fitted, spark):
    assert fitted("easy").summary["majority_share"] == pytest.approx(3 / 49)
    whole = im.EasyEnsembleClassifier(n_estimators="all", estimator=DecisionTreeClassifier()).fit(
        classes(spark, [240, 20])
    )
    assert (whole.summary["members"], whole.summary["majority_share"]) == (12, 1)


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_rows_in_blocks_on_executors_give_the_model_that_one_task_gives(train, monkeypatch):
    monkeypatch.setattr(training, "_MANY_MINORITY_ROWS", 50)
    classifier = im.SelfPacedEnsembleClassifier(n_estimators=3, estimator=DecisionTreeClassifier(max_depth=3))
    expected = probabilities(classifier.fit(train), train)
    monkeypatch.setattr(limits, "MEMBER_VALUES", 5000)
    np.testing.assert_array_equal(probabilities(classifier.fit(train), train), expected)


@pytest.mark.slow
@pytest.mark.parametrize(("values", "members", "share"), [(8000, 4, 0.02), (2500, 10, 0.04)])
def test_rows_that_one_member_cannot_hold_are_divided_among_more_with_all_classes_alike(
    train, test, monkeypatch, values, members, share
):
    """Ten members would have five positives each, so there each positive goes to two."""
    monkeypatch.setattr(training, "_MANY_MINORITY_ROWS", 50)
    monkeypatch.setattr(limits, "MEMBER_VALUES", values)
    priors = im.ResampledClassifier(estimator=DummyClassifier()).fit(train).ensembles.members
    assert len(priors) == members
    assert np.mean([member.output_function()(np.zeros((1, 6))) for member in priors]) == pytest.approx(share, rel=0.05)
    model = im.ResampledClassifier(estimator=LogisticRegression()).fit(train)
    assert im.evaluate(model.transform(test)).roc_auc > 0.85


@pytest.mark.slow
def test_a_bagged_sample_that_one_member_cannot_hold_is_drawn_down_with_weights(train, monkeypatch):
    monkeypatch.setattr(limits, "MEMBER_VALUES", 12_000)
    classifier = im.BalancedBaggingClassifier(
        sampler=im.RandomOverSampler(), n_estimators=1, estimator=DummyClassifier()
    )
    (member,) = classifier.fit(train).ensembles.members
    assert member.output_function()(np.zeros((1, 6))) == pytest.approx(0.5, abs=0.06)


@pytest.mark.slow
def test_costs_place_the_threshold_and_only_real_weights_move_the_base_rate(train, test):
    counted = train.withColumn("times", F.expr("IF(label = 'ok', 4, 1)"))
    weighted = im.ClassWeighter(weight_col="times").fit_resample(counted).drop("times")
    classifier = im.ResampledClassifier(estimator=LogisticRegression(), weight_col="sample_weight")
    model = classifier.fit(weighted)
    assert model.threshold == pytest.approx(50 / (50 + 4 * 2450))
    scored = model.transform(test).toPandas()
    assert 0.7 < np.average(scored.probability, weights=np.where(scored.label == "ok", 4, 1)) / model.threshold < 1.4
    assert dataclasses.replace(classifier, cost_fp=1, cost_fn=9).fit(weighted).threshold == 0.1
    bagging = im.BalancedBaggingClassifier(
        estimator=LogisticRegression(),
        weight_col="sample_weight",
        cost_matrix={"ok": {"fraud": 1}, "fraud": {"ok": 4, "fraud": 1}},
    ).fit(weighted)
    assert bagging.threshold == 0.25
    assert bagging.transform(test).toPandas().probability.mean() == pytest.approx(scored.probability.mean(), rel=0.2)


def test_scoring_finds_columns_by_name_and_keeps_the_others(fitted, spark):
    model = fitted("plain")
    df = spark.sql("SELECT 'new' AS SHOP, 9007199254740993L AS big, NULL AS gappy, 3 AS `a.b`")
    (row,) = model.with_threshold(0).transform(df).collect()
    assert (row[:4], row.prediction) == (("new", 2**53 + 1, None, 3), "fraud")
    assert 0 < row.probability < 1
    with pytest.raises(im.DataError, match='does not have: "gappy"'):
        model.transform(df.drop("gappy"))
    with pytest.raises(im.DataError, match='"gappy" has the type string'):
        model.transform(df.withColumn("gappy", F.lit("high")))
    with pytest.raises(im.DataError, match="probability_col"):
        model.transform(df.withColumn("probability", F.lit(1)))


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.on_floor
def test_arrays_wide_vectors_codes_and_a_common_positive_class(spark, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VECTOR_POSITIONS", 3)
    rows = [
        ([i % 2 + 0.5, None], Vectors.sparse(2**20, {7 + i % 3: 1.0, 1000 + i: 1.0}), i % 5, i % 2 + i % 3 + i % 5 > 0)
        for i in range(600)
    ]
    df = spark.createDataFrame(rows, ["array", "vector", "code", "label"])
    classifier = im.EasyEnsembleClassifier(
        estimator=HistGradientBoostingClassifier(min_samples_leaf=1), categorical_cols=["code"]
    )
    model = classifier.fit(df)
    assert [each.levels for each in model.encoder.inputs] == [(), (7, 8, 9), tuple("01234")]
    scored = model.transform(df.withColumn("code", F.col("code").cast("double")))
    assert im.evaluate(scored).roc_auc == pytest.approx(1)
    assert count_by(scored, "label", "prediction")[False, False] == 20


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"label": "id < 4"}, {}, "has 4 rows to train on"),
        ({"x": "IF(id = 99, double('inf'), x)"}, {}, '"x" holds infinity'),
        ({"w": "id - 1"}, {"weight_col": "w"}, "negative or infinite in 1 row"),
        ({"synthetic": "id = 0"}, {}, 'marked "synthetic"'),
        ({"shop": "id DIV 10"}, {"group_col": "shop"}, 'only one group of "shop"'),
        ({}, {"estimator": DecisionTreeClassifier(max_depth=-1)}, "cannot be fitted.*max_depth"),
    ],
)
def test_bad_input_is_one_of_our_errors_on_the_driver(spark, change, settings, message):
    df = classes(spark, [90, 10])
    for name, value in change.items():
        df = df.withColumn(name, F.expr(value))
    with pytest.raises(im.ImbalSparkError, match=message):
        im.ResampledClassifier(**{"estimator": DecisionTreeClassifier()} | settings).fit(df)


@pytest.mark.parametrize("settings", [{"estimator": "tree"}, {"cost_fp": 1}, {"n_estimators": 0}, {"voting": "loud"}])
def test_settings_are_checked_at_construction(settings):
    with pytest.raises(im.ParameterError, match=next(iter(settings))):
        im.EasyEnsembleClassifier(**settings)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_pandas_frame_or_a_scikit_learn_call_of_fit_is_our_error(name):
    rows = pd.DataFrame({"x": [1.0], "label": [0]})
    with pytest.raises(im.ParameterError, match="Spark DataFrame"):
        CLASSIFIERS[name].fit(rows)
    with pytest.raises(im.ParameterError, match=r"Call it as fit\(df\)"):
        CLASSIFIERS[name].fit(rows[["x"]], rows.label)
    with pytest.raises(im.ParameterError, match='"estimator"'):
        type(CLASSIFIERS[name])(estimater=BOOSTING)


@pytest.mark.slow
def test_settings_that_count_rows_hold_in_every_fold(spark):
    samplers = [im.SMOTE(sampling_strategy={1: 12}), im.RandomUnderSampler(sampling_strategy={0: 60, 1: 12})]
    model = im.ResampledClassifier(sampler=samplers, estimator=LogisticRegression()).fit(classes(spark, [60, 6]))
    assert model.summary["majority_share"] == 1


def test_subsets_are_refused_as_training_rows(spark):
    with pytest.raises(im.DataError, match="marks EasyEnsemble's subsets"):
        im.ResampledClassifier().fit(im.EasyEnsembleSampler().fit_resample(classes(spark, [40, 10])))


@pytest.mark.slow
@pytest.mark.on_floor
def test_scores_of_a_wide_table_can_be_filtered_and_joined(spark, stored):
    """Spark 3.5's optimiser takes time that doubles with each column, if it can see what the score is made of."""
    df = stored(classes(spark, [90, 10]).selectExpr("*", *(f"sin(id * {i}) AS f{i}" for i in range(40))))
    train, _ = im.train_test_split(df.union(df))
    scored = im.ResampledClassifier(estimator=LogisticRegression()).fit(train).transform(train)
    assert scored.join(df.select("id"), "id").where("probability >= 0").count() == 150
