"""Any sampler before any estimator.

Each run resamples its own rows, so that no copy or blend of a row is trained on when that row calibrates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import functions as F

from imbal_spark._features.choice import FeatureParams
from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._learning.subsets import SUBSET, Subsets
from imbal_spark._learning.trainer import MemberTrainer, TrainedEnsembles
from imbal_spark._learning.training import FOLD, FULL_RUN, TrainingSet
from imbal_spark._utils.params import ParamType, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import ParameterError
from imbal_spark.models.base import Classifier
from imbal_spark.samplers.base import BaseSampler
from imbal_spark.samplers.class_weighter import ClassWeighter
from imbal_spark.samplers.under.easy_ensemble import EasyEnsembleSampler


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Sequence) else (value,)


_SAMPLERS = ParamType(
    "a sampler of imbal_spark, or a list of them",
    lambda value: all(isinstance(item, BaseSampler) for item in _as_tuple(value)),
    _as_tuple,
    parse=None,
)


@public_api()
@dataclass(frozen=True, kw_only=True)
class ResampledClassifier(Classifier):
    """Resample the training rows, fit an estimator to them, and calibrate it back to the real base rate.

    It stands where imbalanced-learn has a pipeline of samplers and an estimator. Rows are resampled in `fit` alone.
    Without a sampler it is the baseline that the other methods have to beat.

    Notes
    -----
    The samplers run once for the model, and once more for each calibration fold that is trained for (see `fit`). Rows
    that are too many for one task are divided at random among several members, whose margins are averaged.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> im.ResampledClassifier(sampler=im.ClassWeighter(), estimator=LogisticRegression()).fit(df)
    <ResampledClassifier model for 1: 1 member, 4 features, threshold 0.1>
    """

    _draws_balanced_classes = False

    sampler: Any = param(
        (),
        _SAMPLERS,
        "a sampler, or a list of them",
        "They are applied in turn. Each takes the classifier's label column, and its id, weights and features unless "
        "it names its own. An `EasyEnsembleSampler` must come last, and gives a member for each subset.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(isinstance(sampler, EasyEnsembleSampler) for sampler in self.sampler[:-1]):
            raise ParameterError("A sampler after EasyEnsembleSampler would mix its subsets up. Put it last.")

    def _train(self, trainer: MemberTrainer) -> TrainedEnsembles:
        training = trainer.training
        if not self.sampler:
            return trainer.train_in_parallel([Subsets(training.df, training.counts)])
        return trainer.train_in_parallel([self._resample_run(training, run) for run in training.runs])

    def _resample_run(self, training: TrainingSet, run: int) -> Subsets:
        df = training.df.where(F.col(FOLD) != run)
        weight_col = self.weight_col
        for given in self.sampler:
            sampler = self._with_own_columns(given, training, weight_col)
            if run != FULL_RUN:
                sampler = _with_scaled_counts(sampler, training, training.share_of_rows(run))
            df, plan = sampler.resample(df)
            if isinstance(sampler, ClassWeighter):
                weight_col = sampler.output_col
        return Subsets(
            df,
            plan.after,
            n_subsets=plan.n_subsets or 1,
            with_replacement=any(getattr(sampler, "replacement", False) for sampler in self.sampler),
            weight_col=weight_col,
            only_run=run,
        )

    def _with_own_columns(self, sampler: Any, training: TrainingSet, weight_col: str | None) -> BaseSampler:
        """The sampler, with this classifier's columns wherever it names none."""
        changes: dict[str, Any] = {"label_col": training.label.name}
        for name, column in (("id_col", self.id_col), ("weight_col", weight_col)):
            if hasattr(sampler, name) and getattr(sampler, name) is None:
                changes[name] = column
        if isinstance(sampler, FeatureParams) and not sampler.feature_cols:
            strata = getattr(sampler, "strata", ())
            features = [feature for feature in training.encoder.inputs if feature.name not in strata]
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
