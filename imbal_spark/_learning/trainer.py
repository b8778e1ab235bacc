"""The member trainer: scikit-learn estimators fitted in pandas UDFs, on rows sorted by key."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.classes import Counts
from imbal_spark._labels.column import label_literal
from imbal_spark._labels.weights import weight_value
from imbal_spark._learning.ensemble import Ensemble, Member
from imbal_spark._learning.member import MemberFitter
from imbal_spark._learning.rounds import Rounds
from imbal_spark._learning.rows import RowBlock
from imbal_spark._learning.training import TrainingSet, to_rows
from imbal_spark._selection.selection import KEY, Selection
from imbal_spark._spark.frames import count_tasks, project, union_all
from imbal_spark._spark.hashing import hash_sql, make_salt
from imbal_spark._spark.pinning.policy import CheckpointChain
from imbal_spark._spark.pool import MemoryPool, Pool
from imbal_spark._spark.spark_pool import SparkPool, pack_blocks, unpack_blocks
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._spark.udfs import collect_pickles, pickled_row, wrap_udf
from imbal_spark._utils.text import pluralize
from imbal_spark.samplers.base import SamplingPlan
from imbal_spark.split import add_fold_column

log = logging.getLogger(__name__)

SUBSET = f"{INTERNAL}subset"
_SHARD = f"{INTERNAL}shard"
# With fewer minority rows than this, a member could be left with none once a calibration fold is taken out.
_LEAST_MINORITY_ROWS = 10


@dataclass(frozen=True)
class Subsets:
    """Training sets for members: `df` has the user's columns, `FOLD`, and `SUBSET` if there are several.

    Each subset gives a member to each of `runs`, without that run's fold. `counts` are those of one subset.
    """

    df: DataFrame
    runs: Sequence[int]
    subsets: int
    counts: Counts
    weight_col: str | None = None

    @classmethod
    def of(cls, df: DataFrame, plan: SamplingPlan, runs: Sequence[int]) -> "Subsets":
        subsets = plan.n_subsets or 1
        return cls(df, runs, subsets, {label: -(-rows // subsets) for label, rows in plan.after.items()})

    def share_of(self, training: TrainingSet, with_replacement: bool) -> float:
        """The share of the majority that the first run's members see; with replacement, the expected one."""
        drawn = self.counts[training.majority] * self.subsets / training.counts[training.majority]
        return float(-np.expm1(-drawn) if with_replacement else min(1.0, drawn))


def train_side_by_side(training: TrainingSet, recipe: MemberFitter, sets: Sequence[Subsets]) -> dict[int, list[Member]]:
    """The members of each run. One Spark action, and two more for each set that is too large for one member."""
    frames, jobs = zip(*(_member_rows(training, each, recipe.seed) for each in sets), strict=True)
    encoder = training.encoder.bind(Table.of(training.df))
    log.info("Training %s", pluralize(sum(jobs), "member"))

    def fit(frame: pd.DataFrame) -> tuple[int, int, Member]:
        run, number = int(frame["run"].iloc[0]), int(frame["member"].iloc[0])
        return run, number, recipe.fit(to_rows(encoder, frame.sort_values(KEY)), number)

    rows = sum(sum(each.counts.values()) * each.subsets * len(each.runs) for each in sets)
    fitted = _each_group(union_all(frames), ["run", "member"], rows / training.most_rows, fit)
    members = defaultdict(list)
    for run, _, member in sorted(fitted, key=lambda result: result[:2]):
        members[run].append(member)
    return dict(members)


