"""Connecting a ClassWeighter to the estimators after it, which would otherwise ignore its weights."""

from collections.abc import Sequence
from typing import Any

from pyspark.ml import Estimator
from pyspark.ml.classification import OneVsRest

from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError
from imbal_spark.ml.stages import SamplerStage
from imbal_spark.samplers.class_weighter import ClassWeighter

_WEIGHT_PARAMS = ("weightCol", "weight_col")
"""MLlib's name, which xgboost.spark sets from its argument weight_col; and the name in snake case."""


def is_predictor(stage: Any) -> bool:
    """Whether the stage learns to predict the label. RFormula and the feature selectors only read it."""
    return isinstance(stage, Estimator) and stage.hasParam("labelCol") and stage.hasParam("predictionCol")


def with_weights_connected(stages: Sequence[Any]) -> list[Any]:
    """The stages, with copies that read the weights in place of the predictors after a ClassWeighter."""
    connected = list(stages)
    weighters = {position: each for position, stage in enumerate(stages) if (each := _weighter(stage))}
    for position, weighter in weighters.items():
        next_weighter = min((later for later in weighters if later > position), default=len(stages))
        estimators = [
            place
            for place in range(position + 1, next_weighter)
            if isinstance(stages[place], Estimator) and not isinstance(stages[place], SamplerStage)
        ]
        readers = [place for place in estimators if is_predictor(stages[place])]
        if not readers and next_weighter in weighters:
            _check_chained(weighter, weighters[next_weighter])
            continue
        for place in readers or estimators[-1:]:
            connected[place] = _reading(stages[place], weighter.output_col)
    return connected


def _weighter(stage: Any) -> ClassWeighter | None:
    sampler = stage.settings() if isinstance(stage, SamplerStage) else None
    return sampler if isinstance(sampler, ClassWeighter) else None


def _check_chained(first: ClassWeighter, second: ClassWeighter) -> None:
    if (second.weight_col or "").lower() != first.output_col.lower():
        raise ParameterError(
            f"Nothing reads the weights {quote(first.output_col)} of the first ClassWeighter. Give them to the next "
            "one as its weight_col, or keep one of the two."
        )


def _reading(estimator: Any, column: str) -> Any:
    """A copy of the estimator that takes its weights from `column`."""
    # OneVsRest takes weights, but drops them if its classifier does not.
    learner = estimator.getClassifier() if isinstance(estimator, OneVsRest) else estimator
    names = [name for name in _WEIGHT_PARAMS if learner.hasParam(name)]
    if not names:
        raise ParameterError(
            f"{type(learner).__name__} takes no weights, so the ClassWeighter before it would do nothing. Use a "
            "sampler such as RandomOverSampler, or an estimator that has weightCol."
        )
    name = names[0]
    given = estimator.getOrDefault(name) if estimator.isDefined(name) else None
    if given and given.lower() != column.lower():
        raise ParameterError(
            f"{type(estimator).__name__} takes its weights from {quote(given)}, so ClassWeighter's {quote(column)} would "
            f"do nothing. Leave {name} unset. To use both, pass ClassWeighter(weight_col={quote(given)})."
        )
    return estimator.copy({estimator.getParam(name): column})
