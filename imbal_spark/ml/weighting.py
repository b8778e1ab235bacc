"""Connecting a sampler that adds weights to the estimators after it, which would otherwise ignore its weights."""

from collections.abc import Sequence
from typing import Any

from pyspark.ml.classification import OneVsRest

from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError
from imbal_spark.ml.stage_roles import is_learner, is_predictor, is_sampler
from imbal_spark.samplers.weights import WeightParams

_WEIGHT_PARAMS = ("weightCol", "weight_col")
"""MLlib's name, which xgboost.spark sets from its argument weight_col, and the same name in snake case."""


def with_weights_connected(stages: Sequence[Any]) -> list[Any]:
    """Return the stages, with copies that read the weights in place of the predictors after a weighter.

    A weighter is any sampler that adds weights, and it reaches as far as the next one. If there is no predictor in that
    stretch, its weights must go into the next weighter, or after the last one to the last stage that learns.
    """
    connected = list(stages)
    weighters = _weighters_by_position(stages)
    for start, weighter in weighters.items():
        end = min((position for position in weighters if position > start), default=len(stages))
        learners = [position for position in range(start + 1, end) if is_learner(stages[position])]
        predictors = [position for position in learners if is_predictor(stages[position])]
        if not predictors and end in weighters:
            _check_weights_are_passed_on(weighter, weighters[end])
            continue
        for position in predictors or learners[-1:]:
            connected[position] = _copy_with_weight_col(stages[position], weighter)
    return connected


def _weighters_by_position(stages: Sequence[Any]) -> dict[int, Any]:
    samplers = {position: stage.settings() for position, stage in enumerate(stages) if is_sampler(stage)}
    return {position: sampler for position, sampler in samplers.items() if sampler.added_weight_col}


def _check_weights_are_passed_on(first: WeightParams, second: WeightParams) -> None:
    if second.weight_col is None or second.weight_col.lower() != first.output_col.lower():
        raise ParameterError(
            f"Nothing reads the weights {quote(first.output_col)} of the first {type(first).__name__}. Give them to "
            "the next one as its weight_col, or keep one of the two."
        )


def _copy_with_weight_col(estimator: Any, weighter: WeightParams) -> Any:
    """Return a copy of the estimator that takes the weighter's weights."""
    weight_col = weighter.output_col
    weighter_name = type(weighter).__name__
    name = _weight_param_name(estimator, weighter_name)
    given = estimator.getOrDefault(name) if estimator.isDefined(name) else None
    if given and given.lower() != weight_col.lower():
        raise ParameterError(
            f"{type(estimator).__name__} takes its weights from {quote(given)}, so {weighter_name}'s "
            f"{quote(weight_col)} would do nothing. Leave {name} unset. To use both, pass "
            f"{weighter_name}(weight_col={quote(given)})."
        )
    return estimator.copy({estimator.getParam(name): weight_col})


def _weight_param_name(estimator: Any, weighter_name: str) -> str:
    # OneVsRest takes weights, but drops them if its classifier does not.
    learner = estimator.getClassifier() if isinstance(estimator, OneVsRest) else estimator
    for name in _WEIGHT_PARAMS:
        if learner.hasParam(name):
            return name
    raise ParameterError(
        f"{type(learner).__name__} takes no weights, so those of the {weighter_name} before it would be lost. Use a "
        "sampler such as RandomOverSampler, or an estimator that has weightCol."
    )
