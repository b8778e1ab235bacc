"""Checking a pipeline's stages, and rearranging them for a fit. None of this reads a row or changes a user's stage."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyspark import ml
from pyspark.ml.tuning import CrossValidator, TrainValidationSplit
from sklearn.base import BaseEstimator

from imbal_spark._features.choice import FeatureParams
from imbal_spark.errors import ParameterError
from imbal_spark.ml.base import ParamsAdapter
from imbal_spark.ml.stage_roles import column_pairs, is_learner, is_sampler
from imbal_spark.ml.stages import ClassifierStage, as_stage
from imbal_spark.ml.weighting import with_weights_connected
from imbal_spark.models.resampled import ResampledClassifier
from imbal_spark.samplers.base import BaseSampler


def prepare_stages(stages: Sequence[Any]) -> list[Any]:
    """Return the stages to fit in turn, or refuse an order that would leak or do nothing."""
    stages = _move_samplers_into_classifiers(_flatten(stages))
    _check_no_validator_after_sampler(stages)
    check_stage_types(stages)
    stages = [_exclude_label_sources(stage, stages[:position]) for position, stage in enumerate(stages)]
    _check_learner_after_each_sampler(stages)
    return with_weights_connected(stages)


def check_stage_types(stages: Sequence[Any]) -> None:
    for stage in stages:
        if not isinstance(stage, ml.Estimator | ml.Transformer):
            message = f"{stage!r} is no stage. Give pyspark.ml stages, and imbal_spark's own objects."
            if isinstance(stage, BaseEstimator):
                message += " A scikit-learn estimator goes inside a classifier: ResampledClassifier(estimator=...)."
            raise ParameterError(message)


def _flatten(stages: Sequence[Any]) -> list[Any]:
    """Put the stages of each nested pipeline in its place."""
    flat = []
    for stage in stages:
        if isinstance(stage, ml.Pipeline):
            flat.extend(_flatten(stage.getStages()))
        else:
            flat.append(stage)
    return flat


def _move_samplers_into_classifiers(stages: Sequence[Any]) -> list[Any]:
    """Our classifiers calibrate on real rows, so they must do any resampling themselves."""
    result: list[Any] = []
    for stage in stages:
        if not isinstance(stage, ClassifierStage) or not any(map(is_sampler, result)):
            result.append(stage)
            continue
        samplers: list[BaseSampler] = []
        while result and is_sampler(result[-1]):
            samplers.insert(0, result.pop().settings())
        classifier = stage.settings()
        has_earlier_sampler = any(map(is_sampler, result))
        if has_earlier_sampler or not isinstance(classifier, ResampledClassifier):
            raise ParameterError(
                f"{type(classifier).__name__} would calibrate on resampled rows here. Put samplers right before a "
                "ResampledClassifier. The ensembles balance their members themselves, and need none."
            )
        result.append(ClassifierStage(replace(classifier, sampler=(*samplers, *classifier.sampler))))
    return result


def _check_no_validator_after_sampler(stages: Sequence[Any]) -> None:
    for position, stage in enumerate(stages):
        if isinstance(stage, CrossValidator | TrainValidationSplit) and any(map(is_sampler, stages[:position])):
            raise ParameterError(
                f"{type(stage).__name__} would validate on resampled rows, and its figures would be too good. Give it "
                "the whole Pipeline as its estimator instead."
            )


def _check_learner_after_each_sampler(stages: Sequence[Any]) -> None:
    for position, stage in enumerate(stages):
        if is_sampler(stage) and not any(map(is_learner, stages[position + 1 :])):
            raise ParameterError("No stage learns from the sampler's rows. Put it before the estimator.")


def _exclude_label_sources(stage: Any, earlier_stages: Sequence[Any]) -> Any:
    """A column that an earlier stage made the label from must not be a feature of our sampler or classifier."""
    if not isinstance(stage, ParamsAdapter):
        return stage
    method: Any = stage.settings()
    if not isinstance(method, FeatureParams) or method.feature_cols:
        return stage
    label_col = stage.getOrDefault("label_col")
    pairs = [pair for earlier in earlier_stages for pair in column_pairs(earlier)]
    sources = [pair.input_col for pair in pairs if pair.output_col == label_col]
    if not sources:
        return stage
    without_sources: Any = replace(method, exclude_cols=(*method.exclude_cols, *sources))
    return as_stage(without_sources)
