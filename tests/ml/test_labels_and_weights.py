"""After a sampler, MLlib's stages get the right class, weights and priors."""

import numpy as np
import pandas as pd
import pytest
from pyspark import ml as stock
from pyspark.ml.classification import LogisticRegression, MultilayerPerceptronClassifier, OneVsRest
from pyspark.ml.feature import RFormula, SQLTransformer, StringIndexer, VectorAssembler
from sklearn import linear_model, metrics

import imbal_spark as im
from imbal_spark.metrics.recorded_priors import read_priors
from imbal_spark.ml import Evaluator, Pipeline

pytestmark = pytest.mark.caches

IS_FRAUD = np.arange(600) % 10 == 0
X = np.random.default_rng(0).normal(size=600) + IS_FRAUD


@pytest.fixture(scope="module")
def payments(spark, stored):
    data = pd.DataFrame({"x": X, "outcome": np.where(IS_FRAUD, "fraud", "ok")})
    return stored(spark.createDataFrame(data).coalesce(1))


def indexer(source="outcome"):
    return StringIndexer(inputCol=source, outputCol="label")


def assembler():
    return VectorAssembler(inputCols=["x"], outputCol="features")


def assert_measures_fraud(scored, index_of_fraud, **settings):
    found = scored.select("outcome", "prediction").toPandas()
    f1 = metrics.f1_score(found.outcome == "fraud", found.prediction == index_of_fraud)
    assert Evaluator(**settings).evaluate(scored) == pytest.approx(metrics.average_precision_score(IS_FRAUD, X))
    assert Evaluator(metric="f1", **settings).evaluate(scored) == pytest.approx(f1)


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    "coding",
    [
        lambda: [indexer(), assembler()],
        lambda: [SQLTransformer(statement="SELECT *, upper(outcome) AS y FROM __THIS__"), indexer("y"), assembler()],
        lambda: [RFormula(formula="outcome ~ .")],
    ],
)
def test_the_label_is_indexed_as_it_would_be_without_the_sampler(payments, coding):
    sampler = im.RandomUnderSampler(label_col="outcome")
    fitted = Pipeline(stages=[sampler, *coding(), LogisticRegression()]).fit(payments)
    scored = fitted.transform(payments)
    assert scored.where("label = 1").count() == IS_FRAUD.sum()
    assert_measures_fraud(scored, 1)
    assert read_priors(fitted).shares_of(1) == pytest.approx((0.1, 0.5))


@pytest.mark.slow
def test_the_evaluator_finds_the_rare_class_at_index_0_outside_our_pipeline(payments):
    balanced = im.RandomUnderSampler(label_col="outcome").fit_resample(payments)
    scored = stock.Pipeline(stages=[indexer(), assembler(), LogisticRegression()]).fit(balanced).transform(payments)
    assert scored.where("label = 0").count() == IS_FRAUD.sum()
    assert_measures_fraud(scored, 0)
    assert_measures_fraud(scored, 0, label_col="outcome")
    corrected = im.correct_prior(scored, priors_from=balanced)
    assert corrected.groupBy().avg("corrected_probability").first()[0] == pytest.approx(0.1, abs=0.02)
    with pytest.raises(im.DataError, match="like the labels"):
        Evaluator(metric="f1", label_col="outcome").evaluate(scored.drop("label"))


def test_the_estimator_learns_from_the_class_weights(payments):
    learner = LogisticRegression()
    stages = [im.ClassWeighter(label_col="outcome"), indexer(), assembler(), learner]
    fitted = Pipeline(stages=stages).fit(payments)
    expected = linear_model.LogisticRegression(C=1e9, class_weight="balanced").fit(X[:, None], IS_FRAUD)
    assert fitted.stages[-1].intercept == pytest.approx(expected.intercept_[0], abs=1e-2)
    assert fitted.transform(payments).count() == 600
    assert not learner.isSet("weightCol")


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (lambda: [MultilayerPerceptronClassifier()], "takes no weights"),
        (lambda: [OneVsRest(classifier=MultilayerPerceptronClassifier())], "takes no weights"),
        (lambda: [LogisticRegression(weightCol="x")], 'takes its weights from "x"'),
        (lambda: [im.ClassWeighter(output_col="w"), LogisticRegression()], "Nothing reads the weights"),
    ],
)
def test_class_weights_that_nothing_would_read_are_refused(payments, later, message):
    with pytest.raises(im.ParameterError, match=message):
        Pipeline(stages=[indexer(), im.ClassWeighter(), assembler(), *later()]).fit(payments)


@pytest.mark.slow
def test_a_saved_model_keeps_the_priors_of_its_samplers_and_weights(payments, tmp_path):
    samplers = [im.RandomUnderSampler(sampling_strategy=0.25), im.ClassWeighter(class_weight={1: 2})]
    learner = LogisticRegression(regParam=1e6, weightCol="sample_weight")
    Pipeline(stages=[indexer(), *samplers, assembler(), learner]).fit(payments).save(str(tmp_path / "model"))
    loaded = stock.PipelineModel.load(str(tmp_path / "model"))
    assert len(loaded.stages) == 3
    row = im.correct_prior(loaded.transform(payments.drop("outcome")), priors_from=loaded).first()
    assert (row.probability[1], row.corrected_probability) == pytest.approx((1 / 3, 0.1), abs=1e-3)


@pytest.mark.slow
def test_a_pipeline_that_cannot_know_the_priors_records_none(payments):
    narrowing = SQLTransformer(statement="SELECT x, 1 - label AS label FROM __THIS__")
    stages = [indexer(), im.RandomUnderSampler(), narrowing, assembler(), LogisticRegression()]
    with pytest.raises(im.ParameterError, match="records no resampling"):
        read_priors(Pipeline(stages=stages).fit(payments))
