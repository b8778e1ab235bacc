"""A pair of probabilities is read in the order of the library that made it, or not at all."""

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F
from sklearn import linear_model, metrics

import imbal_spark as im

IS_RARE = np.arange(60) < 12
X = (np.random.default_rng(0).normal(size=60) + IS_RARE)[:, None]
P = linear_model.LogisticRegression().fit(X, IS_RARE).predict_proba(X)[:, 1]


def scored(spark, rare, common, pairs):
    rows = [(rare if is_rare else common, pair, float(p)) for is_rare, pair, p in zip(IS_RARE, pairs, P, strict=True)]
    return spark.createDataFrame(rows, ["label", "probability", "p"])


def with_index(df, name, of, names):
    """What a StringIndexer with these labels would add."""
    index = F.expr(f"double({of} != '{names[0]}')")
    return df.select("*", index.alias(name, metadata={"ml_attr": {"type": "nominal", "vals": names}}))


def assert_reads_the_rare_class(df, **settings):
    assert im.evaluate(df, **settings).average_precision == pytest.approx(metrics.average_precision_score(IS_RARE, P))
    plan = im.SamplingPlan({df.first().label: 12, df.tail(1)[0].label: 48}, dict.fromkeys(labels_of(df), 12), 0)
    for priors in ({"original_prior": 0.2, "resampled_prior": 0.5}, {"priors_from": plan}):
        found = im.correct_prior(df, **priors, **settings).select("p", "corrected_probability").toPandas()
        np.testing.assert_allclose(found.corrected_probability, found.p / (found.p + 4 * (1 - found.p)), atol=1e-4)


def labels_of(df):
    return {row.label for row in df.collect()}


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(("rare", "common"), [("fraud", "ok"), ("yes", "no"), (1, 2), (10, 9)])
def test_an_array_is_in_scikit_learns_order(spark, rare, common):
    labels = np.where(IS_RARE, rare, common)
    pairs = linear_model.LogisticRegression().fit(X, labels).predict_proba(X).tolist()
    assert_reads_the_rare_class(scored(spark, rare, common, pairs))


@pytest.mark.later_cases_slow
@pytest.mark.parametrize("names", [["ok", "fraud"], ["fraud", "ok"]])
def test_a_vector_is_in_the_order_of_the_labels_index(spark, names):
    pairs = [Vectors.dense([p if name == "fraud" else 1 - p for name in names]) for p in P]
    df = with_index(scored(spark, "fraud", "ok", pairs), "index", "label", names)
    df = with_index(df, "a_feature", "IF(p > 0.3, 'ok', 'fraud')", names[::-1])
    assert_reads_the_rare_class(df)
    assert_reads_the_rare_class(df, label_col="index")
    assert im.evaluate(df, "index", pos_label="ok").pos_label == names.index("ok")


def test_mllib_gives_the_labels_1_and_2_three_entries(spark):
    assert_reads_the_rare_class(scored(spark, 1, 2, [Vectors.dense(0, p, 1 - p) for p in P]))


def test_a_vector_needs_no_index_where_both_orders_agree(spark):
    assert_reads_the_rare_class(scored(spark, "yes", "no", [Vectors.dense(1 - p, p) for p in P]))


def test_an_order_that_cannot_be_told_is_refused(spark):
    vectors = scored(spark, "fraud", "ok", [Vectors.dense(1 - p, p) for p in P])
    arrays = scored(spark, "fraud", "ok", np.c_[1 - P, P].tolist())
    for df in (vectors, with_index(arrays, "index", "label", ["ok", "fraud"])):
        with pytest.raises(im.DataError, match="order cannot be told"):
            im.evaluate(df)
    for df in (vectors, arrays.where("label = 'ok'")):
        with pytest.raises(im.DataError, match="order cannot be told"):
            im.correct_prior(df, original_prior=0.2, resampled_prior=0.5)


def test_rows_without_labels_are_read_by_the_plan_or_as_0_and_1(spark):
    df = spark.sql("SELECT array(0.25D, 0.75D) AS probability")
    plan = im.SamplingPlan({"fraud": 5, "ok": 6}, {"fraud": 10, "ok": 12}, 0)
    same = {"original_prior": 0.3, "resampled_prior": 0.3}
    for settings, expected in [({"priors_from": plan}, 0.25), (same, 0.75), (same | {"pos_label": 0}, 0.25)]:
        assert im.correct_prior(df, **settings).first().corrected_probability == pytest.approx(expected)
    with pytest.raises(im.ParameterError, match="changes no count"):
        im.correct_prior(df, priors_from=im.SamplingPlan(plan.before, plan.before, 0))
