"""Pipelines and validators that release 0.2.0 saved still load, and give the values that they gave then.

Their files name our classes by module path, so those paths must stay importable. The folder `saved` was written by
`save_all`, with that release on Spark 3.5, and the validators on Spark 4 too. It stands for what users have on disk:
never write it again.
"""

import json
from pathlib import Path

import pyspark
import pytest
from pyspark.ml import PipelineModel
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from sklearn import linear_model
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import imbal_spark as im
from imbal_spark.ml import Evaluator, Pipeline, as_stage
from tests.released.table import table

pytestmark = [pytest.mark.slow, pytest.mark.on_floor]

SAVED = Path(__file__).parent / "saved"
# Spark 4 cannot read a grid that Spark 3.5 saved from Python, so each has validators of its own.
VALIDATOR = f"spark-{pyspark.__version__.partition('.')[0]}-validator"
FITTED = ["sampler", "weighter", "classifier"]


def assembler():
    return VectorAssembler(inputCols=["a", "b"], outputCol="features")


def classifier(sampler):
    member = make_pipeline(
        StandardScaler(), linear_model.LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-10)
    )
    return im.ResampledClassifier(sampler=sampler, estimator=member, feature_cols=["a", "b"], random_state=3)


def every_method():
    """A stage records its method by name. This one is only loaded."""
    samplers = [
        im.RandomOverSampler(shrinkage={1: 0.5}),
        im.BorderlineSMOTE(kind="borderline-2"),
        im.ADASYN(n_neighbors=4),
        im.NearMiss(version=3),
        im.SMOTETomek(tomek=im.TomekLinks(sampling_strategy=[0])),
        im.SMOTEENN(smote=im.SMOTE(k_neighbors=2), enn=im.EditedNearestNeighbours(kind_sel="mode")),
        im.ClassWeighter(cost_matrix={0: {1: 1}, 1: {0: 8}}),
        im.EasyEnsembleSampler(n_subsets=1),
    ]
    return [
        im.ResampledClassifier(sampler=samplers),
        im.EasyEnsembleClassifier(n_estimators="all", voting="hard"),
        im.BalanceCascadeClassifier(cost_fp=1, cost_fn=8),
        im.SelfPacedEnsembleClassifier(k_bins=4),
        im.RUSBoostClassifier(learning_rate=0.1),
    ]


def pipeline(name):
    if name == "sampler":
        sampler = im.SMOTE(sampling_strategy={1: 200}, k_neighbors=3, random_state=3)
        return Pipeline(stages=[assembler(), sampler, LogisticRegression(regParam=0.01)])
    if name == "weighter":
        weighter = im.ClassWeighter(class_weight={1: 4})
        return Pipeline(stages=[assembler(), weighter, LogisticRegression(regParam=0.01, weightCol="sample_weight")])
    if name == "classifier":
        return Pipeline(stages=[im.RandomUnderSampler(random_state=3), classifier(im.ClassWeighter())])
    return Pipeline(stages=every_method())


def validator():
    sampler = as_stage(im.RandomUnderSampler(random_state=3))
    return CrossValidator(
        estimator=Pipeline(stages=[assembler(), sampler, LogisticRegression(regParam=0.01)]),
        estimatorParamMaps=ParamGridBuilder().addGrid(sampler.sampling_strategy, [0.5, 1.0]).build(),
        evaluator=Evaluator(metric="precision", threshold="best", min_recall=0.8),
        foldCol="fold",
        numFolds=2,
    )


def training_rows(spark):
    return (
        table(spark).where("id < 300 AND label IS NOT NULL").selectExpr("id", "a", "b", "label", "int(id / 150) fold")
    )


def scores(model, rows):
    """Each of a few rows' probability of the positive class, and then their predictions."""
    scored = model.transform(rows.where("id < 8")).orderBy("id").collect()
    positive = [row.probability if isinstance(row.probability, float) else float(row.probability[1]) for row in scored]
    return positive + [float(row.prediction) for row in scored]


