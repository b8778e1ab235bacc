import inspect

import numpy as np
import pandas as pd
import pytest
from pyspark import ml as stock
from pyspark.ml.classification import DecisionTreeClassifier, LogisticRegression
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from sklearn import linear_model, metrics, pipeline, preprocessing, tree

import imbal_spark as im
from imbal_spark.metrics.recorded_priors import read_priors
from imbal_spark.ml import Evaluator, Pipeline, as_stage
from imbal_spark.ml.evaluator import Measure
from imbal_spark.ml.settings_json import decode_settings, encode_settings
from tests.support import bag

FEATURES = list("abcdef")
LINEAR = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression(C=0.5))


@pytest.fixture(scope="module")
def noise(spark, stored):
    """Labels that nothing predicts."""
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 6)), columns=FEATURES)
    return stored(spark.createDataFrame(values.assign(label=(values.index % 10 == 0).astype(int))).coalesce(1))


def assembler():
    return VectorAssembler(inputCols=FEATURES, outputCol="features")


@pytest.mark.slow
@pytest.mark.on_connect
@pytest.mark.caches
def test_smote_in_a_cross_validator_does_not_leak_and_all_of_it_is_saved(noise, tmp_path, caplog):
    smote = as_stage(im.SMOTE())
    validator = CrossValidator(
        estimator=Pipeline(stages=[smote, assembler(), DecisionTreeClassifier(maxDepth=10)]),
        estimatorParamMaps=ParamGridBuilder().addGrid(smote.k_neighbors, [1, 3]).build(),
        evaluator=Evaluator(metric="roc_auc"),
        numFolds=2,
        foldCol="part",
    )
    validator.save(str(tmp_path / "validator"))
    with caplog.at_level("INFO", "imbal_spark"):
        wide = noise.selectExpr("*", *(f"0 AS zero{i}" for i in range(25)))
        folded = im.add_fold_column(wide, n_splits=2, fold_col="part")
        CrossValidator.load(str(tmp_path / "validator")).fit(folded).save(str(tmp_path / "fitted"))
    fitted = CrossValidatorModel.load(str(tmp_path / "fitted"))
    assert fitted.avgMetrics == pytest.approx([0.5, 0.5], abs=0.07)
    assert fitted.avgMetrics[0] != fitted.avgMetrics[1]
    assert type(fitted.bestModel) is stock.PipelineModel
    assert fitted.transform(noise.drop("label")).count() == 1500
    assert read_priors(fitted).shares_of(1) == pytest.approx((0.1, 0.5))
    assert "Finding 3 neighbours" in caplog.text
    feature_lists = [message for message in caplog.messages if message.startswith("Features")]
    assert feature_lists
    assert all(message.endswith("and 11 more") for message in feature_lists)


@pytest.mark.slow
def test_a_loaded_pipeline_still_resamples_in_fit(noise, tmp_path):
    sampler = im.SMOTE(sampling_strategy={1: 1350})
    path = str(tmp_path / "pipeline")
    for stages in ([im.RandomUnderSampler()], [assembler(), sampler, LogisticRegression(regParam=1e6)]):
        Pipeline(stages=stages).write().overwrite().save(path)
    loaded = Pipeline.load(path)
    assert loaded.getStages()[1].settings() == sampler
    fitted = loaded.fit(noise)
    corrected = im.correct_prior(fitted.transform(noise), priors_from=fitted).first()
    assert (corrected.probability[1], corrected.corrected_probability) == pytest.approx((0.5, 0.1), abs=1e-3)


