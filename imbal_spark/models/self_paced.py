"""Self-paced ensemble: each member draws the majority by how hard the members before it find each row.

A majority row's *hardness* is the mean probability that the members so far give to the minority. Rows are put in bins
of equal width by hardness, and a bin's share of the next draw is proportional to `1 / (mean hardness + alpha)`. The
*self-paced factor* alpha grows from near 0 to infinity. So at first every bin adds about the same total hardness, which
favours easy rows, and in the end every bin gives the same number of rows, which favours the few hard ones.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._learning.rounds import MAJORITY, MINORITY, Rounds
from imbal_spark._learning.rows import Draw, RowBlock, sum_by_stratum
from imbal_spark._learning.trainer import MemberTrainer, TrainedEnsembles
from imbal_spark._utils.arrays import Floats, Ints
from imbal_spark._utils.params import integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.models.base import Classifier


@public_api()
@dataclass(frozen=True, kw_only=True)
class SelfPacedEnsembleClassifier(Classifier):
    """An ensemble whose members are trained in turn, on draws that move from easy to hard rows of the majority.

    Each round puts the majority in bins by the error of the ensemble so far, and draws more and more evenly from the
    bins. Unlike in a cascade, easy rows stay in every draw, so mislabelled rows cannot take the later members over. The
    model averages the margins of all members.

    Notes
    -----
    Every round scores all rows. If they fit one task, that takes one Spark action in all. Otherwise they stay on the
    executors, each round is a few actions, and one task fits its member. See `fit` for the other actions.

    References
    ----------
    Z. Liu, W. Cao, Z. Gao, J. Bian, H. Chen, Y. Chang and T.-Y. Liu, "Self-paced ensemble for highly imbalanced massive
    data classification", IEEE International Conference on Data Engineering, 2020.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> im.SelfPacedEnsembleClassifier(n_estimators=2, estimator=DecisionTreeClassifier()).fit(df)
    <SelfPacedEnsembleClassifier model for 1: 2 members, 4 features, threshold 0.1>
    """

    _takes_many_classes = False

    n_estimators: int = param(10, integer(1), "how many members", "The first sees a plain random draw.")
    k_bins: int = param(
        10,
        integer(1),
        "how many bins of error the self-paced method draws the majority from",
        "The bins have equal widths, from the least error to the greatest. With one bin, every draw is a plain one.",
    )

    def _train(self, trainer: MemberTrainer) -> TrainedEnsembles:
        return trainer.train_in_rounds(partial(train_self_paced, n_members=self.n_estimators, n_bins=self.k_bins))


def train_self_paced(rounds: Rounds, n_members: int, n_bins: int) -> Ensemble:
    members = [rounds.fit_member(rounds.draw_balanced(rounds.count_classes()), 0)]
    for number in range(1, n_members):
        rounds.add_to_scores(members[-1], expit)
        alpha = np.tan(np.pi / 2 * number / (n_members - 1))
        draw = _draw_by_hardness(rounds, n_bins, alpha, members_so_far=number)
        members.append(rounds.fit_member(draw, number))
    return Ensemble.mean(members)


def _draw_by_hardness(rounds: Rounds, n_bins: int, alpha: float, members_so_far: int) -> Draw:
    """A row's score is its hardness times `members_so_far`. Each bin is a stratum, after that of the minority."""
    inner_edges = _bin_edges(rounds, n_bins)[1:-1]

    def stratum_of(rows: RowBlock) -> Ints:
        return np.where(rows.is_majority, MAJORITY + np.searchsorted(inner_edges, rows.score), MINORITY)

    totals = sum_by_stratum(rounds.pool, 1 + n_bins, stratum_of, lambda rows: rows.score / members_so_far)
    bin_sizes = totals.sizes[MAJORITY:]
    mean_hardness = totals.sums[MAJORITY:] / np.maximum(bin_sizes, 1)
    bin_weights = np.where(bin_sizes > 0, 1 / (mean_hardness + alpha), 0.0)
    wanted = _allocate_to_bins(rounds.rows_per_class(totals.sizes), bin_weights, bin_sizes)
    return rounds.draw_stratified(stratum_of, totals.sizes, wanted)


def _bin_edges(rounds: Rounds, n_bins: int) -> Floats:
    def majority_score_range(rows: RowBlock) -> tuple[float, float]:
        scores = rows.score[rows.is_majority]
        return scores.min(initial=np.inf), scores.max(initial=-np.inf)

    lowest, highest = np.array(rounds.pool.gather(majority_score_range)).T
    return np.linspace(lowest.min(), highest.max(), n_bins + 1)


def _allocate_to_bins(total: int, weights: Floats, sizes: Ints) -> Ints:
    """Rows from each bin in proportion to its weight. What a small bin cannot give, the others do."""
    taken = np.zeros_like(sizes)
    filled_bins = np.flatnonzero(sizes)
    # The bins that run out soonest come first, so that the later ones share what those leave.
    order = filled_bins[np.argsort(sizes[filled_bins] / weights[filled_bins], kind="stable")]
    for position, index in enumerate(order):
        remaining_rows = total - taken.sum()
        remaining_weight = weights[order[position:]].sum()
        taken[index] = min(sizes[index], round(remaining_rows * weights[index] / remaining_weight))
    return taken
