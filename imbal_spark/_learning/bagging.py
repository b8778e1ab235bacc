"""Bagging: independent members that each hold one fold out, to stop early on it and to be calibrated by it.

Every row is held out by one member or another, so one round of fits gives both the model and its calibration. Rows are
drawn independently of each other, each with a known probability, and weigh one over it. A held-out fold may therefore
be a draw too, and still stands for the real rows.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.optimize import brentq
from scipy.special import expit

from imbal_spark._labels.classes import Counts
from imbal_spark._learning.ensemble import Ensemble, Member
from imbal_spark._learning.member import MemberFitter
from imbal_spark._learning.pilot import ClassPilot, fit_pilots, sizes_of
from imbal_spark._learning.rows import RowBlock
from imbal_spark._learning.sigmoid import MarginHistogram, Sigmoid, fit_sigmoid
from imbal_spark._learning.subsets import Subsets, encode_subsets
from imbal_spark._learning.tasks import FULL_RUN, Batch, deal_rows, fit_groups
from imbal_spark._learning.trainer import MemberTrainer, TrainedEnsembles
from imbal_spark._learning.training import TrainingSet
from imbal_spark._selection.selection import KEY, Selection
from imbal_spark._spark.frames import union_all
from imbal_spark._spark.table import Table
from imbal_spark._utils.arrays import Floats, Ints
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 20_000
"""Held-out rows on which the driver compares the members' margins with their mean. Scoring more takes over a second."""

_SAMPLE_STREAM = 1 << 35
"""The random numbers that choose them. Members' draws number their streams from 0, and never reach this one."""

_MAX_SHIFT = 5.0
"""Where the search for a shift of the log-odds ends. Even the votes of single trees need less than 1."""


@dataclass(frozen=True)
class _Inclusion:
    """Each row's probability of being drawn: its class's scale, times its size if the class has a pilot."""

    scales: Floats
    pilots: Mapping[int, ClassPilot] = field(default_factory=dict)

    def probabilities(self, rows: RowBlock) -> Floats:
        return np.minimum(1, self.scales[rows.class_index] * sizes_of(rows, self.pilots))


class _MemberResult(NamedTuple):
    """Both lists have an entry for each scored class."""

    members: list[Member]
    histograms: list[MarginHistogram]
    held_out_sample: RowBlock
    majority_keys: Ints


def bag_hard_negatives(
    trainer: MemberTrainer, n_members: int, targets: Counts, pilot: MemberFitter
) -> TrainedEnsembles:
    """Give each member its own draw of about `targets` rows, in which hard rows are likelier.

    One Spark action fits the members. One more fits the pilot, unless every class is taken whole.
    """
    training = trainer.training
    rows = trainer.encode_with_keys()
    sizes = training.by_class_index(training.counts)
    wanted = training.by_class_index(targets)
    shares = _cap_classes(wanted, training.max_member_rows) / sizes
    # A class that shrinks only to fit a task is drawn uniformly, if it is the smallest. Its easy rows matter as much.
    hard_shares = {index: shares[index] for index in np.flatnonzero((shares < 1) & (sizes > sizes.min())).tolist()}
    if not trainer.fitter.takes_weights():
        hard_shares = {}  # Without weights, only a uniform draw can be calibrated back.
    pilots = fit_pilots(rows, training.decoder(), sizes.tolist(), hard_shares, pilot) if hard_shares else {}
    scales = [pilots[index].curve.scale_for(share) if index in pilots else share for index, share in enumerate(shares)]
    inclusion = _Inclusion(np.array(scales), pilots)
    n_folds = training.n_folds

    def deal(batch: Batch) -> Iterator[tuple[int, int, RowBlock]]:
        probabilities = inclusion.probabilities(batch.rows)
        for member in range(n_members):
            yield FULL_RUN, member, _draw(batch, probabilities, member, n_folds)

    return _fit_members(trainer, deal_rows(rows, training.decoder(), deal), n_members)


def bag_samples(trainer: MemberTrainer, samples: Sequence[Subsets]) -> TrainedEnsembles:
    """Fit a member to each sample, which was made without the fold `held_out_fold` of its number. One Spark action."""
    training = trainer.training
    n_folds = training.n_folds
    n_members = len(samples)
    # A sample and a held-out fold may each fill half of a task.
    max_rows = training.max_member_rows // 2
    held_out = _uniform_inclusion(training, training.counts, max_rows * n_folds)

    def deal_held_out(batch: Batch) -> Iterator[tuple[int, int, RowBlock]]:
        probabilities = held_out.probabilities(batch.rows)
        for member in range(n_members):
            in_fold = batch.rows.fold == held_out_fold(member, n_folds)
            yield FULL_RUN, member, _draw(batch, probabilities * in_fold, member, n_folds)

    def deal_sample(member: int, sample: Subsets) -> DataFrame:
        rows, decoder = encode_subsets(training, sample)
        n_rows = sum(sample.counts.values())
        if n_rows > max_rows:
            rows = _with_unique_keys(rows, n_rows)
        inclusion = _uniform_inclusion(training, sample.counts, max_rows)

        def deal(batch: Batch) -> Iterator[tuple[int, int, RowBlock]]:
            yield FULL_RUN, member, _draw(batch, inclusion.probabilities(batch.rows), member, n_folds)

        return deal_rows(rows, decoder, deal)

    dealt = [deal_rows(trainer.encode_with_keys(), training.decoder(), deal_held_out)]
    dealt += [deal_sample(member, sample) for member, sample in enumerate(samples)]
    return _fit_members(trainer, union_all(dealt), n_members)


