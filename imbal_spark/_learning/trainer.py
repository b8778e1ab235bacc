"""The member trainer, which fits an ensemble for each run of a training set.

A method only says which rows its members see: as `Subsets` if the members are independent, or as a function of `Rounds`
if each depends on those before it. `bagging` is a third way, whose members calibrate themselves. Rows reach an
estimator in an order that their keys decide, so the result does not depend on partitioning.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.sql import DataFrame

from imbal_spark._labels.weights import weight_value
from imbal_spark._learning.ensemble import Ensemble, Member
from imbal_spark._learning.member import MemberFitter
from imbal_spark._learning.rounds import Rounds, SequentialMethod
from imbal_spark._learning.rows import RowBlock
from imbal_spark._learning.sigmoid import Sigmoid
from imbal_spark._learning.subsets import FoldAdder, Subsets, deal_subsets
from imbal_spark._learning.tasks import RowDecoder, deal_rows, fit_groups, map_row_blocks
from imbal_spark._learning.training import TrainingSet
from imbal_spark._selection.selection import KEY, Selection
from imbal_spark._spark.frames import project, union_all
from imbal_spark._spark.hashing import make_salt
from imbal_spark._spark.pinning.policy import CheckpointChain
from imbal_spark._spark.pool import MemoryPool, Pool
from imbal_spark._spark.spark_pool import SparkPool
from imbal_spark._spark.table import Table
from imbal_spark._spark.udfs import pickled_row
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainedEnsembles:
    """What training gives."""

    by_run: Mapping[int, Sequence[Ensemble]]
    """For each run, an ensemble for each of the training set's `scored_classes`."""
    majority_share: float
    """The share of the majority's rows that the members of the model's run were trained on."""
    sigmoids: Sequence[Sigmoid] | None = None
    """The calibration of each ensemble, if the members have given it. Otherwise the runs are yet to."""


class _RunResult(NamedTuple):
    ensemble: Ensemble
    majority_rows_used: int


@dataclass(frozen=True)
class MemberTrainer:
    """Trains members on Spark. It holds a DataFrame, so no UDF may capture it."""

    training: TrainingSet
    fitter: MemberFitter
    add_folds: FoldAdder
    """Divides a subset that is too large for one member. It is passed in because `split` lies above this package."""

    def train_in_parallel(self, all_subsets: Sequence[Subsets], *, votes: bool = False) -> TrainedEnsembles:
        """Train a member on each subset. Give one `Subsets` for all runs, or one for each run in their order.

        One Spark action, and two more for each `Subsets` that has to be sharded.
        """
        training = self.training
        fitter = self.fitter
        scored_classes = training.scored_classes
        dealt = union_all([deal_subsets(training, each, self.add_folds, fitter.seed) for each in all_subsets])
        log.info("Training %s", pluralize(sum(each.count_members(training) for each in all_subsets), "member"))

        def fit_member(rows: RowBlock, run: int, number: int) -> list[Member]:
            return [fitter.fit(rows.against_rest(class_index), number) for class_index in scored_classes]

        full_tasks = sum(each.count_member_rows(training) for each in all_subsets) / training.max_member_rows
        members_by_run = defaultdict(list)
        for (run, _), members in fit_groups(dealt, fit_member, full_tasks).items():
            members_by_run[run].append(members)
        ensembles = {
            run: [Ensemble.mean(of_class, votes=votes) for of_class in zip(*members, strict=True)]
            for run, members in members_by_run.items()
        }
        return TrainedEnsembles(ensembles, all_subsets[0].majority_share(training))

    def train_in_rounds(self, method: SequentialMethod) -> TrainedEnsembles:
        """Train each run's ensemble by a sequential method, which may be pickled and sent to a task.

        If all rows fit one task, each run gets a task, in one Spark action. Otherwise the rows stay in blocks on the
        executors, a round is a few actions, and its draw goes to one task to be fitted. Both give the same members.
        """
        training = self.training
        encoded = self.encode_with_keys()
        fit_member = self.fitter.fit
        minority_is_positive = training.majority_index == 0
        max_member_rows = training.max_member_rows

        def train_run(pool: Pool[RowBlock], run: int) -> _RunResult:
            pool.update(lambda rows: rows[rows.fold != run])
            rounds = Rounds(pool, fit_member, minority_is_positive, max_member_rows)
            ensemble = method(rounds)
            return _RunResult(ensemble, rounds.count_drawn_majority())

        if training.n_rows <= max_member_rows:
            results = _train_each_run_in_a_task(encoded, training.decoder(), training.runs, train_run)
        else:
            with closing(CheckpointChain()) as checkpoints:
                results = {
                    run: train_run(SparkPool(_pack_run(encoded, training.decoder(), run), checkpoints), run)
                    for run in training.runs
                }
        ensembles = {run: [result.ensemble] for run, result in results.items()}
        majority_share = results[training.model_run].majority_rows_used / training.counts[training.majority]
        return TrainedEnsembles(ensembles, majority_share)

    def encode_with_keys(self) -> DataFrame:
        """All rows as the training set's decoder reads them, with unique keys. One action if they are many."""
        training = self.training
        table = Table.of(training.df)
        salt = make_salt(self.fitter.seed, "rounds", training.n_rows)
        keyed = Selection.of_all(table, training.n_rows, salt).with_keys_shuffling_repeats_only()
        return project(keyed, *training.encoded_columns(table, weight_value(training.weight)), KEY)


def _pack_run(rows: DataFrame, decoder: RowDecoder, run: int) -> DataFrame:
    """The rows as pickled blocks for a pool."""
    return map_row_blocks(rows, decoder, lambda batch: pickled_row(batch.holding_out(run)), "data binary")


def _train_each_run_in_a_task(
    rows: DataFrame, decoder: RowDecoder, runs: Sequence[int], train_run: Callable[[Pool[RowBlock], int], _RunResult]
) -> dict[int, _RunResult]:
    log.info("Training %s side by side", pluralize(len(runs), "ensemble"))
    dealt = deal_rows(rows, decoder, lambda batch: [(run, 0, batch.holding_out(run)) for run in runs])
    results = fit_groups(dealt, lambda block, run, member: train_run(MemoryPool([block]), run), full_tasks=len(runs))
    return {run: result for (run, _), result in results.items()}
