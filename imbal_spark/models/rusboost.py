"""RUSBoost: AdaBoost in which each member sees a balanced random draw.

A member's error is measured on all rows under their boosting weights, with both classes weighing the same. Its vote
weighs `learning_rate * log((1 - error) / error)`, and the rows that it gets wrong gain that much in log-weight.

A row's score is the logarithm of its boosting weight, but for the newest member: that member's vote weight is known
only after a pass over the rows, so the pass marks its mistakes, and the next one adds them to the scores.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from imbal_spark._learning.ensemble import Ensemble, Member
from imbal_spark._learning.rounds import MAJORITY, MINORITY, Rounds, class_stratum
from imbal_spark._learning.rows import RowBlock, sum_by_stratum
from imbal_spark._learning.trainer import MemberTrainer, TrainedEnsembles
from imbal_spark._utils.arrays import Floats, Ints
from imbal_spark._utils.params import POSITIVE, integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.models.base import Classifier

_DEFAULT_TREE_DEPTH = 3
"""Boosting needs weak members. This depth still lets a member combine features, which a stump cannot."""

_MIN_ERROR = 1e-6
"""A member without any mistake would otherwise get an infinite vote."""

_CHANCE_ERROR = 0.5
"""The error of guessing. A member that is no better gets no vote."""


@public_api()
@dataclass(frozen=True, kw_only=True)
class RUSBoostClassifier(Classifier):
    """AdaBoost with random under-sampling: each member sees the minority and as many random majority rows.

    Rows that earlier members got wrong weigh more, so the estimator must take `sample_weight`. By default the members
    are decision trees of depth 3. The model is their weighted vote.

    Notes
    -----
    Every round scores all rows. If they fit one task, that takes one Spark action in all. Otherwise they stay on the
    executors, each round is a few actions, and one task fits its member. See `fit` for the other actions.

    References
    ----------
    C. Seiffert, T. M. Khoshgoftaar, J. Van Hulse and A. Napolitano, "RUSBoost: a hybrid approach to alleviating class
    imbalance", IEEE Transactions on Systems, Man, and Cybernetics, Part A, 40(1), 2010.

    Examples
    --------
    >>> im.RUSBoostClassifier(n_estimators=5).fit(df)
    <RUSBoostClassifier model for 1: 5 members, 4 features, threshold 0.1>
    """

    _takes_many_classes = False

    n_estimators: int = param(50, integer(1), "how many members", "Each is one round of boosting.")
    learning_rate: float = param(
        0.3,
        POSITIVE,
        "a factor on the vote of each rusboost member",
        "A lower rate shifts the rows' weights more slowly, and needs more members.",
    )

    def _default_estimator(self) -> DecisionTreeClassifier:
        return DecisionTreeClassifier(max_depth=_DEFAULT_TREE_DEPTH)

    def _train(self, trainer: MemberTrainer) -> TrainedEnsembles:
        method = partial(train_rusboost, n_members=self.n_estimators, learning_rate=self.learning_rate)
        return trainer.train_in_rounds(method)


def train_rusboost(rounds: Rounds, n_members: int, learning_rate: float) -> Ensemble:
    sizes = rounds.count_classes()
    members = []
    vote_weights = []
    last_vote_weight = 0.0
    for number in range(n_members):
        reweigh = partial(_with_boosting_weights, last_vote_weight=last_vote_weight)
        member = rounds.fit_member(rounds.draw_balanced(sizes), number, reweigh)

        rounds.pool.update(partial(_mark_mistakes, member=member, last_vote_weight=last_vote_weight))
        last_vote_weight = _vote_weight(_balanced_error(rounds), learning_rate)
        members.append(member)
        vote_weights.append(last_vote_weight)
    if not any(vote_weights):
        return Ensemble.mean(members, votes=True)
    return Ensemble(members, vote_weights, votes=True)


def _log_boosting_weights(rows: RowBlock, last_vote_weight: float) -> Floats:
    return rows.score + last_vote_weight * rows.is_misclassified


def _with_boosting_weights(rows: RowBlock, last_vote_weight: float) -> RowBlock:
    log_weights = _log_boosting_weights(rows, last_vote_weight)
    return replace(rows, weight=rows.weight * np.exp(log_weights - log_weights.max()))


def _mark_mistakes(rows: RowBlock, member: Member, last_vote_weight: float) -> RowBlock:
    """Add the mistakes of the member before to the scores, and mark those of `member` instead."""
    votes = Ensemble.mean([member], votes=True).scorer()(rows.x)
    is_misclassified = (votes > 0) != rows.positive
    return replace(rows, score=_log_boosting_weights(rows, last_vote_weight), is_misclassified=is_misclassified)


def _balanced_error(rounds: Rounds) -> float:
    """The share of each class's weight that the newest member gets wrong, averaged over the two classes."""

    def log_weights(rows: RowBlock) -> Floats:
        return rows.score + np.log(rows.weight)

    def block_maxima(rows: RowBlock) -> list[float]:
        values = log_weights(rows)
        return [values[class_stratum(rows) == stratum].max(initial=-np.inf) for stratum in (MINORITY, MAJORITY)]

    class_maxima = np.max(rounds.pool.gather(block_maxima), axis=0)

    def relative_weights(rows: RowBlock) -> Floats:
        """From 0 to 1, as `sum_by_stratum` needs them."""
        return np.exp(log_weights(rows) - class_maxima[class_stratum(rows)])

    def class_and_outcome(rows: RowBlock) -> Ints:
        return 2 * class_stratum(rows) + rows.is_misclassified

    right, wrong = sum_by_stratum(rounds.pool, 4, class_and_outcome, relative_weights).sums.reshape(2, 2).T
    return float((wrong / (right + wrong)).mean())


def _vote_weight(error: float, learning_rate: float) -> float:
    if error >= _CHANCE_ERROR:
        return 0.0
    error = max(error, _MIN_ERROR)
    return learning_rate * float(np.log((1 - error) / error))
