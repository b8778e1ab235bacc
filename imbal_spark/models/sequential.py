"""Classifiers whose members are trained one after another. The methods themselves are in `_kernels/rounds.py`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sklearn.tree import DecisionTreeClassifier

from imbal_spark._learning import rounds
from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._learning.member import MemberFitter
from imbal_spark._learning.trainer import train_in_rounds
from imbal_spark._learning.training import TrainingSet
from imbal_spark._utils.params import POSITIVE, integer, param
from imbal_spark.models.base import Classifier, Fitted

Method = Callable[[rounds.Rounds], Ensemble]


@dataclass(frozen=True, kw_only=True)
class _Sequential(Classifier):
    n_estimators: int = param(10, integer(1), "how many members")

    @abstractmethod
    def _method(self) -> Method: ...

    def _train(self, training: TrainingSet, recipe: MemberFitter) -> Fitted:
        results = train_in_rounds(training, recipe, self._method())
        used = results[training.runs[0]][1] / training.counts[training.majority]
        return Fitted({run: ensemble for run, (ensemble, _) in results.items()}, used)


@dataclass(frozen=True, kw_only=True)
class BalanceCascadeClassifier(_Sequential):
    """Each stage trains on a balanced draw, and then drops the majority rows that are easiest so far.

    After the last stage, as many majority rows are left as there are minority rows. The model averages all stages.
    """

    def _method(self) -> Method:
        return partial(rounds.balance_cascade, stages=self.n_estimators)


@dataclass(frozen=True, kw_only=True)
class SelfPacedEnsembleClassifier(_Sequential):
    """Each round bins the majority by the ensemble's error, and draws more and more evenly from the bins."""

    k_bins: int = param(10, integer(1), "for self-paced: the bins of error")

    def _method(self) -> Method:
        return partial(rounds.self_paced, n_estimators=self.n_estimators, bins=self.k_bins)


@dataclass(frozen=True, kw_only=True)
class RUSBoostClassifier(_Sequential):
    """AdaBoost in which each member sees a balanced random draw. By default members are trees of depth 3."""

    n_estimators: int = param(50, integer(1), "how many members")
    learning_rate: float = param(0.3, POSITIVE, "for rusboost: a factor on each member's say")

    def member_fitter(self) -> MemberFitter:
        weak = DecisionTreeClassifier(max_depth=3)
        return replace(super().member_fitter(), estimator=weak if self.estimator is None else self.estimator)

    def _method(self) -> Method:
        return partial(rounds.rus_boost, n_estimators=self.n_estimators, learning_rate=self.learning_rate)
