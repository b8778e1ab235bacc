"""A pipeline that resamples in `fit` only."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile
from typing import Any

from pyspark import ml
from pyspark.ml.feature import RFormula, SQLTransformer, StringIndexer
from pyspark.ml.tuning import CrossValidator, TrainValidationSplit
from pyspark.ml.util import MLReader
from pyspark.ml.wrapper import JavaTransformer
from pyspark.sql import DataFrame, SparkSession

from imbal_spark._features.choice import FeatureParams
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.pinning.policy import assume_stable
from imbal_spark._spark.plans import find_instability
from imbal_spark.errors import ParameterError
from imbal_spark.ml.declared import Declared, Reader
from imbal_spark.ml.real_rows import RealRows
from imbal_spark.ml.stages import ClassifierStage, SamplerStage, as_stage, with_features
from imbal_spark.ml.weighting import is_predictor, with_weights_connected
from imbal_spark.models.base import Classifier
from imbal_spark.models.model import Model
from imbal_spark.models.resampled import ResampledClassifier
from imbal_spark.samplers.base import BaseSampler


class Pipeline(ml.Pipeline):
    """Takes samplers and classifiers among pyspark.ml's stages. `fit` returns a stock PipelineModel without samplers.

    A sampler or classifier that names no `feature_cols` uses the features vector, if an earlier stage has made one.
    A ClassWeighter's weights go to the estimators after it. A stage that indexes the label learns from the rows as
    they were before resampling. The fitted model records the class priors, for `correct_prior`.
    """

    def _set(self, **values: Any) -> "Pipeline":
        if values.get("stages"):
            ours = BaseSampler | Classifier | Model
            values["stages"] = [as_stage(stage) if isinstance(stage, ours) else stage for stage in values["stages"]]
        return super()._set(**values)

    @translate_errors()
    def _fit(self, dataset: DataFrame) -> ml.PipelineModel:
        stages = _with_samplers_inside(_flat(self.getStages()))
        _check_order(stages)
        for stage in (stage for stage in stages if not isinstance(stage, ml.Estimator | ml.Transformer)):
            raise ParameterError(f"{stage!r} is no stage. Give pyspark.ml stages, and imbal_spark's own objects.")
        stages = [_without_raw_label(stage, stages[:position]) for position, stage in enumerate(stages)]
        learners = [i for i, each in enumerate(stages) if isinstance(each, ml.Estimator) and not _resamples(each)]
        last = max(learners, default=-1)
        if any(map(_resamples, stages[last + 1 :])):
            raise ParameterError("No stage learns from the sampler's rows. Put it before the estimator.")
        return _fit_in_turn(with_weights_connected(stages), last, dataset)

    @classmethod
    def read(cls) -> MLReader:  # type: ignore[override]
        def load(spark: SparkSession, path: str) -> Pipeline:
            stock = ml.Pipeline.read().session(spark).load(path)
            return cls(stages=stock.getStages())._resetUid(stock.uid)

        return Reader(load)


def _fit_in_turn(stages: Sequence[Any], last: int, dataset: DataFrame) -> ml.PipelineModel:
    """Fit each stage on what the earlier ones give. `last` is the position of the last stage that learns."""
    fitted = []
    real: RealRows | None = None
    priors = None
    # In a plan, pyspark.ml's own transformers look like any UDF, though they give the same rows each time.
    is_stable = find_instability(dataset) is None
    for position, stage in enumerate(stages):
        with assume_stable(is_stable):
            if _resamples(stage):
                sampler = _sampler_for(stage, stages[last], dataset)
                real = real or RealRows.of(dataset)
                dataset, plan = sampler.resample(dataset)
                real = real.resampled(sampler, plan)
                continue
            # On balanced rows the rare class could get index 0, and every metric would be about the common one.
            rows = real.df if real and _indexes_label(stage, stages) else dataset
            transformer = stage.fit(rows) if isinstance(stage, ml.Estimator) else stage
        fitted.append(transformer)
        if real and is_predictor(stage) and stage.hasParam("probabilityCol"):
            priors = real.priors(stage.getOrDefault("labelCol"))
        if position < last:
            dataset = transformer.transform(dataset)
            real = real.transformed(transformer) if real else None
            is_stable &= isinstance(transformer, JavaTransformer) and not isinstance(transformer, SQLTransformer)
    model = ml.PipelineModel(fitted)
    return model._resetUid(model.uid + priors.as_uid_suffix()) if priors else model


def _indexes_label(stage: Any, stages: Sequence[Any]) -> bool:
    """Whether the stage learns a coding of the label, from how frequent its classes are."""
    if isinstance(stage, RFormula):
        return True
    if not isinstance(stage, ml.Estimator):
        return False
    labels = {each.getOrDefault("labelCol") for each in stages if is_predictor(each)}
    if isinstance(stage, StringIndexer):
        labels |= {each.settings().label_col for each in stages if _resamples(each)}
    touched = {name.lower() for pair in _columns_made(stage) for name in pair}
    return any(label.lower() in touched for label in labels)


def _columns_made(stage: Any) -> list[tuple[str, str]]:
    """The pairs of an input column and the output column that the stage makes from it."""
    named = {param.name: value for param, value in stage.extractParamMap().items()}
    inputs = [named.get("inputCol"), *named.get("inputCols", [])]
    outputs = [named.get("outputCol"), *named.get("outputCols", [])]
    return [(source, made) for source, made in zip(inputs, outputs, strict=False) if source and made]


def _resamples(stage: Any) -> bool:
    return isinstance(stage, SamplerStage)


def _sampler_for(stage: SamplerStage, learner: Any, df: DataFrame) -> BaseSampler:
    vector = learner.getOrDefault("featuresCol") if learner.hasParam("featuresCol") else "features"
    return with_features(stage.settings(), df, vector)


def _flat(stages: Sequence[Any]) -> list[Any]:
    return [
        each for stage in stages for each in (_flat(stage.getStages()) if isinstance(stage, ml.Pipeline) else [stage])
    ]


def _check_order(stages: Sequence[Any]) -> None:
    for stage in dropwhile(lambda stage: not _resamples(stage), stages):
        if isinstance(stage, CrossValidator | TrainValidationSplit):
            raise ParameterError(
                f"{type(stage).__name__} would validate on resampled rows, and its figures would be too good. Give it "
                "the whole Pipeline as its estimator instead."
            )


def _without_raw_label(stage: Any, earlier: Sequence[Any]) -> Any:
    """The column that an earlier stage made the label from is no feature."""
    method = stage.settings() if isinstance(stage, Declared) else None
    if not isinstance(method, FeatureParams) or method.feature_cols:
        return stage
    label_col = stage.getOrDefault("label_col")
    sources = [source for each in earlier for source, made in _columns_made(each) if made == label_col]
    return as_stage(replace(method, exclude_cols=(*method.exclude_cols, *sources))) if sources else stage  # type: ignore[arg-type]


def _with_samplers_inside(stages: Sequence[Any]) -> list[Any]:
    """Our classifiers calibrate on real rows, so they must do any resampling themselves."""
    result: list[Any] = []
    for stage in stages:
        if isinstance(stage, ClassifierStage) and any(map(_resamples, result)):
            classifier = stage.settings()
            samplers: list[BaseSampler] = []
            while result and _resamples(result[-1]):
                samplers.insert(0, result.pop().settings())
            if not isinstance(classifier, ResampledClassifier) or any(map(_resamples, result)):
                raise ParameterError(
                    f"{type(classifier).__name__} would calibrate on resampled rows here. Put samplers right before a "
                    "ResampledClassifier. The ensembles balance their members themselves, and need none."
                )
            stage = ClassifierStage(replace(classifier, sampler=(*samplers, *classifier.sampler)))
        result.append(stage)
    return result