def held_out_fold(member: int, n_folds: int) -> int:
    return member % n_folds


def _cap_classes(wanted: Ints, max_rows: int) -> Floats:
    """The rows of each class, where the largest are cut to one size so that all together are at most `max_rows`."""
    ascending = np.sort(wanted)
    rows_left = max_rows - (np.cumsum(ascending) - ascending)
    equal_shares = rows_left / np.arange(len(wanted), 0, -1)
    too_large = equal_shares[equal_shares < ascending]
    return np.minimum(wanted, too_large[0] if len(too_large) else np.inf)


def _uniform_inclusion(training: TrainingSet, counts: Counts, max_rows: int) -> _Inclusion:
    sizes = np.maximum(training.by_class_index(counts), 1)
    return _Inclusion(_cap_classes(sizes, max_rows) / sizes)


def _with_unique_keys(rows: DataFrame, n_rows: int) -> DataFrame:
    """A sample's keys are hashes of its values, by which equal rows would be drawn together."""
    table = Table.of(rows)
    keyed = Selection.of_all(table, n_rows, salt=0).with_keys_shuffling_repeats_only()
    return table.restore(keyed.withColumn(table.find(KEY, "key").ref, F.col(KEY)))


def _draw(batch: Batch, probabilities: Floats, member: int, n_folds: int) -> RowBlock:
    """The member's draw. A row's `score` is then the number of rows that it stands for."""
    is_drawn = batch.rows.uniform(member) < probabilities
    drawn = batch.holding_out(held_out_fold(member, n_folds), is_drawn)
    return replace(drawn, score=1 / probabilities[is_drawn])


def _fit_members(trainer: MemberTrainer, dealt: DataFrame, n_members: int) -> TrainedEnsembles:
    training = trainer.training
    fitter = trainer.fitter
    n_folds = training.n_folds
    scored_classes = training.scored_classes
    class_factors = training.class_factors()

    takes_weights = fitter.takes_weights()
    max_sample_rows = min(_SAMPLE_ROWS, training.max_member_rows) // (n_members * len(training.classes)) + 1

    def fit(rows: RowBlock, run: int, number: int) -> _MemberResult:
        is_held_out = rows.fold == held_out_fold(number, n_folds)
        weighted = replace(rows, weight=rows.weight * rows.score)
        trained_on = (weighted if takes_weights else rows)[~is_held_out]
        held_out = weighted[is_held_out]
        held_out = replace(held_out, weight=held_out.weight / class_factors[held_out.class_index])
        members = []
        histograms = []
        for class_index in scored_classes:
            member = fitter.fit(trained_on.against_rest(class_index), number, held_out.against_rest(class_index))
            margins = Ensemble.mean([member]).scorer()(held_out.x)
            is_positive = held_out.class_index == class_index
            members.append(member)
            histograms.append(MarginHistogram.of(margins, is_positive, held_out.score, held_out.weight))
        sample = _sample_each_class(held_out, max_sample_rows)
        return _MemberResult(members, histograms, sample, trained_on.keys[trained_on.is_majority])

    log.info("Training %s", pluralize(n_members, "member"))
    results = list(fit_groups(dealt, fit, full_tasks=n_members).values())
    ensembles = [Ensemble.mean(members) for members in zip(*(result.members for result in results), strict=True)]
    sigmoids = [
        fit_sigmoid(*MarginHistogram.concatenate(histograms))
        for histograms in zip(*(result.histograms for result in results), strict=True)
    ]
    sample = RowBlock.concatenate([result.held_out_sample for result in results])
    sigmoids = [_for_mean_margin(*pair, sample) for pair in zip(sigmoids, ensembles, strict=True)]
    n_majority_rows = len(np.unique(np.concatenate([result.majority_keys for result in results])))
    majority_share = min(1.0, n_majority_rows / training.counts[training.majority])
    return TrainedEnsembles({FULL_RUN: ensembles}, majority_share, sigmoids)


def _sample_each_class(rows: RowBlock, max_rows: int) -> RowBlock:
    """About that many rows of each class at most, with weights that stand for the others."""
    shares = np.minimum(1, max_rows / np.bincount(rows.class_index)[rows.class_index])
    return replace(rows, weight=rows.weight / shares)[rows.uniform(_SAMPLE_STREAM) < shares]


def _for_mean_margin(sigmoid: Sigmoid, ensemble: Ensemble, sample: RowBlock) -> Sigmoid:
    """Shift a sigmoid that suits single members, so that their mean margin gives the same mean probability.

    The mean varies less than a member's margin, and so would give a rare class too little. No label is read here.
    """
    margins = np.array([Ensemble.mean([member]).scorer()(sample.x) for member in ensemble.members])
    log_odds = sigmoid.slope * margins + sigmoid.intercept
    wanted = (expit(log_odds).mean(axis=0) * sample.weight).sum()

    def surplus(shift: float) -> float:
        return (expit(log_odds.mean(axis=0) + shift) * sample.weight).sum() - wanted

    if surplus(-_MAX_SHIFT) * surplus(_MAX_SHIFT) >= 0:
        return sigmoid
    return Sigmoid(sigmoid.slope, sigmoid.intercept + brentq(surplus, -_MAX_SHIFT, _MAX_SHIFT))
