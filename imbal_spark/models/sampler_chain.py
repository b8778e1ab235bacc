"""Running a classifier's samplers on its training rows, without one fold.

The fold is left out first, so that no copy or blend of a row is trained on when that row calibrates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import functions as F

from imbal_spark._features.choice import FeatureParams
from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._learning.subsets import SUBSET, Subsets
from imbal_spark._learning.tasks import FULL_RUN
from imbal_spark._learning.training import FOLD, TrainingSet
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._utils.params import ParamType
from imbal_spark.samplers.base import BaseSampler
from imbal_spark.samplers.under.easy_ensemble import EasyEnsembleSampler


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Sequence) else (value,)


SAMPLERS = ParamType(
    "a sampler of imbal_spark, or a list of them",
    lambda value: all(isinstance(item, BaseSampler) for item in _as_tuple(value)),
    _as_tuple,
    parse=None,
)


def resample_without_fold(
    samplers: Sequence[BaseSampler], training: TrainingSet, fold: int, id_col: str | None
) -> Subsets:
    """Apply the samplers in turn to the other folds. `FULL_RUN` leaves no fold out."""
    df = training.df.where(F.col(FOLD) != fold)
    weight_col = training.weight.name if training.weight else None
    for position, given in enumerate(samplers):
        sampler: Any = _with_own_columns(given, training, id_col, weight_col)
        if fold != FULL_RUN:
            sampler = _with_scaled_counts(sampler, training, training.share_of_rows(fold))
        if sampler.added_weight_col and Table.of(df).has(sampler.added_weight_col):
            sampler = replace(sampler, output_col=f"{INTERNAL}weight{position}")
        df, plan = sampler.resample(df)
        weight_col = sampler.added_weight_col or weight_col
    return Subsets(
        df,
        plan.after,
        n_subsets=plan.n_subsets or 1,
        with_replacement=any(getattr(sampler, "replacement", False) for sampler in samplers),
        weight_col=weight_col,
        only_run=fold,
    )


def _with_own_columns(sampler: Any, training: TrainingSet, id_col: str | None, weight_col: str | None) -> BaseSampler:
    """The sampler, with the classifier's columns wherever it names none."""
    changes: dict[str, Any] = {"label_col": training.label.name}
    for name, column in (("id_col", id_col), ("weight_col", weight_col)):
        if hasattr(sampler, name) and getattr(sampler, name) is None:
            changes[name] = column
    if isinstance(sampler, FeatureParams) and not sampler.feature_cols:
        strata = getattr(sampler, "strata", ())
        # A time has no distance to another, and a new row takes its base row's.
        features = [each for each in training.encoder.inputs if each.name not in strata and each.kind != "time"]
        categories = [feature.name for feature in features if feature.kind == "category"]
        changes["feature_cols"] = [feature.name for feature in features]
        changes["categorical_cols"] = [*sampler.categorical_cols, *categories]
    if isinstance(sampler, EasyEnsembleSampler):
        changes["subset_col"] = SUBSET
    return replace(sampler, **changes)


def _with_scaled_counts(sampler: Any, training: TrainingSet, share: float) -> BaseSampler:
    """The sampler for a run that has only this share of the rows. Settings that count rows shrink with them."""
    changes: dict[str, Any] = {}
    strategy = getattr(sampler, "sampling_strategy", None)
    if isinstance(strategy, Mapping):
        # A scaled target may fall on the wrong side of the class's count in the run, which the sampler would refuse.
        bound = max if sampler.direction == "over" else min

        def scaled_targets(counts: Counts) -> Counts:
            targets = {find_class(label, counts, "sampling_strategy"): rows for label, rows in strategy.items()}
            return {label: bound(counts[label], round(rows * share)) for label, rows in targets.items()}

        changes["sampling_strategy"] = scaled_targets
    k_parameter = getattr(sampler, "k_parameter", None)
    if k_parameter:
        minority_rows = int(min(training.counts.values()) * share)
        changes[k_parameter] = min(getattr(sampler, k_parameter), minority_rows - 1)
    return replace(sampler, **changes)
