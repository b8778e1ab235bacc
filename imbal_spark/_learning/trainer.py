"""The member trainer, which fits an ensemble for each run of a training set.

A method only says which rows its members see: as `Subsets` if the members are independent, or as a function of `Rounds`
if each depends on those before it. Rows reach an estimator in an order that their keys decide, so the result does not
depend on partitioning.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.weights import weight_value
from imbal_spark._learning.ensemble import Ensemble, Member
from imbal_spark._learning.member import MemberFitter
from imbal_spark._learning.rounds import Rounds, SequentialMethod
from imbal_spark._learning.rows import RowBlock
from imbal_spark._learning.subsets import FoldAdder, Subsets, assign_rows_to_members
from imbal_spark._learning.training import TrainingSet, decode_rows
from imbal_spark._selection.selection import KEY, Selection
from imbal_spark._spark.frames import count_tasks, project, union_all
from imbal_spark._spark.hashing import make_salt
from imbal_spark._spark.pinning.policy import CheckpointChain
from imbal_spark._spark.pool import MemoryPool, Pool
from imbal_spark._spark.spark_pool import SparkPool, pack_blocks, unpack_blocks
from imbal_spark._spark.table import Table
from imbal_spark._spark.udfs import collect_pickles, pickled_row, wrap_udf
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)

T = TypeVar("T")

_BLOCKS_PER_MEMBER = 8
"""A block has an eighth of the rows that a member may hold, which leaves a task room for the copies that it makes."""

_PARTITIONS_PER_TASK = 4
"""Groups go to partitions by hash. With spare partitions, fewer of them wait for each other in the same one."""


@dataclass(frozen=True)
class TrainedEnsembles:
    """What training gives."""

    by_run: Mapping[int, Ensemble]
    majority_share: float
    """The share of the majority's rows that the members of the model's run were trained on."""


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
        rows = union_all([assign_rows_to_members(training, each, self.add_folds, fitter.seed) for each in all_subsets])
        decode = self._row_decoder()
        log.info("Training %s", pluralize(sum(each.count_members(training) for each in all_subsets), "member"))

        def fit_member(frame: pd.DataFrame) -> Member:
            return fitter.fit(decode(frame.sort_values(KEY)), int(frame["member"].iloc[0]))

        full_tasks = sum(each.count_member_rows(training) for each in all_subsets) / training.max_member_rows
        members_by_run = defaultdict(list)
        for (run, _), member in _map_groups(rows, ["run", "member"], fit_member, full_tasks).items():
            members_by_run[run].append(member)
        ensembles = {run: Ensemble.mean(members, votes=votes) for run, members in members_by_run.items()}
        return TrainedEnsembles(ensembles, all_subsets[0].majority_share(training))

    def train_in_rounds(self, method: SequentialMethod) -> TrainedEnsembles:
        """Train each run's ensemble by a sequential method, which may be pickled and sent to a task.

        If all rows fit one task, each run gets a task, in one Spark action. Otherwise the rows stay in blocks on the
        executors, a round is a few actions, and its draw comes to the driver to be fitted. Both give the same members.
        """
        training = self.training
        blocks = self._pack_row_blocks()
        fit_member = self.fitter.fit
        minority_is_positive = training.minority_is_positive
        max_member_rows = training.max_member_rows

        def train_run(pool: Pool[RowBlock], run: int) -> _RunResult:
            pool.update(lambda rows: rows[rows.fold != run])
            rounds = Rounds(pool, fit_member, minority_is_positive, max_member_rows)
            ensemble = method(rounds)
            return _RunResult(ensemble, rounds.count_drawn_majority())

        if training.n_rows <= max_member_rows:
            results = _train_each_run_in_a_task(blocks, training.runs, train_run)
        else:
            with closing(CheckpointChain()) as checkpoints:
                results = {run: train_run(SparkPool(blocks, checkpoints), run) for run in training.runs}
        ensembles = {run: result.ensemble for run, result in results.items()}
        majority_share = results[training.model_run].majority_rows_used / training.counts[training.majority]
        return TrainedEnsembles(ensembles, majority_share)

    def _row_decoder(self) -> Callable[[pd.DataFrame], RowBlock]:
        training = self.training
        encoder = training.encoder.bind(Table.of(training.df))
        return partial(decode_rows, encoder=encoder, minority_is_positive=training.minority_is_positive)

    def _pack_row_blocks(self) -> DataFrame:
        """All rows with their keys, as a DataFrame of pickled `RowBlock`s."""
        training = self.training
        table = Table.of(training.df)
        _, columns = training.encoded_columns(table, weight_value(training.weight))
        salt = make_salt(self.fitter.seed, "rounds", training.n_rows)
        keyed = Selection.of_all(table, training.n_rows, salt).with_keys_shuffling_repeats_only()
        rows_per_block = training.max_member_rows // _BLOCKS_PER_MEMBER
        return pack_blocks(project(keyed, *columns, KEY), self._row_decoder(), rows_per_block)


def _train_each_run_in_a_task(
    blocks: DataFrame, runs: Sequence[int], train_run: Callable[[Pool[RowBlock], int], _RunResult]
) -> dict[int, _RunResult]:
    def train(frame: pd.DataFrame) -> _RunResult:
        pool = MemoryPool([RowBlock.concatenate(list(unpack_blocks([frame])))])
        return train_run(pool, int(frame["run"].iloc[0]))

    log.info("Training %s side by side", pluralize(len(runs), "ensemble"))
    blocks_of_each_run = blocks.withColumn("run", F.explode(F.lit(list(runs))))
    results = _map_groups(blocks_of_each_run, ["run"], train, full_tasks=len(runs))
    return {run: result for (run,), result in results.items()}


def _map_groups(
    df: DataFrame, keys: list[str], function: Callable[[pd.DataFrame], T], full_tasks: float
) -> dict[tuple[int, ...], T]:
    """Apply `function` to each group, and collect the results in the order of their integer keys. One Spark action.

    `full_tasks` is how many tasks the work would fill. The partitions are set by hand, because Spark would put small
    groups into one task, however long each takes.
    """

    def apply_to_group(frame: pd.DataFrame) -> pd.DataFrame:
        group = tuple(int(frame[key].iloc[0]) for key in keys)
        return pickled_row((group, function(frame)))

    n_partitions = _PARTITIONS_PER_TASK * count_tasks(df.sparkSession, full_tasks, 1)
    groups = df.repartition(n_partitions, *keys).groupBy(*keys)
    results = dict(collect_pickles(groups.applyInPandas(wrap_udf(apply_to_group), "data binary")))
    return {group: results[group] for group in sorted(results)}
