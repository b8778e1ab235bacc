"""Samplers whose weights stand for the rows that they drop."""

import gc
import threading

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from sklearn import linear_model

import imbal_spark as im
from imbal_spark._selection.priority import INCLUSION, SIZE, keep_by_priority
from imbal_spark._selection.selection import KEY, Selection
from imbal_spark._spark.plans import explain
from imbal_spark._spark.table import Table
from imbal_spark.samplers.targets import limit_imbalance
from tests.support import classes, count_by


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    x = random.normal(size=20_000)
    shop = random.integers(40, size=len(x))
    label = random.random(len(x)) < 1 / (1 + np.exp(7 - 2 * x - 3 * (shop == 0)))
    return pd.DataFrame({"x": x, "shop": [f"s{each}" for each in shop], "label": label.astype(int), "times": 2.0})


@pytest.fixture(scope="module")
def df(frame, stored):
    return stored(frame)


@pytest.mark.slow
def test_a_weighted_fit_to_the_hard_rows_gives_the_coefficients_of_all_rows(frame, df):
    small = im.HardNegativeSampler(weight_col="times").fit_resample(df).toPandas()
    n_positives = frame.label.sum()
    assert small.label.value_counts().to_dict() == {0: 10 * n_positives, 1: n_positives}
    assert set(small.sample_weight[small.label == 1]) == {2}
    assert small.sample_weight.sum() == pytest.approx(2 * len(frame), rel=0.1)

    negatives = small[small.label == 0]
    assert negatives.x.mean() > 0.8
    assert (negatives.shop == "s0").mean() > 2 / 40

    def fit(rows, weights):
        x = np.column_stack([rows.x, rows.shop == "s0"])
        model = linear_model.LogisticRegression(C=1e6).fit(x, rows.label, sample_weight=weights)
        return np.append(model.coef_, model.intercept_)

    np.testing.assert_allclose(fit(small, small.sample_weight), fit(frame, None), atol=0.15)


@pytest.mark.parametrize("first_bound", [1, 0.001])
def test_priority_sampling_is_that_of_a_full_sort_whatever_the_first_bound(spark, first_bound):
    table = Table.of(spark.range(2000))
    selection = Selection.of_all(table, 2000, salt=5)
    rows = selection.with_keys().selectExpr("*", f"1 + pow(c0 / 500, 4) AS {SIZE}")
    kept = keep_by_priority(rows, selection, np.array([300]), np.array([first_bound])).toPandas().set_index("c0")

    everything = rows.toPandas().set_index("c0")
    priorities = (everything[KEY] / 2.0**63 / everything[SIZE]).sort_values()
    expected = np.minimum(1, everything[SIZE] * priorities.iloc[300])[priorities.index[:300]]
    assert sorted(kept.index) == sorted(expected.index)
    np.testing.assert_allclose(kept[INCLUSION][expected.index], expected)


@pytest.mark.parametrize(("label", "score"), [("label", "x"), ("1 - label", "-x")], ids=["rare", "common"])
def test_scores_for_the_positive_class_stand_in_for_the_pilot(df, label, score):
    rows = df.selectExpr("x", f"{label} AS label", f"IF(shop = 's1', NULL, {score}) AS earlier")
    small = im.HardNegativeSampler(score_col="earlier").fit_resample(rows).toPandas()
    majority = small[small.label == small.label.mode()[0]].sort_values("x")
    scored = majority.dropna()
    assert scored.sample_weight.is_monotonic_decreasing
    assert scored.sample_weight.iloc[-1] == 1 < scored.sample_weight.iloc[0]
    assert majority.sample_weight[majority.earlier.isna()].nunique() == 1


def test_a_table_that_is_balanced_enough_is_left_whole_and_many_classes_are_limited_in_turn(spark):
    whole = im.HardNegativeSampler().fit_resample(classes(spark, [80, 20]))
    assert count_by(whole, "sample_weight") == {1: 100}
    assert "imbal_spark.resampled" not in whole.schema["label"].metadata
    assert im.HardNegativeSampler().plan(classes(spark, [72, 263, 4665])).after == {0: 72, 1: 263, 2: 3350}
    assert limit_imbalance({"a": 10**6, "b": 10**5, "c": 100}, 0.1) == {"a": 11_000, "b": 1000, "c": 100}


def test_a_uniform_draws_weights_restore_each_class_and_only_they_lift_the_mark(spark):
    df = classes(spark, [90, 10]).union(spark.sql("SELECT 100, 0, 0, NULL")).selectExpr("*", "3 AS times")
    small, plan = im.RandomUnderSampler(weighted=True, weight_col="times").resample(df)
    assert count_by(small, "label", "sample_weight") == {(0, 27): 10, (1, 3): 10, (None, None): 1}
    assert im.evaluate(small, score_col="x", weight_col="sample_weight").base_rate == pytest.approx(0.1)
    with pytest.raises(im.DataError, match="column that the sampler added"):
        im.evaluate(small.selectExpr("*", "IF(label = 0, 9, 1) AS own"), score_col="x", weight_col="own")
    for source in (small, plan):
        corrected = im.correct_prior(spark.sql("SELECT 0.3D AS probability"), priors_from=source)
        assert corrected.first()[-1] == pytest.approx(0.3)
    twice = im.RandomUnderSampler(sampling_strategy={0: 5}).fit_resample(small)
    with pytest.raises(im.ParameterError, match="give original_prior"):
        im.correct_prior(spark.sql("SELECT 0.3D AS probability"), priors_from=twice)


@pytest.mark.slow
def test_a_pipeline_gives_the_weights_to_its_estimator(frame, df):
    assembler = VectorAssembler(inputCols=["x"], outputCol="features")
    fitted = im.make_pipeline(assembler, im.HardNegativeSampler(score_col="x"), LogisticRegression()).fit(df)
    expected = linear_model.LogisticRegression(C=1e6).fit(frame[["x"]], frame.label)
    assert fitted.stages[-1].intercept == pytest.approx(expected.intercept_[0], abs=0.15)


@pytest.mark.caches
def test_the_result_reads_the_cached_candidates_and_scores_no_row_again(df):
    small = im.HardNegativeSampler(score_col="x").fit_resample(df)
    gc.collect()
    for thread in threading.enumerate():
        if thread.name == "imbal-spark-release":
            thread.join()
    assert "InMemoryTableScan" in explain(small, "simple")


def test_settings_that_clash_are_refused(df):
    with pytest.raises(im.ParameterError, match="Give one of them"):
        im.HardNegativeSampler(score_col="x", estimator=linear_model.LogisticRegression())
    with pytest.raises(im.DataError, match="must be a number"):
        im.HardNegativeSampler(score_col="shop").fit_resample(df)
    with pytest.raises(im.DataError, match="another output_col"):
        im.HardNegativeSampler(output_col="times").fit_resample(df)


def test_identical_rows_are_drawn_as_independent_rows(spark):
    df = spark.range(3100).selectExpr("IF(id < 3000, 0D, 1D) AS x", "int(id >= 3000) AS label")
    counts = count_by(im.HardNegativeSampler().fit_resample(df), "label", "sample_weight")
    (weight,) = (weight for label, weight in counts if label == 0)
    assert counts[0, weight] == 1000
    assert weight == pytest.approx(3, rel=0.1)
