"""Ensembles whose members are trained one after another. A round scores the rows with its own member only.

Array code: no Spark.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.special import expit

from imbal_spark._learning.ensemble import Ensemble, Member
from imbal_spark._learning.rows import RowBlock, draw, totals
from imbal_spark._spark.pool import Pool
from imbal_spark._utils.arrays import Floats, Ints

_QUANTILE_SAMPLE = 500_000


@dataclass
class Rounds:
    """A pool, and the means to train members on balanced draws from it. Stratum 0 is always the minority."""

    pool: Pool[RowBlock]
    fit: Callable[[RowBlock, int], Member]
    minority_is_positive: bool
    most_rows: int
    used: list[Ints] = field(default_factory=list)
    """The keys of the majority rows that members were trained on."""

    def class_sizes(self) -> Ints:
        side = self.minority_is_positive
        return totals(self.pool, 2, lambda rows: (_class_of(side, rows), np.zeros(len(rows.keys))))[0]

    def draw(self, stratum_of: Callable[[RowBlock], Ints], sizes: Ints, wanted: Ints) -> RowBlock:
        """The minority, as much as a member can hold, and `wanted` rows of each stratum of the majority."""
        rows = draw(self.pool, stratum_of, sizes, np.append(self.per_class(sizes), wanted), len(self.used))
        self.used.append(rows.keys[rows.positive != self.minority_is_positive])
        return rows

    def draw_evenly(self, sizes: Ints) -> RowBlock:
        return self.draw(partial(_class_of, self.minority_is_positive), sizes, np.array([self.per_class(sizes)]))

    def per_class(self, sizes: Ints) -> int:
        return min(int(sizes[0]), self.most_rows // 2)

    def add_error(self, member: Member, error_of: Callable[[Floats], Floats]) -> None:
        """Add to each row's score what the member's margin towards the minority makes of it."""
        scorer, sign = Ensemble.mean([member]), 1 if self.minority_is_positive else -1
        self.pool.update(lambda rows: replace(rows, score=rows.score + error_of(sign * scorer.scorer()(rows.x))))


def _class_of(minority_is_positive: bool, rows: RowBlock) -> Ints:
    return (rows.positive != minority_is_positive).astype(np.int64)


def balance_cascade(rounds: Rounds, stages: int) -> Ensemble:
    """Liu, Wu and Zhou (2009): each stage drops the majority rows that the stages so far find easiest."""
    sizes = rounds.class_sizes()
    members: list[Member] = []
    minority, majority = sizes.tolist()
    for stage in range(stages):
        if stage:
            rounds.add_error(members[-1], lambda margin: margin)
            _keep_hardest(rounds, int(sizes[1]), round(majority * (minority / majority) ** (stage / (stages - 1))))
            sizes = rounds.class_sizes()
        members.append(rounds.fit(rounds.draw_evenly(sizes), stage))
    return Ensemble.mean(members)


def _keep_hardest(rounds: Rounds, majority: int, kept: int) -> None:
    """The cut is exact for up to half a million rows, and above that placed on a sample."""
    side, share = rounds.minority_is_positive, max(_QUANTILE_SAMPLE / majority, 1000 / kept)

    def hardness(rows: RowBlock) -> np.ndarray:
        return rows.score + 1j * rows.random(1 << 32)  # complex numbers compare by the real part first

    sampled = rounds.pool.gather(lambda rows: hardness(rows)[(rows.positive != side) & (rows.random(1 << 33) < share)])
    ranked = np.sort(np.concatenate(sampled))
    cut = ranked[-min(len(ranked), max(1, round(len(ranked) * kept / majority)))]
    rounds.pool.update(lambda rows: rows[(rows.positive == side) | (hardness(rows) >= cut)])


def self_paced(rounds: Rounds, n_estimators: int, bins: int) -> Ensemble:
    """Liu and others (2020): draw the majority by bins of error, with more and more regard for the hard bins."""
    members, side = [rounds.fit(rounds.draw_evenly(rounds.class_sizes()), 0)], rounds.minority_is_positive
    for done in range(1, n_estimators):
        rounds.add_error(members[-1], expit)
        ranges = np.array(rounds.pool.gather(partial(_score_range, side)))
        bin_of = partial(_bin_of, side, np.linspace(ranges[:, 0].min(), ranges[:, 1].max(), bins + 1)[1:-1])
        sizes, errors = totals(rounds.pool, bins + 1, partial(_bin_and_error, bin_of, done))
        alpha = np.tan(np.pi / 2 * done / (n_estimators - 1))
        pull = (sizes[1:] > 0) / (errors[1:] / np.maximum(sizes[1:], 1) + alpha)
        members.append(
            rounds.fit(rounds.draw(bin_of, sizes, _fill_bins(rounds.per_class(sizes), pull, sizes[1:])), done)
        )
    return Ensemble.mean(members)


def _score_range(side: bool, rows: RowBlock) -> tuple[float, float]:
    scores = rows.score[rows.positive != side]
    return scores.min(initial=np.inf), scores.max(initial=-np.inf)


def _bin_of(side: bool, edges: Floats, rows: RowBlock) -> Ints:
    return (1 + np.searchsorted(edges, rows.score)) * (rows.positive != side)


def _bin_and_error(bin_of: Callable[[RowBlock], Ints], members: int, rows: RowBlock) -> tuple[Ints, Floats]:
    return bin_of(rows), rows.score / members


def _fill_bins(total: int, pull: Floats, sizes: Ints) -> Ints:
    """Rows from each bin in proportion to its pull. What a small bin cannot give, the others do."""
    taken = np.zeros_like(sizes)
    for place, index in enumerate(order := np.argsort(sizes / np.maximum(pull, 1e-300), kind="stable")):
        if pull[index]:
            taken[index] = min(sizes[index], round((total - taken.sum()) * pull[index] / pull[order[place:]].sum()))
    return taken


def rus_boost(rounds: Rounds, n_estimators: int, learning_rate: float) -> Ensemble:
    """Seiffert and others (2010): AdaBoost whose members see a balanced draw. Both classes weigh the same.

    A row's score is the logarithm of its boosting weight, and `newest` is 1 if the newest member is wrong on it.
    """
    sizes, side = rounds.class_sizes(), rounds.minority_is_positive
    members, says, say = [], [], 0.0
    for number in range(n_estimators):
        rows = rounds.draw_evenly(sizes)
        log_weight = rows.score + say * rows.newest
        member = rounds.fit(replace(rows, weight=rows.weight * np.exp(log_weight - log_weight.max())), number)
        rounds.pool.update(partial(_judge, Ensemble.mean([member], votes=True), say))
        peaks = np.max(rounds.pool.gather(partial(_peak_weights, side)), axis=0)
        mass = totals(rounds.pool, 4, partial(_mistakes, side, peaks))[1].reshape(2, 2)
        error = float(np.clip((mass[:, 1] / mass.sum(axis=1)).mean(), 1e-6, None))
        say = learning_rate * max(0.0, float(np.log((1 - error) / error))) if error < 0.5 else 0.0
        members.append(member)
        says.append(say)
    return Ensemble(members, says, votes=True) if any(says) else Ensemble.mean(members, votes=True)


def _judge(member: Ensemble, last_say: float, rows: RowBlock) -> RowBlock:
    is_wrong = (member.scorer()(rows.x) > 0) != rows.positive
    return replace(rows, score=rows.score + last_say * rows.newest, newest=is_wrong * 1.0)


def _peak_weights(side: bool, rows: RowBlock) -> list[float]:
    log_weight = rows.score + np.log(rows.weight)
    return [log_weight[_class_of(side, rows) == stratum].max(initial=-np.inf) for stratum in (0, 1)]


def _mistakes(side: bool, peaks: Floats, rows: RowBlock) -> tuple[Ints, Floats]:
    stratum = _class_of(side, rows)
    return 2 * stratum + (rows.newest > 0), np.exp(rows.score + np.log(rows.weight) - peaks[stratum])
