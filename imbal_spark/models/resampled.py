"""Any sampler before any estimator."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import functions as F

from imbal_spark._features.choice import FeatureParams
from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._learning.member import MemberFitter
from imbal_spark._learning.trainer import SUBSET, Subsets, train_side_by_side
from imbal_spark._learning.training import EVERY_FOLD, FOLD, TrainingSet
from imbal_spark._utils.params import ParamType, param
from imbal_spark.errors import ParameterError
from imbal_spark.models.base import Classifier, Fitted
from imbal_spark.samplers.base import BaseSampler, SamplingPlan
from imbal_spark.samplers.class_weighter import ClassWeighter
from imbal_spark.samplers.under.easy_ensemble import EasyEnsembleSampler


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Sequence) else () if value is None else (value,)


_SAMPLERS = ParamType(
    "a sampler of imbal_spark, or a list of them",
    lambda value: all(isinstance(each, BaseSampler) for each in _as_tuple(value)),
    _as_tuple,
    parse=None,
)


@dataclass(frozen=True, kw_only=True)
class ResampledClassifier(Classifier):
    """Resample the training rows by each `sampler` in turn, or not at all, and fit the estimator to them.

    Samplers take the classifier's label column, and its id, weight and features unless they name their own. Each run
    resamples its own rows, so no copy or blend of a row is used to calibrate on that row.
    """

    balances_members = False

    sampler: Any = param((), _SAMPLERS, "a sampler, or a list of them")

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(isinstance(each, EasyEnsembleSampler) for each in self.sampler[:-1]):
            raise ParameterError("A sampler after EasyEnsembleSampler would mix its subsets up. Put it last.")

    def _train(self, training: TrainingSet, recipe: MemberFitter) -> Fitted:
        if self.sampler:
            sets = [self._resample(training, run) for run in training.runs]
        else:
            sets = [Subsets(training.df, training.runs, 1, training.counts)]
        members = train_side_by_side(training, recipe, sets)
        share = sets[0].share_of(training, any(getattr(each, "replacement", False) for each in self.sampler))
        ensembles = {run: Ensemble.mean(each) for run, each in members.items()}
        return Fitted(ensembles, share if self.sampler else training.trained_share)

    def _resample(self, training: TrainingSet, run: int) -> Subsets:
        df, weight_col = training.df.where(F.col(FOLD) != run), self.weight_col
        plan: SamplingPlan
        for sampler in self.sampler:
            df, plan = _for_run(self._adapted(sampler, training, weight_col), training, run).resample(df)
            if isinstance(sampler, ClassWeighter):
                weight_col = sampler.output_col
        return dataclasses.replace(Subsets.of(df, plan, [run]), weight_col=weight_col)

    def _adapted(self, sampler: Any, training: TrainingSet, weight_col: str | None) -> BaseSampler:
        changes: dict[str, Any] = {"label_col": training.label.name}
        for name, value in (("id_col", self.id_col), ("weight_col", weight_col)):
            if getattr(sampler, name, "") is None:
                changes[name] = value
        if isinstance(sampler, FeatureParams) and not sampler.feature_cols:
            inputs = [each for each in training.encoder.inputs if each.name not in getattr(sampler, "strata", ())]
            changes["feature_cols"] = [each.name for each in inputs]
            categories = [each.name for each in inputs if each.kind == "category"]
            changes["categorical_cols"] = [*sampler.categorical_cols, *categories]
        if isinstance(sampler, EasyEnsembleSampler):
            changes["subset_col"] = SUBSET
        return dataclasses.replace(sampler, **changes)


def _for_run(sampler: Any, training: TrainingSet, run: int) -> BaseSampler:
    """Settings that count rows shrink with the rows, in a run that leaves a fold out."""
    if run == EVERY_FOLD:
        return sampler
    changes: dict[str, Any] = {}
    kept, strategy = training.share_of_a_run, getattr(sampler, "sampling_strategy", None)
    if isinstance(strategy, Mapping):
        bound = max if sampler.direction == "over" else min

        def scaled(counts: Counts) -> Counts:
            named = {find_class(label, counts, "sampling_strategy"): rows for label, rows in strategy.items()}
            return {label: bound(counts[label], round(rows * kept)) for label, rows in named.items()}

        changes["sampling_strategy"] = scaled
    if name := getattr(sampler, "k_parameter", None):
        changes[name] = min(getattr(sampler, name), int(min(training.counts.values()) * kept) - 1)
    return dataclasses.replace(sampler, **changes)
