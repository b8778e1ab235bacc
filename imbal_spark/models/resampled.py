"""Any sampler before any estimator."""

from dataclasses import dataclass
from typing import Any

from imbal_spark._learning.subsets import Subsets
from imbal_spark._learning.trainer import MemberTrainer, TrainedEnsembles
from imbal_spark._utils.params import param
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import ParameterError
from imbal_spark.models.base import Classifier
from imbal_spark.models.sampler_chain import SAMPLERS, resample_without_fold
from imbal_spark.samplers.under.easy_ensemble import EasyEnsembleSampler


@public_api()
@dataclass(frozen=True, kw_only=True)
class ResampledClassifier(Classifier):
    """Resample the training rows, fit an estimator to them, and calibrate it back to the real base rate.

    It stands where imbalanced-learn has a pipeline of samplers and an estimator. Rows are resampled in `fit` alone.
    Without a sampler it is the baseline that the other methods have to beat. It takes any number of classes.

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

    _weighting = "overall"

    sampler: Any = param(
        (),
        SAMPLERS,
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
        subsets = [resample_without_fold(self.sampler, training, run, self.id_col) for run in training.runs]
        return trainer.train_in_parallel(subsets)
