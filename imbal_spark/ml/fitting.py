"""Fitting a pipeline's stages in turn, where samplers change the rows that later stages learn from."""

from collections.abc import Sequence
from typing import Any

from pyspark import ml
from pyspark.ml.feature import RFormula, SQLTransformer, StringIndexer
from pyspark.ml.wrapper import JavaTransformer
from pyspark.sql import DataFrame

from imbal_spark._spark.pinning.policy import assume_stable
from imbal_spark._spark.plans import find_instability
from imbal_spark.ml.real_rows import RealRows
from imbal_spark.ml.stage_roles import column_pairs, is_learner, is_predictor, is_sampler
from imbal_spark.ml.stages import DEFAULT_FEATURES_COL, with_default_features


def fit_stages(stages: Sequence[Any], df: DataFrame) -> ml.PipelineModel:
    """Fit each stage on what the earlier ones give, and return the fitted stages without the samplers."""
    last_learner = max((position for position, stage in enumerate(stages) if is_learner(stage)), default=-1)
    transformers = []
    real_rows: RealRows | None = None  # They differ from `df` only from the first sampler on.
    priors = None
    is_stable = find_instability(df) is None

    for position, stage in enumerate(stages):
        if is_sampler(stage):
            sampler = with_default_features(stage.settings(), df, _features_col(stages[last_learner]))
            real_rows = real_rows or RealRows.of(df)
            with assume_stable(is_stable):
                df, plan = sampler.resample(df)
            real_rows = real_rows.after_sampler(sampler, plan)
            continue

        with assume_stable(is_stable):
            transformer = _fit_stage(stage, stages, df, real_rows)
        transformers.append(transformer)
        if real_rows and is_predictor(stage) and stage.hasParam("probabilityCol"):
            priors = real_rows.priors(stage.getOrDefault("labelCol"))

        # As in a stock Pipeline, rows are transformed only as far as a later stage learns from them.
        if position < last_learner:
            df = transformer.transform(df)
            if real_rows:
                real_rows = real_rows.after_transformer(transformer)
            is_stable = is_stable and _is_deterministic(transformer)

    model = ml.PipelineModel(transformers)
    if priors:
        model._resetUid(model.uid + priors.as_uid_suffix())
    return model


def _fit_stage(stage: Any, stages: Sequence[Any], df: DataFrame, real_rows: RealRows | None) -> ml.Transformer:
    if not isinstance(stage, ml.Estimator):
        return stage
    if real_rows and _indexes_label(stage, stages):
        # On balanced rows the rare class could get index 0, and every metric would be about the common one.
        return stage.fit(real_rows.df)
    return stage.fit(df)


def _indexes_label(estimator: Any, stages: Sequence[Any]) -> bool:
    """Whether the estimator learns a coding of the label, from how frequent its classes are."""
    if isinstance(estimator, RFormula):
        return True
    label_cols = {stage.getOrDefault("labelCol") for stage in stages if is_predictor(stage)}
    if isinstance(estimator, StringIndexer):
        label_cols |= {stage.settings().label_col for stage in stages if is_sampler(stage)}
    read_or_made = {name.lower() for pair in column_pairs(estimator) for name in pair}
    return any(label_col.lower() in read_or_made for label_col in label_cols)


def _features_col(learner: Any) -> str:
    return learner.getOrDefault("featuresCol") if learner.hasParam("featuresCol") else DEFAULT_FEATURES_COL


def _is_deterministic(transformer: ml.Transformer) -> bool:
    """MLlib's own transformers give the same rows each time, though in a query plan they look like any other UDF.

    An SQLTransformer is the exception, as its statement may call `rand()`.
    """
    return isinstance(transformer, JavaTransformer) and not isinstance(transformer, SQLTransformer)