def _member_rows(training: TrainingSet, subsets: Subsets, seed: int) -> tuple[DataFrame, int]:
    """Each row once for every member that holds it, and the number of members.

    A subset that is too large is dealt among more members, all classes alike, so that each has the subset's class
    shares. Only a minority that would be spread too thin is cut into fewer parts, which the members take in turn.
    """
    df = subsets.df
    minority = min(subsets.counts, key=subsets.counts.__getitem__)
    shards = -(-sum(subsets.counts.values()) // training.most_rows)
    minority_parts = max(1, subsets.counts[minority] // _LEAST_MINORITY_ROWS)
    if shards > 1:
        strata = [SUBSET] if SUBSET in df.columns else []
        df = add_fold_column(
            df, training.label.name, n_splits=shards, fold_col=_SHARD, strata=strata, random_state=seed
        )
    table = Table.of(df)
    subset = table.find(SUBSET, "subset").col if table.has(SUBSET) else F.lit(0)
    shard = F.array(table.find(_SHARD, "shard").col if shards > 1 else F.lit(0))
    if minority_parts < shards:
        in_turn = F.sequence(shard[0] % minority_parts, F.lit(shards - 1), F.lit(minority_parts))
        shard = F.when(training.label.col == label_literal(minority, training.label), in_turn).otherwise(shard)
    # Rows with equal keys are equal in all that a member sees, so their order does not matter.
    weight = table.find_optional(subsets.weight_col, "weight_col") or training.weight
    encoder, columns = training.block_columns(table, weight_value(weight))
    seen = hash_sql([*(feature.field for feature in encoder.features), training.label])
    rows = project(table.df, *columns, f"{seen} AS {KEY}", subset.alias("subset"), shard.alias("shard"))
    rows = rows.withColumn("shard", F.explode("shard"))
    rows = rows.withColumns({KEY: F.xxhash64(KEY, "weight"), "member": F.col("subset") * shards + F.col("shard")})
    rows = rows.drop("subset", "shard").withColumn("run", F.explode(F.lit(list(subsets.runs))))
    return rows.where("run != fold"), shards * subsets.subsets * len(subsets.runs)


def train_in_rounds(
    training: TrainingSet, recipe: MemberFitter, method: Callable[[Rounds], Ensemble]
) -> Mapping[int, tuple[Ensemble, int]]:
    """The ensemble of each run, and how many majority rows it used.

    If all rows fit one task, the runs go side by side in one Spark action. Otherwise the rows stay in blocks on the
    executors, a round is a few actions, and its draw comes to the driver to be fitted.
    """
    table, total = Table.of(training.df), sum(training.counts.values())
    encoder, columns = training.block_columns(table)
    keyed = Selection.of_all(table, total, make_salt(recipe.seed, "rounds", total)).with_keys_shuffling_repeats_only()
    blocks = pack_blocks(project(keyed, *columns, KEY), lambda frame: to_rows(encoder, frame), training.most_rows // 8)
    side, most_rows = training.majority != training.pos_label, training.most_rows

    def run_on(pool: Pool[RowBlock], run: int) -> tuple[int, tuple[Ensemble, int]]:
        pool.update(lambda rows: rows[rows.fold != run])
        rounds = Rounds(pool, recipe.fit, side, most_rows)
        return run, (method(rounds), len(np.unique(np.concatenate(rounds.used))))

    if total > most_rows:
        with closing(CheckpointChain()) as relay:
            return dict(run_on(SparkPool(blocks, relay), run) for run in training.runs)

    def in_one_task(frame: pd.DataFrame) -> Any:
        return run_on(MemoryPool([RowBlock.join(list(unpack_blocks([frame])))]), int(frame["run"].iloc[0]))

    log.info("Training %s side by side", pluralize(len(training.runs), "ensemble"))
    copies = blocks.withColumn("run", F.explode(F.lit(list(training.runs))))
    return dict(_each_group(copies, ["run"], len(training.runs), in_one_task))


def _each_group(df: DataFrame, keys: list[str], loads: float, work: Callable[[pd.DataFrame], Any]) -> list[Any]:
    """`work` on each group. Spark would put small groups into one task, however long each takes."""
    tasks = 4 * count_tasks(df.sparkSession, loads, 1)

    def each(frame: pd.DataFrame) -> pd.DataFrame:
        return pickled_row(work(frame))

    return collect_pickles(df.repartition(tasks, *keys).groupBy(*keys).applyInPandas(wrap_udf(each), "data binary"))
