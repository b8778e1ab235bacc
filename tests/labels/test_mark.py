"""Samplers mark the rows that they change, and what measures or calibrates refuses them."""

import pytest
from pyspark.sql import functions as F
from sklearn import linear_model, metrics

import imbal_spark as im
from imbal_spark._labels.mark import RESAMPLED, refuse_resampled
from imbal_spark._spark.table import Table
from tests.support import classes, count_by

REFUSAL = "marked as resampled.*ResampledClassifier.*--method"


@pytest.fixture(scope="module")
def rows(spark, stored):
    return stored(classes(spark, [200, 20]).selectExpr("*", "abs(x) AS probability", "int(x > 0) AS prediction"))


@pytest.fixture(scope="module")
def under_sampled(rows, stored):
    return stored(im.RandomUnderSampler().fit_resample(rows))


def mark_of(df):
    return df.schema["label"].metadata.get(RESAMPLED)


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    ("sampler", "change"),
    [
        (im.RandomUnderSampler(), "dropped"),
        (im.RandomUnderSampler(replacement=True), "added"),
        (im.EasyEnsembleSampler(n_subsets=1), "dropped"),
        (im.EasyEnsembleSampler(n_subsets=2), "added"),
        (im.RandomOverSampler(), "added"),
        (im.SMOTEENN(), "added"),
        (im.NearMiss(), "selected"),
        (im.EditedNearestNeighbours(n_neighbors=9), "selected"),
    ],
)
def test_the_mark_says_what_was_done_and_the_counts(rows, sampler, change):
    result = sampler.fit_resample(rows)
    after = {str(label): size for label, size in count_by(result, "label").items()}
    assert mark_of(result) == {"rows": change, "before": {"0": 200, "1": 20}, "after": after}


@pytest.mark.slow
def test_a_sampler_that_changes_no_row_neither_sets_nor_clears_the_mark(rows, under_sampled):
    idle = [im.RandomUnderSampler(sampling_strategy={}), im.SMOTE(sampling_strategy={}), im.ClassWeighter()]
    for sampler in [*idle, im.TomekLinks(sampling_strategy=[]), im.EasyEnsembleSampler(sampling_strategy={})]:
        assert mark_of(sampler.fit_resample(rows)) is None
        assert mark_of(sampler.fit_resample(under_sampled)) == mark_of(under_sampled)


def test_a_chain_keeps_the_first_counts_and_the_gravest_change(rows):
    grown = im.RandomOverSampler(sampling_strategy=0.5).fit_resample(rows)
    part, _ = im.train_test_split(im.RandomUnderSampler().fit_resample(grown))
    assert mark_of(part) == {"rows": "added", "before": {"0": 200, "1": 20}, "after": {"0": 100, "1": 100}}


@pytest.mark.parametrize(
    "use",
    [
        im.evaluate,
        im.classification_report,
        im.prior_threshold,
        lambda df, label_col: im.EasyEnsembleClassifier(label_col=label_col).fit(df),
        im.compare,
    ],
)
def test_marked_rows_are_refused_under_a_derived_label_too(under_sampled, use):
    derived = under_sampled.withColumn("fraud", F.col("label") * 1)
    for label_col in ("label", "fraud"):
        with pytest.raises(im.DataError, match=REFUSAL):
            use(derived, label_col)


def test_switching_the_mark_off_lets_the_rows_through(under_sampled):
    assert im.prior_threshold(under_sampled.withMetadata("label", {RESAMPLED: False})) == 0.5


@pytest.mark.parametrize("value", [True, "yes", {"rows": "dropped"}, {"rows": "dropped", "before": {"0": "many"}}])
def test_a_mark_that_cannot_be_read_still_counts(rows, value):
    table = Table.of(rows.withMetadata("label", {RESAMPLED: value}))
    with pytest.raises(im.DataError, match=REFUSAL):
        refuse_resampled(table, table.find("probability", "weight_col"))


@pytest.mark.parametrize("weight", ["IF(label = 0, 10, 1)", "IF(label = 0, 1, 0.1) * (1 + abs(y))"])
def test_weights_that_restore_the_base_rate_make_under_sampled_rows_sound(under_sampled, weight):
    weighted = under_sampled.withColumn("w", F.expr(weight).cast("double"))
    data = weighted.toPandas()
    expected = metrics.average_precision_score(data.label, data.probability, sample_weight=data.w)
    assert im.evaluate(weighted, weight_col="w").average_precision == pytest.approx(expected)


@pytest.mark.slow
def test_a_classifier_takes_restoring_weights_beneath_class_factors(under_sampled):
    weighted = under_sampled.withColumn("w", F.expr("IF(label = 0, 10, 1)"))
    weighted = im.ClassWeighter(weight_col="w", class_weight={1: 7}).fit_resample(weighted)
    settings = {"weight_col": "sample_weight", "feature_cols": ["x"], "estimator": linear_model.LogisticRegression()}
    assert im.ResampledClassifier(**settings).fit(weighted).threshold == pytest.approx(20 / 220)


@pytest.mark.slow
def test_other_weights_do_not(rows, under_sampled):
    restoring = F.expr("IF(label = 0, 10, 1)")
    for df in (
        under_sampled.withColumn("sample_weight", F.expr("1 + abs(y)")),
        under_sampled.withColumn("sample_weight", F.expr("IF(label = 0, 5, 1)")),
        im.ClassWeighter(class_weight={0: 10}).fit_resample(under_sampled),
        im.RandomOverSampler().fit_resample(rows).withColumn("sample_weight", restoring),
        im.NearMiss().fit_resample(rows).withColumn("sample_weight", restoring),
    ):
        with pytest.raises(im.DataError, match=REFUSAL):
            im.evaluate(df, weight_col="sample_weight")