def shown(value):
    """A member's `penalty` is left out: the file has the default of scikit-learn 1.3, which later versions changed."""
    if not isinstance(value, BaseEstimator):
        return repr(value)
    settings = value.get_params().items()
    return {name: each for name, each in settings if isinstance(each, str | int | float) and "penalty" not in name}


def parameters(stage):
    """All the Params of one of our stages, and those that were set of one of MLlib's."""
    is_ours = type(stage).__module__.startswith("imbal_spark")
    values = {each.name: shown(stage.getOrDefault(each)) for each in stage.params if is_ours or stage.isSet(each)}
    return type(stage), values


def stages(of):
    return [parameters(stage) for stage in of.getStages()]


def grid(of):
    return [{each.name: value for each, value in point.items()} for point in of.getEstimatorParamMaps()]


@pytest.fixture(scope="module")
def rows(spark, stored):
    return stored(training_rows(spark))


@pytest.fixture(scope="module")
def expected():
    return json.loads((SAVED / "values.json").read_text("utf-8"))


@pytest.mark.parametrize("name", [*FITTED, "every-method"])
def test_a_saved_pipeline_has_the_same_parameters(spark, name):
    loaded = Pipeline.load(str(SAVED / f"{name}-pipeline"))
    assert type(loaded) is Pipeline
    assert stages(loaded) == stages(pipeline(name))


@pytest.mark.parametrize("name", FITTED)
def test_a_saved_pipeline_fits_the_same_model(rows, expected, name):
    fitted = Pipeline.load(str(SAVED / f"{name}-pipeline")).fit(rows)
    assert scores(fitted, rows) == pytest.approx(expected[name], abs=1e-5)


@pytest.mark.parametrize("name", ["sampler", "classifier"])
def test_a_saved_pipeline_model_scores_the_same(rows, expected, name):
    loaded = PipelineModel.load(str(SAVED / f"{name}-model"))
    assert scores(loaded, rows) == pytest.approx(expected[name], abs=1e-12)


def test_a_saved_model_stage_keeps_its_threshold_and_its_model(spark, expected):
    (stage,) = PipelineModel.load(str(SAVED / "classifier-model")).stages
    model = stage.to_model()
    assert stage.getOrDefault("threshold") == model.threshold == expected["threshold"]
    assert model.feature_cols == ["a", "b"]


@pytest.mark.caches
def test_a_saved_validator_has_the_same_parameters_and_fits_the_same_model(rows, expected):
    loaded = CrossValidator.load(str(SAVED / VALIDATOR))
    original = validator()
    assert stages(loaded.getEstimator()) == stages(original.getEstimator())
    assert parameters(loaded.getEvaluator()) == parameters(original.getEvaluator())
    assert grid(loaded) == grid(original)
    fitted = loaded.fit(rows)
    assert fitted.avgMetrics == pytest.approx(expected["validator metrics"], abs=1e-9)
    assert scores(fitted, rows) == pytest.approx(expected["validator"], abs=1e-5)


def test_a_saved_validator_model_scores_the_same(rows, expected):
    loaded = CrossValidatorModel.load(str(SAVED / f"{VALIDATOR}-model"))
    assert loaded.avgMetrics == expected["validator metrics"]
    assert parameters(loaded.getEvaluator()) == parameters(validator().getEvaluator())
    assert scores(loaded, rows) == pytest.approx(expected["validator"], abs=1e-12)


def save_all(rows, folder):
    """Save each object into a new folder, with the values that it gives on the stored `training_rows`."""
    for name in [*FITTED, "every-method"]:
        pipeline(name).save(str(folder / f"{name}-pipeline"))
    models = {name: pipeline(name).fit(rows) for name in FITTED}
    models["validator"] = validator().fit(rows)
    validator().save(str(folder / VALIDATOR))
    models["validator"].save(str(folder / f"{VALIDATOR}-model"))
    for name in ("sampler", "classifier"):
        models[name].save(str(folder / f"{name}-model"))
    values = {name: scores(model, rows) for name, model in models.items()}
    values["threshold"] = models["classifier"].stages[0].to_model().threshold
    values["validator metrics"] = [float(value) for value in models["validator"].avgMetrics]
    (folder / "values.json").write_text(json.dumps(values, indent=2) + "\n", "utf-8")
