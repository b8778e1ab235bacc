"""A pipeline that resamples in `fit` only."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile
from typing import Any

from pyspark import ml
from pyspark.ml.feature import SQLTransformer
from pyspark.ml.tuning import CrossValidator, TrainValidationSplit
from pyspark.ml.util import MLReader
from pyspark.ml.wrapper import JavaTransformer
from pyspark.sql import DataFrame, SparkSession

from imbal_spark._spark.features import FeatureParams
from imbal_spark._spark.pinning import vouched_for
from imbal_spark._spark.plans import instability
from imbal_spark.errors import ParameterError
from imbal_spark.ml.declared import Declared, Reader
from imbal_spark.ml.stages import ClassifierStage, SamplerStage, as_stage, with_features
from imbal_spark.models.base import Classifier
from imbal_spark.models.model import Model
from imbal_spark.models.resampled import ResampledClassifier
from imbal_spark.samplers.base import BaseSampler


class Pipeline(ml.Pipeline):
    """Takes samplers and classifiers among pyspark.ml's stages. `fit` returns a stock PipelineModel without samplers.

    A sampler or classifier that names no `feature_cols` uses the features vector, if an earlier stage has made one.
    """

    def _set(self, **values: Any) -> "Pipeline":
        if values.get("stages"):
            ours = BaseSampler | Classifier | Model
            values["stages"] = [as_stage(stage) if isinstance(stage, ours) else stage for stage in values["stages"]]
        return super()._set(**values)

    def _fit(self, dataset: DataFrame) -> ml.PipelineModel:
        stages = _with_samplers_inside(_flat(self.getStages()))
        _check_order(stages)
        for stage in (stage for stage in stages if not isinstance(stage, ml.Estimator | ml.Transformer)):
            raise ParameterError(f"{stage!r} is no stage. Give pyspark.ml stages, and imbal_spark's own objects.")
        stages = [_without_raw_label(stage, stages[:position]) for position, stage in enumerate(stages)]
        learners = [i for i, each in enumerate(stages) if isinstance(each, ml.Estimator) and not _resamples(each)]
        last, fitted = max(learners, default=-1), []
        if any(map(_resamples, stages[last + 1 :])):
            raise ParameterError("No stage learns from the sampler's rows. Put it before the estimator.")
        # In a plan, pyspark.ml's own transformers look like any UDF, though they give the same rows each time.
        is_stable = instability(dataset) is None
        for position, stage in enumerate(stages):
            with vouched_for(is_stable):
                if _resamples(stage):
                    dataset = _sampler_for(stage, stages[last], dataset).fit_resample(dataset)
                    continue
                fitted.append(stage.fit(dataset) if position in learners else stage)
            if position < last:
                dataset = fitted[-1].transform(dataset)
                is_stable &= isinstance(fitted[-1], JavaTransformer) and not isinstance(fitted[-1], SQLTransformer)
        return ml.PipelineModel(fitted)

    @classmethod
    def read(cls) -> MLReader:  # type: ignore[override]
        def load(spark: SparkSession, path: str) -> Pipeline:
            stock = ml.Pipeline.read().session(spark).load(path)
            return cls(stages=stock.getStages())._resetUid(stock.uid)

        return Reader(load)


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
    sources = []
    for each in earlier:
        named = {param.name: value for param, value in each.extractParamMap().items()}
        pairs = zip(
            *([named.get(f"{side}Col"), *named.get(f"{side}Cols", [])] for side in ("input", "output")), strict=False
        )
        sources += [source for source, made in pairs if source and made == stage.getOrDefault("label_col")]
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
