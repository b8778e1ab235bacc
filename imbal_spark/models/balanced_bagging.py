"""Balanced bagging: independent members, each on its own resampled rows, and by default on hard negatives."""

from dataclasses import dataclass, replace
from typing import Any

from imbal_spark._labels.classes import Counts
from imbal_spark._learning.bagging import bag_hard_negatives, bag_samples, held_out_fold
from imbal_spark._learning.pilot import pilot_fitter
from imbal_spark._learning.subsets import Subsets
from imbal_spark._learning.tasks import FULL_RUN
from imbal_spark._learning.trainer import MemberTrainer, TrainedEnsembles
from imbal_spark._learning.training import FoldPlan, TrainingSet
from imbal_spark._spark.hashing import make_salt
from imbal_spark._utils.params import integer, is_number, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import ParameterError
from imbal_spark.models.base import Classifier
from imbal_spark.models.checked_rows import CheckedRows
from imbal_spark.models.sampler_chain import SAMPLERS, resample_without_fold
from imbal_spark.samplers.targets import STRATEGY, Strategy, check_direction, limit_imbalance, target_counts
from imbal_spark.samplers.under.easy_ensemble import EasyEnsembleSampler
from imbal_spark.samplers.under.hard_negative import DEFAULT_RATIO

_N_FOLDS = 5
"""A member then trains on four fifths of the minority, and five members between them hold every row out once."""

_MIN_CUT_CLASS_ROWS = 10_000
"""By default no class is cut below this. A member fits so few rows in about the time that a pilot would take."""


@public_api()
@dataclass(frozen=True, kw_only=True)
class BalancedBaggingClassifier(Classifier):
    """An ensemble of boosted trees, each on the minority and its own draw of hard majority rows. Start with this one.

    By default the rows are drawn and weighted as `HardNegativeSampler` does it. Each member holds a fifth of the real
    rows out. Boosting stops early on them, and they calibrate the model, so every member is fitted once. The model
    averages the members' margins. It takes any number of classes.
    An estimator that takes no weights gets uniform draws.

    Notes
    -----
    One Spark action fits a pilot, and one more scores all rows with it and fits all members side by side. A draw that
    one task cannot hold is made smaller, with larger weights. A `sampler` of your own runs once for each member. See
    `fit` for the other actions.

    References
    ----------
    Breiman (1996), "Bagging predictors". Fithian and Hastie (2014), "Local case-control sampling".

    Examples
    --------
    >>> model = im.BalancedBaggingClassifier(n_estimators=2, id_col="id").fit(df)
    >>> model
    <BalancedBaggingClassifier model for 1: 2 members, 4 features, threshold 0.1>
    """

    _weighting = "by_smaller_class"
    holds_out_own_rows = True

    n_estimators: int = param(_N_FOLDS, integer(1), "how many members", "They hold out five folds in turn.")
    sampler: Any = param(
        (),
        SAMPLERS,
        "a sampler, or a list of them, instead of hard negatives",
        "`RandomUnderSampler()` gives imbalanced-learn's default. Each member runs it with a seed of its own, and with "
        "the classifier's columns unless it names its own.",
    )
    sampling_strategy: Strategy | None = param(
        None,
        STRATEGY,
        "a name, or the ratio minority / majority in the training rows",
        "It sizes each member's draw of hard negatives, in the forms that `HardNegativeSampler` takes. The default is "
        "0.1, but leaves a class at least 10,000 rows.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sampling_strategy is not None:
            check_direction(self.sampling_strategy, "under")
            if self.sampler:
                raise ParameterError("sampling_strategy has no effect beside a sampler. Give it to the sampler.")
        if any(isinstance(sampler, EasyEnsembleSampler) for sampler in self.sampler):
            raise ParameterError("EasyEnsembleSampler makes the subsets of all members. Use EasyEnsembleClassifier.")

    def _plan_folds(self, rows: CheckedRows) -> FoldPlan:
        return FoldPlan(min(_N_FOLDS, rows.count_fillable_folds()), [FULL_RUN])

    def _train(self, trainer: MemberTrainer) -> TrainedEnsembles:
        training = trainer.training
        if self.sampler:
            return bag_samples(trainer, [self._resample(training, member) for member in range(self.n_estimators)])
        targets = self._choose_targets(training.counts)
        return bag_hard_negatives(trainer, self.n_estimators, targets, pilot_fitter(None, self.random_state))

    def _choose_targets(self, counts: Counts) -> Counts:
        strategy: Any = self.sampling_strategy
        if strategy is None:
            targets = limit_imbalance(counts, DEFAULT_RATIO)
            return {label: max(targets[label], min(rows, _MIN_CUT_CLASS_ROWS)) for label, rows in counts.items()}
        return limit_imbalance(counts, strategy) if is_number(strategy) else target_counts(counts, strategy, "under")

    def _resample(self, training: TrainingSet, member: int) -> Subsets:
        samplers = [
            replace(sampler, random_state=make_salt(sampler.random_state, self.random_state, member))
            if hasattr(sampler, "random_state")
            else sampler
            for sampler in self.sampler
        ]
        return resample_without_fold(samplers, training, held_out_fold(member, training.n_folds), self.id_col)
