"""BalanceCascade: each stage trains on a balanced draw, and the majority rows that are easiest so far are dropped.

A row's score is the sum of the stages' margins towards the minority, so a majority row with a high score is hard. The
majority shrinks by the same factor at each stage, until the last one has as many majority rows as minority rows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._learning.rounds import MAJORITY, Rounds
from imbal_spark._learning.rows import RowBlock
from imbal_spark._learning.trainer import MemberTrainer, TrainedEnsembles
from imbal_spark._utils.params import integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.models.base import Classifier

_CUT_SAMPLE_ROWS = 500_000
"""The cut is exact for this many majority rows, whose scores take 8 MB on the driver. Above that, a sample gives it."""

_MIN_SAMPLED_KEPT_ROWS = 1000
"""The sample grows until it holds this many of the rows to keep, so that their number errs by only about 3%."""

_TIE_BREAK_STREAM = 1 << 32
"""The random numbers that order rows of equal score. Draws number their streams from 0, and never reach this one."""

_SAMPLE_STREAM = 1 << 33
"""The random numbers that choose the sample, which must be independent of both."""


@public_api()
@dataclass(frozen=True, kw_only=True)
class BalanceCascadeClassifier(Classifier):
    """An ensemble whose members are trained in turn, on ever harder rows of the majority.

    Each stage trains on the minority and as many random majority rows, and then drops the majority rows that the stages
    so far find easiest. The model averages the margins of all stages.

    Notes
    -----
    Every stage scores the remaining rows. If all rows fit one task, that takes one Spark action in all. Otherwise they
    stay on the executors, each stage is a few actions, and one task fits its member. See `fit` for the other
    actions.

    References
    ----------
    X.-Y. Liu, J. Wu and Z.-H. Zhou, "Exploratory undersampling for class-imbalance learning", IEEE Transactions on
    Systems, Man, and Cybernetics, Part B, 39(2), 2009.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> im.BalanceCascadeClassifier(n_estimators=2, estimator=DecisionTreeClassifier()).fit(df)
    <BalanceCascadeClassifier model for 1: 2 members, 4 features, threshold 0.1>
    """

    _takes_many_classes = False

    n_estimators: int = param(10, integer(1), "how many members", "Each is one stage of the cascade.")

    def _train(self, trainer: MemberTrainer) -> TrainedEnsembles:
        return trainer.train_in_rounds(partial(train_cascade, n_stages=self.n_estimators))


def train_cascade(rounds: Rounds, n_stages: int) -> Ensemble:
    sizes = rounds.count_classes()
    n_minority, n_majority = sizes.tolist()
    members = [rounds.fit_member(rounds.draw_balanced(sizes), 0)]
    for stage in range(1, n_stages):
        rounds.add_to_scores(members[-1], lambda margins: margins)
        n_kept = round(n_majority * (n_minority / n_majority) ** (stage / (n_stages - 1)))
        _keep_hardest_majority(rounds, int(sizes[MAJORITY]), n_kept)
        sizes = rounds.count_classes()
        members.append(rounds.fit_member(rounds.draw_balanced(sizes), stage))
    return Ensemble.mean(members)


def _keep_hardest_majority(rounds: Rounds, n_majority: int, n_kept: int) -> None:
    """Drop all but about `n_kept` of the `n_majority` majority rows that are left."""
    sample_share = max(_CUT_SAMPLE_ROWS / n_majority, _MIN_SAMPLED_KEPT_ROWS / n_kept)

    def sample_hardness(rows: RowBlock) -> np.ndarray:
        return _hardness(rows)[rows.is_majority & (rows.uniform(_SAMPLE_STREAM) < sample_share)]

    sample = np.sort(np.concatenate(rounds.pool.gather(sample_hardness)))
    n_kept_of_sample = max(1, round(len(sample) * n_kept / n_majority))
    cut = sample[-min(len(sample), n_kept_of_sample)]
    rounds.pool.update(lambda rows: rows[~rows.is_majority | (_hardness(rows) >= cut)])


def _hardness(rows: RowBlock) -> np.ndarray:
    """The score with a random tie-break. NumPy orders complex numbers by their real part first."""
    return rows.score + 1j * rows.uniform(_TIE_BREAK_STREAM)
