"""A pipeline that resamples in `fit` only."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyspark import ml
from pyspark.ml.feature import SQLTransformer
from pyspark.ml.util import MLReader
from pyspark.ml.wrapper import JavaTransformer
from pyspark.sql import DataFrame, SparkSession

from imbal_spark._spark.features import FeatureParams
from imbal_spark._spark.pinning import vouched_for
from imbal_spark._spark.plans import instability
from imbal_spark.errors import ParameterError
from imbal_spark.ml.declared import Reader
from imbal_spark.ml.stages import ClassifierStage, SamplerStage, as_stage, without_folds
from imbal_spark.models.base import Classifier
from imbal_spark.models.model import Model
from imbal_spark.models.resampled import ResampledClassifier
from imbal_spark.samplers.base import BaseSampler


class Pipeline(ml.Pipeline):
    """Takes samplers and classifiers among pyspark.ml's stages. `fit` returns a stock PipelineModel without samplers.

    A sampler that names no `feature_cols` uses the last stage's `featuresCol`, if an earlier stage has made it.
    """

    def _set(self, **values: Any) -> "Pipeline":
        if values.get("stages"):
            ours = BaseSampler | Classifier | Model
            values["stages"] = [as_stage(stage) if isinstance(stage, ours) else stage for stage in values["stages"]]
        return super()._set(**values)

    def _fit(self, dataset: DataFrame) -> ml.PipelineModel:
        stages = _with_samplers_inside(self.getStages())
        for stage in (stage for stage in stages if not isinstance(stage, ml.Estimator | ml.Transformer)):
            raise ParameterError(f"{stage!r} is no stage. Give pyspark.ml stages, and imbal_spark's own objects.")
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
    sampler = stage.settings()
    vector = learner.getOrDefault("featuresCol") if learner.hasParam("featuresCol") else None
    if isinstance(sampler, FeatureParams) and not sampler.feature_cols and vector in df.columns:
        return replace(sampler, feature_cols=[vector])  # type: ignore[return-value]
    return without_folds(sampler, df)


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