@pytest.mark.slow
@pytest.mark.on_connect
def test_our_classifier_takes_the_samplers_before_it_and_stays_calibrated(noise, tmp_path):
    classifier = as_stage(im.ResampledClassifier(estimator=LINEAR))
    for _ in range(2):
        classifier.write().overwrite().save(str(tmp_path / "stage"))
    classifier = type(classifier).load(str(tmp_path / "stage"))
    fitted = Pipeline(stages=[im.ClassWeighter(), classifier]).fit(noise, {classifier.feature_cols: ["a", "b"]})
    fitted.save(str(tmp_path / "model"))
    loaded = stock.PipelineModel.load(str(tmp_path / "model"))
    model = loaded.stages[0].to_model()
    assert model.feature_cols == ["a", "b"]
    assert "ClassWeighter" in model.summary["settings"]["sampler"][0]
    assert bag(loaded.transform(noise)) == bag(fitted.transform(noise))
    with pytest.raises(im.ParameterError, match="Spark DataFrame"):
        loaded.transform(pd.DataFrame({"a": [1], "b": [2]}))
    assert loaded.transform(noise).groupBy().avg("probability").first()[0] == pytest.approx(0.1, abs=0.01)


def test_a_sampler_in_the_wrong_place_says_where_it_belongs(noise):
    for sampler in (im.SMOTE(), as_stage(im.SMOTE())):
        learner = LogisticRegression()
        for settings in ({}, {learner.maxIter: 1}):
            with pytest.raises(im.ParameterError, match=r"imbal_spark\.ml\.Pipeline"):
                stock.Pipeline(stages=[assembler(), sampler, learner]).fit(noise, settings)
    with pytest.raises(im.ParameterError, match="before the estimator"):
        Pipeline(stages=[assembler(), im.SMOTE()]).fit(noise)
    with pytest.raises(im.ParameterError, match="calibrate on resampled rows"):
        Pipeline(stages=[im.SMOTE(), Pipeline(stages=[im.EasyEnsembleClassifier()])]).fit(noise)
    with pytest.raises(im.ParameterError, match="validate on resampled rows"):
        Pipeline(stages=[assembler(), im.SMOTE(), CrossValidator()]).fit(noise)


@pytest.mark.slow
def test_the_column_that_the_label_was_made_from_is_no_feature(noise):
    rows = noise.selectExpr("a", "IF(label = 1, 'yes', 'no') AS churn")
    classifier = im.ResampledClassifier(estimator=LINEAR)
    fitted = Pipeline(stages=[StringIndexer(inputCol="churn", outputCol="label"), classifier]).fit(rows)
    assert fitted.stages[-1].to_model().feature_cols == ["a"]


def test_the_evaluator_equals_scikit_learn(noise):
    scored = noise.selectExpr(
        "label", "round(1 / (1 + exp(a - label)), 2) AS probability", "double(b < label) AS prediction"
    )
    y, score, predicted = scored.toPandas().to_numpy().T
    precision, recall, _ = metrics.precision_recall_curve(y, score)
    for settings, expected in [
        ({}, metrics.average_precision_score(y, score)),
        ({"metric": "f1"}, metrics.f1_score(y, predicted)),
        ({"metric": "mcc", "threshold": 0.6}, metrics.matthews_corrcoef(y, score >= 0.6)),
        ({"metric": "precision", "threshold": "best", "min_recall": 0.8}, precision[recall >= 0.8].max()),
    ]:
        assert Evaluator(**settings).evaluate(scored) == pytest.approx(expected, abs=1e-9)
    assert Evaluator(metric="recall").evaluate(scored.drop("probability")) == metrics.recall_score(y, predicted)
    assert not Evaluator(metric="brier_score").isLargerBetter()
    with pytest.raises(im.ParameterError, match='threshold="best"'):
        Evaluator(metric="precision", min_recall=0.8)


def test_settings_are_saved_as_plain_data_and_build_nothing_foreign():
    classifier = im.ResampledClassifier(sampler=im.ClassWeighter(cost_matrix={0: {1: 2}}), estimator=LINEAR)
    assert repr(decode_settings(encode_settings(classifier))) == repr(classifier)
    with pytest.raises(im.ParameterError, match="cannot be saved"):
        encode_settings(im.SMOTE(sampling_strategy=lambda counts: counts))
    for name in ("subprocess.Popen", "sklearn.base.clone"):
        with pytest.raises(im.StorageError, match="not known"):
            decode_settings({"class": name, "settings": {}})


@pytest.mark.caches
@pytest.mark.slow
def test_nested_parameters_are_tuned_by_a_validator_that_was_saved_and_loaded(spark, stored, tmp_path):
    df = stored(im.make_classification(spark, 400, n_features=2, weights=[0.8], class_sep=2).drop("id").coalesce(1))
    classifier = im.ResampledClassifier(sampler=im.SMOTE(), estimator=tree.DecisionTreeClassifier())
    stage = as_stage(classifier)
    grid = ParamGridBuilder().addGrid(stage.estimator__max_depth, [2]).addGrid(stage.sampler__k_neighbors, [3]).build()
    validator = CrossValidator(estimator=im.make_pipeline(stage), estimatorParamMaps=grid, evaluator=Evaluator())
    validator.setNumFolds(2).save(str(tmp_path / "validator"))
    CrossValidator.load(str(tmp_path / "validator")).fit(df).save(str(tmp_path / "fitted"))

    best = CrossValidatorModel.load(str(tmp_path / "fitted")).bestModel.stages[0].to_model()
    assert "max_depth=2" in best.summary["settings"]["estimator"]
    assert "k_neighbors=3" in best.summary["settings"]["sampler"][0]
    assert classifier.estimator.max_depth is None


def test_a_stage_has_a_param_for_each_nested_name_and_applies_only_those_that_are_set():
    classifier = im.ResampledClassifier(
        sampler=[im.SMOTE(), im.TomekLinks()], estimator=tree.DecisionTreeClassifier(max_depth=7)
    )
    stage = as_stage(classifier)
    assert {param.name for param in stage.params} == classifier.get_params(deep=True).keys()
    assert stage.copy(stage.extractParamMap()).settings().estimator.max_depth == 7
    assert stage.copy({stage.estimator__max_depth: None}).settings().estimator.max_depth is None
    changed = stage.copy({stage.estimator: linear_model.LogisticRegression(), stage.sampler__0__k_neighbors: 2})
    assert repr(changed.settings().estimator) == "LogisticRegression()"
    assert changed.settings().sampler == (im.SMOTE(k_neighbors=2), im.TomekLinks())


def test_make_pipeline_makes_our_pipeline_and_says_where_a_scikit_learn_estimator_belongs():
    made = im.make_pipeline(im.SMOTE(k_neighbors=3), im.ResampledClassifier())
    assert type(made) is Pipeline
    assert [stage.settings() for stage in made.getStages()] == [im.SMOTE(k_neighbors=3), im.ResampledClassifier()]
    with pytest.raises(im.ParameterError, match=r"ResampledClassifier\(estimator="):
        im.make_pipeline(im.SMOTE(), linear_model.LogisticRegression())
    with pytest.raises(im.ParameterError, match="must be a list"):
        Pipeline(stages=im.SMOTE())
    with pytest.raises(im.ParameterError, match="Wrong call of Pipeline"):
        Pipeline([im.SMOTE()])


def test_the_evaluator_shows_its_declared_parameters_and_names_a_mistyped_one():
    assert inspect.signature(Evaluator).parameters == inspect.signature(Measure).parameters
    with pytest.raises(im.ParameterError, match='Did you mean "metric"'):
        Evaluator(metrik="f1")


@pytest.mark.parametrize(
    "call",
    [
        im.make_pipeline(im.SMOTE(), im.ResampledClassifier()).fit,
        as_stage(im.ResampledClassifier()).fit,
        as_stage(im.ResampledClassifier(feature_cols=["x"])).fit,
        Evaluator().evaluate,
        Evaluator(metric="f1").evaluate,
    ],
)
def test_a_pandas_dataframe_is_refused(call):
    with pytest.raises(im.ParameterError, match="Spark DataFrame"):
        call(pd.DataFrame({"x": [1, 2], "label": [0, 1]}))
